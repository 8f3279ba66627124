package openai

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/inbox"
)

const onlyFunctions = "of a caller's tools, an agent takes only functions"

// The caller checks a call's arguments, and every function is offered at once.
var functionRules = rules{"strict": {}, "defer_loading": {}, "cache_control": {}, "output_schema": {}, "allowed_callers": {}}

// readTools takes tools, tool_choice and parallel_tool_calls. The functions are those that the choice leaves.
func readTools(body *object) (tools live.CallerTools) {
	for _, item := range body.children("tools") {
		details := functionOf(item)
		details.require("name")
		tools.Functions = append(tools.Functions, live.Function{
			Name: take[string](details, "name"), Description: take[string](details, "description"),
			Parameters: take[json.RawMessage](details, "parameters"),
		})
		details.finish(functionRules)
		item.finish(functionRules)
	}
	if err := inbox.CheckTools(&tools); err != nil {
		body.refuse("invalid_value", "tools", "cannot be used: %v", err)
	}
	tools.OneAtATime = body.has("parallel_tool_calls") && !take[bool](body, "parallel_tool_calls")
	readToolChoice(body, &tools)
	return tools
}

// functionOf returns the members of a function. One API has them beside its type, and the other a level down.
func functionOf(item *object) *object {
	if kind := take[string](item, "type"); kind != "function" {
		item.refuse("unsupported_value", "type", "can only be function, and not %.40q: %s", kind, onlyFunctions)
	}
	if item.has("function") {
		return item.child("function")
	}
	return item
}

func readToolChoice(body *object, tools *live.CallerTools) {
	mode := "auto"
	if body.isText("tool_choice") {
		mode = take[string](body, "tool_choice")
	} else if body.has("tool_choice") {
		var names []string
		mode, names = readNamedChoice(body.child("tool_choice"))
		for _, name := range names {
			if !slices.ContainsFunc(tools.Functions, func(function live.Function) bool { return function.Name == name }) {
				body.refuse("invalid_value", "tool_choice", "names %.80q, which is not among the tools", name)
			}
		}
		tools.Functions = slices.DeleteFunc(tools.Functions, func(function live.Function) bool { return !slices.Contains(names, function.Name) })
	}
	switch mode {
	case "auto":
	case "none":
		tools.Functions = nil
	case "required":
		tools.Required = true
		if len(tools.Functions) == 0 {
			body.refuse("invalid_value", "tool_choice", "requires a call, and there are no tools")
		}
	default:
		body.refuse("unsupported_value", "tool_choice", "can be auto, none, required or name functions, and not %.40q", mode)
	}
}

// readNamedChoice reads a choice of one function, or of the allowed tools.
func readNamedChoice(choice *object) (mode string, names []string) {
	if string(choice.members["type"]) != `"allowed_tools"` {
		return "required", []string{take[string](functionOf(choice), "name")}
	}
	if choice.has("allowed_tools") {
		choice = choice.child("allowed_tools")
	}
	for _, item := range choice.children("tools") {
		names = append(names, take[string](functionOf(item), "name"))
	}
	return cmp.Or(take[string](choice, "mode"), "auto"), names
}

// instructionsIn joins the system's messages.
func instructionsIn(messages []message) string {
	var texts []string
	for _, m := range messages {
		if m.role == roleSystem && !m.blank() {
			texts = append(texts, strings.TrimSpace(m.text))
		}
	}
	return strings.Join(texts, "\n\n")
}

// callerTools is nil for a request that offers none, whose turn may then go through a spec.
func (a *turnRequest) callerTools() *live.CallerTools {
	if len(a.tools.Functions) == 0 {
		return nil
	}
	return &a.tools
}

// toolsEcho is what a response gives back of its request's tools.
type toolsEcho struct {
	Tools             json.RawMessage `json:"tools"`
	ToolChoice        json.RawMessage `json:"tool_choice"`
	ParallelToolCalls bool            `json:"parallel_tool_calls"`
}

// echoTools must come before readTools, which takes the members.
func echoTools(members map[string]json.RawMessage) toolsEcho {
	return toolsEcho{
		Tools:             json.RawMessage(cmp.Or(string(members["tools"]), "[]")),
		ToolChoice:        json.RawMessage(cmp.Or(string(members["tool_choice"]), `"auto"`)),
		ParallelToolCalls: string(members["parallel_tool_calls"]) != "false",
	}
}
