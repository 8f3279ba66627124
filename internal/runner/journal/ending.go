package journal

import (
	"math"
	"slices"

	"parley.dev/parley/internal/protocol/conversation"
)

const (
	outcomeUnknown = "Error: the runner stopped while this call was running, so its outcome is unknown. " +
		"It was not run again: check what it did before you repeat it."
	resultLost = "Error: this call had started, but the turn ended before its result was recorded, so its outcome is unknown. " +
		"Check what it did before you repeat it."
	notRun = "Error: this call was not run, because "
	// turnEndedFirst ends that sentence.
	turnEndedFirst = "the turn ended first."
)

// Resuming returns the events with which a turn goes on. No call that had started runs again, but one
// that delegated goes on with its children, and one that wrote to a forge waits for its outcome to be looked up.
func (t *Turn) Resuming() []Event {
	events := For(t.Name, &TurnResumed{})
	for _, thread := range t.Threads() {
		switch {
		case thread == &t.Thread && t.Group != nil:
		case len(thread.Running) > 0:
			for _, id := range thread.Running {
				if !slices.Contains(t.publishing, id) {
					events = append(events, thread.For(t.Name, &ToolFinished{CallID: id, Output: outcomeUnknown, IsError: true, Stopped: true})...)
				}
			}
		case thread == &t.Thread && !t.Paused:
			events = append(events, For(t.Name, &ReplyDiscarded{})...)
		}
	}
	return events
}

// Ending returns a turn's last events, followed by those of the steers that have joined it. Such a steer has none of its own.
func (t *Turn) Ending(stop *conversation.StopError) (events []Event) {
	if t.endsWithAnother {
		return nil
	}
	pending := t.Pending
	if t.Group != nil {
		var result string
		events, result, _ = t.Group.Closing(t.Name, stop, math.MaxInt)
		events = append(events, For(t.Name, &ToolFinished{CallID: t.Group.CallID, Output: result, IsError: true, Stopped: true})...)
		pending = pending[min(len(pending), 1):]
	}
	bodies := t.settling(pending, turnEndedFirst)
	for _, note := range t.AfterTurn {
		bodies = append(bodies, &PluginAfterTurn{PluginNote: note})
	}
	events = append(events, For(t.Name, bodies...)...)
	for _, name := range t.WithSteers() {
		events = append(events, For(name, Finishing(stop))...)
	}
	return events
}

// settling leaves a history fit for the next request: text that had arrived is kept, every request has a
// decision, and each of the calls a result, which says why it did not run.
func (t *Thread) settling(calls []conversation.ToolCall, why string) (bodies []Body) {
	if text := t.Streamed(); text != "" {
		bodies = append(bodies, &Replied{Message: conversation.Message{Role: conversation.Assistant, Text: text}, Cut: true})
	} else {
		bodies = t.UndoingTrial()
	}
	if request := t.awaiting(); request != nil {
		bodies = append(bodies, &ApprovalDecided{ID: request.ID, Reason: why})
	}
	for _, call := range calls {
		result := &ToolFinished{CallID: call.ID, Output: notRun + why, IsError: true, Stopped: true}
		switch given := t.CallerResult(call.ID); {
		case given != "":
			result.Output, result.IsError, result.Stopped = given, false, false
		case slices.Contains(t.Running, call.ID), t.Wait != nil && slices.Contains(t.Wait.CallIDs, call.ID):
			result.Output = resultLost
		}
		bodies = append(bodies, result)
	}
	return bodies
}
