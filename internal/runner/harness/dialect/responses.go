package dialect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/model/provider"
)

// responses is the Responses API. A call's Native name is NAMESPACE.NAME if it has a namespace, and its Extra has the
// members of its item that say which tool it is for.
type responses struct{}

const (
	functionCall = "function_call"
	customCall   = "custom_tool_call"
	searchCall   = "tool_search_call"
	shellCall    = "local_shell_call"
	// defaultNamespace has the tools that are in no other.
	defaultNamespace = "functions"
)

func qualified(namespace, name string) string {
	if namespace == "" || namespace == defaultNamespace {
		return name
	}
	return namespace + "." + name
}

// Read takes the calls from the items, because Parley's own reader keeps neither a namespace nor a custom tool's input.
func (responses) Read(reply *provider.Reply) Reply {
	read, next := read(reply), 0
	for _, item := range outputItems(reply.Raw) {
		switch kind := str(item["type"]); {
		case kind == "message" || kind == "reasoning":
			read.items = append(read.items, encode(item))
		case slices.Contains([]string{functionCall, customCall, searchCall, shellCall}, kind) && next < len(read.Calls):
			call := &read.Calls[next]
			next++
			call.Extra = encode(item.Only("type", "id", "namespace", "name", "execution", "status"))
			call.Native = qualified(str(item["namespace"]), str(item["name"]))
			// The type of these says which tool runs, whatever name they carry.
			if kind == searchCall || kind == shellCall {
				call.Native = strings.TrimSuffix(kind, "_call")
			}
			switch kind {
			case customCall:
				call.Arguments = string(encode(map[string]string{"input": str(item["input"])}))
			case shellCall:
				call.Arguments = normalized(string(item["action"]))
			}
		}
	}
	return read
}

// outputItems prefers the list in a stream's last event, as Parley's own reader does.
func outputItems(raw []byte) (items []provider.Members) {
	for line := range bytes.Lines(raw) {
		data, _ := bytes.CutPrefix(line, []byte("data: "))
		switch event := gjson.ParseBytes(data); event.Get("type").Str {
		case "response.output_item.done":
			items = append(items, objects([]byte("["+event.Get("item").Raw+"]"))...)
		case "response.completed", "response.incomplete":
			if all := objects([]byte(event.Get("response.output").Raw)); len(all) > 0 {
				return all
			}
		}
	}
	return items
}

func callItem(call *conversation.ToolCall) provider.Members {
	item := provider.Members{"type": encode(functionCall), "name": encode(call.Native)}
	var extra provider.Members
	if json.Unmarshal(call.Extra, &extra) == nil && extra != nil {
		item = extra
	}
	item["call_id"] = encode(call.WireID)
	switch str(item["type"]) {
	case customCall:
		item["input"] = encode(gjson.Get(call.Arguments, "input").Str)
	case searchCall:
		item["arguments"] = json.RawMessage(call.Arguments)
	case shellCall:
		item["action"] = json.RawMessage(call.Arguments)
	default:
		item["arguments"] = encode(call.Arguments)
	}
	return item
}

// Stream ends even a cut reply as completed, since Codex gives up on any other. The turn's next step asks for the rest.
func (responses) Stream(_ provider.Members, reply *Reply) []byte {
	items := slices.Clone(reply.items)
	if items == nil {
		items = slices.DeleteFunc(slices.Clone(reply.Opaque.Items), func(item json.RawMessage) bool {
			var members provider.Members
			return json.Unmarshal(item, &members) != nil || str(members["type"]) != "reasoning"
		})
	}
	hasText := slices.ContainsFunc(items, func(item json.RawMessage) bool { return gjson.GetBytes(item, "type").Str == "message" })
	if reply.Text != "" && !hasText {
		content := []map[string]string{{"type": "output_text", "text": reply.Text}}
		items = append(items, encode(provider.Members{"type": encode("message"), "role": encode("assistant"), "content": encode(content)}))
	}
	for i := range reply.Calls {
		items = append(items, encode(callItem(&reply.Calls[i])))
	}
	var s stream
	id, usage := newID("resp_"), reply.Usage
	s.event("response.created", `,"response":{"id":%q}`, id)
	for i, item := range items {
		s.event("response.output_item.done", `,"output_index":%d,"item":%s`, i, encode(item))
	}
	s.event("response.completed", `,"response":{"id":%q,"status":"completed","usage":`+
		`{"input_tokens":%d,"input_tokens_details":{"cached_tokens":%d},"output_tokens":%d,"total_tokens":%d}}`,
		id, usage.Input, usage.CachedInput, usage.Output, usage.Tokens())
	return s.Bytes()
}

// Offered includes the tools in items of the input, such as those that a search has found.
func (responses) Offered(request provider.Members) (offered []string) {
	lists := append(gjson.GetBytes(request["input"], "#.tools").Array(), gjson.ParseBytes(request["tools"]))
	for _, list := range lists {
		for _, tool := range list.Array() {
			if !tool.Get("tools").Exists() {
				offered = append(offered, cmp.Or(tool.Get("name").Str, tool.Get("type").Str))
			}
			for _, name := range names(tool.Get("tools.#.name")) {
				offered = append(offered, qualified(tool.Get("name").Str, name))
			}
		}
	}
	return offered
}

func (responses) Results(request provider.Members) map[string]Result {
	results := map[string]Result{}
	for _, item := range gjson.GetBytes(request["input"], `#(type%"*_output")#`).Array() {
		results[item.Get("call_id").Str] = Result{Text: textOf(item.Get("output"))}
	}
	return results
}

func (r responses) Restore(request provider.Members) {
	restore(request, "input", func(history []provider.Members) []provider.Members {
		r.restoreRefused(history)
		return r.rejoin(history)
	})
}

func isOutput(item provider.Members) bool { return strings.HasSuffix(str(item["type"]), "_output") }
func isCall(item provider.Members) bool   { return strings.HasSuffix(str(item["type"]), "_call") }

func (responses) restoreRefused(history []provider.Members) {
	outputs := map[string]provider.Members{}
	for _, item := range history {
		id := str(item["call_id"])
		if output := outputs[id]; output != nil && isOutput(item) {
			clear(item)
			maps.Copy(item, output)
		}
		if !isCall(item) {
			continue
		}
		delete(outputs, id)
		carried := refusalIn(str(item["arguments"]))
		if carried == nil {
			continue
		}
		call := conversation.ToolCall{WireID: id, Native: carried.Name, Arguments: carried.Arguments, Extra: carried.Extra}
		kind := gjson.GetBytes(call.Extra, "type").Str
		// The other kinds of call have no output that could hold a reason.
		if kind != functionCall && kind != customCall {
			kind, call.Extra = functionCall, nil
		}
		clear(item)
		maps.Copy(item, callItem(&call))
		outputs[id] = provider.Members{"type": encode(kind + "_output"), "call_id": encode(id), "output": encode(carried.Result)}
	}
}

// rejoin moves the calls of each later part before the outputs of the earlier ones.
func (responses) rejoin(history []provider.Members) (joined []provider.Members) {
	continues := false
	for _, item := range history {
		if str(item["role"]) == "assistant" && lastText(item["content"]) == Continued {
			continues = true
			continue
		}
		continues = continues && isCall(item)
		at := len(joined)
		for continues && at > 0 && isOutput(joined[at-1]) {
			at--
		}
		joined = slices.Insert(joined, at, item)
	}
	return joined
}
