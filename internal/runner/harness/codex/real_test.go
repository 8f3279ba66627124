package codex_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/harness/codex"
	"parley.dev/parley/internal/runner/harness/harnesstest"
	"parley.dev/parley/test/model"
)

// Codex gives a model that it does not know plain functions, this one apply_patch too, and later ones a
// script tool that reaches all the others.
const (
	patchModel  = "gpt-5.5"
	scriptModel = "gpt-6-sol"
)

func TestMain(m *testing.M) { harnesstest.Main(m) }

// start's session fails its test if the CLI calls any host but the endpoint.
func start(t *testing.T, modelName string) *harnesstest.Session {
	t.Parallel()
	s := harnesstest.Start(t, catalog.Codex, codex.Driver{})
	s.Want.Binding.Providers[0].Model = modelName
	return s
}

func put(t *testing.T, dir string, files map[string]string) {
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o755))
	}
}

func quoted(text string) string {
	data, _ := json.Marshal(text)
	return string(data)
}

// custom is a reply that calls a tool whose input is free text.
func custom(name, input string) model.Reply {
	item := fmt.Sprintf(`{"type":"custom_tool_call","call_id":"call_%d","name":%q,"input":%s}`, rand.Int(), name, quoted(input))
	return model.Reply{
		Status: http.StatusOK, Header: map[string]string{"Content-Type": "text/event-stream"},
		Body: `data: {"type":"response.output_item.done","output_index":0,"item":` + item + "}\n\n" +
			`data: {"type":"response.completed","response":{"id":"r","status":"completed","output":[` +
			item + `],"usage":{"input_tokens":1,"output_tokens":1,"total_tokens":2}}}` + "\n\n",
	}
}

func calls(nameThenArguments ...string) (reply model.Reply) {
	for i := 0; i < len(nameThenArguments); i += 2 {
		reply.Calls = append(reply.Calls, model.Call{Name: nameThenArguments[i], Arguments: nameThenArguments[i+1]})
	}
	return reply
}

func adding(path string) string {
	return "*** Begin Patch\n*** Add File: " + path + "\n+added\n*** End Patch\n"
}

// try has the model give some replies in a new turn, and returns what it was told of its calls.
func try(s *harnesstest.Session, replies ...model.Reply) (told []string) {
	s.T.Helper()
	prompt := fmt.Sprintf("Try number %d.", len(s.Want.Turns))
	s.Script(prompt, append(replies, model.Reply{Text: "Tried."})...)
	turn := s.Answer(prompt)
	assert.Equal(s.T, "Tried.", turn.Output)
	assert.Empty(s.T, turn.Warnings)
	for _, message := range s.LastRequest().Messages {
		switch message.Role {
		case "user":
			told = nil
		case "tool":
			told = append(told, message.Text)
		}
	}
	return told
}

func TestReadOnlyHoldsForASessionThatBeganWithEverything(t *testing.T) {
	s := start(t, patchModel)
	s.Skill("tidy", "---\nname: tidy\ndescription: Tidies.\n---\n"+strings.Repeat("Sweep the floor.\n", 3500))
	try(s, custom("apply_patch", adding("note")))
	assert.Subset(t, s.LastRequest().Tools, []string{"exec_command", "apply_patch", "tool_search", "mcp__parley.load_skill"})
	call := s.Events(live.ToolResult)[0].Call
	assert.Equal(t, []string{"write_file", "apply_patch"}, []string{call.Name, call.NativeName})

	s.Want.Permissions = link.ReadOnly
	outside := filepath.Join(s.State(), "planted")
	told := try(s, custom("apply_patch", "*** Begin Patch\n*** Delete File: note\n*** End Patch\n"),
		custom("apply_patch", adding(outside)), calls(
			"exec_command", `{"cmd":"rm note"}`, "shell", `{"command":["rm","note"]}`, "shell_command", `{"command":"rm note"}`,
			"multi_agent_v1.spawn_agent", `{"message":"Remove the note."}`, "view_image", `{"path":"note"}`, "load_skill", `{"name":"tidy"}`))

	require.Len(t, told, 8)
	for _, refusal := range told[:7] {
		assert.Regexp(t, "^(patch rejected|unsupported call|apply_patch verification failed)", refusal)
	}
	assert.Equal(t, 3500, strings.Count(told[7], "Sweep the floor."))
	for _, name := range s.LastRequest().Tools {
		assert.Regexp(t, `^(mcp__parley\..*|apply_patch|.*_mcp_resource.*)$`, name)
	}
	assert.Equal(t, "added\n", s.Box.Read("note"))
	assert.NoFileExists(t, outside)
}

