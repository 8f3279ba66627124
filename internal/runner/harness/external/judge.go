package external

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner/harness"
	"parley.dev/parley/internal/runner/harness/driver"
	"parley.dev/parley/internal/runner/tools/tool"
)

func inputOf(call *conversation.ToolCall) (input driver.Input) {
	_ = json.Unmarshal([]byte(call.Arguments), &input) // they are always an object
	return input
}

func (r *run) classify(call *conversation.ToolCall) driver.Action {
	return r.Driver.Classify(r.described, call.Native, inputOf(call))
}

// judge returns the gate's ruling on a call in a CLI's own terms. offered names the tools that the CLI has.
func (r *run) judge(call *conversation.ToolCall, offered []string) harness.Ruling {
	action := r.classify(call)
	ruling := harness.Ruling{Runs: cmp.Or(action.Tool, call.Native), Verdict: r.verdict(call, action)}
	switch {
	case ruling.Rule == tool.Denied && action.Tool != "":
	case !slices.Contains(offered, call.Native):
		// A CLI may repair the name, and run a tool that was not judged.
		ruling.Verdict = denial("unknown tool %q. The tools are: %s.", call.Native, strings.Join(offered, ", "))
	case call.Broken != "":
		ruling.Verdict = brokenCall(call)
	}
	if r.kit.Tools.ByCaller(action.Tool) {
		ruling.Runs = r.kit.Tools.Runs(action.Tool)
		ruling.GoesAlong = func(other conversation.ToolCall) bool {
			verdict := r.judge(&other, offered)
			return verdict.GoesAlong != nil && verdict.Rule == tool.Allowed
		}
	}
	if input := inputOf(call); slices.ContainsFunc(action.Remarks, func(name string) bool { return input[name] != nil }) {
		for _, name := range action.Remarks {
			delete(input, name)
		}
		essence, _ := json.Marshal(input) // it came from JSON
		ruling.GrantInput = string(essence)
	}
	return ruling
}

func denial(format string, args ...any) tool.Verdict {
	return tool.Verdict{Rule: tool.Denied, Why: fmt.Sprintf(format, args...)}
}

func brokenCall(call *conversation.ToolCall) tool.Verdict {
	return denial("the call was not run: %s.", call.Broken)
}

func (r *run) verdict(call *conversation.ToolCall, action driver.Action) tool.Verdict {
	gate := r.Gate()
	switch {
	case action.Refusal != "":
		return denial("the call was not run: %s.", action.Refusal)
	case action.Inert:
		return tool.Verdict{Rule: tool.Allowed}
	case call.Subagent && r.kit.Tools.ByCaller(action.Tool):
		return denial("the tool %s is not permitted, because a subagent may not use it.", action.Tool)
	case r.bridges(action.Tool):
		return r.kit.Tools.Judge(gate, conversation.ToolCall{Name: action.Tool, Arguments: call.Arguments, Broken: call.Broken})
	case action.LikeShell:
		return r.verdictOn(gate, tool.Subject{Names: []string{call.Native, sandbox.ToolBash}, Class: tool.ClassExecute}, nil)
	case action.Tool == "":
		return denial("the tool %s is not permitted, because the permission check cannot tell what it would do.", call.Native)
	}
	verdict := r.verdictOn(gate, subjectOf(action.Tool), &action)
	if action.Or != "" {
		if other := r.verdictOn(gate, subjectOf(action.Or), nil); verdict.Rule == tool.Denied || other.Rule == tool.MustAsk {
			verdict = other
		}
	}
	for _, name := range action.Also {
		if other := r.verdictOn(gate, subjectOf(name), nil); other.Rule < verdict.Rule {
			verdict = other
		}
	}
	return verdict
}

// verdictOn judges one tool. Only a call with an action can be auto-approved.
func (r *run) verdictOn(gate tool.Gate, subject tool.Subject, action *driver.Action) tool.Verdict {
	if block := r.kit.Plugins.ForCall(subject.Names).Block; block != nil {
		return denial("plugin %q blocks the tool %s, so the call was not run.", block.Plugin, subject.Names[0])
	}
	verdict := gate.Judge(subject)
	if action != nil && action.Line != nil {
		verdict = gate.JudgeCommand(subject, *action.Line)
	}
	if verdict.Rule == tool.Denied {
		return denial("the tool %s is not permitted, because %s.", subject.Names[0], verdict.Why)
	}
	return verdict
}

// subjectOf returns one of the file and shell tools as the gate sees it.
func subjectOf(name string) tool.Subject {
	subject := tool.Subject{Names: []string{name}, Class: tool.ClassExecute}
	switch {
	case name == sandbox.ToolWriteFile || name == sandbox.ToolEditFile:
		subject.Class = tool.ClassWrite
	case name != sandbox.ToolBash && slices.Contains(catalog.WorkspaceTools(), name):
		subject.Class = tool.ClassRead
	}
	return subject
}
