package provider

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"parley.dev/parley/internal/protocol/link"
)

// Endpoint is where a Wire sends one request.
type Endpoint interface {
	// BaseURL ends in a slash, and a wire API's path is relative to it.
	BaseURL() string
	// Do adds the provider's headers and query, and follows no redirect. Any status above 299 is an error.
	Do(*http.Request) (*http.Response, error)
}

// Post sends a JSON document to a path of an endpoint, with no SDK.
func Post[Body any](ctx context.Context, endpoint Endpoint, path string, body Body) (*http.Response, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, fmt.Errorf("encoding the request: %w", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint.BaseURL()+path, bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("building the request: %w", err)
	}
	return endpoint.Do(request)
}

// exchange is one HTTP request and its response. It is the Endpoint of that request.
type exchange struct {
	*negotiation
	wire     Wire
	origin   string
	draft    *Draft
	watchdog *watchdog

	// sent is the HTTP request. withheld is why it was not sent after all, and failure why it got no 2xx.
	sent              *http.Request
	withheld, failure error
	// written is true once the whole request has left.
	written atomic.Bool
}

func (x *exchange) run(ctx context.Context) (Reply, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		WroteRequest: func(info httptrace.WroteRequestInfo) { x.written.Store(info.Err == nil) },
	})
	x.origin = originOf(x.client.base, x.wire.Path(), x.client.Model)
	x.draft = &Draft{observer: x.observer, relayed: x.request.Relayed, limited: x.sentSettings().MaxOutputTokens > 0}
	limit := x.estimatedLimit()
	if limit != nil {
		x.draft.observer = limit
	}
	x.watchdog = watch(x.draft, x.client.StaleTimeout, cancel)
	defer x.watchdog.Stop()

	reply, err := x.draft.result(x.origin, x.receive(ctx))
	reply.Limited, reply.Ignored = x.draft.limited, x.ignoredSettings()
	if limit != nil {
		limit.apply(&reply)
	}
	if err == nil && x.request.Relayed != nil && x.draft.repeatedCalls {
		reply, err = withoutRepeatedCalls(x.wire, reply, x.draft.calls)
	}
	failure, failed := errors.AsType[*Error](err)
	cutOff := failed && failure.Status == 0 && !x.draft.finished
	// A server that has taken a request bills for it, whether or not its answer arrives.
	billed := cutOff && failure.Class == Network && x.written.Load() && (x.failure == nil || ctx.Err() != nil)
	if cutOff && errors.Is(context.Cause(ctx), errStale) {
		err = Errorf(Stale, "no progress for %s", x.watchdog.currentTimeout)
	}
	if x.sent != nil && (billed || x.draft.hasStarted()) {
		reply.Usage = x.draft.spent(x.estimateInput(x.sent.ContentLength), x.client.Price)
	}
	return reply, err
}

func (x *exchange) receive(ctx context.Context) error {
	response, err := x.send(ctx)
	switch {
	case x.failure != nil:
		// The SDK puts the context's error in its place if the call was aborted.
		return x.failure
	case err != nil && x.sent != nil:
		return transportError(err)
	case err != nil:
		return err
	}
	defer response.Body.Close()
	folder := x.wire.NewFolder(x.draft)
	if x.request.Relayed != nil {
		folder = replyRecorder{folder, x.draft}
	}
	if err := readBody(response.Body, folder, x.draft, x.watchdog.step); err != nil {
		return err
	}
	// A connection is reused only if its body was read to the end.
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10)
	return nil
}

func (x *exchange) send(ctx context.Context) (*http.Response, error) {
	options, request := x.options.with(x.sentSettings()), x.request
	if request.Relayed != nil {
		// A CLI's request does not pass through the SDK's types. They would drop what they do not know,
		// and each release of a CLI sends something new.
		return Post(ctx, x, x.wire.Path(), x.wire.Pin(x.relayedWithAcceptedFiles(), options))
	}
	request.Messages = RepairHistory(x.withAcceptedFiles(request.Messages), x.replays)
	if namesCallsAsKimi(x.request.Messages, x.origin) {
		nameCallsAsKimi(request.Messages)
	}
	if string(request.OutputSchema) == options.RefusedSchema {
		request.OutputSchema = nil
	}
	return x.wire.Send(ctx, x, request, options)
}

