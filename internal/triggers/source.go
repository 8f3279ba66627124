// Package triggers is the trigger program. It stores each event as an AgentTriggerRun, posts the run's turn to a session,
// and reports the outcome. The decisions are in the package plan, and this one does the I/O.
package triggers

import (
	"context"
	"net/http"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/event"
)

// Source takes the HTTP deliveries of one kind of trigger. It is called concurrently, and must not change the trigger.
type Source interface {
	// Check returns what keeps the trigger from working, as a *Problem. It is called about twice a minute.
	Check(ctx context.Context, trigger *v1alpha1.AgentTrigger) error
	// Authenticate returns nil only for a delivery from the trigger's sender. A *Problem is answered with 503, so that the
	// sender tries again, and any other error with 401. The sender sees the text of neither.
	Authenticate(ctx context.Context, trigger *v1alpha1.AgentTrigger, header http.Header, body []byte) error
	// Receive turns an authenticated delivery into work. Its errors are answered and recorded thus:
	//
	//	ErrIgnored        200, and no record
	//	*event.SkipError  200, and a skipped run
	//	*Problem          503, and a skipped run
	//	any other         400, and a skipped run, which for a private trigger lacks the error's text
	Receive(ctx context.Context, trigger *v1alpha1.AgentTrigger, header http.Header, body []byte) (event.Work, error)
}

// Resolver is a Source whose work can need a lookup before it starts. The leader calls it for runs that wait.
// After a *event.SkipError the run is skipped. After any other error it waits, and the call is repeated with backoff.
type Resolver interface {
	// Resolve returns the work that takes the place of work that is Unresolved. It has the same ID.
	Resolve(ctx context.Context, trigger *v1alpha1.AgentTrigger, work event.Work) (event.Work, error)
	// CheckClose returns nil if work that has Close may end the session.
	CheckClose(ctx context.Context, trigger *v1alpha1.AgentTrigger, work event.Work, session *v1alpha1.AgentSession) error
}

// ErrIgnored is for a delivery that is of no concern to the trigger, such as a ping.
var ErrIgnored = event.ErrIgnored

// Problem is a fault of a trigger's settings or of a server that it needs. Everyone in the namespace can read it.
type Problem struct {
	// Reason is one word. Message gives the cause and the fix.
	Reason, Message string
}

func (p *Problem) Error() string { return p.Message }

// Reporter tells a system outside the cluster about runs.
type Reporter interface {
	// Report is called at least once with a run's outcome, and again with backoff after an error. The reporter for work
	// that has a Thread is also called while the run is Running, and never after the outcome. The error's text goes
	// into status, so it must quote neither the event nor the answer.
	Report(ctx context.Context, trigger *v1alpha1.AgentTrigger, report Report) error
}

// Report is a run as a Reporter gets it.
type Report struct {
	// Run has the phase, the reason, the message, the session and the turn in its status.
	Run *v1alpha1.AgentTriggerRun
	// Work is what the event asked for. Only the reporter for a Thread gets it.
	Work event.Work
	// Answer is the output of a finished turn, and is empty if the session no longer has it.
	Answer string
	// Private says that the run's session has an owner.
	Private bool
}
