package forge

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"parley.dev/parley/internal/clip"
)

// Error is a failed call. It holds no token.
type Error struct {
	// Doing says what was tried, and Cause why it failed.
	Doing, Cause string
	// Status is that of the forge's reply, or zero if there was none.
	Status int
	// Retryable says that the same call may succeed later with nothing changed. RetryAfter is how long the forge asked to wait.
	Retryable  bool
	RetryAfter time.Duration

	wrapped error
}

func (e *Error) Error() string {
	if e.Doing == "" {
		return e.Cause
	}
	return e.Doing + ": " + e.Cause
}

func (e *Error) Unwrap() error { return e.wrapped }

// IsRetryable reports whether a retry can help.
func IsRetryable(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Retryable
}

// IsNotFound reports whether the forge answered 404, as it also does for what the bot may not see.
func IsNotFound(err error) bool { return hasStatus(err, http.StatusNotFound) }

func hasStatus(err error, status int) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Status == status
}

// failed turns any error of a call into an *Error. The innermost description of what was being done is kept.
func failed(doing string, err error) error {
	if err == nil {
		return nil
	}
	if known, ok := errors.AsType[*Error](err); ok {
		failure := *known
		if failure.Doing == "" {
			failure.Doing = doing
		}
		return &failure
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		return &Error{Doing: doing, Cause: request.Err.Error(), Retryable: !untrusted, wrapped: request.Err}
	}
	// GitHub's SDK returns the context's error in place of the request's.
	unanswered := errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
	return &Error{Doing: doing, Cause: err.Error(), Retryable: unanswered, wrapped: err}
}

var hints = map[int]string{
	http.StatusUnauthorized: "Check that the token or the App's key is right, and has not expired",
	http.StatusForbidden:    "Check the token's scopes, and the bot's access to the repository",
	http.StatusNotFound:     "Check the URL, and that the bot can see the repository",
}

// refusal describes a reply whose status is 400 or more.
func refusal(response *http.Response, token string) *Error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // the status alone will do
	status := response.StatusCode
	failure := &Error{Status: status, Cause: strings.TrimSpace(fmt.Sprintf("the forge answered %d %s", status, http.StatusText(status)))}
	var details []string
	for _, detail := range gjson.GetBytes(body, `[message,errors.#.message,errors.#.field,errors.#.code].@flatten`).Array() {
		details = append(details, strings.Fields(detail.String())...)
	}
	said := clip.Ellipsis(strings.ReplaceAll(strings.Join(details, " "), token, "[token]"), 400)
	if said != "" {
		failure.Cause += " (" + said + ")"
	}

	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 31); err == nil {
		failure.RetryAfter = time.Duration(seconds) * time.Second
	}
	exhausted := response.Header.Get("X-RateLimit-Remaining") == "0"
	if reset, err := strconv.ParseInt(response.Header.Get("X-RateLimit-Reset"), 10, 64); err == nil && exhausted {
		failure.RetryAfter = max(failure.RetryAfter, time.Until(time.Unix(reset, 0)))
	}
	// GitHub reports its rate limits as 403 too.
	limited := status == http.StatusForbidden && (exhausted || failure.RetryAfter > 0 || strings.Contains(said, "rate limit"))
	failure.Retryable = limited || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout || status >= 500
	if hint := hints[status]; hint != "" && !limited {
		failure.Cause += ". " + hint
	}
	return failure
}
