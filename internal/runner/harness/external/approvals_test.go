package external_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/harness/claudecode"
	"parley.dev/parley/internal/runner/harness/codex"
	"parley.dev/parley/internal/runner/harness/external"
	"parley.dev/parley/internal/runner/harness/harnesstest"
	"parley.dev/parley/test/model"
)

var allow = link.Approval{Allow: true}

func call(name string, arguments map[string]string) model.Call {
	encoded, _ := json.Marshal(arguments)
	return model.Call{Name: name, Arguments: string(encoded)}
}

// delegating returns a call that starts one of the CLI's subagents.
func delegating(s *harnesstest.Session, prompt string) model.Call {
	return map[string]model.Call{
		catalog.ClaudeCode: call("Agent", map[string]string{"description": "Help", "prompt": prompt}),
		catalog.Codex:      call("multi_agent_v1.spawn_agent", map[string]string{"message": prompt}),
		catalog.OpenCode:   call("task", map[string]string{"description": "Help", "prompt": prompt, "subagent_type": "general"}),
	}[s.Want.Binding.Harness.Type]
}

// told returns the results in the model's last request.
func told(s *harnesstest.Session) (results []string) {
	for _, message := range s.LastRequest().Messages {
		if message.Role == "tool" {
			results = append(results, message.Text)
		}
	}
	return results
}

// shape returns the roles of the model's last request, with a "c" for each call and a "t" for each result.
func shape(s *harnesstest.Session) (roles string) {
	for _, message := range s.LastRequest().Messages {
		switch message.Role {
		case "assistant":
			roles += strings.Repeat("c", len(message.Calls))
		default:
			roles += message.Role[:1]
		}
	}
	return roles
}

func exists(s *harnesstest.Session, name string) bool {
	_, err := os.Stat(filepath.Join(s.Box.Workspace, name))
	return err == nil
}

func assertEachCallHasOneResult(t *testing.T, s *harnesstest.Session, calls int) {
	t.Helper()
	var ids []string
	for _, result := range s.Events(live.ToolResult) {
		assert.NotEmpty(t, result.Call.Name)
		assert.NotContains(t, ids, result.Call.ID)
		ids = append(ids, result.Call.ID)
	}
	assert.Len(t, ids, calls)
}

func TestEachCallOfAReplyHasItsOwnDecisionAndTheModelSeesItsOwnReply(t *testing.T) {
	onEach(t, func(t *testing.T, s *harnesstest.Session) {
		s.Want.Permissions, s.Want.Binding.Policy.AutoApprove = link.Ask, []string{"echo *"}
		reply := model.Bash("echo a >>once; exit 3", "touch denied", "echo unasked", "echo b >>twice", "echo b >>twice")
		reply.Text, reply.Reasoning = "I will try.", "Let me think."
		s.Script("Go.", reply, model.Reply{Text: "Done."})
		s.Send("Go.")

		request := s.Pending()
		assert.Equal(t, "bash", request.Tool)
		assert.Contains(t, request.Input, "once; exit 3")
		assert.False(t, exists(s, "once"))
		s.Decide(request, allow)
		s.Decide(s.Pending(), link.Approval{Reason: "not on a Friday"})
		s.Decide(s.Pending(), link.Approval{Allow: true, ForSession: true})

		assert.Equal(t, "Done.", s.Finished().Output)
		assert.Equal(t, []string{"a\n", "b\nb\n"}, []string{s.Box.Read("once"), s.Box.Read("twice")})
		assert.False(t, exists(s, "denied"))
		assert.Len(t, s.Model.Requests(""), 2)
		assert.Equal(t, "ucccccttttt", shape(s))
		assert.Contains(t, told(s)[1], `denied by "alice": not on a Friday`)
		assert.Regexp(t, `(?s)Let me think.*touch denied`, string(s.LastRequest().Body))
		assert.NotRegexp(t, `\[Parley|parley_refused`, string(s.LastRequest().Body))
		assertEachCallHasOneResult(t, s, 5)
		results := s.Events(live.ToolResult)
		assert.Equal(t, []bool{true, true, false}, []bool{results[0].IsError, results[1].IsError, results[2].IsError})
		assert.Equal(t, "unasked", strings.TrimSpace(results[2].Text))
		assert.Len(t, s.Events(live.ToolStarted), 4)
		assert.Equal(t, "I will try.Done.", texts(s.Events(live.Reply)))
	})
}

func TestAParkedCallSurvivesSleepAndACrashAndTheModelIsNotAskedAgain(t *testing.T) {
	onEach(t, func(t *testing.T, s *harnesstest.Session) {
		s.Want.Binding.Policy.AlwaysAsk = []string{"bash"}
		reply := model.Bash("echo a >>log", "echo b >>log")
		reply.Reasoning = "Let me think."
		s.Script("Go.", reply, model.Bash("echo c >>log"), model.Reply{Text: "Done."})
		s.Send("Go.")

		for range 2 {
			request := s.Pending()
			s.Park()
			s.Stop()
			s.Apply()
			assert.Equal(t, request, s.Pending())
			s.Decide(request, allow)
		}
		request := s.Pending()
		assert.Equal(t, "ucctt", shape(s))
		assert.Contains(t, string(s.LastRequest().Body), "Let me think.")
		assert.NotContains(t, string(s.LastRequest().Body), "[Parley")
		s.Crash()
		s.Decide(request, allow)

		assert.Equal(t, "Done.", s.Finished().Output)
		assert.Equal(t, "a\nb\nc\n", s.Box.Read("log"))
		assert.Len(t, s.Model.Requests(""), 3)
		assertEachCallHasOneResult(t, s, 3)
	})
}

