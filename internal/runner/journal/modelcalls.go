package journal

import (
	"slices"
	"time"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/model/chain"
	"parley.dev/parley/internal/runner/model/provider"
)

// ModelCallStarted is the intent to call a model. It is committed first, so that a call which the runner
// does not outlive still counts against the budget. The event with the same attempt's id ends it.
type ModelCallStarted struct {
	provider.Intent
}

// RetryScheduled says that a failed call waits to be made again. It only informs the log's readers: a turn that resumes does not wait.
type RetryScheduled struct {
	chain.Retry
}

func (b *RetryScheduled) plausible(*Event) bool {
	return validName(b.Provider) && b.Wait >= 0 && b.Wait <= provider.MaxWait
}

// openCall is a model call that has started and not ended.
type openCall struct {
	provider.Intent
	turn, thread string
	// streamed is the bytes of its reply that the journal has, and heard is when the last of them came.
	streamed int64
	heard    time.Time
}

func (b *ModelCallStarted) applyTo(s *State, e *Event) {
	s.openCalls = append(s.openCalls, openCall{Intent: b.Intent, turn: e.Turn, thread: e.Thread, heard: e.Time})
}

func (s *State) followCalls(e *Event) {
	var delta string
	switch body := e.Body.(type) {
	case *TextDelta:
		delta = body.Text
	case *ReasoningDelta:
		delta = body.Text
	default:
		if ended, ok := CallOf(body); ok {
			s.openCalls = slices.DeleteFunc(s.openCalls, func(call openCall) bool { return call.Attempt.ID == ended.ID })
		}
		return
	}
	if at := slices.IndexFunc(s.openCalls, func(call openCall) bool { return call.turn == e.Turn && call.thread == e.Thread }); at >= 0 {
		s.openCalls[at].streamed += int64(len(delta))
		s.openCalls[at].heard = e.Time
	}
}

// AbandoningCalls returns the events that count, by estimate, the model calls that never ended. It is for
// a time when no call can be in flight.
func (s *State) AbandoningCalls() (events []Event) {
	for _, call := range s.openCalls {
		usage := conversation.Usage{Input: call.Input, Output: conversation.EstimateTokens(call.streamed), ModelCalls: 1, Estimated: true}
		if call.Price != nil {
			usage.Cost = call.Price.Of(usage)
		}
		attempt := call.Attempt
		attempt.Failure, attempt.Took = conversation.Interrupted, max(call.heard.Sub(attempt.Started), 0)
		event := Event{Body: &Spent{Provider: call.Provider, Usage: usage, Attempt: &attempt}}
		if turn := s.byName[call.turn]; turn != nil && !turn.Finished() && turn.ThreadOf(call.thread) != nil {
			event.Turn, event.Thread = call.turn, call.thread
		}
		events = append(events, event)
	}
	return events
}

// Call is what an event records of a model call.
type Call struct {
	*conversation.Attempt
	Provider string
	Usage    conversation.Usage
}

// CallOf reports the model call that an event records, if it records one. Each call has one such event.
func CallOf(body Body) (call Call, ok bool) {
	switch body := body.(type) {
	case *Replied:
		call = Call{body.Attempt, body.Provider, body.Usage}
	case *ReplyDiscarded:
		call = Call{body.Attempt, body.Provider, body.Usage}
	case *Spent:
		call = Call{body.Attempt, body.Provider, body.Usage}
	}
	return call, call.Attempt != nil
}
