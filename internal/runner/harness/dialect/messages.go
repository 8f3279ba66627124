package dialect

import (
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"

	"parley.dev/parley/internal/runner/model/provider"
)

// messages is the Messages API.
type messages struct{}

func (messages) Read(reply *provider.Reply) Reply { return read(reply) }

func (messages) Stream(request provider.Members, reply *Reply) []byte {
	var s stream
	usage := reply.Usage
	s.event("message_start", `,"message":{"id":%q,"type":"message","role":"assistant","model":%s,"content":[],"usage":`+
		`{"input_tokens":%d,"cache_read_input_tokens":%d,"cache_creation_input_tokens":%d,"output_tokens":0}}`,
		newID("msg_"), encode(str(request["model"])), usage.Input-usage.CachedInput-usage.CacheWrite, usage.CachedInput, usage.CacheWrite)
	index := 0
	block := func(start string, deltas ...string) {
		s.event("content_block_start", `,"index":%d,"content_block":%s`, index, start)
		for _, delta := range deltas {
			s.event("content_block_delta", `,"index":%d,"delta":%s`, index, delta)
		}
		s.event("content_block_stop", `,"index":%d`, index)
		index++
	}
	delta := func(kind, member, text string) string {
		return string(encode(map[string]string{"type": kind, member: text}))
	}
	thinking := func(text, signature string) {
		block(`{"type":"thinking","thinking":"","signature":""}`,
			delta("thinking_delta", "thinking", text), delta("signature_delta", "signature", signature))
	}
	for _, item := range reply.Opaque.Items {
		if thought := gjson.ParseBytes(item); thought.Get("type").Str == "thinking" {
			thinking(thought.Get("thinking").Str, thought.Get("signature").Str)
		} else {
			block(delta("redacted_thinking", "data", thought.Get("data").Str))
		}
	}
	if len(reply.Opaque.Items) == 0 && reply.Reasoning != "" {
		thinking(reply.Reasoning, "")
	}
	if reply.Text != "" {
		block(`{"type":"text","text":""}`, delta("text_delta", "text", reply.Text))
	}
	reason := "end_turn"
	if reply.Cut {
		reason = "max_tokens"
	}
	for _, call := range reply.Calls {
		reason = "tool_use"
		start := provider.Members{"type": encode("tool_use"), "id": encode(call.WireID), "name": encode(call.Native), "input": []byte("{}")}
		block(string(encode(start)), delta("input_json_delta", "partial_json", call.Arguments))
	}
	s.event("message_delta", `,"delta":{"stop_reason":%q},"usage":{"output_tokens":%d}`, reason, usage.Output)
	s.event("message_stop", "")
	return s.Bytes()
}

func (messages) Offered(request provider.Members) []string {
	return names(gjson.GetBytes(request["tools"], "#.name"))
}

func (messages) Results(request provider.Members) map[string]Result {
	results := map[string]Result{}
	for _, message := range gjson.ParseBytes(request["messages"]).Array() {
		for _, block := range message.Get(`content.#(type=="tool_result")#`).Array() {
			results[block.Get("tool_use_id").Str] = Result{textOf(block.Get("content")), block.Get("is_error").Bool()}
		}
	}
	return results
}

func (m messages) Restore(request provider.Members) {
	restore(request, "messages", func(history []provider.Members) []provider.Members {
		m.restoreRefused(history)
		return m.rejoin(history)
	})
}

func (messages) restoreRefused(history []provider.Members) {
	refused := map[string]*refusal{}
	for _, message := range history {
		message.Each("content", func(block provider.Members) {
			switch str(block["type"]) {
			case "tool_use":
				carried := refusalIn(string(block["input"]))
				refused[str(block["id"])] = carried
				if carried != nil {
					block["name"], block["input"] = encode(carried.Name), json.RawMessage(carried.Arguments)
				}
			case "tool_result":
				if carried := refused[str(block["tool_use_id"])]; carried != nil {
					block["content"], block["is_error"] = encode(carried.Result), encode(!carried.Succeeded)
				}
			}
		})
	}
}

// rejoin adds the calls of each later part to the first, and their results to the first one's.
func (messages) rejoin(history []provider.Members) (joined []provider.Members) {
	isResult := func(block provider.Members) bool { return str(block["type"]) == "tool_result" }
	for i := 0; i < len(history); i++ {
		message, n := history[i], len(joined)
		if lastText(message["content"]) != Continued || n < 2 || i+1 == len(history) || !hasResults(joined[n-1]) || !hasResults(history[i+1]) {
			joined = append(joined, message)
			continue
		}
		calls := slices.DeleteFunc(objects(message["content"]), func(block provider.Members) bool { return str(block["type"]) != "tool_use" })
		joined[n-2]["content"] = encode(append(objects(joined[n-2]["content"]), calls...))
		i++
		// The API wants the results before any text.
		var results, others []provider.Members
		for _, block := range append(objects(joined[n-1]["content"]), objects(history[i]["content"])...) {
			if isResult(block) {
				results = append(results, block)
			} else {
				others = append(others, block)
			}
		}
		joined[n-1]["content"] = encode(append(results, others...))
	}
	return joined
}
