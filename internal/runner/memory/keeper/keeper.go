// Package keeper is a session's side of its agent's memory: the tool, the flush, and the entries in the
// prompt. Every write goes into the journal's outbox, from which the manager takes it.
package keeper

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"

	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/memory"
	"parley.dev/parley/internal/runner/model/sidecall"
	"parley.dev/parley/internal/runner/tools/tool"
)

// How many writes may wait for the manager, and for webhooks.
const (
	maxOutbox      = 256
	maxUndelivered = 1024
)

var errReadOnly = errors.New("nothing was written: this session is private, and everyone who uses this agent shares its memory. " +
	"The memory can only be read here, so do not try again")

// Keeper keeps one store for one binding. A nil Keeper has no entries and never flushes.
type Keeper struct {
	link.MemoryConfig
	Store, Agent string
	Journal      *journal.Journal
	Caller       *sidecall.Caller
	// ReadOnly is true if others would read what a private session wrote.
	ReadOnly bool
	// Stored returns the store's entries as the manager last showed them, and the last write that they hold.
	Stored func() ([]link.MemoryEntry, int64)
	// MayFlush reports whether a write is allowed and needs nobody's decision, and the budget has room for a call.
	MayFlush func() bool

	prompt atomic.Pointer[string]
	// logged has the entries that this Keeper has written, which the session's log shows anyway. The journal's lock guards it.
	logged []link.MemoryEntry
}

// Prompt returns the entries as they were at the last Refresh, so that a provider's cache keeps matching.
func (k *Keeper) Prompt() string {
	if k == nil || k.prompt.Load() == nil {
		return ""
	}
	return *k.prompt.Load()
}

// Refresh takes the entries as they are now.
func (k *Keeper) Refresh() {
	if k != nil {
		k.Journal.View(func(state *journal.State) { k.prompt.Store(new(memory.Prompt(k.entries(state)))) })
	}
}

func (k *Keeper) entries(state *journal.State) []link.MemoryEntry {
	entries, through := k.Stored()
	for _, queued := range state.Memory.Outbox {
		if queued.Seq > through && queued.Store == k.Store {
			entries = queued.On(entries)
		}
	}
	return entries
}

// Tool returns the memory tool. What it writes reaches other sessions, so it is of the class Write.
func (k *Keeper) Tool() *tool.Tool {
	return tool.Local(memory.Spec, tool.ClassWrite, func(_ context.Context, args json.RawMessage) tool.Result {
		var call memory.Call
		_ = json.Unmarshal(args, &call) // the schema has been checked
		var turn string
		k.Journal.View(func(state *journal.State) { turn = state.Queue[0].Name })
		switch err := k.write(turn, call, link.OriginTool, link.ContextTurn); {
		case errors.Is(err, memory.ErrDuplicate):
			return tool.Result{Output: "That is already in memory, so nothing changed."}
		case err != nil:
			return tool.Failure("%v", err)
		}
		return tool.Result{Output: "Memory updated."}
	}).NotForChildren()
}

func (k *Keeper) write(turn string, call memory.Call, origin, context string) (refusal error) {
	if k.ReadOnly {
		return errReadOnly
	}
	err := k.Journal.Update(func(state *journal.State) []journal.Event {
		write := link.MemoryWrite{Store: k.Store, Agent: k.Agent, Origin: origin, Context: context}
		write.MemoryChange, refusal = memory.Decide(&k.MemoryConfig, k.entries(state), call)
		listing, lists := errors.AsType[*memory.ListingError](refusal)
		switch {
		case lists && k.Unlisted:
			// The model gets the other entries in its instructions, which are not logged.
			refusal = listing.Only(k.logged)
			k.prompt.Store(new(memory.Prompt(k.entries(state))))
		case refusal != nil:
		case len(state.Memory.Outbox) >= maxOutbox:
			refusal = fmt.Errorf("nothing was written, because %d writes still wait to be stored; try again later", maxOutbox)
		case k.Webhook && len(state.Memory.Undelivered) >= maxUndelivered:
			refusal = fmt.Errorf("nothing was written, because %d writes still wait for the memory's webhook; try again later", maxUndelivered)
		default:
			k.logged = append(k.logged, link.MemoryEntry{Target: write.Target, Content: write.Content})
			return journal.For(turn, &journal.MemoryWritten{Write: write, Webhook: k.Webhook})
		}
		return nil
	})
	return errors.Join(refusal, err)
}
