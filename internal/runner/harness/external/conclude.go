package external

import (
	"cmp"
	"errors"
	"fmt"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/harness"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/sandboxclient"
)

const steerWithdrawn = "The user's new message was withdrawn. Go on with the work."

// conclude records what the run leaves behind, and returns its outcome. cause is why it was stopped, if it was.
func (r *run) conclude(prompt prompt, cause error, end string) error {
	rec := &r.record
	// A CLI may give up on an answer that was cut, which the turn's next step deals with.
	finished := rec.done && (rec.failure == "" || cause == nil && rec.cut && !r.endpoint.overflowed.Load())
	// One that never asks would be started for ever for the calls that are held.
	finished = finished && (!r.gated || r.asked.Load())
	saved := rec.replied && !errors.Is(cause, sandboxclient.ErrStopped)
	if failure := r.failure.Load(); failure != nil && cause == nil {
		saved, finished, cause = finished, false, failure
	}
	lost := r.known.Session != "" && (errors.Is(cause, errOtherSession) || cause == nil && !finished && !r.asked.Load())
	overflowed := cause == nil && rec.failure != "" && r.endpoint.overflowed.Load()
	outgrown := overflowed && (r.known.Session != "" || rec.replied) && !*r.restarted
	continues := lost || outgrown || errors.Is(cause, errRestart) || errors.Is(cause, harness.ErrPaused) ||
		errors.Is(cause, sandboxclient.ErrStopped)
	if err := rec.settle(finished || continues, errors.Is(cause, errSandboxLost)); err != nil {
		return err
	}
	known, why := rec.known, cmp.Or(clip.Ellipsis(rec.failure, maxFailureBytes), end)
	switch {
	case finished:
		return r.finish(known)
	case lost:
		if cause != nil {
			why = cause.Error() + "."
		}
		known.Session, known.Through = "", 0
		warning := fmt.Sprintf("%s could not resume its session %s, so a new one is given the history from the journal: %s",
			r.Type, r.known.Session, why)
		return cmp.Or(r.Record(&journal.Warning{Message: warning}, &known), errRestart)
	case outgrown:
		known.Session, known.Through, *r.restarted = "", 0, true
		warning := fmt.Sprintf("The session of %s outgrew the model's context window, so a new one is given the history from the journal. "+
			"Set the provider's contextWindow, so that it compacts in time.", r.Type)
		return cmp.Or(r.Record(&journal.Warning{Message: warning}, &known), errRestart)
	case rec.provisional && saved:
		known.Through = max(known.Through, prompt.before)
		if err := r.Record(&known); err != nil {
			return err
		}
	case rec.provisional && r.known.Session != "":
		warning := fmt.Sprintf("%s was stopped while it took a steer, so a new session is given the history from the journal.", r.Type)
		if err := r.Record(&journal.Warning{Message: warning}); err != nil {
			return err
		}
	case r.known.Session == "" && prompt.carries && !rec.replied:
		// All that the new session holds is the history, which would be given to it a second time.
		known.Session = ""
		if err := r.Record(&known); err != nil {
			return err
		}
	}
	switch {
	case cause != nil:
		return cause
	case overflowed:
		return conversation.Stop(conversation.ProviderError,
			"The request overflowed the model's context window, and %s could not shorten it: %s", r.Type, why)
	case rec.failure != "":
		return conversation.Stop(conversation.RuntimeError, "%s gave up: %s (%s)", r.Type, why, end)
	}
	return conversation.Stop(conversation.RuntimeError, "%s stopped before it finished the turn: %s", r.Type, end)
}

// finish records that the CLI's session has all that was said.
func (r *run) finish(known journal.HarnessState) (unanswered error) {
	err := r.Journal.Update(func(state *journal.State) []journal.Event {
		turn := state.Turn(r.Name)
		known.Through = state.Seq
		events := r.For(&known)
		switch {
		case !r.woundDown.Load() && r.record.cut && !turn.Cut:
			unanswered = conversation.Stop(conversation.ProviderError,
				"The model reached its limit on output tokens before it answered, and %s did not go on. Raise the provider's maxOutputTokens.", r.Type)
		case !r.woundDown.Load() || len(turn.Pending) > 0:
		case r.SteeredIn(state):
			events = append(events, state.Steering(turn)...)
		default:
			// The steer was cancelled meanwhile, and the model has yet to answer.
			events = append(events, r.For(&journal.Guidance{Text: steerWithdrawn})...)
		}
		return events
	})
	return cmp.Or(err, unanswered)
}
