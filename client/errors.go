package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"parley.dev/parley/api/live"
)

// The kinds of error, for errors.Is. One that came from the API server also wraps its *StatusError.
var (
	// ErrNotFound is for a session, an Agent, a provider, a turn, an approval or a file.
	ErrNotFound = errors.New("not found")
	// ErrForbidden is for a caller who is not known, or not allowed.
	ErrForbidden = errors.New("forbidden")
	// ErrInvalid is for a value or an archive that was refused.
	ErrInvalid = errors.New("invalid")
	// ErrConflict is for a name that is taken, a decision that was already made, a switch while another is in progress, or
	// an import into a session that has turns.
	ErrConflict = errors.New("conflict")
	// ErrUnavailable is for an API server, a live API or a session's pod that cannot answer now.
	ErrUnavailable = errors.New("unavailable")
	// ErrNoLiveAPI is for a cluster in which the live API is not installed. Such an error is ErrUnavailable too, but it will
	// not pass, so no method waits for it to.
	ErrNoLiveAPI = errors.New("the cluster has no live API")
	// ErrClosed and ErrSuspended are for a session that cannot accept a turn, a file or a switch, and for a wait that could not
	// end because of that.
	ErrClosed    = errors.New("the session is closed")
	ErrSuspended = errors.New("the session is suspended")
	// ErrNameReused is for a turn whose name was already used for another prompt, output schema or attachments.
	ErrNameReused = errors.New("the turn's name was already used")
	// ErrCallEnded is for results whose turn has ended without them, and ErrCallAnswered for a call that has another result.
	ErrCallEnded    = errors.New("the call's turn has ended")
	ErrCallAnswered = errors.New("the call has another result")
	// ErrPending is for a request that is in the spec and stands, when a handle from WithPatience stops waiting for its effect.
	ErrPending = errors.New("the session has yet to act on the request")
	// ErrInboxFull is for a spec that has no room, and no entry that a client may remove or wait for.
	ErrInboxFull = errors.New("the session's inbox is full")
)

// TurnError is a turn that finished and did not complete.
type TurnError struct {
	Result *live.Turn
}

func (e *TurnError) Error() string {
	return fmt.Sprintf("turn %q ended with %s: %s", e.Result.Name, e.Result.StopReason, e.Result.Message)
}

// UnconfirmedError is a failed post of a named turn, which the session may have accepted all the same. Send the turn again,
// or cancel it through Turn. That handle can cancel it before the session lists it.
type UnconfirmedError struct {
	Turn  *Turn
	Cause error
}

func (e *UnconfirmedError) Error() string { return e.Cause.Error() }
func (e *UnconfirmedError) Unwrap() error { return e.Cause }

// StalledError is a session that cannot go on until someone acts. Message gives the cause and the fix.
type StalledError struct {
	Session, Reason, Message string
}

func (e *StalledError) Error() string {
	return fmt.Sprintf("session %q is stalled (%s): %s", e.Session, e.Reason, e.Message)
}

// SwitchError is a switch that did not happen, or with Pending has not happened yet.
type SwitchError struct {
	Agent string
	Cause error
	// Restored is true if the spec was put back as it was.
	Restored bool
	// Pending is true if the spec still asks for the switch, which may yet happen. Either another writer
	// had asked for it first, or it could not be withdrawn.
	Pending bool
}

func (e *SwitchError) Error() string {
	if e.Pending {
		return fmt.Sprintf("the switch to agent %q has not finished, and the spec still asks for it: %v", e.Agent, e.Cause)
	}
	if e.Restored {
		return fmt.Sprintf("the switch to agent %q failed, and the spec was put back as it was: %v", e.Agent, e.Cause)
	}
	return fmt.Sprintf("the switch to agent %q failed: %v", e.Agent, e.Cause)
}

func (e *SwitchError) Unwrap() error { return e.Cause }

// kindError matches one of the errors above, and has a message of its own.
type kindError struct{ kind, cause error }

func (e *kindError) Error() string   { return e.cause.Error() }
func (e *kindError) Unwrap() []error { return []error{e.kind, e.cause} }

func failure(kind error, format string, args ...any) error {
	return &kindError{kind, fmt.Errorf(format, args...)}
}

// policyPreamble is what the API server puts before the message of one of Parley's admission policies.
var policyPreamble = regexp.MustCompile(`^.*? ValidatingAdmissionPolicy 'parley-[^']*' with binding '[^']*' denied request: `)

// plainRefusal leaves out the preamble, because the policy's own message is a whole sentence.
type plainRefusal struct{ error }

func (e plainRefusal) Error() string { return policyPreamble.ReplaceAllString(e.error.Error(), "") }
func (e plainRefusal) Unwrap() error { return e.error }

// classifyRequest is like classify, but also handles a request that was refused before it was sent, such as one for a name
// with a slash.
func classifyRequest(request *rest.Request, err error) error {
	if request.Error() != nil {
		return &kindError{ErrInvalid, err}
	}
	return classify(err)
}

// classify wraps an error of the API server so that it matches one of the errors above.
func classify(err error) error {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return err
	}
	switch code := status.ErrStatus.Code; {
	case code == http.StatusNotFound || code == http.StatusGone:
		return &kindError{ErrNotFound, err}
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return &kindError{ErrForbidden, plainRefusal{err}}
	case code == http.StatusConflict:
		return &kindError{ErrConflict, err}
	// The API server passes on etcd's refusal of a large object as an error of its own, with no reason or cause to tell it by.
	case code == http.StatusInternalServerError &&
		(strings.Contains(err.Error(), "request is too large") || strings.Contains(err.Error(), "larger than max")):
		return failure(ErrInvalid, "the session would be too large for the cluster to store, as JSON: %w", err)
	case code == http.StatusTooManyRequests || code >= http.StatusInternalServerError && code != http.StatusInsufficientStorage:
		return &kindError{ErrUnavailable, err}
	}
	return &kindError{ErrInvalid, err}
}

// interruptedResponse returns the error for a response whose body could not be read to its end.
func interruptedResponse(ctx context.Context, doing string, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("%s: %w", doing, context.Cause(ctx))
	}
	return failure(ErrUnavailable, "%s: %w", doing, err)
}

// isTransient reports whether an error may go away by itself, because it is a failure of the connection or of the server.
func isTransient(err error) bool {
	_, answered := errors.AsType[*kindError](err)
	return !answered || errors.Is(err, ErrUnavailable) && !errors.Is(err, ErrNoLiveAPI)
}
