package provider

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/conversation"
)

// What stands on the wire, and only there, where the history has a gap that some API refuses.
const (
	fillerAssistant = "(The turn ended without an answer.)"
	fillerSteered   = "(The user interrupted the work.)"
	fillerUser      = "Continue."
	fillerResult    = "(No result was recorded: the outcome is unknown.)"
	fillerEmpty     = "(no output)"
)

// RepairHistory returns a history that the strictest server accepts: it starts with the user, the assistant
// speaks between any two user messages and after results, each call is followed by its result, no
// message is empty, and it does not end with the assistant. Opaque state is kept only where keep says.
//
// What it returns for a history is a prefix of what it returns for a longer one, as long as the
// shorter ends where a model is called, so that prompt caches keep matching.
func RepairHistory(history []conversation.Message, keep func(*conversation.Message) bool) []conversation.Message {
	out := make([]conversation.Message, 0, len(history)+1)
	userHasSpoken := func() bool { return len(out) > 0 && out[len(out)-1].Role != conversation.Assistant }
	for i := range history {
		switch message := history[i]; message.Role {
		case conversation.User:
			if userHasSpoken() && message.Steer {
				out = append(out, conversation.Message{Role: conversation.Assistant, Text: fillerSteered})
			} else if userHasSpoken() {
				out = append(out, conversation.Message{Role: conversation.Assistant, Text: fillerAssistant})
			}
			message.Text = cmp.Or(visible(message.Text), fillerUser)
			out = append(out, message)
		case conversation.Assistant:
			message.Text = visible(message.Text)
			if message.Text == "" && len(message.Calls) == 0 {
				continue
			}
			if !userHasSpoken() {
				out = append(out, conversation.Message{Role: conversation.User, Text: fillerUser})
			}
			out = appendExchange(out, message, history[i+1:], keep(&message))
		case conversation.Tool:
			// appendExchange has placed it, unless it answers no call.
		}
	}
	if !userHasSpoken() {
		out = append(out, conversation.Message{Role: conversation.User, Text: fillerUser})
	}
	return out
}

// appendExchange appends an assistant's message, and a result for each of its calls.
func appendExchange(
	out []conversation.Message, message conversation.Message, later []conversation.Message, keep bool,
) []conversation.Message {
	if end := slices.IndexFunc(later, func(m conversation.Message) bool { return m.Role == conversation.Assistant }); end >= 0 {
		later = later[:end]
	}
	if !keep {
		message.Reasoning, message.Opaque = "", conversation.Opaque{}
	}
	message.Calls = slices.Clone(message.Calls)
	out = append(out, message)
	for i := range message.Calls {
		call := &message.Calls[i]
		result := conversation.Message{Role: conversation.Tool, Text: fillerResult, IsError: true}
		if at := slices.IndexFunc(later, func(m conversation.Message) bool { return m.CallID == call.ID }); at >= 0 {
			result = later[at]
			result.Text = cmp.Or(visible(result.Text), fillerEmpty)
		}
		if !keep {
			call.Extra = nil
		}
		if mentions(message.Opaque.Items, call.WireID) {
			call.ID = call.WireID
		}
		call.Name = wireName(call.Name)
		result.CallID = call.ID
		out = append(out, result)
	}
	return out
}

// mentions reports whether opaque state refers to a call by the provider's id, as OpenRouter's does.
func mentions(items []json.RawMessage, id string) bool {
	return id != "" && slices.ContainsFunc(items, func(item json.RawMessage) bool {
		return gjson.GetBytes(item, "id").Str == id
	})
}

func visible(text string) string {
	if strings.TrimSpace(text) == "" {
		return ""
	}
	return text
}

// wireName makes a name that a model invented acceptable in the history.
func wireName(name string) string {
	return cmp.Or(clip.Head(strings.Map(func(r rune) rune {
		if r == '-' || r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			return r
		}
		return '_'
	}, name), 64), "unnamed")
}

// CallsAsText rewrites the calls and results of a repaired history as plain text, for an API that
// refuses them in a request that offers no tools.
func CallsAsText(history []conversation.Message) []conversation.Message {
	out := make([]conversation.Message, len(history))
	for i, message := range history {
		for _, call := range message.Calls {
			message.Text += fmt.Sprintf("\n(Called the tool %s with %s)", call.Name, call.Arguments)
			message.Opaque = conversation.Opaque{}
		}
		if message.Role == conversation.Tool {
			message = conversation.Message{Role: conversation.User, Text: "(The tool returned:)\n" + message.Text, Attachments: message.Attachments}
		}
		message.Calls = nil
		out[i] = message
	}
	return out
}

// Parameters returns the members of a tool's schema, with the type and the properties that some
// servers demand even of a tool with no arguments.
func Parameters(tool conversation.ToolSpec) (Members, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(tool.Schema, &members); err != nil && len(tool.Schema) > 0 {
		return nil, fmt.Errorf("reading the schema of tool %q: %w", tool.Name, err)
	}
	parameters := Members{"type": []byte(`"object"`), "properties": []byte("{}")}
	for name, value := range members {
		if parameters[name] == nil || Present(value) {
			parameters[name] = value
		}
	}
	return parameters, nil
}
