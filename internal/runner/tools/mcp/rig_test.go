package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/attachment"
	"parley.dev/parley/internal/sandbox/sandboxtest"
)

const serveArgument = "serve-mcp"

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == serveArgument {
		_ = newFixture(context.Background()).server().Run(context.Background(), &sdk.StdioTransport{})
		return
	}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		_ = os.Unsetenv(name)
	}
	sandboxtest.Main(m)
}

type input struct {
	Text  string `json:"text,omitempty"`
	Times int    `json:"times,omitempty"`
}

// fixture is the state of an SDK server, which outlives its restarts.
type fixture struct {
	runs atomic.Int32
	// hanging and stopped mark the start of a call that hangs, and its cancellation. over releases it.
	hanging, stopped chan struct{}
	over             <-chan struct{}
}

func newFixture(ctx context.Context) *fixture {
	return &fixture{hanging: make(chan struct{}, 8), stopped: make(chan struct{}, 8), over: ctx.Done()}
}

var fixtureTools = []string{"count", "echo", "exit", "fail", "hang", "where"}

func (f *fixture) server() *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "fixture"}, &sdk.ServerOptions{PageSize: 2})
	add := func(name string, run func(context.Context, input) (string, error)) {
		sdk.AddTool(server, &sdk.Tool{Name: name, Description: "Does " + name},
			func(ctx context.Context, _ *sdk.CallToolRequest, in input) (*sdk.CallToolResult, any, error) {
				f.runs.Add(1)
				text, err := run(ctx, in)
				return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}, nil, err
			})
	}
	add("count", func(context.Context, input) (string, error) { return fmt.Sprint(f.runs.Load()), nil })
	add("echo", func(_ context.Context, in input) (string, error) {
		return strings.Repeat(in.Text, max(in.Times, 1)), nil
	})
	add("fail", func(context.Context, input) (string, error) { return "", io.ErrNoProgress })
	add("exit", func(context.Context, input) (string, error) {
		fmt.Fprintln(os.Stderr, "last words")
		os.Exit(3)
		return "", nil
	})
	add("hang", func(ctx context.Context, _ input) (string, error) {
		f.hanging <- struct{}{}
		select {
		case <-ctx.Done():
			f.stopped <- struct{}{}
		case <-f.over:
		}
		return "", ctx.Err()
	})
	add("where", func(context.Context, input) (string, error) {
		dir, err := os.Getwd()
		return dir + " " + os.Getenv("HOME"), err
	})
	return server
}

// site is a server on loopback whose handler a test can replace.
type site struct {
	*httptest.Server
	handler atomic.Pointer[http.HandlerFunc]
}

func newSite(t *testing.T, handler http.HandlerFunc) *site {
	s := &site{}
	s.serve(handler)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*s.handler.Load())(w, r) }))
	t.Cleanup(s.stop)
	return s
}

func (s *site) serve(handler http.HandlerFunc) { s.handler.Store(&handler) }

func (s *site) stop() {
	s.CloseClientConnections()
	s.Close()
}

func handlerOf(server *sdk.Server, options *sdk.StreamableHTTPOptions) http.HandlerFunc {
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, options).ServeHTTP
}

type message struct {
	ID     json.RawMessage
	Method string
	Params struct{ Cursor string }
}

// peek decodes a request and leaves its body to be read again.
func peek(r *http.Request) (m message) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(strings.NewReader(string(body)))
	_ = json.Unmarshal(body, &m)
	return m
}

// scripted is a server that sends, as the result of a list or a call, whatever it is told to.
func scripted(result func(message) string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		m := peek(r)
		w.Header().Set("Content-Type", "application/json")
		switch {
		case m.Method == "initialize":
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}}`, m.ID)
		case r.Header.Get(versionHeader) != "2025-06-18":
			w.WriteHeader(http.StatusBadRequest)
		case strings.HasPrefix(m.Method, "tools/"):
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, result(m))
		default:
			w.WriteHeader(http.StatusAccepted)
		}
	}
}

func always(result string) http.HandlerFunc { return scripted(func(message) string { return result }) }

type client struct {
	*Server
	t *testing.T
}

func open(t *testing.T, config link.MCPServer, keys fstest.MapFS, box *sandboxtest.Box) client {
	config.Name = "demo"
	store := &attachment.Store{Dir: t.TempDir()}
	c := client{New(config, keys, nil, store, "coder"), t}
	if box != nil {
		c.Server = New(config, keys, box.Client, store, "coder")
	}
	t.Cleanup(c.Close)
	return c
}

func at(t *testing.T, s *site) client { return open(t, link.MCPServer{URL: s.URL}, nil, nil) }

func remotes(tools []Tool) (names []string) {
	for _, tool := range tools {
		names = append(names, tool.Remote)
	}
	return names
}

func (c client) offers() []Tool {
	c.t.Helper()
	tools, warnings := c.Tools(c.t.Context())
	require.Empty(c.t, warnings)
	return tools
}

func (c client) warns(want string) []Tool {
	c.t.Helper()
	tools, warnings := c.Tools(c.t.Context())
	assert.Regexp(c.t, `(?s)^MCP server "demo": .*`+want, strings.Join(warnings, "\n"))
	return tools
}

func (c client) ok(remote, args string) string {
	c.t.Helper()
	result := c.Call(c.t.Context(), remote, json.RawMessage(args))
	require.False(c.t, result.IsError, result.Output)
	return result.Output
}

func (c client) fails(remote, args, want string) string {
	c.t.Helper()
	result := c.Call(c.t.Context(), remote, json.RawMessage(args))
	assert.True(c.t, result.IsError)
	assert.Regexp(c.t, "(?s)"+want, result.Output)
	return result.Output
}
