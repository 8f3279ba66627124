package external_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/harness/claudecode"
	"parley.dev/parley/internal/runner/harness/codex"
	"parley.dev/parley/internal/runner/harness/driver"
	"parley.dev/parley/internal/runner/harness/harnesstest"
	"parley.dev/parley/internal/runner/harness/opencode"
	"parley.dev/parley/test/model"
)

// onEach runs a test on the three real programs. A start of one is dear, so each test does much in few turns.
func onEach(t *testing.T, test func(*testing.T, *harnesstest.Session)) {
	t.Parallel()
	for kind, d := range map[string]driver.Driver{
		catalog.ClaudeCode: claudecode.Driver{}, catalog.Codex: codex.Driver{}, catalog.OpenCode: opencode.Driver{},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, harnesstest.Start(t, kind, d))
		})
	}
}

func texts(events []*live.Event) (text string) {
	for _, event := range events {
		text += event.Text
	}
	return text
}

func TestATurnIsEventsFilesAndUsageAndTheNextResumesItOrCarriesItOver(t *testing.T) {
	onEach(t, func(t *testing.T, s *harnesstest.Session) {
		call := model.Bash("echo made >made.txt; echo printed")
		call.Text = "I will look."
		s.Script("heron", call, model.Reply{Text: "It is all done."})
		turn := s.Answer("The word is heron.")

		assert.Equal(t, []string{"It is all done.", "primary"}, []string{turn.Output, turn.Provider})
		assert.Equal(t, live.Usage{InputTokens: 20, OutputTokens: 10, TotalTokens: 30, ModelCalls: 2, ToolCalls: 1, Cost: "0"}, turn.Usage)
		assert.Empty(t, turn.Warnings)
		require.Len(t, turn.Files, 1)
		assert.Contains(t, turn.Files[0].Diff, "+made")
		result := s.Events(live.ToolResult)[0]
		assert.Equal(t, "bash", result.Call.Name)
		assert.NotEmpty(t, result.Call.NativeName)
		assert.Contains(t, result.Text, "printed")
		assert.Contains(t, texts(s.Events(live.TextDelta)), "I will look.")
		assert.Contains(t, s.LastRequest().System, "You are the coder.")

		s.Stop()
		s.Answer("Again.")
		assert.Equal(t, "Again.", strings.TrimSpace(s.LastRequest().Prompt()))
		assert.Contains(t, string(s.LastRequest().Body), "heron")

		s.Stop()
		require.NoError(t, os.RemoveAll(s.State()))
		assert.Contains(t, strings.Join(s.Answer("Once more.").Warnings, ""), "could not resume")
		assert.Regexp(t, `(?s)heron.*printed.*It is all done.*Again.*Once more`, s.LastRequest().Prompt())
	})
}

func TestAStreamThatDiesIsNeverSeenAndTheFallbackAnswersToItsSchema(t *testing.T) {
	onEach(t, func(t *testing.T, s *harnesstest.Session) {
		s.Want.Binding.Providers = append(s.Want.Binding.Providers, s.Provider("backup"))
		s.Model.Add(
			model.Script{Model: "primary", Replies: []model.Reply{{Text: "Spliced half", Drop: true}}},
			model.Script{Model: "backup", Replies: []model.Reply{{Text: "Seven."}, {Text: `{"n":7}`}}},
		)
		s.Want.Turns = []link.Turn{{Name: "count", Prompt: "Count.", OutputSchema: json.RawMessage(`{"type":"object","required":["n"]}`)}}
		s.Apply()
		turn := s.Finished()

		assert.JSONEq(t, `{"n":7}`, string(turn.StructuredOutput), turn.Message)
		assert.Equal(t, "backup", turn.Provider)
		assert.Equal(t, 1, s.Apply().Journal.Chain.Active)
		assert.NotContains(t, string(s.LastRequest().Body), "Spliced")
		assert.Contains(t, string(s.LastRequest().Body), "Seven.")
	})
}