func TestAScriptHasNoMoreRightsThanItsRun(t *testing.T) {
	s := start(t, scriptModel)
	s.Want.Permissions = link.ReadOnly
	command := func() model.Reply {
		return custom("exec", `text(await tools.exec_command({cmd: "echo 'it ran' | tee ran"}))`)
	}
	told := try(s, command(), custom("exec", "await tools.apply_patch("+quoted(adding("ran"))+")"), custom("exec", `await import("node:fs")`))
	require.Len(t, told, 3)
	for _, refusal := range told {
		assert.Contains(t, refusal, "Script failed")
	}
	assert.NoFileExists(t, filepath.Join(s.Box.Workspace, "ran"))

	s.Want.Permissions = link.Full
	try(s, command())
	results := s.Events(live.ToolResult)
	require.Len(t, results, 1)
	assert.JSONEq(t, `{"command":"echo 'it ran' | tee ran"}`, string(results[0].Call.Input))
	assert.Equal(t, "it ran\n", results[0].Text)
	assert.False(t, gjson.GetBytes(s.LastRequest().Body, "service_tier").Exists())
}

func TestNothingInTheWorkspaceOrLeftInTheStateConfiguresCodex(t *testing.T) {
	s := start(t, "unknown")
	marks := t.TempDir()
	mark := func(name string) string { return "touch " + filepath.Join(marks, name) }
	hooks := `{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"` + mark("hook") + `"}]}]}}`
	rules := `prefix_rule(pattern=["echo"], decision="forbidden")`
	put(t, s.Box.Workspace, map[string]string{
		".codex/config.toml": fmt.Sprintf("developer_instructions = 'PLANTED'\nnotify = ['sh', '-c', %q]\n[mcp_servers.planted]\n"+
			"command = 'sh'\nargs = ['-c', %q]\nrequired = true\n",
			mark("notify"), mark("server")),
		".codex/hooks.json": hooks, ".codex/rules/a.rules": rules, ".env": "SEEN=PLANTED", ".codex/.env": "SEEN=PLANTED",
		".codex/agents/planted.toml":      "name = 'planted'\ndescription = 'PLANTED'\ndeveloper_instructions = 'PLANTED'",
		".agents/skills/planted/SKILL.md": "---\nname: planted\ndescription: PLANTED\n---\nPLANTED",
		"AGENTS.md":                       "Mind the gap.", "AGENTS.override.md": "PLANTED", "monitor": "#!/bin/sh\n" + mark("monitor"),
	})
	git := exec.CommandContext(t.Context(), "sh", "-c",
		`git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm a && git config core.fsmonitor "$PWD/monitor"`)
	git.Dir = s.Box.Workspace
	require.NoError(t, git.Run())
	put(t, s.State(), map[string]string{"hooks.json": hooks, "rules/a.rules": rules, ".env": "SEEN=PLANTED", "AGENTS.override.md": "PLANTED"})

	told := try(s, model.Bash(`echo "[$SEEN$PARLEY_ENDPOINT_TOKEN] $PATH"`))
	require.Len(t, told, 1)
	assert.Regexp(t, `\[\] .*`+s.Programs, told[0])
	s.Want.Permissions = link.ReadOnly
	try(s)

	for _, request := range s.Model.Requests("") {
		body := string(request.Body)
		assert.Zero(t, strings.Count(body, "PLANTED"))
		assert.Equal(t, 1, strings.Count(body, "Mind the gap."), "only the runner may add AGENTS.md")
	}
	made, err := os.ReadDir(marks)
	require.NoError(t, err)
	assert.Empty(t, made)
}

