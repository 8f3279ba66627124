package provider

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/conversation"
)

const (
	// maxMessageBytes lets the errors of a whole chain fit in one turn's message.
	maxMessageBytes = 440
	// trailerWait is how long the usage may take to follow the end of an answer.
	trailerWait = 2 * time.Second
	// closeWait is how long the end of the body may take to follow the last event.
	closeWait = 20 * time.Millisecond
)

var errStale = errors.New("no progress")

// Client calls one provider, one call at a time. It makes one attempt: retries are the chain's.
type Client struct {
	Config
	wire   Wire
	keys   fs.FS
	url    *url.URL
	origin string

	options Options
	// refusedThrough is the last message whose opaque state the server has refused.
	refusedThrough int64
	route          route
	transport      *http.Transport
}

// NewClient returns a client that reads its keys from a folder at each call.
func NewClient(config Config, wire Wire, keys fs.FS) (*Client, error) {
	u, err := callURL(&config, wire.Path())
	if err != nil {
		return nil, err
	}
	return &Client{
		Config: config, wire: wire, keys: keys, url: u, origin: originOf(u, config.Model),
		options: optionsOf(&config), refusedThrough: -1,
	}, nil
}

// Close drops the client's connections.
func (c *Client) Close() {
	if c.transport != nil {
		c.transport.CloseIdleConnections()
	}
}

// Call asks the model. The error is the context's cause if that ended, and otherwise an *Error. Even
// then the reply says what had arrived and what it cost.
func (c *Client) Call(ctx context.Context, request Request, observer Observer) (Reply, error) {
	login, err := c.credentials(c.keys)
	if err != nil {
		return Reply{}, Errorf(Auth, "%v", err)
	}
	for {
		reply, err := c.exchange(ctx, request, login, observer)
		if err == nil {
			return reply, nil
		}
		if ctx.Err() != nil {
			return reply, context.Cause(ctx)
		}
		failure, ok := errors.AsType[*Error](err)
		if !ok {
			failure = Errorf(BadRequest, "%v", err)
		}
		// Redaction comes before any cut, which could leave a part of a key too short to recognise.
		failure.Message = strings.Join(strings.Fields(strings.ToValidUTF8(redact(failure.Message, login.secrets), "?")), " ")
		if reply.Usage.ModelCalls > 0 || !c.adapt(failure, request.Messages, observer) {
			failure.Message, failure.Param = clip.Ellipsis(failure.Message, maxMessageBytes), ""
			return reply, failure
		}
	}
}

// adapt changes what a refusal blames, and reports whether the request is now different.
func (c *Client) adapt(refusal *Error, history []conversation.Message, observer Observer) bool {
	if c.options.adapt(c.API, refusal, observer.Warn) {
		return true
	}
	if refusal.refusesOpaque() && slices.ContainsFunc(history, func(m conversation.Message) bool { return c.replays(&m) }) {
		for _, message := range history {
			c.refusedThrough = max(c.refusedThrough, message.Seq)
		}
		return true
	}
	return false
}

// replays reports whether the message has opaque state that this provider should get back.
func (c *Client) replays(m *conversation.Message) bool {
	return m.Opaque.Origin == c.origin && m.Seq > c.refusedThrough &&
		(m.Opaque.ReasoningField != "" || len(m.Opaque.Items) > 0 ||
			slices.ContainsFunc(m.Calls, func(call conversation.ToolCall) bool { return call.Extra != nil }))
}

func (c *Client) exchange(ctx context.Context, request Request, login *credentials, observer Observer) (Reply, error) {
	request.Messages = Mend(request.Messages, c.replays)
	body, err := c.wire.Encode(request, c.options)
	if err != nil {
		return Reply{}, fmt.Errorf("encoding the request: %w", err)
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(c.StaleTimeout, func() { cancel(errStale) })
	defer timer.Stop()

	draft := &Draft{observer: observer}
	size, finished := 0, false
	err = c.roundTrip(ctx, body, login, draft, func() {
		if draft.closed {
			timer.Reset(closeWait)
			return
		}
		if draft.size == size && draft.finished == finished {
			return
		}
		if size, finished = draft.size, draft.finished; finished {
			timer.Reset(min(c.StaleTimeout, trailerWait))
		} else {
			timer.Reset(c.StaleTimeout)
		}
	})
	reply := draft.partial()
	if err == nil {
		reply, err = draft.whole(c.origin)
	}
	if failure, ok := errors.AsType[*Error](err); ok && failure.Status == 0 && !draft.finished && errors.Is(context.Cause(ctx), errStale) {
		err = Errorf(Stale, "no progress for %s", c.StaleTimeout)
	}
	reply.Usage = draft.spent(len(body), c.Price)
	return reply, err
}

func (c *Client) roundTrip(ctx context.Context, body []byte, login *credentials, draft *Draft, step func()) error {
	if c.transport == nil || c.route != login.route {
		c.Close()
		transport, err := newTransport(login.route)
		if err != nil {
			return err
		}
		c.transport, c.route = transport, login.route
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url.String(), bytes.NewReader(body))
	if err != nil {
		return fmt.Errorf("building the request: %w", err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	request.Header.Set("User-Agent", "parley")
	c.wire.Authorize(request.Header, login.key)
	maps.Copy(request.Header, login.header)

	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return transportError(err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return c.refusal(response)
	}
	if err := readBody(response.Body, c.wire.NewFolder(draft), draft, step); err != nil {
		return err
	}
	// A connection is reused only if its body was read to the end.
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10)
	return nil
}

func (c *Client) refusal(response *http.Response) *Error {
	// A body that breaks off still leaves the status to go by.
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes+1))
	failure := ParseError(response.StatusCode, body[:min(len(body), maxErrorBytes)])
	failure.RetryAfter = cmp.Or(retryHint(response.Header, time.Now()), failure.RetryAfter)
	switch {
	case response.StatusCode < http.StatusBadRequest:
		failure.Class = BadRequest
		failure.Message = "redirects are not followed, so that the key stays with its host; set baseURL to the new address: " + response.Header.Get("Location")
	case len(body) > maxErrorBytes:
		failure.Message = fmt.Sprintf("the error was cut off at the limit of %d KiB: %s", maxErrorBytes>>10, failure.Message)
	case response.StatusCode == http.StatusNotFound && !strings.Contains(c.url.Path, "/v1"):
		failure.Message = fmt.Sprintf("nothing is served at %s; baseURL may be missing /v1: %s", c.url.Path, failure.Message)
	}
	return failure
}
