package exchange

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"parley.dev/parley/client"
)

// Error is a refusal or a failure, as a caller is told of it.
type Error struct {
	Status int
	// Code is for programs, and Param is the member of the request that is at fault, if one is.
	Code, Param string
	Message     string
}

func (e *Error) Error() string { return e.Message }

// Invalid refuses a request.
func Invalid(param, format string, args ...any) *Error {
	return &Error{Status: http.StatusBadRequest, Code: "invalid_request", Param: param, Message: fmt.Sprintf(format, args...)}
}

// TooLarge refuses a body past a limit, which is in bytes.
func TooLarge(limit int64) *Error {
	return &Error{
		Status: http.StatusRequestEntityTooLarge, Code: "request_too_large",
		Message: fmt.Sprintf("the body is over the limit of %d MiB", limit>>20),
	}
}

// Unreadable refuses a body whose reading failed.
func Unreadable(err error) *Error {
	if over, is := errors.AsType[*http.MaxBytesError](err); is {
		return TooLarge(over.Limit)
	}
	return Invalid("", "the body was cut short: %v", err)
}

// Unauthorized refuses a caller who is not known.
func Unauthorized(message string) *Error {
	return &Error{Status: http.StatusUnauthorized, Code: "invalid_api_key", Message: message}
}

var kinds = []struct {
	kind   error
	status int
	code   string
}{
	{client.ErrNotFound, http.StatusNotFound, "not_found"},
	{client.ErrForbidden, http.StatusForbidden, "forbidden"},
	{client.ErrInvalid, http.StatusBadRequest, "invalid_request"},
	{client.ErrConflict, http.StatusConflict, "conflict"},
	{client.ErrClosed, http.StatusConflict, "session_closed"},
	{client.ErrSuspended, http.StatusConflict, "session_suspended"},
	{client.ErrNameReused, http.StatusConflict, "idempotency_key_reused"},
	{client.ErrInboxFull, http.StatusConflict, "inbox_full"},
	{client.ErrUnavailable, http.StatusServiceUnavailable, "unavailable"},
	{context.Canceled, http.StatusServiceUnavailable, "unavailable"},
	{context.DeadlineExceeded, http.StatusGatewayTimeout, "timeout"},
}

// Classify gives any error of the Go client its status and code.
func Classify(err error) *Error {
	if own, ok := errors.AsType[*Error](err); ok {
		return own
	}
	as := func(status int, code string) *Error { return &Error{Status: status, Code: code, Message: err.Error()} }
	if apierrors.IsUnauthorized(err) {
		return Unauthorized("the Kubernetes API server does not accept the credentials, which may have expired")
	}
	for _, k := range kinds {
		if errors.Is(err, k.kind) {
			return as(k.status, k.code)
		}
	}
	if _, ok := errors.AsType[*client.SwitchError](err); ok {
		return as(http.StatusConflict, "switch_failed")
	}
	if _, ok := errors.AsType[*client.StalledError](err); ok {
		return as(http.StatusConflict, "session_stalled")
	}
	// What is left did not reach the API server.
	return as(http.StatusBadGateway, "cluster_unreachable")
}

// Failure is the body of an error. Every route uses OpenAI's shape.
type Failure struct {
	Error FailureDetail `json:"error"`
}

// FailureDetail says what went wrong.
type FailureDetail struct {
	// +kubebuilder:validation:MinLength=1
	Message string `json:"message"`
	// +kubebuilder:validation:Enum=invalid_request_error;server_error
	Type string `json:"type"`
	// The part of the request that is at fault.
	// +nullable
	Param *string `json:"param"`
	// For programs, such as not_found, switch_failed or idempotency_key_reused.
	Code string `json:"code"`
}

// Failure returns the error's body.
func (e *Error) Failure() Failure {
	detail := FailureDetail{Message: e.Message, Type: "invalid_request_error", Code: e.Code}
	if e.Status >= http.StatusInternalServerError {
		detail.Type = "server_error"
	}
	if e.Param != "" {
		detail.Param = &e.Param
	}
	return Failure{detail}
}

// Fail answers with an error.
func Fail(w http.ResponseWriter, err error) {
	failure := Classify(err)
	if failure.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	_ = Reply(w, failure.Status, failure.Failure())
}
