// Package dialect writes replies for a CLI and reads its requests, in each wire API.
//
// A CLI gets the calls of a reply in several parts, and gets a placeholder for a call that may not run. Its history
// keeps those, with all that is needed to undo them, so Restore shows the model its own reply without any stored state.
package dialect

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/model/provider"
)

// The texts that Parley puts into a CLI's history.
const (
	mark = "[Parley: "
	// Continued opens each part of a reply after the first.
	Continued = mark + "the reply continues.]"
	// Adopted opens the calls that the main conversation makes for a subagent, and Returned its own that follow. The model sees both.
	Adopted  = mark + "a subagent made the following calls before it was stopped. They run here in its place.]"
	Returned = mark + "the following calls are the rest of your own reply.]"
	// Suspended is the answer that ends a CLI's run while the turn cannot go on, and Resumed is the prompt of the next run.
	Suspended = mark + "stopped here, because the turn had to wait for an approval or a pause to end.]"
	Resumed   = mark + "go on with the work.]"
	// Interrupted is the answer that ends a CLI's run for a steer. The model sees it.
	Interrupted = mark + "stopped here, because the user sent a new message.]"
)

// PlaceholderTool is a tool that no CLI has.
const PlaceholderTool = "parley_refused"

// Reply is a model's reply, or a part of one. Each call has its Native name and its WireID.
type Reply struct {
	conversation.Message
	Usage conversation.Usage
	Cut   bool
	// items are those of a Responses server that are not calls, with the ids that it gave them.
	items []json.RawMessage
}

// Result is what a CLI tells the model of a call.
type Result struct {
	Text    string
	IsError bool
}

// Dialect is one wire API.
type Dialect interface {
	// Read returns what Parley understood of a provider's reply.
	Read(*provider.Reply) Reply
	// Stream encodes a reply as the answer to a request.
	Stream(request provider.Members, reply *Reply) []byte
	// Offered returns the names of a request's tools.
	Offered(request provider.Members) []string
	// Results returns the last result that a request has for each call's id.
	Results(request provider.Members) map[string]Result
	// Restore undoes, in a request's history, what Parley did to the model's replies.
	Restore(request provider.Members)
}

// For returns the dialect of an API.
func For(api link.API) Dialect {
	return map[link.API]Dialect{link.ChatCompletions: chat{}, link.Messages: messages{}, link.Responses: responses{}}[api]
}

// read encodes the arguments anew, so that a member which the model gave twice has one value for the gate and for the CLI.
func read(reply *provider.Reply) Reply {
	read := Reply{Message: reply.Message, Usage: reply.Usage, Cut: reply.Cut}
	read.Calls = nil
	for _, call := range reply.Message.Calls {
		call.Native, call.Arguments = call.Name, normalized(call.Arguments)
		if call.WireID == "" {
			call.WireID = call.ID
		}
		read.Calls = append(read.Calls, call)
	}
	return read
}

func normalized(arguments string) string {
	var members provider.Members
	if json.Unmarshal([]byte(arguments), &members) != nil || members == nil {
		return "{}"
	}
	return string(encode(members))
}

// refusal is what a placeholder carries.
type refusal struct {
	Name      string          `json:"name"`
	Arguments string          `json:"arguments"`
	Extra     json.RawMessage `json:"extra,omitempty"`
	Result    string          `json:"result"`
	// Succeeded is true if the result is the caller's, and no refusal.
	Succeeded bool `json:"succeeded,omitempty"`
}

// placeholderInput has the members of OpenCode's tool for invalid calls, which keeps no others.
type placeholderInput struct {
	Tool  string `json:"tool"`
	Error string `json:"error"`
}

// Placeholder returns a call to a tool that does nothing, which stands for a refused call and its result.
func Placeholder(tool string, call *conversation.ToolCall, result string) conversation.ToolCall {
	return placeholder(tool, call, result, false)
}

// Answered is Placeholder for a call that the turn's caller has run.
func Answered(tool string, call *conversation.ToolCall, result string) conversation.ToolCall {
	return placeholder(tool, call, result, true)
}

func placeholder(tool string, call *conversation.ToolCall, result string, succeeded bool) conversation.ToolCall {
	carried := encode(refusal{call.Native, call.Arguments, call.Extra, result, succeeded})
	return conversation.ToolCall{
		Native: tool, WireID: call.WireID, Arguments: string(encode(placeholderInput{PlaceholderTool, mark + string(carried)})),
	}
}

// refusalIn returns nil unless the arguments are a placeholder's.
func refusalIn(arguments string) *refusal {
	var carried refusal
	text, marked := strings.CutPrefix(gjson.Get(arguments, "error").Str, mark)
	if !marked || gjson.Get(arguments, "tool").Str != PlaceholderTool || json.Unmarshal([]byte(text), &carried) != nil {
		return nil
	}
	carried.Arguments = normalized(carried.Arguments)
	return &carried
}

// restore applies a change to a request's history, unless Parley has put nothing into it.
func restore(request provider.Members, name string, change func([]provider.Members) []provider.Members) {
	if !bytes.Contains(request[name], []byte(mark)) {
		return
	}
	var kept []provider.Members
	for _, message := range objects(request[name]) {
		text, role := lastText(message["content"]), str(message["role"])
		if role == "assistant" && text == Suspended || role == "user" && text == Resumed && !hasResults(message) {
			continue
		}
		kept = append(kept, message)
	}
	if kept != nil {
		request[name] = encode(change(kept))
	}
}

func hasResults(message provider.Members) bool {
	return gjson.GetBytes(message["content"], `#(type=="tool_result")`).Exists()
}

// objects returns nil for anything but an array of objects.
func objects(array json.RawMessage) []provider.Members {
	var all []provider.Members
	if json.Unmarshal(array, &all) != nil {
		return nil
	}
	for _, object := range all {
		if object == nil {
			return nil
		}
	}
	return all
}

func str(value json.RawMessage) string { return gjson.ParseBytes(value).Str }

// lastText returns the last text of a message's content. Claude Code puts reminders before the user's.
func lastText(content json.RawMessage) string {
	value := gjson.ParseBytes(content)
	if texts := value.Get("#.text").Array(); value.IsArray() && len(texts) > 0 {
		value = texts[len(texts)-1]
	}
	return strings.TrimSpace(value.Str)
}

// textOf returns content as text. It is a string, or parts that may be images or documents.
func textOf(content gjson.Result) string {
	if !content.IsArray() {
		return content.Str
	}
	var texts []string
	for _, part := range content.Array() {
		if text := part.Get("text"); text.Exists() {
			texts = append(texts, text.Str)
		} else {
			texts = append(texts, "["+part.Get("type").Str+"]")
		}
	}
	return strings.Join(texts, "\n")
}

func names(list gjson.Result) (all []string) {
	for _, name := range list.Array() {
		all = append(all, name.Str)
	}
	return all
}

// encode leaves <, > and & as they are, because a person reads the arguments.
func encode[T any](value T) json.RawMessage {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it holds only strings, numbers and valid JSON
	return bytes.TrimSpace(data.Bytes())
}

// stream is a body of server-sent events.
type stream struct{ bytes.Buffer }

// event writes one that has a type. The format gives its other members.
func (s *stream) event(kind, format string, values ...any) {
	fmt.Fprintf(s, "event: %s\ndata: {\"type\":%q%s}\n\n", kind, kind, fmt.Sprintf(format, values...))
}

// newID keeps a CLI from taking two replies for one.
func newID(prefix string) string { return prefix + rand.Text() }
