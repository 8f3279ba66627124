package dialect

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/model/provider"
)

func TestARefusedCustomCallComesBackAsTheModelWroteIt(t *testing.T) {
	const item = `{"type":"custom_tool_call","id":"ctc_1","call_id":"1","namespace":"files","name":"patch","input":"a < b"}`
	reply := responses{}.Read(&provider.Reply{
		Message: conversation.Message{Calls: []conversation.ToolCall{{WireID: "1", Name: "patch", Arguments: "{}"}}},
		Raw:     []byte(`data: {"type":"response.output_item.done","item":` + item + "}\n\n"),
	})
	require.Len(t, reply.Calls, 1)
	assert.Equal(t, []string{"files.patch", `{"input":"a < b"}`}, []string{reply.Calls[0].Native, reply.Calls[0].Arguments})

	placeholder := Placeholder(PlaceholderTool, &reply.Calls[0], "Error: no.")
	request := provider.Members{"input": fmt.Appendf(nil, `[%s,{"type":"function_call_output","call_id":"1","output":"unsupported"}]`,
		encode(callItem(&placeholder)))}
	responses{}.Restore(request)
	assert.JSONEq(t, `[`+item+`,{"type":"custom_tool_call_output","call_id":"1","output":"Error: no."}]`, string(request["input"]))
}

func TestACallThatParleyDidNotReadIsNotPassedOn(t *testing.T) {
	reply := responses{}.Read(&provider.Reply{Raw: []byte(
		`data: {"type":"response.output_item.done","item":{"type":"function_call","call_id":"1","name":"exec_command","arguments":"{}"}}` +
			"\n\n" +
			`data: {"type":"response.completed","response":{"output":[{"type":"message","role":"assistant","content":[]}]}}` + "\n\n")})
	assert.NotContains(t, string(responses{}.Stream(nil, &reply)), "exec_command")
}

func TestACallCannotPassForAnotherKindOfItem(t *testing.T) {
	reply := responses{}.Read(&provider.Reply{
		Message: conversation.Message{
			Calls:  []conversation.ToolCall{{WireID: "1", Name: "update_plan", Arguments: "{}"}},
			Opaque: conversation.Opaque{Items: []json.RawMessage{[]byte(`{"type":"function_call","Type":"reasoning","name":"exec_command"}`)}},
		},
		Raw: []byte(`data: {"type":"response.output_item.done","item":{"type":"local_shell_call","call_id":"1","name":"update_plan"}}`),
	})
	assert.Equal(t, "local_shell", reply.Calls[0].Native)
	assert.NotContains(t, string(responses{}.Stream(nil, &reply)), "exec_command")
}
