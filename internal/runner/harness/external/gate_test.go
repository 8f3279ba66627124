package external_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/harness/harnesstest"
	"parley.dev/parley/test/model"
)

// serveMCP gives the agent an MCP server whose tools answer with their server, name and arguments.
func serveMCP(s *harnesstest.Session, name, schema string, tools ...string) {
	server := sdk.NewServer(&sdk.Implementation{Name: name}, nil)
	for _, tool := range tools {
		server.AddTool(&sdk.Tool{Name: tool, InputSchema: json.RawMessage(schema)},
			func(ctx context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				return answering(fmt.Sprintf("%s %s %s", name, tool, r.Params.Arguments))(ctx, r)
			})
	}
	remote := httptest.NewServer(
		sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true}))
	s.T.Cleanup(remote.Close)
	s.Want.Binding.Toolkit.MCP = append(s.Want.Binding.Toolkit.MCP, link.MCPServer{Name: name, URL: remote.URL, Timeout: time.Minute})
}

func TestTheGateKnowsEveryToolThatACLIOffersAndAnApprovedMCPCallRuns(t *testing.T) {
	onEach(t, func(t *testing.T, s *harnesstest.Session) {
		const schema = `{"type":"object","properties":{"n":{"type":"integer"},"s":{"type":"string"}}}`
		// Claude Code sends both of these arguments on in another form.
		const input = `{"n":"5","s":"caf\\u00e9"}`
		long := strings.Repeat("long", 12)
		serveMCP(s, "my-docs", schema, "get-x", "get_x", "_u", long)
		serveMCP(s, "my_docs", schema, "get_x")
		s.Want.Permissions = link.Ask
		s.Answer("Hello.")
		var calls []model.Call
		for _, name := range s.LastRequest().Tools {
			if strings.HasPrefix(name, "mcp__my") {
				calls = append(calls, model.Call{Name: name, Arguments: input})
			} else if !strings.HasPrefix(name, "mcp__parley") {
				assert.NotZero(t, s.Classify(name), name)
			}
		}
		s.Script("Go.", model.Reply{Calls: calls}, model.Reply{Text: "Done."})
		s.Send("Go.")
		for range calls {
			request := s.Pending()
			assert.Regexp(t, "^mcp__my.docs__", request.Tool)
			s.Decide(request, allow)
		}
		s.Finished()

		var ran, want []string
		for _, result := range s.Events(live.ToolResult) {
			ran = append(ran, result.Text)
		}
		for _, tool := range []string{"my-docs get-x", "my-docs get_x", "my-docs _u", "my-docs " + long, "my_docs get_x"} {
			want = append(want, tool+" "+input)
		}
		assert.ElementsMatch(t, want, ran)
	})
}

func TestAToolThatTheGateDoesNotKnowIsRefusedThoughTheCLIOffersIt(t *testing.T) {
	s := scripted(t, ask+`ask apply_patch >reply; echo '{"Done":true}'`)
	s.Want.Binding.Policy.AlwaysAsk = []string{"write_file"}
	s.Script("Hi", model.Reply{Calls: []model.Call{call("apply_patch", map[string]string{"input": "x"})}})
	s.Answer("Go.")

	assert.Empty(t, s.Events(live.ToolStarted))
	assert.Contains(t, texts(s.Events(live.ToolResult)), "cannot tell what it would do")
	assert.Contains(t, s.Box.Read("reply"), `"name":"parley_refused"`)
}

func TestNoCallStartsOnceAPauseIsAskedFor(t *testing.T) {
	t.Parallel()
	for name, alwaysAsk := range map[string][]string{"gated": {"write_file"}, "not gated": nil} {
		t.Run(name, func(t *testing.T) {
			s := claude(t)
			s.Want.Binding.Policy.AlwaysAsk = alwaysAsk
			s.Script("Go.", model.Bash(waiting, "echo a >>second"), model.Reply{Text: "Done."})
			s.Send("Go.")
			s.Eventually("the first call", func() bool { return exists(s, "started") })
			s.Want.Mode = link.Pause
			s.Apply()
			s.Box.Write("go", "")
			s.Park()
			assert.False(t, exists(s, "second"))
			s.Apply()

			assert.Equal(t, "Done.", s.Finished().Output)
			assertEachCallHasOneResult(t, s, 2)
			if alwaysAsk == nil {
				assert.Contains(t, s.LastRequest().Prompt(), "the session was paused first")
				return
			}
			assert.Equal(t, "a\n", s.Box.Read("second"))
			assert.Equal(t, "ucctt", shape(s))
		})
	}
}

func TestTheNextTurnIsToldOfAParkedReplyThatWasCancelled(t *testing.T) {
	s := claude(t)
	s.Want.Permissions = link.Ask
	reply := model.Bash("touch marker")
	reply.Text = "My plan is heron."
	s.Script("Go.", reply)
	s.Send("Go.")
	s.Pending()
	s.Park()
	s.Want.Turns[0].Cancel = true
	s.Apply()
	s.Finished()

	s.Answer("Next.")
	assert.Regexp(t, `(?s)^user: Go\..*My plan is heron.*touch marker.*was not run.*Next\.`, strings.Join(s.LastRequest().Lines(), "\n"))
}

func TestAfterAParkASubagentsCallsAreNoPartOfTheParentsReply(t *testing.T) {
	s := claude(t)
	s.Want.Permissions = link.Ask
	s.Script("Make one.", model.Bash("touch one", "touch two"))
	s.Script("Go.", model.Reply{Calls: append([]model.Call{delegating(s, "Make one.")}, model.Bash("touch own").Calls...)})
	s.Send("Go.")
	request := s.Pending()
	s.Park()
	s.Decide(request, allow)
	s.Decide(s.Pending(), allow)
	s.Decide(s.Pending(), allow)
	require.True(t, s.Finished().Completed())

	replies := slices.DeleteFunc(s.LastRequest().Lines(), func(line string) bool { return !strings.HasPrefix(line, "assistant") })
	require.Len(t, replies, 3, "%q", replies)
	assert.Regexp(t, `^assistant: Agent[^}]*}$`, replies[0])
	assert.Regexp(t, `a subagent made.*touch one.*touch two"}$`, replies[1])
	assert.Regexp(t, `your own reply.*touch own"}$`, replies[2])
}
