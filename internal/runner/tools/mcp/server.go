package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/protocol/nesting"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner/attachment"
	"parley.dev/parley/internal/runner/sandboxclient"
	"parley.dev/parley/internal/runner/tools/tool"
)

const (
	// listTimeout is how long a server may hold up the start of a turn.
	listTimeout  = 30 * time.Second
	maxArgsBytes = 4 << 20
)

var errClosed = errors.New("the connection was closed")

// Tool is one of a server's tools.
type Tool struct {
	// Name is the model's name for it, and Remote is the server's.
	Name, Remote, Description string
	// Schema is an object schema that every provider takes.
	Schema json.RawMessage
}

// Server is the client of one server. It is safe for concurrent use.
type Server struct {
	// Caller, if it is set, describes the running turn to the server.
	Caller func() nesting.Caller

	config link.MCPServer
	keys   *keyring
	box    *sandboxclient.Client
	store  *attachment.Store
	agent  string
	// env is added to the environment of a server that runs in the sandbox.
	env []string

	mu      sync.Mutex
	session *session
	offer   offer
	// version is the one to ask for.
	version string
	closed  bool
}

// New returns a client that connects at its first use. box may be nil for a server with a URL.
func New(config link.MCPServer, keys fs.FS, box *sandboxclient.Client, store *attachment.Store, agent string, env ...string) *Server {
	s := &Server{config: config, keys: &keyring{files: keys, server: &config}, box: box, store: store, agent: agent, env: env}
	if config.URL == "" {
		s.version = handshakeVersion
	}
	return s
}

// Tools returns the tools to offer, in order of name. If the server does not list them, it warns and
// returns those that it listed last.
func (s *Server) Tools(ctx context.Context) (tools []Tool, warnings []string) {
	ctx, cancel := context.WithTimeoutCause(ctx, listTimeout, timeoutError(listTimeout))
	defer cancel()
	var list listing
	_, err := s.liveSession(ctx, func(c *session) (err error) {
		list, err = c.list(ctx)
		return err
	})

	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && list.digest != s.offer.digest {
		s.offer = newOffer(&s.config, list, s.keys.redact)
	}
	problems := s.offer.problems
	if err != nil {
		problems = []string{"its tools could not be listed: " + err.Error()}
	}
	for _, problem := range problems {
		warnings = append(warnings, s.explain(problem))
	}
	return slices.Clone(s.offer.tools), warnings
}

// Call runs a tool, by the server's name for it. It sends the call at most once.
func (s *Server) Call(ctx context.Context, remote string, args json.RawMessage) tool.Result {
	fail := func(outcome string, err error) tool.Result {
		return tool.Failure("%s", s.explain(outcome+": "+err.Error()))
	}
	if err := s.admit(remote, args); err != nil {
		return fail(notRun, err)
	}
	c, err := s.liveSession(ctx, func(c *session) error { return c.prepare(ctx) })
	if err != nil {
		return fail(notRun, err)
	}
	timeout := callTimeout(&s.config)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, timeoutError(timeout))
	defer cancel()
	var meta sdk.Meta
	if s.Caller != nil {
		meta = sdk.Meta{nesting.MetaKey: s.Caller()}
	}
	raw, err := c.call(ctx, remote, args, meta)
	if errors.Is(err, sandboxclient.ErrStopped) {
		return tool.Result{Output: s.lastOutput(c) + "Error: " + sandboxclient.StoppedNotice, IsError: true}
	}
	if err != nil {
		return fail(outcomeOf(err), err)
	}
	result, err := render(raw, s.store)
	if err != nil {
		return fail(unknownOutcome, err)
	}
	result.Output = capped(result.Output, s.keys.redact)
	return result
}

// lastOutput returns a line with the end of a stdio server's standard error, if it wrote any.
func (s *Server) lastOutput(c *session) string {
	if program := c.program.Load(); program != nil && program.Stderr() != "" {
		return s.explain("its standard error ends: "+program.Stderr()) + "\n"
	}
	return ""
}

func (s *Server) admit(remote string, args json.RawMessage) error {
	switch {
	case len(s.config.Tools) > 0 && !slices.Contains(s.config.Tools, remote):
		return fmt.Errorf("%.128q is not among the tools that the Agent takes from it", remote)
	case len(args) > maxArgsBytes:
		return fmt.Errorf("the arguments are larger than %d MiB", maxArgsBytes>>20)
	case len(args) > 0 && json.Unmarshal(args, &struct{}{}) != nil:
		return errors.New("the arguments are not a JSON object")
	}
	return nil
}

// Close ends the session, the calls in progress and a stdio server's processes. It does not wait.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.session != nil {
		s.session.end(errClosed)
	}
}

// liveSession returns a session on which probe has succeeded. probe must be safe to repeat: if it fails on an existing
// session, which the server may have forgotten, it is tried on a new one.
func (s *Server) liveSession(ctx context.Context, probe func(*session) error) (*session, error) {
	for retried := false; ; retried = true {
		c, err := s.current()
		if err != nil {
			return nil, err
		}
		old := c.isReady()
		if err := c.await(ctx); err != nil {
			if _, rejected := errors.AsType[replyError](err); rejected && s.giveUpHandshake() {
				continue
			}
			return nil, err
		}
		err = probe(c)
		if err == nil || isThrottled(err) || errors.Is(err, errCancelled) {
			return c, err
		}
		c.end(err)
		if !old || retried || ctx.Err() != nil {
			return nil, err
		}
	}
}

func (s *Server) giveUpHandshake() (changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	changed, s.version = s.version != "", ""
	return changed
}

func (s *Server) current() (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errClosed
	}
	if s.session == nil || s.session.life.Err() != nil {
		s.session = startSession(s.dial, s.version)
	}
	return s.session, nil
}

func (s *Server) dial(ctx context.Context, c *session) (wire, error) {
	switch {
	case s.config.URL != "":
		return dialHTTP(ctx, c, s.config.URL, s.keys)
	case s.box == nil:
		return nil, errors.New("a command needs a sandbox; give the Agent a workspace")
	}
	return dialStdio(ctx, c, s.box, sandbox.Spawn{Command: s.config.Command, Agent: s.agent, Env: s.env})
}

// explain makes a problem fit to show.
func (s *Server) explain(problem string) string {
	return fmt.Sprintf("MCP server %q: %s", s.config.Name, excerpt(problem, maxProblemBytes, s.keys.redact))
}
