package provider

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"parley.dev/parley/internal/clip"
)

// Class is a kind of failure. It decides what the chain does next.
type Class string

// The values of Class.
const (
	Auth       Class = "Auth"
	Billing    Class = "Billing"
	RateLimit  Class = "RateLimit"
	Stale      Class = "Stale"
	Overloaded Class = "Overloaded"
	Network    Class = "Network"
	Server     Class = "Server"
	// BadReply is an answer that is empty or unreadable, and worth asking for again.
	BadReply        Class = "BadReply"
	BadRequest      Class = "BadRequest"
	ContextOverflow Class = "ContextOverflow"
)

const (
	// MaxWait caps a server's hint, which can ask for a day.
	MaxWait       = 10 * time.Minute
	maxErrorBytes = 64 << 10
)

// Error is a failed call. One that leaves a Client holds no key.
type Error struct {
	Class Class
	// Status is the HTTP status, or the code inside a 200, or 0.
	Status  int
	Message string
	// RetryAfter is the server's hint, or 0.
	RetryAfter time.Duration
	// Param is the field of the request that the server blamed.
	Param string
}

// Errorf returns an Error of a class.
func Errorf(class Class, format string, args ...any) *Error {
	return &Error{Class: class, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	if e.Status == 0 {
		return fmt.Sprintf("%s: %s", e.Class, e.Message)
	}
	return fmt.Sprintf("%s (HTTP %d): %s", e.Class, e.Status, e.Message)
}

var classByCode = map[string]Class{
	"context_length_exceeded":   ContextOverflow,
	"exceed_context_size_error": ContextOverflow,
	"request_too_large":         ContextOverflow,
	"string_above_max_length":   ContextOverflow,

	"insufficient_quota":         Billing,
	"billing_error":              Billing,
	"billing_hard_limit_reached": Billing,
	"billing_not_active":         Billing,
	"budget_exceeded":            Billing,

	"rate_limit_exceeded": RateLimit,
	"rate_limit_error":    RateLimit,
	"rate_limited":        RateLimit,
	"too_many_requests":   RateLimit,
	"resource_exhausted":  RateLimit,

	"invalid_api_key":      Auth,
	"authentication_error": Auth,
	"permission_error":     Auth,
	"permission_denied":    Auth,
	"unauthenticated":      Auth,

	"overloaded_error":     Overloaded,
	"server_is_overloaded": Overloaded,
	"unavailable":          Overloaded,

	"model_not_found":          BadRequest,
	"not_found_error":          BadRequest,
	"content_filter":           BadRequest,
	"content_policy_violation": BadRequest,
	"invalid_prompt":           BadRequest,

	"tool_use_failed": BadReply,
}

var classByPhrase = []struct {
	class   Class
	phrases []string
}{
	{Billing, []string{"credit balance is too low", "insufficient credits", "insufficient balance", "exceeded your current quota"}},
	// A rate limit's text often speaks of tokens and limits too, so it is tried before overflow.
	{RateLimit, []string{"rate limit", "too many requests"}},
	{ContextOverflow, []string{
		"prompt is too long", "input is too long", "maximum context length", "maximum prompt length", "context window",
		"context length exceeded", "exceeds the available context size", "exceed context limit",
		"exceeds the maximum number of tokens", "reduce the length of the messages", "contextwindowexceeded",
	}},
	{Auth, []string{"api key not valid", "invalid api key", "incorrect api key"}},
	{Overloaded, []string{"overloaded"}},
}

// ParseError classifies an error's body: codes decide first, then phrases, then the status. For an
// error inside a 200 the status is 0, and a numeric code in the body stands in for it.
func ParseError(status int, body []byte) *Error {
	e := &Error{Status: status}
	var codes []string
	// Unlike gjson's, this check bounds the nesting, which could otherwise overflow the stack.
	if !json.Valid(body) {
		e.Message = plainText(string(body))
	} else {
		codes = e.readJSON(gjson.ParseBytes(body))
	}
	if e.Message = clip.Head(e.Message, maxErrorBytes); e.Message == "" {
		e.Message = "the server gave no reason"
	}
	e.Class = classify(codes, strings.ToLower(e.Message), e.Status)
	return e
}

// readJSON takes what it can from any of the shapes that errors come in, and returns their codes.
func (e *Error) readJSON(doc gjson.Result) (codes []string) {
	if doc.IsArray() {
		doc = doc.Get("0")
	}
	inner := doc.Get("error")
	if !inner.IsObject() {
		e.Message, inner = inner.Str, doc
	}
	for _, path := range []string{"message", "detail", "metadata.raw"} {
		if text := inner.Get(path).String(); text != "" {
			e.Message = strings.TrimPrefix(e.Message+": "+text, ": ")
		}
	}
	if e.Message == "" {
		e.Message = inner.String()
	}
	e.Param = inner.Get("param").Str
	for _, path := range []string{"code", "type", "status"} {
		code := inner.Get(path).String()
		if number, err := strconv.Atoi(code); err != nil {
			codes = append(codes, strings.ToLower(code))
		} else if e.Status == 0 && number >= 400 && number < 600 {
			e.Status = number
		}
	}
	for _, path := range []string{"retryDelay", "details.#(retryDelay).retryDelay"} {
		if delay, err := time.ParseDuration(inner.Get(path).Str); err == nil {
			e.RetryAfter = capWait(delay.Seconds())
		}
	}
	return codes
}

func classify(codes []string, message string, status int) Class {
	for _, code := range codes {
		if class, ok := classByCode[code]; ok {
			return class
		}
	}
	for _, row := range classByPhrase {
		for _, phrase := range row.phrases {
			if strings.Contains(message, phrase) {
				return row.class
			}
		}
	}
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired:
		return Auth
	case http.StatusPaymentRequired:
		return Billing
	case http.StatusTooManyRequests:
		return RateLimit
	case http.StatusRequestEntityTooLarge:
		return ContextOverflow
	case http.StatusRequestTimeout:
		return Network
	case http.StatusServiceUnavailable, 529:
		return Overloaded
	}
	if status >= 300 && status < 500 || status == 0 && slices.Contains(codes, "invalid_request_error") {
		return BadRequest
	}
	return Server
}

// plainText drops the markup of an HTML page.
func plainText(body string) string {
	if strings.HasPrefix(strings.TrimSpace(body), "<") {
		body = regexp.MustCompile(`(?is)<(script|style).*?</(script|style)>|<[^>]*>`).ReplaceAllString(body, " ")
	}
	return strings.TrimSpace(body)
}

// retryHint reads the headers that say when to come back.
func retryHint(header http.Header, now time.Time) time.Duration {
	if ms, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil {
		return capWait(ms / 1000)
	}
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil {
		return capWait(seconds)
	}
	if date, err := http.ParseTime(value); err == nil {
		return capWait(date.Sub(now).Seconds())
	}
	return 0
}

func capWait(seconds float64) time.Duration {
	if seconds > 0 {
		return time.Duration(min(seconds, MaxWait.Seconds()) * float64(time.Second))
	}
	return 0
}

// transportError classifies a failure to reach the server or to read from it.
func transportError(err error) *Error {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return Errorf(BadRequest, "%v; for a private CA, set caSecretRef or caConfigMapRef", err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return Errorf(BadRequest, "%v; if the server speaks plain HTTP, start baseURL with http://", err)
	}
	return Errorf(Network, "%v", err)
}

func errProxyLogin() *Error {
	return &Error{Class: Auth, Status: http.StatusProxyAuthRequired, Message: "the HTTP proxy wants a valid login; check httpProxy.credentialsSecretRef"}
}
