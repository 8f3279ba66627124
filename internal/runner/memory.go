package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/memory"
	"parley.dev/parley/internal/runner/memory/keeper"
	"parley.dev/parley/internal/runner/model/sidecall"
	"parley.dev/parley/internal/runner/tools/tool"
	"parley.dev/parley/internal/runner/tools/toolkit"
)

// flush is a memory flush that runs between turns.
type flush struct {
	*task
	before keeper.Occasion
}

// newKeeper returns nil for an agent that has no memory.
func (r *Runner) newKeeper(want *link.Binding, caller *sidecall.Caller, source *toolkit.Source) *keeper.Keeper {
	if want.Memory == nil {
		return nil
	}
	k := &keeper.Keeper{
		MemoryConfig: *want.Memory, Store: want.Identity.Memory, Agent: want.Identity.Agent, Journal: r.journal, Caller: caller,
		ReadOnly: want.ReadsMemoryOnly(),
	}
	k.Stored = func() ([]link.MemoryEntry, int64) {
		desired, _ := r.Desired.Get()
		if at := slices.IndexFunc(desired.Memory.Stores, func(store link.Store) bool { return store.Name == k.Store }); at >= 0 {
			return desired.Memory.Stores[at].Entries, desired.Memory.Stored
		}
		return nil, 0
	}
	k.MayFlush = func() (affordable bool) {
		desired, _ := r.Desired.Get()
		r.journal.View(func(state *journal.State) { affordable = want.Limits.Meet(desired.Limits).Exceeded(state.Usage) == nil })
		gate := tool.Gate{Agent: want.Policy, Session: desired.Permissions}
		verdict := gate.Judge(tool.Subject{Names: []string{memory.ToolName}, Class: tool.ClassWrite})
		return !k.ReadOnly && affordable && verdict.Rule == tool.Allowed && !source.Blocks(memory.ToolName)
	}
	k.Refresh()
	return k
}

// storing takes out of the outbox what the manager has dealt with.
func storing(state *journal.State, desired *link.Desired) (events []journal.Event) {
	stored := &journal.MemoryStored{}
	for _, write := range state.Memory.Outbox {
		if write.Seq > desired.Memory.Stored {
			break
		}
		stored.Through = write.Seq
		if slices.Contains(desired.Memory.Refused, write.Seq) {
			stored.Refused = append(stored.Refused, write.Seq)
			events = append(events, journal.For("", &journal.Alert{Reason: "MemoryFull", Message: fmt.Sprintf(
				"AgentMemory %q can hold no more, so a write was not stored. It is event %d of the session's log. Remove some entries.",
				write.Store, write.Seq)})...)
		}
	}
	if stored.Through == 0 {
		return nil
	}
	return append(events, journal.For("", stored)...)
}

// occasion returns what the present binding is about to give way to, if anything. An edit to the Agent
// is no occasion.
func (b *binding) occasion(desired *link.Desired) keeper.Occasion {
	switch want := desired.Binding; {
	case desired.Leaving == link.ForRest:
		return keeper.Rest
	case desired.Leaving == link.ForSwitch, want != nil &&
		(want.Identity.Agent != b.Identity.Agent || want.Identity.Memory != b.Identity.Memory ||
			!slices.Equal(want.Identity.Providers, b.Identity.Providers)):
		return keeper.Switch
	}
	return ""
}

// flushing starts a flush that is due, and drops one whose occasion has passed. It reports whether one runs.
func (r *Runner) flushing(desired *link.Desired) (bool, error) {
	if r.binding == nil {
		return false, nil
	}
	before := r.binding.occasion(desired)
	if f := r.flush; f != nil {
		if !f.ended() {
			if f.before != before {
				f.stop()
			}
			return true, nil
		}
		r.flush = nil
		if f.err != nil && !errors.Is(f.err, context.Canceled) {
			r.binding.flushLost = true
			return false, f.err
		}
	}
	if before == "" || r.binding.flushLost || !r.binding.memory.Due() || r.tasks.shuttingDown() {
		return false, nil
	}
	k := r.binding.memory
	r.beginSpending()
	r.flush = &flush{before: before, task: r.tasks.start(func(ctx context.Context) error { return k.Flush(ctx, "", before) })}
	return true, nil
}