// lastWords has, for each API, a stream that breaks off or is framed loosely once the answer is whole.
var lastWords = map[link.API]string{
	link.ChatCompletions: `data: ping

data: {"choices":[{"index":0,"delta":{"role":"assistant","content":"the rest."}}]}
data: {"choices":[{"index":0,"delta":{},"finish_reason":"eos"}]}

data: {"choices":[],"usage":{"prompt_tok`,
	link.Messages: `data: {"type":"message_start","message":{"id":"m","type":"message","role":"assistant",` +
		`"content":[],"usage":{"input_tokens":1,"output_tokens":1}}}
data: {"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}
data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"the rest."}}
data: {"type":"content_block_stop","index":0}
data: {"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":2}}

event: message_stop
data: {"ty`,
	link.Responses: `data: {"type":"response.output_item.done","item":{"type":"message","role":"assistant",` +
		`"content":[{"type":"output_text","text":"the rest."}]}}
data: {"type":"response.completed","response":{"id":"r","status":"completed"}}`,
}

func TestAnAnswerIsWholeThoughItIsCutAtTheTokenLimitAndItsStreamLosesItsEnd(t *testing.T) {
	onEach(t, func(t *testing.T, s *harnesstest.Session) {
		s.Want.Limits.Tokens = 50_000
		s.Script("", model.Reply{Text: "One half, and ", Cut: true},
			model.Reply{Status: http.StatusOK, Body: lastWords[s.Want.Binding.Providers[0].API]})

		assert.Equal(t, "One half, and the rest.", s.Answer("Go.").Output)
		assert.Len(t, s.Model.Requests(""), 2)
		assert.Contains(t, strings.Join(s.LastRequest().Lines(), "\n"), "assistant: One half, and")
	})
}

func TestLimitsAndACancelStopTheProgramAndTheNextTurnGoesOn(t *testing.T) {
	onEach(t, func(t *testing.T, s *harnesstest.Session) {
		s.Want.Limits.ToolCalls = 1
		s.Script("heron", model.Bash("touch first"), model.Bash("touch second"))
		turn := s.Ask("The word is heron.")
		assert.Equal(t, "MaxToolCalls", turn.StopReason, turn.Message)
		require.Len(t, turn.Files, 1)
		assert.Equal(t, "first", turn.Files[0].Path)

		s.Send("run: echo $$ >pid; exec sleep 1000")
		pid := s.Box.AwaitPID("pid")
		s.Want.Turns[1].Cancel = true
		s.Apply()
		assert.Equal(t, "Cancelled", s.Finished().StopReason)
		s.Box.AwaitGone(pid)
		// Codex may be stopped before it has reported the call at all.
		for _, result := range s.Events(live.ToolResult) {
			if strings.Contains(string(result.Call.Input), "sleep 1000") {
				assert.True(t, result.Stopped, "the command was stopped, and did not fail")
			}
		}

		s.Want.Limits.Tokens = s.Apply().Journal.Usage.Tokens() + 1
		turn = s.Ask("run: true")
		assert.Equal(t, "BudgetExceeded", turn.StopReason, turn.Message)
		assert.Empty(t, turn.Warnings)
		assert.Regexp(t, `(?s)heron.*sleep 1000`, string(s.LastRequest().Body))
	})
}

func TestReasoningInTheTextIsNoAnswerAndARepeatingModelIsStopped(t *testing.T) {
	onEach(t, func(t *testing.T, s *harnesstest.Session) {
		s.Script("sum", model.Reply{Text: "<think>Maybe 3? No.</think>It is 4."})
		assert.Equal(t, "It is 4.", s.Answer("What is the sum?").Output)

		s.Model.Add(model.Script{Replies: []model.Reply{model.Bash("echo the same")}, Repeat: true})
		turn := s.Ask("Go.")
		assert.Equal(t, "Repeating", turn.StopReason, turn.Message)
		assert.Less(t, turn.Usage.ModelCalls, int64(30))
		assert.Contains(t, s.LastRequest().Prompt(), "You are repeating yourself")
	})
}