// BaseURL implements Endpoint.
func (x *exchange) BaseURL() string {
	base := *x.client.base
	base.RawQuery, base.ForceQuery = "", false
	return base.String()
}

// Do implements Endpoint.
func (x *exchange) Do(request *http.Request) (*http.Response, error) {
	request.URL.RawQuery, request.Header = x.client.base.RawQuery, x.header()
	x.withheld = x.beforeSend(request.ContentLength)
	if x.withheld != nil {
		return nil, x.withheld
	}
	x.sent = request
	response, err := x.roundTrip(x.withMedia(request))
	x.failure = err
	return response, err
}

// beforeSend calls the request's BeforeSend, once for the whole attempt.
func (x *exchange) beforeSend(requestBytes int64) error {
	if x.request.BeforeSend == nil || x.announced {
		return nil
	}
	x.announced = true
	input := x.estimateInput(requestBytes)
	return x.request.BeforeSend(Intent{Provider: x.client.Name, Attempt: *x.attempt, Input: input, Price: x.client.Price})
}

// texts returns what the request said in words, without its settings and its framing.
func (x *exchange) texts() []string {
	if x.sent == nil {
		return nil
	}
	return appendTexts(nil, gjson.ParseBytes(bodyOf(x.sent)), false)
}

// header replaces the SDK's headers, which describe the machine that it runs on.
func (x *exchange) header() http.Header {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "User-Agent": {"parley"}}
	x.wire.Authorize(header, x.login.key)
	if relayed := x.request.Relayed; relayed != nil {
		for _, name := range passedHeaders {
			if values := relayed.Header[name]; values != nil {
				header[name] = values
			}
		}
	}
	maps.Copy(header, x.login.Header)
	return header
}

func (x *exchange) roundTrip(request *http.Request) (*http.Response, error) {
	response, err := x.client.Send(x.login.Route, request)
	if err != nil {
		return nil, transportError(err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	// The SDK would read an error's body with no bound, and it knows only OpenAI's shape of one.
	defer response.Body.Close()
	x.watchdog.awaitTrailer()
	return nil, x.refusal(response)
}

func (x *exchange) refusal(response *http.Response) *Error {
	// A body that breaks off still leaves the status to go by.
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes+1))
	failure := ParseError(response.StatusCode, body[:min(len(body), maxErrorBytes)])
	failure.RetryAfter = cmp.Or(retryHint(response.Header, time.Now()), failure.RetryAfter)
	if len(body) > maxErrorBytes {
		failure.Message = fmt.Sprintf("the error was cut off at the limit of %d KiB: %s", maxErrorBytes>>10, failure.Message)
	}
	keyless := x.client.Key == nil && !slices.ContainsFunc(x.client.Headers, func(h link.Header) bool { return h.Secret != nil })
	switch status, path := response.StatusCode, x.sent.URL.Path; {
	case status < http.StatusBadRequest:
		return &Error{Class: BadRequest, Status: status,
			Message: "redirects are not followed, so that the key stays with its host; set baseURL to the new address: " +
				response.Header.Get("Location")}
	case status == http.StatusUnauthorized && keyless:
		failure.Message = "no key was sent, because no apiKeySecretRef is set: " + failure.Message
	case status == http.StatusNotFound && !strings.Contains(path, "/v1") && !blamesModel(body):
		failure.Message = fmt.Sprintf("nothing is served at %s; baseURL may be missing /v1: %s", path, failure.Message)
	}
	return failure
}

// blamesModel reports whether a 404 comes from the API itself, which shows that the path is right.
func blamesModel(body []byte) bool {
	body = bytes.ToLower(body)
	return json.Valid(body) && (bytes.Contains(body, []byte("model")) || bytes.Contains(body, []byte("deployment")))
}
