package model

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// ForCLIs is a model that is lenient with no script, for the samples.
const ForCLIs = "scripted-cli"

// parseLeniently reads a request of any API as a coding agent's CLI writes it.
func parseLeniently(r *Request) {
	body := gjson.ParseBytes(r.Body)
	r.Model, r.Stream = body.Get("model").Str, body.Get("stream").Bool()
	r.System, r.toolBytes = textOf(body.Get("system"))+body.Get("instructions").Str, len(body.Get("tools").Raw)
	for _, tool := range slices.Concat(body.Get("tools").Array(), body.Get(`input.#(type=="additional_tools").tools`).Array()) {
		for _, inner := range tool.Get("tools").Array() {
			r.Tools = append(r.Tools, tool.Get("name").Str+"."+inner.Get("name").Str)
		}
		if !tool.Get("tools").Exists() {
			r.Tools = append(r.Tools, first(tool, "name", "function.name", "type").Str)
		}
	}
	for _, item := range first(body, "messages", "input").Array() {
		role, kind := item.Get("role").Str, item.Get("type").Str
		message := Message{
			Role: role, Text: textOf(item.Get("content")), CallID: item.Get("tool_call_id").Str, Media: mediaOf(item.Get("content")),
		}
		switch {
		case role == "system" || role == "developer" || strings.HasPrefix(message.Text, "# AGENTS.md instructions"):
			r.System += message.Text
			continue
		case strings.HasSuffix(kind, "_output"):
			message = Message{Role: "tool", CallID: item.Get("call_id").Str, Text: textOf(item.Get("output")), Media: mediaOf(item.Get("output"))}
		case strings.HasSuffix(kind, "_call"):
			message = Message{
				Role: "assistant", Calls: []Call{{item.Get("call_id").Str, item.Get("name").Str, first(item, "arguments", "input").String()}},
			}
		}
		for _, call := range item.Get("tool_calls").Array() {
			message.Calls = append(message.Calls, Call{call.Get("id").Str, call.Get("function.name").Str, call.Get("function.arguments").Str})
		}
		for _, block := range item.Get("content").Array() {
			switch block.Get("type").Str {
			case "tool_use":
				message.Calls = append(message.Calls, Call{block.Get("id").Str, block.Get("name").Str, block.Get("input").Raw})
			case "tool_result":
				parts := block.Get("content")
				r.Messages = append(r.Messages, Message{Role: "tool", CallID: block.Get("tool_use_id").Str, Text: textOf(parts), Media: mediaOf(parts)})
			}
		}
		if message.Text != "" || message.Calls != nil || message.Media != nil || message.Role == "tool" {
			r.Messages = append(r.Messages, message)
		}
	}
	if len(r.Messages) == 0 {
		r.Messages = []Message{{Role: "user"}}
	}
}

// checkPairs holds a CLI's history to what a strict provider demands of calls: each has an id of its own and one result,
// and the results follow their reply before anything else.
func checkPairs(r *Request) error {
	for i, message := range gjson.GetBytes(r.Body, "messages").Array() {
		blocks := message.Get("content.#.type").Array()
		isResult := func(kind gjson.Result) bool { return kind.Str == "tool_result" }
		other := slices.IndexFunc(blocks, func(kind gjson.Result) bool { return !isResult(kind) })
		if other >= 0 && slices.ContainsFunc(blocks[other:], isResult) {
			return fmt.Errorf("messages[%d]: the results must come first", i)
		}
	}
	var unanswered []string
	seen, previous := map[string]bool{}, ""
	for i, m := range r.Messages {
		// In the Responses API a reply is several items.
		sameReply := r.API == Responses && m.Role == "assistant" && previous == "assistant"
		switch at := slices.Index(unanswered, m.CallID); {
		case m.Role == "tool" && at < 0:
			return fmt.Errorf("messages[%d]: the result for %q does not follow its call", i, m.CallID)
		case m.Role == "tool":
			unanswered = slices.Delete(unanswered, at, at+1)
		case len(unanswered) > 0 && !sameReply:
			return fmt.Errorf("messages[%d]: the call %q has no result", i, unanswered[0])
		}
		for _, call := range m.Calls {
			if seen[call.ID] {
				return fmt.Errorf("messages[%d]: the call id %q is used twice", i, call.ID)
			}
			seen[call.ID], unanswered = true, append(unanswered, call.ID)
		}
		previous = m.Role
	}
	if len(unanswered) > 0 {
		return fmt.Errorf("the call %q has no result", unanswered[0])
	}
	return nil
}

func first(object gjson.Result, paths ...string) (found gjson.Result) {
	for _, path := range paths {
		found = object.Get(path)
		if found.Exists() {
			break
		}
	}
	return found
}

// textOf leaves out the reminders that Claude Code puts beside what the user said.
func textOf(content gjson.Result) string {
	if !content.IsArray() {
		return content.Str
	}
	var parts []string
	for _, part := range content.Array() {
		if text := part.Get("text").Str; text != "" && !strings.HasPrefix(strings.TrimSpace(text), "<system-reminder>") {
			parts = append(parts, text)
		}
	}
	return strings.Join(parts, "\n")
}

// Shell returns a call to the shell of whichever program offers these tools.
func Shell(tools []string, command string) Call {
	switch {
	case slices.Contains(tools, "Bash"):
		return Call{Name: "Bash", Arguments: string(encode(object{"command": command}))}
	case slices.Contains(tools, "exec_command"):
		return Call{Name: "exec_command", Arguments: string(encode(object{"cmd": command}))}
	case slices.Contains(tools, "read_file"):
		return Bash(command).Calls[0]
	}
	return Call{Name: "bash", Arguments: string(encode(object{"command": command, "description": "Run it"}))}
}

// adapted names a call as the CLI that sent the request does: bash, and the tools that Parley bridges.
func adapted(r *Request, call Call) Call {
	if call.Name == "bash" && !gjson.Get(call.Arguments, "description").Exists() {
		return Shell(r.Tools, gjson.Get(call.Arguments, "command").Str)
	}
	plain := strings.NewReplacer("mcp__", "", "__.", "_", "__", "_", ".", "_")
	for _, name := range r.Tools {
		if !slices.Contains(r.Tools, call.Name) && strings.TrimPrefix(plain.Replace(name), "parley_") == plain.Replace(call.Name) {
			call.Name = name
		}
	}
	return call
}
