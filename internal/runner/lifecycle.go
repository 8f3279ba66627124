package runner

import (
	"fmt"
	"time"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/journal"
)

// maxCrashes is how often a turn may see its runner die before it fails.
const maxCrashes = 3

// crashedOut returns why a turn that is not running must not be tried again, or nil.
func crashedOut(turn *journal.Turn) *conversation.StopError {
	if !turn.Started() || turn.Paused || turn.Parked || turn.Crashes+1 < maxCrashes || turn.Answered && !turn.Cut && turn.OutputSchema == nil {
		return nil
	}
	return conversation.Stop(conversation.RuntimeError,
		"The runner died %d times during this turn, so it is not tried again. See kubectl logs --previous -c runner; "+
			"if it ran out of memory, raise the Agent's pod.resources.", maxCrashes)
}

// beginning returns the events that start or resume a turn, or that end it instead.
func beginning(state *journal.State, turn *journal.Turn, desired *link.Desired, now time.Time) []journal.Event {
	agent := desired.Binding.Identity.Agent
	switch {
	case turn.Parked:
		return nil
	case crashedOut(turn) != nil:
		return finishing(state, turn, crashedOut(turn), desired)
	case turn.Started():
		return turn.Resuming()
	case turn.WantAgent != "" && turn.WantAgent != agent:
		return finishing(state, turn, conversation.Stop(conversation.Rejected,
			"The turn is for agent %q, but the session has %q. Switch agent, and send it again under a new name.", turn.WantAgent, agent), desired)
	}
	bodies := []journal.Body{
		&journal.TurnStarted{Agent: agent, MemoryScope: desired.MemoryScope, Revision: desired.Revision, Follows: state.Checkout != nil},
	}
	if have, want := state.Checkout, desired.Binding.Git; have != nil && want != nil && !want.Is(have.Repository) {
		bodies = append(bodies, &journal.Warning{Message: fmt.Sprintf(
			"The workspace is a checkout of %s, not of agent %q's %s. Create a new session to work on that.", have.Repository, agent, want.URL)})
	}
	if desired.Binding.Harness != nil && !turn.ModelSettings.IsZero() {
		bodies = append(bodies, &journal.Warning{Message: "The turn's modelSettings have no effect with a CLI harness."})
	}
	if restored := state.Chain.StartTurn(now); !restored.Equal(state.Chain) {
		bodies = append(bodies, &journal.ChainChanged{Chain: restored})
	}
	return journal.For(turn.Name, bodies...)
}

// finishing ends a turn. If it failed and the policy is to halt, the same commit cancels the queue,
// and the turns that wait in the inbox for room.
func finishing(state *journal.State, turn *journal.Turn, stop *conversation.StopError, desired *link.Desired) []journal.Event {
	events := turn.Ending(stop)
	if !desired.Halt || !stop.Reason.Failed() {
		return events
	}
	halt := conversation.Stop(conversation.Cancelled, "Turn %q failed before it, and turnFailurePolicy is Halt.", turn.Name)
	for _, queued := range state.Queue {
		if queued != turn {
			events = append(events, queued.Ending(halt)...)
		}
	}
	for _, waiting := range unseen(state, desired) {
		events = append(events, turningAway(waiting.Name, accepting(waiting, desired), halt)...)
	}
	return events
}
