package envtest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"parley.dev/parley/test/scenario"
)

// mcpHandshakeVersion is the last version of the protocol in which a client cancels a call with a notification.
const mcpHandshakeVersion = "2025-11-25"

type roundTripper func(*http.Request) (*http.Response, error)

func (send roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return send(r) }

// mcpCaller is the protocol makers' client, connected to a gateway.
type mcpCaller struct {
	*scenario.Case
	client   *sdk.ClientSession
	progress *growing
}

// connectMCP asks for the newest version of the protocol if none is given. With an older one it never hangs up on a call.
func connectMCP(c *scenario.Case, url, token, version string) mcpCaller {
	c.T.Helper()
	m := mcpCaller{Case: c, progress: &growing{}}
	transport := &sdk.StreamableClientTransport{Endpoint: url + "/mcp", HTTPClient: &http.Client{
		Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
			ctx := r.Context()
			if version != "" {
				ctx = c.T.Context()
			}
			r = r.Clone(ctx)
			r.Header.Set("Authorization", "Bearer "+token)
			response, err := http.DefaultTransport.RoundTrip(r)
			if err == nil && version != "" {
				response.Body = io.NopCloser(response.Body) // the test's end closes it
			}
			return response, err
		}),
	}}
	var err error
	m.client, err = sdk.NewClient(&sdk.Implementation{Name: "editor"}, &sdk.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, n *sdk.ProgressNotificationClientRequest) {
			_, _ = fmt.Fprintln(m.progress, n.Params.Message)
		},
	}).Connect(c.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: version})
	require.NoError(c.T, err)
	c.T.Cleanup(func() { _ = m.client.Close() })
	return m
}

func mcpAs(c *scenario.Case, user, version string) mcpCaller {
	url, token := c.GatewayAs(user)
	return connectMCP(c, url, token, version)
}

func (m mcpCaller) tools() (names []string) {
	for tool, err := range m.client.Tools(m.Context(), nil) {
		require.NoError(m.T, err)
		names = append(names, tool.Name)
	}
	return names
}

// mcpResult is a tool's structured content, and its text.
type mcpResult struct {
	gjson.Result
	text    string
	isError bool
}

func (r mcpResult) picks(paths string) string { return r.Get("[" + paths + "]").Raw }

// ids returns the arguments that name the result's task.
func (r mcpResult) ids() string { return r.Get("{session_id,turn_id}").Raw }

func (m mcpCaller) try(ctx context.Context, tool, arguments string) (*sdk.CallToolResult, error) {
	return m.client.CallTool(ctx, &sdk.CallToolParams{
		Name: tool, Arguments: json.RawMessage(arguments), Meta: sdk.Meta{"progressToken": "p"},
	})
}

func (m mcpCaller) call(tool, arguments string) mcpResult {
	m.T.Helper()
	return m.read(m.try(m.Context(), tool, arguments))
}

// start makes a call in the background, and returns a function that waits for it.
func (m mcpCaller) start(ctx context.Context, tool, arguments string) func() (*sdk.CallToolResult, error) {
	wait := sync.OnceValues(func() (*sdk.CallToolResult, error) { return m.try(ctx, tool, arguments) })
	go func() { _, _ = wait() }()
	return wait
}

func (m mcpCaller) awaitProgress(message string) {
	m.T.Helper()
	m.Until("the progress "+message, func() bool { return strings.Contains(m.progress.String(), message) })
}

func (m mcpCaller) read(result *sdk.CallToolResult, err error) mcpResult {
	m.T.Helper()
	require.NoError(m.T, err)
	structured, err := json.Marshal(result.StructuredContent)
	require.NoError(m.T, err)
	return mcpResult{gjson.ParseBytes(structured), result.Content[0].(*sdk.TextContent).Text, result.IsError}
}

// finish calls a tool and follows its task as a model is told to, so that a slow machine changes nothing.
func (m mcpCaller) finish(tool, arguments string) mcpResult {
	m.T.Helper()
	result := m.accepted(tool, arguments)
	for result.Get("status").Str == "working" || result.Get("status").Str == "queued" {
		result = m.call("get_result", result.ids())
	}
	return result
}

// accepted repeats a call for as long as its session is starting.
func (m mcpCaller) accepted(tool, arguments string) mcpResult {
	m.T.Helper()
	result := m.call(tool, arguments)
	for result.Get("status").Str == "starting" {
		result = m.call(tool, strings.TrimSuffix(arguments, "}")+`,"request_id":`+result.Get("request_id").Raw+"}")
	}
	return result
}

func (m mcpCaller) refuses(tool, arguments, says string) {
	m.T.Helper()
	result := m.call(tool, arguments)
	assert.True(m.T, result.isError, result.text)
	assert.Contains(m.T, result.text, says)
}

// abandon cancels a call once the provider "a" has been asked its prompt.
func (m mcpCaller) abandon(tool, arguments, prompt string) {
	m.T.Helper()
	ctx, cancel := context.WithCancel(m.Context())
	defer cancel()
	wait := m.start(ctx, tool, arguments)
	m.Until("the model to be asked", func() bool { return slices.Contains(m.Prompts("a"), prompt) })
	cancel()
	_, err := wait()
	require.ErrorIs(m.T, err, context.Canceled)
}

func (m mcpCaller) session(result mcpResult) *scenario.Session {
	return &scenario.Session{Case: m.Case, Name: result.Get("session_id").Str}
}
