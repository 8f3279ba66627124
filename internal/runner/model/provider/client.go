package provider

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"time"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/egress"
)

// Client calls one provider, one call at a time. It makes one attempt: retries are the chain's.
type Client struct {
	link.Provider
	egress.Transport

	wires map[link.API]Wire
	keys  fs.FS
	base  *url.URL

	// knowledge is shared with the client's twins. The fields below it are about one history.
	knowledge *knowledge
	// refusedThrough is the last message whose opaque state the server has refused.
	refusedThrough int64
	lastCount      promptCount
	// crashes counts the latest calls in which the server failed, or the connection to it.
	crashes int
}

// NewClient returns a client that reads its keys from a folder at each call.
func NewClient(config link.Provider, wires map[link.API]Wire, keys fs.FS) (*Client, error) {
	if wires[config.API] == nil {
		return nil, fmt.Errorf("provider %q: this runner does not speak the API %q", config.Name, config.API)
	}
	base, err := baseURL(&config)
	if err != nil {
		return nil, err
	}
	return &Client{
		Provider: config, wires: wires, keys: keys, base: base, knowledge: &knowledge{options: optionsOf(&config)}, refusedThrough: -1,
	}, nil
}

// Twin returns a client of the same provider, for calls beside this one's. What either learns of the
// server, both know.
func (c *Client) Twin() *Client {
	return &Client{
		Provider: c.Provider, Transport: egress.Transport{Dial: c.Dial},
		wires: c.wires, keys: c.keys, base: c.base, knowledge: c.knowledge, refusedThrough: -1,
	}
}

// Call asks the model. The error is the context's cause if that ended, the error of the request's
// BeforeSend, or else an *Error. Even then the reply says what had arrived and what it cost.
func (c *Client) Call(ctx context.Context, request Request, observer Observer) (Reply, error) {
	n := c.negotiation(request, observer)
	n.attempt = &conversation.Attempt{ID: rand.Text()[:8], API: string(n.options.API), Model: c.Model, Stream: n.options.Stream}
	if request.Relayed != nil {
		n.attempt.Stream = Present(request.Relayed.Body["stream"])
	}
	started := time.Now()
	n.attempt.Started = started.UTC()
	reply, err := n.run(ctx)
	if err == nil {
		n.keepChanges()
		reply, err = n.checkWindow(ctx, reply)
	}
	n.attempt.API = string(n.options.API)
	reply.Attempt = finishAttempt(*n.attempt, started, &reply, err)
	c.crashes++
	if failure, known := errors.AsType[*Error](err); !known || !failure.isCrash() {
		c.crashes = 0
	}
	return reply, err
}
