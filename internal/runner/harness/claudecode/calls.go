package claudecode

import (
	"net/http"
	"regexp"

	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner/harness/driver"
)

// Origin implements driver.Driver. A request for a summary has the conversation's tools, so only its class tells it apart.
func (Driver) Origin(header http.Header, hasTools bool) driver.Origin {
	class := header.Get("X-Claude-Code-Request-Class")
	return driver.Origin{Subagent: header.Get("X-Claude-Code-Agent-Id"), Auxiliary: !hasTools || class == "compaction" || class == "auxiliary"}
}

// Classify implements driver.Driver.
func (Driver) Classify(run *driver.Run, name string, input driver.Input) driver.Action {
	action := driver.Action{Tool: commonNames(run)[name]}
	switch name {
	case shell:
		// The shell lasts from call to call, so its folder is not known.
		action.Line, action.Remarks = input.Line("command", true, "description", "timeout"), []string{"description"}
	case "Read", "Glob", "Grep":
		action.Concurrent = true
	case "Edit":
		if input.Text("old_string") == "" {
			action.Also = []string{sandbox.ToolWriteFile}
		}
	case "NotebookEdit":
		action.Tool = sandbox.ToolEditFile
	case "Agent":
		// With isolation, the CLI runs git and writes a worktree.
		action.Inert, action.Concurrent = input.Only("description", "prompt", "subagent_type", "model", "effort"), true
		action.LikeShell = true
	case "WebFetch":
		action.LikeShell = true
	case "TaskCreate", "TaskGet", "TaskList", "TaskUpdate":
		action.Inert = true
	}
	return action
}

var reminders = regexp.MustCompile(`(?s)\n*<system-reminder>\n.*</system-reminder>\s*$`)

// Result implements driver.Driver. The CLI appends its reminders to a result.
func (Driver) Result(_, told string) (output string, failed bool) {
	return reminders.ReplaceAllString(told, ""), false
}