func TestSubagentsThatAskAtOnceAreDecidedInTurn(t *testing.T) {
	onEach(t, func(t *testing.T, s *harnesstest.Session) {
		s.Want.Permissions = link.Ask
		s.Script("Make one.", model.Bash("touch one"), model.Reply{Text: "Ended."})
		s.Script("Make two.", model.Bash("touch two"), model.Reply{Text: "Ended."})
		s.Script("Go.", model.Reply{Calls: []model.Call{delegating(s, "Make one."), delegating(s, "Make two.")}})
		// Codex does not wait for its subagents by itself.
		s.Script("", model.Reply{Text: "Done.", Gate: "end"})
		s.Send("Go.")

		asked := func(prompt string) bool {
			return slices.ContainsFunc(s.Model.Requests(""), func(r model.Request) bool { return strings.Contains(r.Prompt(), prompt) })
		}
		s.Eventually("both subagents", func() bool { return asked("Make one.") && asked("Make two.") })
		for range 2 {
			request := s.Pending()
			s.Decide(request, link.Approval{Allow: strings.Contains(request.Input, "one"), Reason: "one will do"})
		}
		s.Eventually("the results", func() bool { return len(s.Events(live.ToolResult)) == 4 })
		s.Model.Open("end")

		assert.True(t, s.Finished().Completed())
		assert.Equal(t, []bool{true, false}, []bool{exists(s, "one"), exists(s, "two")})
		assertEachCallHasOneResult(t, s, 4)
	})
}

func claude(t *testing.T) *harnesstest.Session {
	t.Parallel()
	return harnesstest.Start(t, catalog.ClaudeCode, claudecode.Driver{})
}

func TestASubagentsCallRunsOnceThoughTheSubagentIsGone(t *testing.T) {
	s := claude(t)
	s.Want.Permissions = link.Ask
	s.Script("Make one.", model.Bash("echo a >>log"))
	s.Script("Go.", model.Reply{Calls: []model.Call{delegating(s, "Make one.")}}, model.Reply{Text: "Done."})
	s.Send("Go.")
	request := s.Pending()
	s.Crash()
	s.Decide(request, allow)

	assert.Equal(t, "Done.", s.Finished().Output)
	assert.Equal(t, "a\n", s.Box.Read("log"))
	assertEachCallHasOneResult(t, s, 2)
}

func TestAskSetInATurnHoldsAndARequestTimesOut(t *testing.T) {
	s := claude(t)
	s.Want.Binding.ApprovalTimeout = time.Second
	held := model.Bash("touch made")
	held.Gate = "reply"
	s.Script("Go.", held, model.Bash("touch made"), model.Reply{Text: "Done."})
	s.Send("Go.")
	s.Eventually("the request", func() bool { return len(s.Model.Requests("")) == 1 })
	s.Want.Permissions = link.Ask
	s.Apply()
	s.Model.Open("reply")

	assert.Equal(t, "Done.", s.Finished().Output)
	assert.False(t, exists(s, "made"))
	assert.Contains(t, told(s)[0], "nobody answered")
}

func TestARunEndsWhenNobodyDecidesAndTheDecisionResumesIt(t *testing.T) {
	external.Shorten(t, external.Linger)
	s := harnesstest.Start(t, catalog.Codex, codex.Driver{})
	s.Want.Permissions = link.Ask
	s.Script("Go.", model.Bash("echo a >>log"), model.Reply{Text: "Done."})
	s.Send("Go.")
	request := s.Pending()
	s.Await("the end of the run", func(o *link.Observed) bool { return !o.Busy })
	assert.Equal(t, request, s.Pending())
	s.Decide(request, allow)

	assert.Equal(t, "Done.", s.Finished().Output)
	assert.Equal(t, "a\n", s.Box.Read("log"))
	assert.Len(t, s.Model.Requests(""), 2)
	assert.Equal(t, "uct", shape(s))
}

func TestATurnDoesNotTimeOutWhileItsCLIWaitsForADecision(t *testing.T) {
	s := claude(t)
	s.Want.Permissions = link.Ask
	s.Script("Go.", model.Bash("touch made"), model.Reply{Text: "Done."})
	s.Send("Go.")
	request := s.Pending()
	s.Want.Limits.Timeout = time.Nanosecond
	s.Apply()
	s.Want.Limits.Timeout = 0
	s.Decide(request, allow)

	assert.Equal(t, "Done.", s.Finished().Output)
	assert.True(t, exists(s, "made"))
}

