package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"parley.dev/parley/internal/protocol/nesting"
	"parley.dev/parley/internal/runner/sandboxclient"
)

const (
	// startTimeout is longer than listTimeout, so that a command which first installs itself is there
	// for a later turn.
	startTimeout = 2 * time.Minute
	pingTimeout  = 10 * time.Second
	// handshakeVersion is the last version of the protocol that opens with initialize. A stdio server is
	// asked for it first, because older ones exit or fall silent if anything else comes first.
	handshakeVersion = "2025-11-25"
)

type wire = sdk.Connection

// session is one connection to a server, from its handshake to its first fault.
type session struct {
	// life ends with the session, and its cause says why.
	life context.Context
	end  context.CancelCauseFunc
	// ready is closed once client is set.
	ready  chan struct{}
	client *sdk.ClientSession
	// program is set for a stdio server, and version by a handshake that agrees on one.
	program atomic.Pointer[sandboxclient.Program]
	version atomic.Pointer[string]
	pages   pageLedger
}

// startSession asks for a version of the protocol, or for the newest if that is empty.
func startSession(dial func(context.Context, *session) (wire, error), version string) *session {
	c := &session{ready: make(chan struct{})}
	c.life, c.end = context.WithCancelCause(context.Background())
	go func() {
		ctx, cancel := context.WithTimeoutCause(context.Background(), startTimeout, timeoutError(startTimeout))
		defer cancel()
		_, err := c.exchange(ctx, func(ctx context.Context) error {
			conn, err := dial(ctx, c)
			if err != nil {
				return err
			}
			guarded := newGuard(conn, c)
			context.AfterFunc(c.life, func() { _ = guarded.Close() })
			client := sdk.NewClient(&sdk.Implementation{Name: nesting.ClientName, Version: "v1alpha1"}, &sdk.ClientOptions{
				Capabilities: &sdk.ClientCapabilities{},
				// It would send a call again.
				MultiRoundTrip: &sdk.MultiRoundTripOptions{Disabled: true},
			})
			c.client, err = client.Connect(ctx, guarded, &sdk.ClientSessionOptions{ProtocolVersion: version})
			return err
		})
		if err != nil {
			c.end(err)
			return
		}
		close(c.ready)
		c.end(cmp.Or(c.client.Wait(), errClosed))
	}()
	return c
}

func (c *session) isReady() bool {
	select {
	case <-c.ready:
		return true
	default:
		return false
	}
}

func (c *session) await(ctx context.Context) error {
	select {
	case <-c.ready:
		return nil
	case <-c.life.Done():
		return c.withStderr(context.Cause(c.life))
	case <-ctx.Done():
		return c.withStderr(fmt.Errorf("waiting for it to start: %w", interruption(ctx)))
	}
}

func (c *session) withStderr(err error) error {
	if program := c.program.Load(); program != nil && program.Stderr() != "" {
		return fmt.Errorf("%w; its standard error ends: %s", err, program.Stderr())
	}
	return err
}

// exchange runs requests of the SDK's until they, the context or the session end. It returns the last
// result as the server sent it.
func (c *session) exchange(ctx context.Context, requests func(context.Context) error) (result json.RawMessage, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("the server sent a malformed reply: %v", fault)
			c.end(err)
		}
	}()
	slot := &replySlot{}
	inner, cancel := context.WithCancel(context.WithValue(ctx, replySlotKey{}, slot))
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	err = requests(inner)
	result, rejection := slot.get()
	switch {
	case err == nil:
		return result, nil
	case ctx.Err() != nil:
		return nil, interruption(ctx)
	case rejection != nil:
		return nil, replyError{rejection}
	case c.life.Err() != nil && c.isReady():
		return nil, c.withStderr(context.Cause(c.life))
	}
	return nil, unwrapSDKError(err)
}

// prepare makes sure that the server still knows the session. Finding that out from the call itself
// would leave it unclear whether the call had run.
func (c *session) prepare(ctx context.Context) error {
	if c.program.Load() == nil && c.client.ID() == "" {
		if c.version.Load() != nil || !c.pages.isEmpty() {
			return nil
		}
		// Without a handshake, the SDK takes some of a call's headers from the tool's listed schema.
		ctx, cancel := context.WithTimeoutCause(ctx, listTimeout, timeoutError(listTimeout))
		defer cancel()
		_, err := c.list(ctx)
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, pingTimeout, timeoutError(pingTimeout))
	defer cancel()
	_, err := c.exchange(ctx, func(ctx context.Context) error { return c.client.Ping(ctx, nil) })
	if _, answered := errors.AsType[replyError](err); answered {
		return nil
	}
	return err
}

func (c *session) call(ctx context.Context, remote string, args json.RawMessage, meta sdk.Meta) (json.RawMessage, error) {
	params := &sdk.CallToolParams{Name: remote, Meta: meta}
	if len(args) > 0 && string(args) != "null" {
		params.Arguments = args
	}
	return c.exchange(ctx, func(ctx context.Context) error {
		_, err := c.client.CallTool(ctx, params)
		return err
	})
}
