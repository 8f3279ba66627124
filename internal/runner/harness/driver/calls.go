package driver

import (
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"

	"parley.dev/parley/internal/runner/tools/autoapprove"
)

// Origin says which of a CLI's conversations a model request belongs to.
type Origin struct {
	// Subagent is the id of one, or empty for the main conversation.
	Subagent string
	// Auxiliary is true for a request whose reply is no step of that conversation, such as one for a summary.
	Auxiliary bool
}

// Action is what a call to one of a CLI's tools would do, in Parley's terms. The zero value is a tool that is not known,
// which could do anything, so a gated run refuses it.
type Action struct {
	// Tool is the tool of Parley's that does the same work. Also names those whose work the call may do as well.
	Tool string
	Also []string
	// Or names a tool that the call may stand for instead. The CLI then enforces the filter on both.
	Or string
	// LikeShell is true for a known tool that has no equivalent in Parley. It is held to the rules of the shell, unless it is Inert.
	LikeShell bool
	// Refusal, if it is set, tells the model why a gated run cannot make the call.
	Refusal string
	// Inert is true for a call that runs and changes nothing by itself, such as one that starts a subagent or waits.
	Inert bool
	// Concurrent is true if the CLI starts the call at once, beside others that have it.
	Concurrent bool
	// Line is the command of a call to the shell, unless an argument changes how it runs.
	Line *autoapprove.Line
	// Remarks names the arguments that are free text for a reader, and do not make the call another one.
	Remarks []string
}

// Input is the arguments of a call, by their exact names.
type Input map[string]json.RawMessage

// Text returns an argument, or "" if it is no string.
func (in Input) Text(name string) string { return gjson.ParseBytes(in[name]).Str }

// Only reports whether every argument but the named ones is null or false.
func (in Input) Only(names ...string) bool {
	for name, value := range in {
		if !slices.Contains(names, name) && string(value) != "null" && string(value) != "false" {
			return false
		}
	}
	return true
}

// Line returns the command in an argument, or nil if the call has other arguments than the harmless ones.
func (in Input) Line(command string, elsewhere bool, harmless ...string) *autoapprove.Line {
	if in.Text(command) == "" || !in.Only(append(harmless, command)...) {
		return nil
	}
	return &autoapprove.Line{Text: in.Text(command), Elsewhere: elsewhere}
}

// Leaves reports whether an argument that sets the working folder names another one than the workspace.
func (in Input) Leaves(name, workspace string) bool {
	folder := gjson.ParseBytes(in[name])
	return folder.Type != gjson.Null && (folder.Type != gjson.String || !slices.Contains([]string{"", ".", workspace}, folder.Str))
}
