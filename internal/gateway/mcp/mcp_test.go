package mcp

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/gateway/exchange"
	"parley.dev/parley/internal/protocol/nesting"
)

func TestEveryAgentGetsAValidToolNameOfItsOwn(t *testing.T) {
	long := strings.Repeat("a", 60)
	seen := map[string]bool{resultTool: true, cancelTool: true}
	for _, agent := range []string{"a", "a.b", "a-b", "0", "result", long, long + "a", long + "b", long + ".b", long + "-b", long + "abc"} {
		name := toolName(agent)
		assert.Regexp(t, `^[a-z][a-z0-9_-]{0,63}$`, name)
		assert.False(t, seen[name], name)
		seen[name] = true
	}
	assert.Equal(t, "ask_team_reviewer", toolName("team.reviewer"))
}

func TestABodyThatIsNotOneMessageIsRefusedWithItsCause(t *testing.T) {
	for says, body := range map[string]io.Reader{
		"a batch":        strings.NewReader(` [{"jsonrpc":"2.0","id":1,"method":"ping"}]`),
		"not a JSON-RPC": strings.NewReader(`{"id":1}`),
		"UTF-8":          strings.NewReader("{\"jsonrpc\":\"2.0\",\"method\":\"\xff\"}"),
		"8 MiB":          strings.NewReader(strings.Repeat(" ", exchange.MaxBody+1)),
	} {
		_, _, err := readMessage(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, Path, body))
		assert.ErrorContains(t, err, says)
	}
}

func connect(t *testing.T, server *sdk.Server, name string, options *sdk.ClientOptions) *sdk.ClientSession {
	near, far := sdk.NewInMemoryTransports()
	_, err := server.Connect(t.Context(), far, nil)
	require.NoError(t, err)
	session, err := sdk.NewClient(&sdk.Implementation{Name: name}, options).Connect(t.Context(), near, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return session
}

// The caller has no client, so each of these is refused before the cluster is asked.
func TestBadArgumentsAreToolErrorsThatNameTheCause(t *testing.T) {
	server := sdk.NewServer(&sdk.Implementation{Name: "gateway"}, nil)
	agent := v1alpha1.Agent{}
	agent.Name = "a"
	(&caller{}).addTools(server, []v1alpha1.Agent{agent})
	editor := connect(t, server, "editor", nil)
	refusal := func(client *sdk.ClientSession, tool, arguments string, meta sdk.Meta) string {
		result, err := client.CallTool(t.Context(), &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments), Meta: meta})
		require.NoError(t, err)
		assert.True(t, result.IsError, arguments)
		return result.Content[0].(*sdk.TextContent).Text
	}
	for arguments, says := range map[string]string{
		`null`: "prompt", `{}`: "prompt", `{"prompt":" "}`: "the prompt is empty", `{"prompt":"p","approve":true}`: "approve",
		`{"prompt":"p","wait_seconds":241}`: "wait_seconds", `{"prompt":"p","wait_seconds":-1}`: "wait_seconds",
		`{"prompt":"` + strings.Repeat("p", 262145) + `"}`:               "the limit is",
		`{"prompt":"p","request_id":"` + strings.Repeat("r", 256) + `"}`: "255",
	} {
		assert.Contains(t, refusal(editor, "ask_a", arguments, nil), says)
	}
	assert.Contains(t, refusal(editor, resultTool, `{"session_id":"s","turn_id":"../log"}`, nil), "not a turn_id")
	assert.Contains(t, refusal(editor, cancelTool, `{"session_id":"s","turn_id":""}`, nil), "not a turn_id")

	const task = `{"prompt":"p"}`
	deepest := nesting.CallerOf("uid", nesting.TurnName(nesting.MaxDepth, strings.Repeat("0", 32)))
	assert.Contains(t, refusal(editor, "ask_a", task, sdk.Meta{nesting.MetaKey: deepest}), "only 3 deep")
	assert.Contains(t, refusal(editor, "ask_a", task, sdk.Meta{nesting.MetaKey: nesting.Caller{Session: "s", Depth: -1}}), "_meta")
	assert.Contains(t, refusal(connect(t, server, nesting.ClientName, nil), "ask_a", task, nil), "earlier release")
}

func TestALongCallSendsProgressEveryTenSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := sdk.NewServer(&sdk.Implementation{Name: "gateway"}, nil)
		sdk.AddTool(server, &sdk.Tool{Name: "slow"}, handler(&caller{}, func(c *call, _ struct{}) (*result, error) {
			c.report("working")
			c.report("working")
			ctx, done := c.within(defaultWait)
			defer done()
			<-ctx.Done()
			assert.True(t, mustAnswer(ctx))
			return &result{}, nil
		}))
		began, heard := time.Now(), map[float64]time.Duration{}
		client := connect(t, server, "editor", &sdk.ClientOptions{
			ProgressNotificationHandler: func(_ context.Context, n *sdk.ProgressNotificationClientRequest) {
				heard[n.Params.Progress] = time.Since(began) / time.Second
			},
		})
		_, err := client.CallTool(t.Context(), &sdk.CallToolParams{Name: "slow", Meta: sdk.Meta{"progressToken": "p"}})
		require.NoError(t, err)
		synctest.Wait()
		assert.Equal(t, map[float64]time.Duration{1: 0, 2: 10, 3: 20, 4: 30, 5: 40}, heard)
	})
}
