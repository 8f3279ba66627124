package opencode

import (
	"cmp"
	"net/http"
	"strings"

	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner/harness/driver"
)

// Origin implements driver.Driver.
func (Driver) Origin(header http.Header, hasTools bool) driver.Origin {
	origin := driver.Origin{Auxiliary: !hasTools}
	if header.Get("X-Parent-Session-Id") != "" {
		origin.Subagent = header.Get("X-Session-Id")
	}
	return origin
}

// Classify implements driver.Driver.
func (Driver) Classify(run *driver.Run, name string, input driver.Input) driver.Action {
	action := driver.Action{Tool: cmp.Or(serverTools(run.Servers)[name], commonNames[name])}
	switch name {
	case bashTool:
		action.Line = input.Line("command", input.Leaves("workdir", run.Workspace), "workdir", "description", "timeout")
		action.Remarks = []string{"description"}
	case readTool:
		action.Or, action.Concurrent = sandbox.ToolListDir, true
	case "glob", "grep":
		action.Concurrent = true
	case "edit":
		if input.Text("oldString") == "" {
			action.Also = []string{sandbox.ToolWriteFile}
		}
	case "apply_patch":
		action.Also = []string{sandbox.ToolWriteFile}
	case "task":
		// OpenCode reads each @path in the prompt, wherever it leads.
		action.Inert, action.Concurrent = !strings.Contains(input.Text("prompt"), "@"), true
		action.LikeShell = true
	case "webfetch", "websearch":
		action.LikeShell = true
	case "todowrite":
		action.Inert = true
	}
	return action
}

// Result implements driver.Driver.
func (Driver) Result(_, told string) (output string, failed bool) { return told, false }
