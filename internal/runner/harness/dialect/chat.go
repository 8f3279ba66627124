package dialect

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"parley.dev/parley/internal/runner/model/provider"
)

// chat is the Chat Completions API.
type chat struct{}

type chatCall struct {
	Index    int             `json:"index"`
	ID       string          `json:"id"`
	Type     string          `json:"type"`
	Function chatFunction    `json:"function"`
	Extra    json.RawMessage `json:"extra_content,omitempty"`
}

type chatFunction struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

type chatDelta struct {
	Role      string            `json:"role"`
	Content   string            `json:"content,omitempty"`
	Reasoning string            `json:"reasoning_content,omitempty"`
	Details   []json.RawMessage `json:"reasoning_details,omitempty"`
	Calls     []chatCall        `json:"tool_calls,omitempty"`
}

func (chat) Read(reply *provider.Reply) Reply { return read(reply) }

func (chat) Stream(_ provider.Members, reply *Reply) []byte {
	delta := chatDelta{Role: "assistant", Content: reply.Text, Reasoning: reply.Reasoning, Details: reply.Opaque.Items}
	if reply.Opaque.ReasoningField == provider.InContent {
		delta.Content, delta.Reasoning = "<think>"+reply.Reasoning+"</think>"+reply.Text, ""
	}
	reason := "stop"
	if reply.Cut {
		reason = "length"
	}
	for i, call := range reply.Calls {
		reason = "tool_calls"
		delta.Calls = append(delta.Calls, chatCall{i, call.WireID, "function", chatFunction{call.Native, call.Arguments}, call.Extra})
	}
	usage := reply.Usage
	return fmt.Appendf(nil, `data: {"id":%q,"choices":[{"index":0,"delta":%s}]}`+"\n\n"+
		`data: {"choices":[{"index":0,"delta":{},"finish_reason":%q}],"usage":`+
		`{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}}}`+"\n\ndata: [DONE]\n\n",
		newID("chatcmpl-"), encode(delta), reason, usage.Input, usage.Output, usage.Tokens(), usage.CachedInput)
}

func (chat) Offered(request provider.Members) []string {
	return names(gjson.GetBytes(request["tools"], "#.function.name"))
}

func (chat) Results(request provider.Members) map[string]Result {
	results := map[string]Result{}
	for _, message := range gjson.GetBytes(request["messages"], `#(role=="tool")#`).Array() {
		results[message.Get("tool_call_id").Str] = Result{Text: textOf(message.Get("content"))}
	}
	return results
}

func (c chat) Restore(request provider.Members) {
	restore(request, "messages", func(history []provider.Members) []provider.Members {
		c.restoreRefused(history)
		return c.rejoin(history)
	})
}

func (chat) restoreRefused(history []provider.Members) {
	refused := map[string]*refusal{}
	for _, message := range history {
		message.Each("tool_calls", func(call provider.Members) {
			carried := refusalIn(str(call.Object("function")["arguments"]))
			refused[str(call["id"])] = carried
			if carried == nil {
				return
			}
			call["function"] = encode(chatFunction{carried.Name, carried.Arguments})
			if carried.Extra != nil {
				call["extra_content"] = carried.Extra
			}
		})
		if carried := refused[str(message["tool_call_id"])]; carried != nil && str(message["role"]) == "tool" {
			message["content"] = encode(carried.Result)
		}
	}
}

// rejoin adds the calls of each later part to the first. A user's message between the two keeps them apart.
func (chat) rejoin(history []provider.Members) (joined []provider.Members) {
	var first provider.Members
	for _, message := range history {
		switch role := str(message["role"]); {
		case role == "assistant" && first != nil && lastText(message["content"]) == Continued:
			first["tool_calls"] = encode(slices.Concat(objects(first["tool_calls"]), objects(message["tool_calls"])))
			continue
		case role == "assistant" && provider.Present(message["tool_calls"]):
			first = message
		case role != "tool":
			first = nil
		}
		joined = append(joined, message)
	}
	return joined
}

// DropNotice removes the last message of a Chat Completions request, if it is the assistant's and begins with a text.
func DropNotice(request provider.Members, opening string) {
	history := objects(request["messages"])
	last := len(history) - 1
	if last >= 0 && str(history[last]["role"]) == "assistant" && strings.HasPrefix(lastText(history[last]["content"]), opening) {
		request["messages"] = encode(history[:last])
	}
}
