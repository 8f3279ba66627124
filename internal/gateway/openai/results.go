package openai

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway/exchange"
)

// continueTurn gives the results that end the messages to the turn which asked for them. If the request names a session,
// they must be that one's. It returns errNoSession for messages that ask for a new turn: those that have no results, that
// have a new message beside them, or whose calls another API made or another end user got.
func (a *turnRequest) continueTurn(ctx context.Context, messages []message, named string) (*run, error) {
	past, fresh := split(messages)
	if slices.ContainsFunc(fresh, func(m message) bool { return m.role == roleUser && !m.blank() }) {
		return nil, errNoSession
	}
	given := slices.DeleteFunc(slices.Clone(fresh), func(m message) bool { return m.role != roleTool })
	if len(given) == 0 || named == "" && !callIDPattern.MatchString(given[0].callID) {
		return nil, errNoSession
	}
	posted := live.CallerResults{Tools: &a.tools, OutputSchema: a.schema}
	for _, m := range given {
		parts := callIDPattern.FindStringSubmatch(m.callID)
		if parts == nil || !isName(parts[2]) || named != "" && parts[2] != named {
			return nil, a.unknownCall("%.200q is not the id of a call in this conversation", m.callID)
		}
		named, posted.Results = parts[2], append(posted.Results, live.CallerResult{CallID: parts[1], Output: m.text})
	}
	session, err := exchange.OpenSession(ctx, a.client, named)
	if errors.Is(err, client.ErrNotFound) {
		return nil, a.unknownCall("the call has gone with its session %q, which expired or was deleted, or it is another user's", named)
	} else if err != nil {
		return nil, err
	}
	if a.replays && a.isAnotherEndUsers(session, a.user) {
		return nil, errNoSession
	}
	earlier, err := a.interleavedResults(ctx, session, past, posted.Results[0].CallID)
	if err != nil {
		return nil, err
	}
	for _, m := range earlier {
		given = append(given, m)
		posted.Results = append(posted.Results, live.CallerResult{CallID: callIDPattern.FindStringSubmatch(m.callID)[1], Output: m.text})
	}
	if bound := session.Status.Agent; bound != nil && a.agent != "" && a.agent != bound.Name {
		// A turn has one agent, so the other gets a turn of its own, with the results as text.
		if waitsFor(a.waitingTurn(ctx, session), posted.Results[0].CallID) {
			return a.resume(ctx, session, "", append([]message{{role: roleSystem, text: a.tools.Instructions}}, given...))
		}
	}
	a.releaseBody()
	return a.postResults(ctx, session, posted)
}

// interleavedResults returns the past results whose calls came in one answer with the given call. A program may put each
// result straight after its call, and only the session can tell those of one answer from those of several.
func (a *turnRequest) interleavedResults(
	ctx context.Context, session *v1alpha1.AgentSession, past []message, callID string,
) (results []message, _ error) {
	for at := len(past) - 1; at >= 0 && past[at].role != roleUser; at-- {
		if past[at].role == roleTool {
			results = append(results, past[at])
		}
	}
	if len(results) == 0 {
		return nil, nil
	}
	calls, err := a.askedWith(ctx, session, callID)
	return slices.DeleteFunc(results, func(m message) bool {
		parts := callIDPattern.FindStringSubmatch(m.callID)
		return parts == nil || parts[2] != session.Name || !hasCall(calls, parts[1])
	}), err
}

// askedWith returns the calls of the answer that had a call. Once they have been answered, only the log has them.
func (a *turnRequest) askedWith(ctx context.Context, session *v1alpha1.AgentSession, callID string) ([]live.ToolCall, error) {
	if turn := a.waitingTurn(ctx, session); waitsFor(turn, callID) {
		return turn.Wait.Calls, nil
	}
	for event, err := range a.client.Session(session.Name).Log(ctx, client.LogOptions{}) {
		if err != nil {
			return nil, err
		}
		if event.Type == live.CallerAsked && hasCall(event.Wait.Calls, callID) {
			return event.Wait.Calls, nil
		}
	}
	return nil, nil
}

// waitsFor takes the result of waitingTurn, which may be nil.
func waitsFor(turn *live.Turn, callID string) bool {
	return turn != nil && hasCall(turn.Wait.Calls, callID)
}

func hasCall(calls []live.ToolCall, id string) bool {
	return slices.ContainsFunc(calls, func(call live.ToolCall) bool { return call.ID == id })
}

func (a *turnRequest) unknownCall(format string, args ...any) error {
	return refusal(http.StatusNotFound, "tool_call_not_found", a.param, format, args...)
}

func (a *turnRequest) postResults(ctx context.Context, session *v1alpha1.AgentSession, posted live.CallerResults) (*run, error) {
	handle := a.client.Session(session.Name)
	receipt, err := handle.Answer(ctx, posted)
	switch {
	case errors.Is(err, client.ErrCallEnded):
		return nil, refusal(http.StatusConflict, "tool_call_expired", a.param, "%v", err)
	case errors.Is(err, client.ErrCallAnswered):
		return nil, refusal(http.StatusConflict, "tool_call_answered", a.param, "%v", err)
	case errors.Is(err, client.ErrNotFound):
		return nil, a.unknownCall("%v", err)
	case err != nil:
		return nil, err
	}
	continued := newRun(a.client, session, handle.Turn(receipt.Turn), "", a.schema != nil)
	continued.from, continued.detached = receipt.Seq, a.keyed()
	return continued, nil
}

// waitingTurn returns the session's turn that waits for its caller, or nil. It asks the live API, since status may be behind the
// answer that had the calls.
func (a *turnRequest) waitingTurn(ctx context.Context, session *v1alpha1.AgentSession) *live.Turn {
	for _, listed := range session.Status.Turns {
		if !listed.Posted || listed.Phase.Finished() {
			continue
		}
		// The request's next step meets the same failure, and reports it.
		if turn, err := a.client.Session(session.Name).Turn(listed.Name).Result(ctx); err == nil && turn.Wait != nil {
			return turn
		}
	}
	return nil
}

// endWait cancels a turn that waits for its caller. A new turn does that by itself, but not one that first needs a switch.
func (a *turnRequest) endWait(ctx context.Context, session *v1alpha1.AgentSession) error {
	if turn := a.waitingTurn(ctx, session); turn != nil {
		return a.client.Session(session.Name).Turn(turn.Name).Cancel(ctx)
	}
	return nil
}

// discardIfDone deletes a session that was made not to be stored, unless its turn waits for results.
func (r *run) discardIfDone(ctx context.Context) {
	if r.unstored && r.calls == nil {
		exchange.Discard(ctx, r.session)
	}
}
