package native

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/harness/delegation"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/tools/tool"
)

// maxParallelChildren is how many read-only children run at once.
const maxParallelChildren = 4

// errSteered ends the children of a group, so that their parent can be given a steer. It can resume them afterwards.
var errSteered = conversation.Stop(conversation.Cancelled, "The user sent a new message.")

// delegate opens the group of a call. Its children run in the loop's next step.
func (l *loop) delegate(hooks hookedCall) error {
	return l.Journal.Update(func(state *journal.State) []journal.Event {
		if l.SteeredIn(state) {
			return nil
		}
		subtasks, err := delegation.Plan(l.Delegation, hooks.call.Arguments, func(id string) bool { return state.Delegate(id) != nil })
		if err != nil {
			return l.For(&journal.ToolFinished{CallID: hooks.call.ID, Output: tool.Failure("nothing was delegated: %v.", err).Output, IsError: true})
		}
		return l.For(append(hooks.started(), &journal.DelegationStarted{CallID: hooks.call.ID, Subtasks: subtasks})...)
	})
}

// runGroup runs the children that have not ended, and gives the call its result. It returns only when no child is running,
// so none runs during a pause, during a wait for approval or after the turn's end.
func (l *loop) runGroup(ctx context.Context, call conversation.ToolCall) error {
	if err := l.BeforeTool(ctx); err != nil {
		return err
	}
	type result struct {
		id  string
		err error
	}
	var halt error
	var steered bool
	// running maps each running child to whether others may run in parallel with it.
	running, results := map[string]bool{}, make(chan result)
	for {
		var child *loop
		steered = steered || l.Steered()
		if halt == nil && !steered {
			child, halt = l.startNext(running)
		}
		if child != nil {
			running[child.Thread] = child.canRunInParallel()
			go func() { results <- result{child.Thread, child.runChild(ctx)} }()
			continue
		}
		if len(running) == 0 {
			break
		}
		ended := <-results
		delete(running, ended.id)
		halt = cmp.Or(halt, ended.err)
	}
	if halt != nil {
		return halt
	}
	hooks := hookedCall{call, l.Plugins.ForCall(l.Tools.Chain(call.Name))}
	room := l.activeBudget().ForResult(l.History().View)
	return l.Journal.Update(func(state *journal.State) []journal.Event {
		unfinished := conversation.Stop(conversation.Skipped, "It could not start.")
		if steered {
			unfinished = errSteered
		}
		events, report, failed := state.Turn(l.Name).Group.Closing(l.Name, unfinished, room)
		return append(events, l.For(hooks.finished(tool.Result{Output: report, IsError: failed})...)...)
	})
}

// startNext returns the next child if it may run now, having recorded its start, and the end of any
// before it that is skipped.
func (l *loop) startNext(running map[string]bool) (child *loop, err error) {
	room := l.activeBudget().ForRequest()
	for skipped := true; skipped && err == nil; {
		skipped = false
		err = l.Journal.Update(func(state *journal.State) []journal.Event {
			group := state.Turn(l.Name).Group
			next := nextChild(group, running)
			if next == nil {
				return nil
			}
			candidate := l.child(&next.Subtask)
			switch prompt, skip, ready := next.Subtask.Brief(group.Outcomes(), room); {
			case skip != nil:
				skipped = true
				return next.Ending(l.Name, skip)
			case !ready || !candidate.mayJoin(running):
			case next.Started:
				child = candidate
			default:
				child = candidate
				return child.For(&journal.DelegateStarted{Prompt: prompt})
			}
			return nil
		})
	}
	if err != nil {
		return nil, err
	}
	return child, nil
}

// nextChild takes those that were interrupted first, then the others in order, each after all that it depends on.
func nextChild(group *journal.Group, running map[string]bool) (next *journal.Child) {
	for _, child := range group.Children {
		_, busy := running[child.ID]
		switch {
		case busy || child.Reason != "":
		case child.Started:
			return child
		case next == nil && !slices.ContainsFunc(group.Children, func(other *journal.Child) bool {
			return !other.Started && other.Reason == "" && slices.Contains(child.Subtask.DependsOn, other.Label)
		}):
			next = child
		}
	}
	return next
}

func (l *loop) child(subtask *delegation.Subtask) *loop {
	child := &loop{Harness: l.Harness, Turn: l.Turn, Kit: l.Kit, maxReplies: subtask.MaxTurns}
	child.Thread = subtask.ID
	child.Gate = func() tool.Gate {
		gate := l.Gate()
		gate.Child, gate.ReadOnly = true, subtask.ReadOnly
		return gate
	}
	return child
}

// canRunInParallel reports whether a child can neither change anything nor need approval. The session's permissions may be
// widened while the child runs, so this also restricts the child to reading.
func (l *loop) canRunInParallel() bool {
	gate := l.Gate
	if !l.Tools.OnlyReads(gate()) {
		return false
	}
	l.Gate = func() tool.Gate {
		pinned := gate()
		pinned.ReadOnly = true
		return pinned
	}
	return true
}

func (l *loop) mayJoin(running map[string]bool) bool {
	for _, shares := range running {
		if !shares {
			return false
		}
	}
	return len(running) == 0 || len(running) < maxParallelChildren && l.canRunInParallel()
}

// runChild records the child's own end. It returns only what stops the whole turn.
func (l *loop) runChild(ctx context.Context) error {
	if err := l.Journal.Recall(l.Name, l.Thread); err != nil {
		return err
	}
	l.chain = l.Chain.Twin()
	defer l.chain.Close()
	err := l.run(ctx)
	stop, own := errors.AsType[*conversation.StopError](err)
	switch {
	case err == nil:
		stop = &conversation.StopError{Reason: conversation.Done}
	case !own || ctx.Err() != nil:
		return cmp.Or(context.Cause(ctx), err)
	}
	return l.Journal.Update(func(state *journal.State) []journal.Event {
		return state.Turn(l.Name).Group.Child(l.Thread).Ending(l.Name, stop)
	})
}
