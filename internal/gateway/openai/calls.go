package openai

import (
	"cmp"
	"fmt"
	"regexp"

	"parley.dev/parley/api/live"
)

// A call's id is call_ID_SESSION, so its result finds the session whatever else the request has. The ID is the journal's.
var callIDPattern = regexp.MustCompile(`^call_([A-Z2-7]{9})_([^_]+)$`)

// chatCall is a call in a chat's answer. Index is set only in a stream.
type chatCall struct {
	Index    *int         `json:"index,omitempty"`
	ID       string       `json:"id"`
	Type     string       `json:"type"`
	Function functionCall `json:"function"`
}

type functionCall struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// outputCall is a call in a response's output.
type outputCall struct {
	ID     string `json:"id"`
	Type   string `json:"type"`
	Status string `json:"status"`
	CallID string `json:"call_id"`
	functionCall
}

// outputItem is an entry of a response's output.
type outputItem interface{ isOutputItem() }

func (*outputMessage) isOutputItem() {}
func (*outputCall) isOutputItem()    {}

func (r *run) callKey(call *live.ToolCall) string { return call.ID + "_" + r.session.Name() }

func functionCallOf(call *live.ToolCall) functionCall {
	return functionCall{call.Name, cmp.Or(string(call.Input), "{}")}
}

func (r *run) chatCalls(streamed bool) (calls []chatCall) {
	for i := range r.calls {
		call := chatCall{ID: "call_" + r.callKey(&r.calls[i]), Type: "function", Function: functionCallOf(&r.calls[i])}
		if streamed {
			call.Index = new(i)
		}
		calls = append(calls, call)
	}
	return calls
}

func (r *run) outputCalls() (calls []outputItem) {
	for i := range r.calls {
		key := r.callKey(&r.calls[i])
		calls = append(calls, &outputCall{"fc_" + key, "function_call", "completed", "call_" + key, functionCallOf(&r.calls[i])})
	}
	return calls
}

// sendCall streams a call whole, because the gate has had to see all of it.
func (s *responseStream) sendCall(index int, call *outputCall) {
	begun := *call
	begun.Status, begun.Arguments = "in_progress", ""
	s.send("output_item.added", responseEvent{OutputIndex: &index, Item: &begun})
	s.send("function_call_arguments.delta", responseEvent{OutputIndex: &index, ItemID: call.ID, Delta: call.Arguments})
	s.send("function_call_arguments.done", responseEvent{OutputIndex: &index, ItemID: call.ID, Name: call.Name, Arguments: call.Arguments})
	s.send("output_item.done", responseEvent{OutputIndex: &index, Item: call})
}

// readCallItem reads a call or a result in a response's input.
func readCallItem(item *object, kind string) message {
	if kind == "function_call" {
		return message{role: roleAssistant, calls: []string{readCall(item, take[string](item, "call_id"))}}
	}
	return readResult(item, "call_id", "output")
}

// readChatCalls reads the calls of an assistant's message in a chat.
func readChatCalls(item *object) (calls []string) {
	for _, call := range item.children("tool_calls") {
		calls = append(calls, readCall(call.child("function"), take[string](call, "id")))
	}
	return calls
}

// readCall returns a call as a prompt tells of it.
func readCall(function *object, id string) string {
	function.require("name")
	return fmt.Sprintf("[Call %s: %s(%s)]", id, take[string](function, "name"), take[string](function, "arguments"))
}

func readResult(item *object, id, content string) message {
	item.require(id)
	m := message{role: roleTool, callID: take[string](item, id)}
	if m.text, m.files = readContent(item, content); len(m.files) > 0 {
		item.refuse("unsupported_value", content, "can only be text: send an image or a file in a message from the user")
	}
	return m
}
