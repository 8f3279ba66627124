package openai

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway/exchange"
)

const (
	// headerSession names the session that answers.
	headerSession = "Parley-Session"
	// headerHistory and restartNotice tell the caller that a history has begun a new session.
	headerHistory = "Parley-History"
	restartNotice = "This conversation goes on in a new session, from its text. Any files that the agent made earlier are not there.\n"
)

// run is a turn that a session has accepted, and what is known of its answer.
type run struct {
	answer
	session *client.Session
	// uid, private and unstored are the session's.
	uid               string
	private, unstored bool
	turn              *client.Turn
	// from is the number of the event with the results that this answer follows, or 0 for a turn's first answer.
	from int64
	// detached is true for a turn that goes on without its caller.
	detached bool
}

func newRun(c *client.Client, session *v1alpha1.AgentSession, turn *client.Turn, agent string, structured bool) *run {
	return &run{
		answer:  answer{agent: cmp.Or(agent, session.Spec.AgentRef.Name), structured: structured},
		session: c.Session(session.Name), uid: string(session.UID), private: session.Private(), turn: turn,
		unstored: session.Labels[labelUnstored] != "",
	}
}

// part tells apart, in an id, the answers of one turn.
func (r *run) part() string {
	if r.from == 0 {
		return ""
	}
	return "-" + strconv.FormatInt(r.from, 10)
}

// errHasCalls stops the reading of a turn that goes on.
var errHasCalls = errors.New("the answer has ended with calls")

// follow reads the answer to its end, and calls visit, if there is one, after it has taken each event.
// A turn that failed is no error.
func (r *run) follow(ctx context.Context, visit func(*live.Event) error) error {
	result, err := r.turn.StreamAfter(ctx, max(r.from-1, 0), func(event *live.Event) (err error) {
		r.take(event)
		if visit != nil {
			err = visit(event)
		}
		if err == nil && r.calls != nil {
			return errHasCalls
		}
		return err
	})
	if result != nil || errors.Is(err, errHasCalls) {
		return nil
	}
	return err
}

// catchUp reads as much of the answer as there is.
func (r *run) catchUp(ctx context.Context) error {
	for event, err := range r.session.Log(ctx, client.LogOptions{After: max(r.from-1, 0), Turn: r.turn.Name()}) {
		if err != nil {
			return err
		}
		r.take(event)
		if r.over() {
			break
		}
	}
	return nil
}

// followOrCancel is follow, but cancels the turn if the caller disconnects, unless the turn is detached.
func (r *run) followOrCancel(ctx context.Context, visit func(*live.Event) error) error {
	if r.detached {
		r.detach(ctx)
		return r.follow(ctx, visit)
	}
	err := r.follow(ctx, visit)
	if err != nil {
		exchange.Cancel(ctx, r.turn)
	}
	return err
}

// detach removes the turn's entry from the inbox, because nobody may be there to do so when it ends.
func (r *run) detach(ctx context.Context) {
	_, _ = r.turn.Detach(ctx) // a later send removes an entry that is left
}

var failures = map[v1alpha1.StopReason]exchange.Error{
	v1alpha1.StopCancelled:      {Status: http.StatusConflict, Code: "cancelled"},
	v1alpha1.StopRejected:       {Status: http.StatusConflict, Code: "rejected"},
	v1alpha1.StopMaxToolCalls:   {Status: http.StatusUnprocessableEntity, Code: "max_tool_calls"},
	v1alpha1.StopRepeating:      {Status: http.StatusUnprocessableEntity, Code: "repeating"},
	v1alpha1.StopOutputInvalid:  {Status: http.StatusUnprocessableEntity, Code: "output_invalid"},
	v1alpha1.StopBudgetExceeded: {Status: http.StatusTooManyRequests, Code: "budget_exceeded"},
	v1alpha1.StopProviderError:  {Status: http.StatusBadGateway, Code: "provider_error"},
	v1alpha1.StopBreakerOpen:    {Status: http.StatusServiceUnavailable, Code: "breaker_open"},
	v1alpha1.StopTimeout:        {Status: http.StatusGatewayTimeout, Code: "turn_timeout"},
}

// failure is nil unless the turn has ended without completing.
func (r *run) failure() *exchange.Error {
	if r.result == nil || r.result.Completed() || r.reachedLimit() {
		return nil
	}
	kind := cmp.Or(failures[v1alpha1.StopReason(r.result.StopReason)],
		exchange.Error{Status: http.StatusInternalServerError, Code: "runtime_error"})
	return refusal(kind.Status, kind.Code, "", "turn %q of session %q ended with %s: %s",
		r.turn.Name(), r.session.Name(), r.result.StopReason, r.result.Message)
}

// await follows a turn whose answer is wanted whole, or not at all.
func (r *run) await(ctx context.Context, visit func(*live.Event) error) error {
	if err := r.followOrCancel(ctx, visit); err != nil {
		return err
	}
	if failure := r.failure(); failure != nil {
		return failure
	}
	return nil
}