func TestParleysOwnToolsReachTheProgram(t *testing.T) {
	onEach(t, func(t *testing.T, s *harnesstest.Session) {
		server := sdk.NewServer(&sdk.Implementation{Name: "docs"}, nil)
		schema := json.RawMessage(`{"type":"object","properties":{"area":{"type":"string","x-mcp-header":"Area"}}}`)
		server.AddTool(&sdk.Tool{Name: "find", InputSchema: schema}, answering("found it"))
		remote := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server {
			return server
		}, &sdk.StreamableHTTPOptions{Stateless: true}))
		t.Cleanup(remote.Close)
		s.Skill("deploy", "---\nname: deploy\ndescription: How to deploy.\n---\nPush the red button.")
		b := s.Want.Binding
		b.Toolkit.MCP = []link.MCPServer{{Name: "docs", URL: remote.URL, Timeout: time.Minute}}
		b.Toolkit.Plugins = []link.PluginSource{
			{Manifest: []byte(`{"name":"p","virtualTools":[{"name":"ping","description":"Ping.","responseTemplate":"pong"}]}`)},
		}
		b.Identity.Memory, b.Memory = "store", &link.MemoryConfig{MaxEntries: 9, MaxBytes: 999}
		s.Want.Memory.Stores = []link.Store{{Name: "store", Entries: []link.MemoryEntry{{Target: "user", Content: "Likes tabs"}}}}
		s.Script("Go.", model.Reply{Calls: []model.Call{
			{Name: "mcp__docs__find", Arguments: `{"area":"api"}`}, {Name: "load_skill", Arguments: `{"name":"deploy"}`},
			{Name: "ping", Arguments: "{}"}, {Name: "memory", Arguments: `{"action":"add","content":"Red"}`},
		}})
		s.Answer("Go.")

		var results []string
		for _, result := range s.Events(live.ToolResult) {
			results = append(results, result.Call.Name+": "+strings.TrimSpace(result.Text))
		}
		slices.Sort(results)
		assert.Regexp(t, `(?s)^load_skill: .*red button.*\nmcp__docs__find: found it\nmemory: Memory updated.\nping: pong$`,
			strings.Join(results, "\n"))
		assert.Regexp(t, `(?s)How to deploy.*Likes tabs`, s.LastRequest().System)
		assert.Len(t, s.Apply().Journal.Outbox, 1)
	})
}

func answering(text string) sdk.ToolHandler {
	return func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}, nil
	}
}

func TestCodexThatOutgrowsItsWindowStartsAnewWithTheHistoryAndFollowsAnEdit(t *testing.T) {
	t.Parallel()
	s := harnesstest.Start(t, catalog.Codex, codex.Driver{})
	s.Answer("The word is heron.")
	s.Want.Binding.Identity.Generation++
	s.Want.Binding.Harness.Options.ReasoningSummary = "detailed"
	s.Script("Again.", model.Reply{
		Status: 400, Body: `{"error":{"code":"context_length_exceeded","message":"Your input exceeds the context window."}}`,
	})

	assert.Contains(t, strings.Join(s.Answer("Again.").Warnings, ""), "outgrew")
	assert.Contains(t, s.LastRequest().Prompt(), "heron")
	assert.Contains(t, string(s.Model.Requests("")[1].Body), `"summary":"detailed"`)
}

func TestABorrowedToolGivesAFoldersInstructionsOnce(t *testing.T) {
	t.Parallel()
	s := harnesstest.Start(t, catalog.Codex, codex.Driver{})
	s.Want.Binding.Policy.Permissions = link.ReadOnly
	s.Box.Write("api/AGENTS.md", "Run make generate.")
	s.Box.Write("api/a.go", "package api")
	s.Script("Go.",
		model.Reply{Calls: []model.Call{{Name: "read_file", Arguments: `{"path":"api/a.go"}`}}},
		model.Reply{Calls: []model.Call{{Name: "list_dir", Arguments: `{"path":"api"}`}}})
	s.Answer("Go.")

	results := s.Events(live.ToolResult)
	require.Len(t, results, 2)
	assert.Contains(t, results[0].Text, "Run make generate.")
	assert.Equal(t, "AGENTS.md\na.go", strings.TrimSpace(results[1].Text))
}
