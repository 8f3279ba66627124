package runner

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/attachment"
	"parley.dev/parley/internal/runner/journal"
)

// takeInbox brings the queue in line with the desired state. Cancellations come first, to make room.
func (r *Runner) takeInbox(desired *link.Desired) error {
	if err := r.cancel(desired); err != nil {
		return err
	}
	return r.accept(desired)
}

func (r *Runner) accept(desired *link.Desired) error {
	return r.journal.Update(func(state *journal.State) []journal.Event { return intake(state, desired, r.Attachments) })
}

// adopt takes a journal for a session. Turns that an earlier session left unfinished do not run for
// the new one, which may not be allowed to use their agent.
func adopt(state *journal.State, sessionUID string) []journal.Event {
	if state.SessionUID == sessionUID {
		return nil
	}
	return takeOver(state, sessionUID, "Its session was deleted before it finished.")
}

func takeOver(state *journal.State, sessionUID, why string) (events []journal.Event) {
	for _, turn := range state.Queue {
		if ranTools(turn) {
			report := changeReport{err: errors.New("another session ended it")}
			events = append(events, journal.For(turn.Name, report.bodies()...)...)
		}
		events = append(events, turn.Ending(conversation.Stop(conversation.Cancelled, "%s", why))...)
	}
	return append(events, journal.For("", &journal.Attached{SessionUID: sessionUID})...)
}

// intake accepts the turns whose names are new, in order and as far as the queue has room, and takes
// a new breaker reset.
func intake(state *journal.State, desired *link.Desired, store *attachment.Store) []journal.Event {
	var events []journal.Event
	if desired.BreakerReset != "" && desired.BreakerReset != state.BreakerReset {
		events = journal.For("", &journal.BreakerReset{Value: desired.BreakerReset})
	}
	room := link.MaxQueue - len(state.Queue)
	for _, turn := range unseen(state, desired) {
		if stop := cancellation(desired, turn.Name); stop != nil {
			events = append(events, turningAway(turn.Name, accepting(turn, desired), stop)...)
		} else if room > 0 {
			admitted, queued := admitting(turn.Name, accepting(turn, desired), store)
			events = append(events, admitted...)
			if queued {
				room--
			}
		}
	}
	return events
}

// admitting returns the events that put a turn in the queue, or that reject it for an attachment.
func admitting(name string, turn *journal.TurnAccepted, store *attachment.Store) (events []journal.Event, queued bool) {
	files, stop := claimAttachments(store, conversation.Refs(turn.Attachments))
	if stop != nil {
		return turningAway(name, turn, stop), false
	}
	turn.Attachments = files
	return journal.For(name, turn), true
}

// unseen returns the turns of the inbox that the journal does not have.
func unseen(state *journal.State, desired *link.Desired) []link.Turn {
	return slices.DeleteFunc(slices.Clone(desired.Turns), func(turn link.Turn) bool {
		_, seen := state.SpanOf(turn.Name)
		return seen
	})
}

// accepting returns a turn's first event, in which the attachments have only their names and digests.
func accepting(turn link.Turn, desired *link.Desired) *journal.TurnAccepted {
	accepted := &journal.TurnAccepted{
		Prompt: turn.Prompt, Agent: turn.Agent, OutputSchema: turn.OutputSchema, Steer: turn.Steer, By: turn.By, MemoryScope: desired.MemoryScope,
		Revision: desired.Revision, ModelSettings: turn.ModelSettings,
	}
	for _, ref := range turn.Attachments {
		accepted.Attachments = append(accepted.Attachments, conversation.Attachment{FileRef: ref})
	}
	return accepted
}

// turningAway ends a turn as it is accepted, which takes no room in the queue and uses up its name.
func turningAway(name string, turn *journal.TurnAccepted, stop *conversation.StopError) []journal.Event {
	return journal.For(name, turn, journal.Finishing(stop))
}

// cancellation returns why a turn must stop, or nil. The names are its own, and those of the steers that have joined it.
func cancellation(desired *link.Desired, names ...string) *conversation.StopError {
	at := slices.IndexFunc(desired.Turns, func(turn link.Turn) bool { return turn.Cancel && slices.Contains(names, turn.Name) })
	if desired.Mode == link.Close {
		return conversation.Stop(conversation.Cancelled, "The session was closed.")
	}
	if at < 0 {
		return nil
	}
	entry := &desired.Turns[at]
	if entry.Rejection != "" {
		return conversation.Stop(conversation.Rejected, "%s", entry.Rejection)
	}
	stop := conversation.Stop(conversation.Cancelled, "Its entry in spec.turns has cancel: true.")
	if len(names) > 1 {
		stop = conversation.Stop(conversation.Cancelled, "The entry of turn %q in spec.turns has cancel: true.", entry.Name)
	}
	stop.By = entry.CancelledBy
	return stop
}

// stopping returns why a turn of the queue must stop now, or nil.
func stopping(state *journal.State, turn *journal.Turn, desired *link.Desired, now time.Time) *conversation.StopError {
	return cmp.Or(cancellation(desired, turn.WithSteers()...), abandonment(state, turn, now))
}

// cancel stops the running turn, and ends the others, that the desired state cancels or that their caller has abandoned.
func (r *Runner) cancel(desired *link.Desired) error {
	return r.journal.Update(func(state *journal.State) (events []journal.Event) {
		for _, turn := range state.Queue {
			switch stop := stopping(state, turn, desired, time.Now()); {
			case stop == nil:
			case r.active != nil && r.active.name == turn.Name:
				r.active.stop(stop)
			case ranTools(turn):
				r.finishStopped(turn.Name, stop)
			case stop.Reason == conversation.Timeout:
				// A failure may halt the turns behind it, which must not be ended twice.
				return finishing(state, turn, stop, desired)
			default:
				events = append(events, turn.Ending(stop)...)
			}
		}
		return events
	})
}
