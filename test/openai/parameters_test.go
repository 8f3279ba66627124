package openai

import (
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3/option"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/test/scenario"
)

// with sets members of a request, which are given as the inside of a JSON object.
func with(t *testing.T, members string) (options []option.RequestOption) {
	var values map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte("{"+members+"}"), &values))
	for name, value := range values {
		options = append(options, option.WithJSONSet(name, value))
	}
	return options
}

func (r *rig) chatErr(p chatParams, options ...option.RequestOption) error {
	_, err := r.sdk.Chat.Completions.New(r.Context(), p, options...)
	return err
}

func TestWhatCannotBeHonouredIsRefusedByName(t *testing.T) {
	r := newRig(t)
	const parameter, value = "unsupported_parameter", "unsupported_value"
	type refusal struct{ members, code, param string }
	both := []refusal{
		{`"temperature":2.5`, "invalid_value", "temperature"},
		{`"top_p":"low"`, "invalid_type", "top_p"},
		{`"tools":[{"type":"web_search"}]`, value, "tools[0].type"},
		{`"tools":[{"type":"function","name":"a b"}]`, "invalid_value", "tools"},
		{`"tools":[{"type":"function","name":"f"},{"type":"function","name":"f"}]`, "invalid_value", "tools"},
		{`"tools":[{"type":"function","name":"f","parameters":[]}]`, "invalid_value", "tools"},
		{`"tools":[{"type":"function","name":"f"}],"tool_choice":{"type":"function","name":"g"}`, "invalid_value", "tool_choice"},
		{`"tool_choice":"required"`, "invalid_value", "tool_choice"},
		{`"top_k":5`, "unknown_parameter", "top_k"},
		{`"stream_options":{"every":1}`, "unknown_parameter", "stream_options.every"},
		{`"user":7`, "invalid_type", "user"},
		{`"model":null`, "missing_required_parameter", "model"},
	}
	for _, want := range append([]refusal{
		{`"max_output_tokens":0`, "invalid_value", "max_output_tokens"},
		{`"include":["message.output_text.logprobs"]`, parameter, "include"},
		{`"input":" "`, "invalid_value", "input"},
		{`"input":null`, "missing_required_parameter", "input"},
		{`"input":[{"role":"user","content":[{"type":"input_audio"}]}]`, value, "input[0].content[0].type"},
		{`"input":[{"type":"web_search_call"}]`, value, "input[0].type"},
		{`"input":"` + strings.Repeat("x", 262_145) + `"`, "context_length_exceeded", "input"},
		{`"text":{"format":{"type":"json_schema","name":"n","schema":{"type":"array"}}}`, "invalid_json_schema", "text.format.schema"},
		{`"metadata":{"k":"` + strings.Repeat("x", 513) + `"}`, "invalid_value", "metadata"},
		{`"conversation":"c","previous_response_id":"p"`, "invalid_value", "conversation"},
		{`"conversation":"c","store":false`, value, "store"},
		{`"background":true,"store":false`, value, "store"},
	}, both...) {
		refused(t, r.respondErr(ask("a", "Hi."), with(t, want.members)...), http.StatusBadRequest, want.code, want.param)
	}
	for _, want := range append([]refusal{
		{`"n":2`, parameter, "n"},
		{`"max_tokens":1.5`, "invalid_type", "max_tokens"},
		{`"logprobs":true`, parameter, "logprobs"},
		{`"messages":[]`, "invalid_value", "messages"},
		{`"messages":[null]`, "missing_required_parameter", "messages[0].role"},
		{`"messages":[{"role":"user","content":"Hi"},{"role":"assistant","content":"Well,"}]`, "invalid_value", "messages"},
		{`"messages":[{"role":"function","content":"x"}]`, value, "messages[0].role"},
		{`"messages":[{"role":"assistant","tool_calls":[{"id":"c"}]}]`, "missing_required_parameter", "messages[0].tool_calls[0].function.name"},
		{`"messages":[{"role":"user","content":[{"type":"text","text":"See"},{"type":"input_audio"}]}]`, value, "messages[0].content[1].type"},
		{`"messages":[{"role":"user","content":"` + strings.Repeat("語", 200_000) + `"}]`, "context_length_exceeded", "messages"},
		{`"response_format":{"type":"json_schema"}`, "missing_required_parameter", "response_format.json_schema.schema"},
		{`"response_format":{"type":"grammar"}`, value, "response_format.type"},
	}, both...) {
		refused(t, r.chatErr(chatOf("a", "Hi."), with(t, want.members)...), http.StatusBadRequest, want.code, want.param)
	}
	refused(t, r.respondErr(ask("a", "Hi."), option.WithJSONSet("store", false), key("k")), http.StatusBadRequest, value, "store")
	assert.Empty(t, r.sessions())
}

func TestDefaultsAndHintsAreAccepted(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	const both = `"temperature":1.0,"top_p":1,"tools":[ ],"tool_choice":"auto","parallel_tool_calls":false,"prompt_cache_key":"k",` +
		`"metadata":{"k":"v"},` +
		`"user":"ada","safety_identifier":"a1","stream":false,"top_k":null,`
	response := r.respond(ask("a", "Hi."),
		with(t, both+`"max_output_tokens":null,"store":true,"include":[],"reasoning":{"effort":null},"truncation":"auto",`+
			`"text":{"format":{"type":"text"}}`)...)
	answer, _ := r.chat(chatOf("a", "Hi."),
		with(t, both+`"messages":[{"role":"system","content":""},{"role":"user",`+
			`"content":"Hi."}],"n":1,"presence_penalty":0,"logprobs":false,"stop":[],"store":false,"response_format":{"type":"text"}`)...)
	assert.Equal(t, []string{echo + "Hi.", echo + "Hi."}, []string{response.OutputText(), answer})
}

func TestEveryParameterOfTheSDKHasBeenDecidedOn(t *testing.T) {
	r := newRig(t)
	for kind, send := range map[reflect.Type]func(...option.RequestOption) error{
		reflect.TypeFor[params]():     func(options ...option.RequestOption) error { return r.respondErr(ask("none", "Hi."), options...) },
		reflect.TypeFor[chatParams](): func(options ...option.RequestOption) error { return r.chatErr(chatOf("none", "Hi."), options...) },
	} {
		for field := range kind.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				assert.NotContains(t, send(option.WithJSONSet(name, 7)).Error(), "unknown_parameter", kind)
			}
		}
	}
}
