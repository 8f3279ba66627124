package codex

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner/harness/driver"
)

var (
	// patches matches the commands that Codex takes for its own patch tool.
	patches    = regexp.MustCompile(`apply_?patch`)
	notInNames = regexp.MustCompile(`[^a-zA-Z0-9_]`)
	// commandHeader is what Codex writes before a command's output.
	commandHeader = regexp.MustCompile(
		`^Chunk ID: .*\nWall time: .*\n(?:Process exited with code (-?\d+)\n)?(?:(Process running .*)\n)?(?:Original token count: ` +
			`.*\n)?Output:\n`)

	inert = []string{
		"update_plan", "tool_search", "list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource",
		"multi_agent_v1.wait_agent", "multi_agent_v1.close_agent", "multi_agent_v1.resume_agent",
	}
)

// Origin implements driver.Driver.
func (Driver) Origin(header http.Header, hasTools bool) driver.Origin {
	origin := driver.Origin{Auxiliary: !hasTools}
	if kind := gjson.Get(header.Get("X-Codex-Turn-Metadata"), "request_kind"); kind.Exists() {
		origin.Auxiliary = kind.Str != "turn"
	}
	if header.Get("X-Openai-Subagent") != "" {
		origin.Subagent = header.Get("Thread-Id")
	}
	return origin
}

// Classify implements driver.Driver. It knows the tools of a gated run, which has no apply_patch and no scripts.
func (Driver) Classify(run *driver.Run, name string, input driver.Input) driver.Action {
	action := driver.Action{Inert: slices.Contains(inert, name)}
	switch name {
	case "exec_command":
		action.Tool, action.Remarks = sandbox.ToolBash, []string{"justification"}
		if patches.MatchString(input.Text("cmd")) {
			action.Also = []string{sandbox.ToolWriteFile, sandbox.ToolEditFile}
		} else {
			action.Line = input.Line("cmd", input.Leaves("workdir", run.Workspace), "workdir", "justification", "yield_time_ms", "max_output_tokens")
		}
	case "write_stdin":
		// With nothing to write, it only collects output.
		action.Tool, action.Inert = sandbox.ToolBash, input["chars"] == nil || string(input["chars"]) == `""`
	case "multi_agent_v1.spawn_agent", "multi_agent_v1.send_input":
		// An item can name a file, which Codex would read.
		action.Inert = input.Only("message", "target", "interrupt", "fork_context", "model", "reasoning_effort", "agent_type")
		action.LikeShell = true
		// A model that Codex knows would bring the tools that unknownModel avoids.
		if model := input.Text("model"); model != "" && model != unknownModel {
			action.Refusal = "a subagent runs on the session's model, so leave out the argument model"
		}
	}
	for _, server := range run.Servers {
		for tool, common := range server.Tools {
			if name == "mcp__"+notInNames.ReplaceAllString(server.Name, "_")+"."+notInNames.ReplaceAllString(tool, "_") {
				action.Tool = common
			}
		}
	}
	return action
}

// Result implements driver.Driver. It leaves out what differs between two runs of the same command.
func (Driver) Result(name, told string) (output string, failed bool) {
	if name != "exec_command" && name != "write_stdin" {
		return told, false
	}
	header := commandHeader.FindStringSubmatch(told)
	if header == nil {
		return told, true
	}
	output, code, running := told[len(header[0]):], header[1], header[2]
	switch {
	case running != "":
		return strings.TrimLeft(fmt.Sprintf("%s\n[%s]", strings.TrimSuffix(output, "\n"), running), "\n"), false
	case code != "" && code != "0":
		return strings.TrimLeft(fmt.Sprintf("%s\n[exit status %s]", strings.TrimSuffix(output, "\n"), code), "\n"), true
	}
	return output, false
}