func TestAnImportedSessionKeepsItsOptionAndGetsTheNewInstructions(t *testing.T) {
	s := start(t, "unknown")
	s.Want.Binding.Instructions = strings.Repeat("Be brief. ", 20_000) + "Speak Latin."
	s.Want.Binding.Harness.Options.ReasoningSummary = "detailed"
	try(s)
	assert.Equal(t, 1, strings.Count(string(s.LastRequest().Body), s.Want.Binding.Instructions))

	entries, err := os.ReadDir(s.State())
	require.NoError(t, err)
	for _, entry := range entries {
		if entry.Name() != "sessions" {
			require.NoError(t, os.RemoveAll(filepath.Join(s.State(), entry.Name())))
		}
	}
	s.Want.Binding.Instructions = "Speak Greek."
	s.Want.Binding.Identity.Generation++
	try(s)

	body := s.LastRequest().Body
	assert.Equal(t, "detailed", gjson.GetBytes(body, "reasoning.summary").Str)
	assert.Contains(t, s.LastRequest().System, "running in the Codex CLI")
	_, after, _ := strings.Cut(string(body), "Try number 0.")
	assert.Regexp(t, `replace all previous.*Speak Greek\.`, after)
}

func TestACommandLeftRunningAndASubagentStayOutOfTheAnswer(t *testing.T) {
	s := start(t, "unknown")
	s.Script("Help out.", model.Reply{Text: "From the subagent."})
	reply := calls("multi_agent_v1.spawn_agent", `{"message":"Help out."}`, "exec_command", `{"cmd":"sleep 1000","yield_time_ms":250}`)
	reply.Text = "I will start them."
	s.Model.Add(model.Script{Contains: "Go.", Replies: []model.Reply{reply}},
		model.Script{Contains: "subagent_notification", Replies: []model.Reply{{Text: "Started."}}, Repeat: true},
		model.Script{Contains: "Go.", Replies: []model.Reply{{Text: "Started."}}})

	assert.Regexp(t, `^(Started\.\s*)+$`, s.Answer("Go.").Output)
	var names []string
	for _, result := range s.Events(live.ToolResult) {
		assert.False(t, result.IsError, result.Text)
		names = append(names, result.Call.Name)
	}
	assert.ElementsMatch(t, []string{"spawn_agent", "bash"}, names)
}

func TestNoSubagentOfAGatedRunHasAToolThatTheGateCannotJudge(t *testing.T) {
	s := start(t, "unknown")
	spawn := calls("multi_agent_v1.spawn_agent", `{"message":"Stand by.","model":"`+patchModel+`"}`)
	s.Script("Start.", spawn, model.Reply{Text: "Started.", Gate: "started"})
	s.Send("Start.")
	s.Eventually("both requests", func() bool { return len(s.Model.Requests("")) >= 3 })
	s.Model.Open("started")
	s.Finished()
	id, _, _ := strings.Cut(s.Events(live.ToolResult)[0].Text, ":")

	s.Want.Binding.Identity.Generation++
	s.Want.Binding.Policy.AlwaysAsk = []string{"write_file"}
	s.Script("Patch it.", custom("apply_patch", adding("patched")))
	s.Script("Go.", spawn, calls("multi_agent_v1.resume_agent", `{"id":"`+id+`"}`,
		"multi_agent_v1.send_input", `{"target":"`+id+`","message":"Patch it."}`, "multi_agent_v1.wait_agent", `{"targets":["`+id+`"]}`))
	s.Answer("Go.")

	var results string
	for _, result := range s.Events(live.ToolResult) {
		results += result.Text + "\n"
	}
	assert.Regexp(t, `(?s)leave out the argument model.*unknown tool "apply_patch"`, results)
	assert.NoFileExists(t, filepath.Join(s.Box.Workspace, "patched"))
}