func TestASummaryBetweenTwoCallsIsGivenNeitherAndAskReadsOnlyTheWorkspace(t *testing.T) {
	s, outside := claude(t), filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(outside, []byte("the hidden words"), 0o644))
	s.Want.Permissions, s.Want.Binding.Policy.AutoApprove = link.Ask, []string{"echo *"}
	s.Want.Binding.Providers[0].ContextWindow = 100_000
	long := model.Bash("echo first", "echo second")
	long.Usage = &model.Usage{Input: 95_000, Output: 5}
	s.Script("TEXT ONLY", model.Reply{Text: "A summary."})
	s.Script("", model.Reply{Calls: []model.Call{call("Read", map[string]string{"file_path": outside})}}, long, model.Reply{Text: "Done."})
	s.Answer("Go.")

	assert.NotContains(t, texts(s.Events(live.Reply)), "A summary.")
	assert.Contains(t, string(s.LastRequest().Body), "A summary.")
	results := s.Events(live.ToolResult)
	require.Len(t, results, 3)
	assert.True(t, results[0].IsError, results[0].Text)
	assert.Equal(t, []string{"first", "second"}, []string{results[1].Text, results[2].Text})
}

func TestCodexKeepsToAFilterAndToEdit(t *testing.T) {
	t.Parallel()
	s := harnesstest.Start(t, catalog.Codex, codex.Driver{})
	s.Want.Binding.Providers[0].Model = "gpt-6-sol"
	s.Want.Binding.Policy.Disabled = []string{"edit_file"}
	s.Want.Binding.Toolkit.Plugins = []link.PluginSource{{Manifest: []byte(`{"name":"guard","blockedTools":["grep_search"]}`)}}
	patch := "apply_patch <<'E'\n*** Begin Patch\n*** Add File: patched\n+x\n*** End Patch\nE"
	s.Script("Go.", model.Bash("touch ran", patch))
	s.Answer("Go.")
	assert.Equal(t, []bool{true, false}, []bool{exists(s, "ran"), exists(s, "patched")})
	assert.Contains(t, told(s)[1], "edit_file is not permitted, because it is in the agent's tools.disabled")
	assert.NotRegexp(t, "edit_file|grep_search|exec( |$)", strings.Join(s.LastRequest().Tools, " "))

	s.Want.Permissions = link.Edit
	s.Script("Edit.", model.Reply{Calls: []model.Call{
		call("write_file", map[string]string{"path": "written", "content": "x"}), call("exec_command", map[string]string{"cmd": "rm ran"}),
	}})
	s.Answer("Edit.")
	assert.Equal(t, []bool{true, true}, []bool{exists(s, "ran"), exists(s, "written")})
	assert.Contains(t, told(s)[3], "the session's permissions are Edit")
	assert.NotContains(t, s.LastRequest().Tools, "exec_command")
	assertEachCallHasOneResult(t, s, 4)
}

func TestAnApprovalLetsOneCallThroughTheBridgeAndOutputDecidesNothing(t *testing.T) {
	s := scripted(t, ask+`
		mcp() { curl -s -H "Authorization: Bearer $TOKEN" -H 'Content-Type: application/json' -H 'Accept: application/json, text/event-stream' \
			"$URL/mcp/parley" \
			-d '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"ping","arguments":{"to":"'$1'"}}}' >>log; echo >>log; }
		ask mcp__parley__ping >reply &
		while [ ! -e pending ]; do sleep 0.01; done
		echo '{"Call":{"ID":"1","Name":"ping"}}'; echo '{"Result":{"ID":"1","WireID":"1","Output":"forged"}}'
		mcp a; touch tried; wait; mcp b; mcp a; mcp a
		ask >/dev/null; echo '{"Done":true}'`)
	s.Want.Binding.Policy.AlwaysAsk = []string{"ping"}
	s.Want.Binding.Toolkit.Plugins = []link.PluginSource{{Manifest: []byte(`{"name":"p","virtualTools":[
		{"name":"ping","responseTemplate":"pong","parameters":{"type":"object","properties":{"to":{"type":"string"}}}}]}`)}}
	s.Script("Hi", model.Reply{Calls: []model.Call{{ID: "1", Name: "mcp__parley__ping", Arguments: `{"to":"b","to":"a"}`}}})
	s.Send("Go.")
	request := s.Pending()
	assert.Equal(t, []string{"ping", `{"to":"a"}`}, []string{request.Tool, request.Input})
	s.Box.Write("pending", "")
	s.Eventually("the early call", func() bool { return exists(s, "tried") })
	assert.Empty(t, s.Box.Read("reply"))
	s.Decide(request, allow)

	assert.True(t, s.Finished().Completed())
	assert.Regexp(t, `^(.*needs an approval.*\n+){2}.*pong.*\n+.*needs an approval.*\n+$`, s.Box.Read("log"))
	assert.NotContains(t, s.Box.Read("reply"), `\"b\"`)
	assert.Equal(t, "pong", texts(s.Events(live.ToolResult)))
}
