package runner

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/preflight"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/tools/tool"
	"parley.dev/parley/internal/runner/tools/toolkit"
)

// abandonment returns why a turn no longer waits for its caller, or nil. A turn that was queued before the wait began
// is no answer to it, and keeps its place.
func abandonment(state *journal.State, turn *journal.Turn, now time.Time) *conversation.StopError {
	switch wait := turn.Wait; {
	case wait == nil:
	case !now.Before(wait.Deadline):
		return conversation.Stop(conversation.Timeout,
			"Its caller did not send the results of its tool calls within the Agent's callerTimeout. Send a new turn to go on.")
	case len(state.Steers(turn)) > 0 || state.Queue[len(state.Queue)-1].AcceptSeq > wait.Seq:
		return conversation.Stop(conversation.Cancelled, "A new message came while it waited for the results of its caller's tools.")
	}
	return nil
}

// checkCallerTools refuses tools that clash with the binding's, and a demand for a call that the gate would deny.
// The turn checks the names again, for what the workspace adds and for a binding that is not known yet.
func (r *Runner) checkCallerTools(tools *live.CallerTools, desired *link.Desired) error {
	want := desired.Binding
	if tools == nil || len(tools.Functions) == 0 || want == nil {
		return nil
	}
	manifests, _ := toolkit.Manifests(&want.Toolkit, r.mounts()) // a plugin that cannot be read stalls the session
	taken, gate := preflight.Taken(want, manifests), tool.Gate{Agent: want.Policy, Session: desired.Permissions}
	var verdict tool.Verdict
	for _, function := range tools.Functions {
		if taken(function.Name) {
			return fmt.Errorf("%w: the name %q belongs to a tool of agent %q itself, so rename the function",
				link.ErrToolsRefused, function.Name, want.Identity.Agent)
		}
		if verdict.Rule == tool.Denied {
			verdict = gate.Judge(tool.CallerSubject(function.Name))
		}
	}
	if tools.Required && verdict.Rule == tool.Denied {
		return fmt.Errorf("%w: a call is required, and agent %q may make none, because %s",
			link.ErrToolsRefused, want.Identity.Agent, verdict.Why)
	}
	return nil
}

// takePostedResults succeeds if the journal has these results afterwards. So a post whose answer was lost can be repeated.
func (r *Runner) takePostedResults(posted *link.Results, desired *link.Desired) (seq int64, refusal error) {
	first, unusable := posted.Results[0].CallID, r.checkCallerTools(posted.Tools, desired)
	var turn *journal.Turn
	err := r.journal.Update(func(state *journal.State) []journal.Event {
		if len(state.Queue) == 0 || state.Queue[0].Wait == nil || !slices.Contains(state.Queue[0].Wait.CallIDs, first) {
			return nil
		}
		turn = state.Queue[0]
		if stop := stopping(state, turn, desired, time.Now()); stop != nil {
			refusal = tooLate(turn.Name, stop.Message)
		} else if refusal = cmp.Or(checkAnswers(turn.Wait, posted.Results), unusable); refusal == nil {
			return journal.For(turn.Name,
				&journal.CallerAnswered{CallerResults: posted.CallerResults, By: posted.By, Agent: turn.Agent, Spent: turn.Wait.Spent})
		}
		return nil
	})
	switch {
	case err != nil || refusal != nil:
		return 0, cmp.Or(err, refusal)
	case turn == nil:
		return r.repeatedResults(posted.Results)
	}
	_, seq, err = journal.Latest[journal.CallerAnswered](r.journal, turn.Name, "", math.MaxInt64)
	return seq, err
}

// checkAnswers wants one result for each call. The manager has refused two for one.
func checkAnswers(wait *journal.CallerWait, results []live.CallerResult) error {
	missing := slices.Clone(wait.CallIDs)
	for _, result := range results {
		if !slices.Contains(wait.CallIDs, result.CallID) {
			return fmt.Errorf("%w: the call %s is not among those that wait", link.ErrResultsRefused, result.CallID)
		}
		missing = slices.DeleteFunc(missing, func(id string) bool { return id == result.CallID })
	}
	if len(missing) > 0 {
		return fmt.Errorf("%w: send those of all the calls together, and these have none: %s",
			link.ErrResultsRefused, strings.Join(missing, ", "))
	}
	return nil
}

// repeatedResults returns the number of the event that has the same results, or why they cannot be taken now.
func (r *Runner) repeatedResults(results []live.CallerResult) (int64, error) {
	first := results[0].CallID
	answer, seq, err := r.journal.Answer(first)
	if err != nil {
		return 0, err
	}
	if answer != nil {
		unknown := func(result live.CallerResult) bool { return !slices.Contains(answer.Results, result) }
		if len(results) != len(answer.Results) || slices.ContainsFunc(results, unknown) {
			return 0, fmt.Errorf("%w, and its turn has gone on with that: %s", link.ErrCallAnswered, first)
		}
		return seq, nil
	}
	name, err := r.journal.AskedBy(first)
	if err != nil || name == "" {
		return 0, cmp.Or(err, fmt.Errorf("%w: %s", link.ErrUnknownCall, first))
	}
	turn, err := r.journal.Turn(name)
	if err != nil {
		return 0, err
	}
	return 0, tooLate(name, turn.Message)
}

func tooLate(turn, why string) error {
	return fmt.Errorf("%w, for turn %q has ended. %s", link.ErrCallEnded, turn, why)
}
