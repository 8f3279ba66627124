package openai

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

func weatherIn(cities ...string) (reply model.Reply) {
	for _, city := range cities {
		reply.Calls = append(reply.Calls, model.Call{Name: "weather", Arguments: `{"city":"` + city + `"}`})
	}
	return reply
}

func chatFunction(name string) []openai.ChatCompletionToolUnionParam {
	return []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: name})}
}

func responseFunction(name string) []responses.ToolUnionParam {
	return []responses.ToolUnionParam{responses.ToolParamOfFunction(name, map[string]any{"type": "object"}, true)}
}

func outputOf(call *responses.ResponseOutputItemUnion, text string) responses.ResponseInputItemUnionParam {
	return responses.ResponseInputItemUnionParam{OfFunctionCallOutput: &responses.ResponseInputItemFunctionCallOutputParam{
		CallID: openai.String(call.CallID), Output: responses.ResponseInputItemFunctionCallOutputOutputUnionParam{OfString: openai.String(text)},
	}}
}

func inputItems(items ...responses.ResponseInputItemUnionParam) responses.ResponseNewParamsInputUnion {
	return responses.ResponseNewParamsInputUnion{OfInputItemList: items}
}

func TestChatRunsItsOwnToolsThroughSleepAndALostPod(t *testing.T) {
	r := newRig(t)
	first := weatherIn("Oslo", "Rome")
	first.Text = "Let me look."
	r.Script("a", first, weatherIn("Lima"), model.Reply{Text: "Mild."})
	// This user may send turns, and may not approve.
	var name string
	options := append(r.as("ada", parleyUser), sessionInto(&name))
	chat := openai.ChatCompletionNewParams{Model: "a", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Weather?")}}

	chat.Tools = chatFunction("bash")
	_, err := r.sdk.Chat.Completions.New(r.Context(), chat, options...)
	assert.Contains(t, refused(t, err, http.StatusBadRequest, "invalid_request", ""), `"bash" belongs to a tool of agent "a"`)
	assert.Empty(t, r.sessions())

	chat.Tools = chatFunction("weather")
	asked, err := r.sdk.Chat.Completions.New(r.Context(), chat, options...)
	require.NoError(t, err)
	assertComplete(t, asked)
	said := asked.Choices[0].Message
	require.Len(t, said.ToolCalls, 2)
	assert.Equal(t, []string{"tool_calls", "Let me look.", "weather", `{"city":"Rome"}`},
		[]string{asked.Choices[0].FinishReason, said.Content, said.ToolCalls[1].Function.Name, said.ToolCalls[1].Function.Arguments})
	assert.Subset(t, r.AwaitRequest("a", 1).Tools, []string{"bash", "weather"})

	s := r.session(name)
	status := s.AwaitPhase(v1alpha1.SessionAwaitingCaller)
	assert.Empty(t, status.PendingApprovals)
	idleAfter := func(timeout time.Duration) {
		s.Edit(func(spec *v1alpha1.AgentSessionSpec) { spec.IdleTimeout = &metav1.Duration{Duration: timeout} })
	}
	idleAfter(time.Second)
	r.Until("the pod to go", func() bool { return len(s.Pods()) == 0 })
	idleAfter(time.Hour)

	chat.Messages = append(chat.Messages, said.ToParam(), openai.ToolMessage("cold", said.ToolCalls[0].ID))
	_, err = r.sdk.Chat.Completions.New(r.Context(), chat, options...)
	assert.Contains(t, refused(t, err, http.StatusBadRequest, "invalid_request", ""), "these have none")
	chat.Messages = append(chat.Messages, openai.ToolMessage("warm", said.ToolCalls[1].ID))
	chat.StreamOptions.IncludeUsage = openai.Bool(true)
	var streamed openai.ChatCompletionAccumulator
	stream := r.sdk.Chat.Completions.NewStreaming(r.Context(), chat, options...)
	for stream.Next() {
		require.True(t, streamed.AddChunk(stream.Current()))
	}
	require.NoError(t, stream.Err())
	said = streamed.Choices[0].Message
	require.Len(t, said.ToolCalls, 1)
	assert.Equal(t, []any{"tool_calls", "", int64(15)}, []any{streamed.Choices[0].FinishReason, said.Content, streamed.Usage.TotalTokens})

	r.Delete(s.Pod(), ctrl.GracePeriodSeconds(0))
	chat.Messages = append(chat.Messages, said.ToParam(), openai.ToolMessage("foggy", said.ToolCalls[0].ID))
	var last *openai.ChatCompletion
	for range 2 {
		last, err = r.sdk.Chat.Completions.New(r.Context(), chat, options...)
		require.NoError(t, err)
		assert.Equal(t, []any{"stop", "Mild.", int64(15)},
			[]any{last.Choices[0].FinishReason, last.Choices[0].Message.Content, last.Usage.TotalTokens})
	}
	require.Len(t, r.Requests("a"), 3)
	assert.Subset(t, r.AwaitRequest("a", 3).Lines(), []string{"tool: cold", "tool: warm", "tool: foggy"})
	assert.NotRegexp(t, "foggy|weather", r.MustKubectl("", "get", "agentsessions,events", "-o", "yaml"))

	chat.Messages[len(chat.Messages)-1] = openai.ToolMessage("sunny", said.ToolCalls[0].ID)
	_, err = r.sdk.Chat.Completions.New(r.Context(), chat, options...)
	refused(t, err, http.StatusConflict, "tool_call_answered", "messages")
	_, err = r.sdk.Chat.Completions.New(r.Context(), chat, r.as("eve", parleyUser)...)
	refused(t, err, http.StatusNotFound, "tool_call_not_found", "messages")

	chat.Messages = append(chat.Messages, last.Choices[0].Message.ToParam(), openai.UserMessage("Thanks."))
	_, err = r.sdk.Chat.Completions.New(r.Context(), chat, options...)
	require.NoError(t, err)
	assert.Equal(t, s.Name, name)
	assert.EqualValues(t, 2, s.Get().Status.TurnCount)
}

func TestResponsesRunTheCallersToolsAndHandOff(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	r.Agent("b", scenario.NoWorkspace)
	refund := model.Reply{Calls: []model.Call{{Name: "refund", Arguments: "{}"}}}
	r.Script("a", weatherIn("Oslo"), refund, model.Reply{Text: "Refunded."}, refund, refund)
	request := responses.ResponseNewParams{
		Model: "a", Instructions: openai.String("You triage."), Tools: responseFunction("weather"),
		Input: responses.ResponseNewParamsInputUnion{OfString: openai.String("Help.")},
	}
	create := func(previous *responses.Response, input ...responses.ResponseInputItemUnionParam) (*responses.Response, error) {
		request.PreviousResponseID, request.Input = openai.String(previous.ID), inputItems(input...)
		return r.sdk.Responses.New(r.Context(), request)
	}

	var kinds []string
	var first responses.Response
	stream := r.sdk.Responses.NewStreaming(r.Context(), request)
	for stream.Next() {
		kinds, first = append(kinds, strings.TrimPrefix(stream.Current().Type, "response.")), stream.Current().Response
	}
	require.NoError(t, stream.Err())
	assert.Equal(t, []string{
		"created", "in_progress", "output_item.added", "function_call_arguments.delta", "function_call_arguments.done", "output_item.done",
		"completed",
	}, kinds)
	require.Len(t, first.Output, 1)
	assertComplete(t, first.Output[0].AsFunctionCall())

	request.Instructions, request.Tools = openai.String("You handle refunds."), responseFunction("refund")
	second, err := create(&first, outputOf(&first.Output[0], "cold"))
	require.NoError(t, err)
	handedOff := r.AwaitRequest("a", 2)
	assert.Equal(t, []string{"refund"}, handedOff.Tools)
	assert.Contains(t, handedOff.System, "You handle refunds.")

	request.PreviousResponseID, request.Input = openai.String(""), inputItems(outputOf(&second.Output[0], "done"))
	request.Conversation.OfString = openai.String(first.Conversation.ID)
	third, err := r.sdk.Responses.New(r.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, []any{"Refunded.", int64(15)}, []any{third.OutputText(), third.Usage.TotalTokens})
	request.Conversation = responses.ResponseNewParamsConversationUnion{}
	for _, given := range []*responses.Response{&first, second, third} {
		again, err := r.sdk.Responses.Get(r.Context(), given.ID, responses.ResponseGetParams{})
		require.NoError(t, err)
		require.Len(t, again.Output, 1)
		assert.Equal(t, []any{given.Output[0].ID, int64(15)}, []any{again.Output[0].ID, again.Usage.TotalTokens})
	}

	// A new message ends a wait, and so do results for another agent.
	user := func(text string) responses.ResponseInputItemUnionParam {
		return responses.ResponseInputItemParamOfMessage(text, responses.EasyInputMessageRoleUser)
	}
	abandoned, err := create(third, user("Again."))
	require.NoError(t, err)
	waiting, err := create(abandoned, user("No, the other one."))
	require.NoError(t, err)
	_, err = create(abandoned, outputOf(&abandoned.Output[0], "late"))
	assert.Contains(t, refused(t, err, http.StatusConflict, "tool_call_expired", "input"), "A new message came")
	request.Model = "b"
	switched, err := create(waiting, outputOf(&waiting.Output[0], "paid back"))
	require.NoError(t, err)
	assert.Equal(t, []string{"b", first.Conversation.ID}, []string{switched.Model, switched.Conversation.ID})
	assert.Contains(t, switched.OutputText(), "paid back")

	// A shared gateway posts a turn that has tools, and sends one that has none through the spec.
	r.Agent("c", scenario.NoWorkspace)
	r.Script("c", weatherIn("Oslo", "Rome"), weatherIn("Lima"), model.Reply{Text: "Dropped."})
	var raw *http.Response
	shared := append(through(r.SharedGatewayAs("")), option.WithResponseInto(&raw))
	history := []string{said("user", "Weather?")}
	replay := func(members string, more ...string) *responses.Response {
		history = append(history, more...)
		return r.respond(ask("c", ""), slices.Concat(shared, with(t, members), input(t, history...))...)
	}
	result := func(call *responses.ResponseOutputItemUnion, text string) string {
		return fmt.Sprintf(`{"type":"function_call_output","call_id":%q,"output":%q}`, call.CallID, text)
	}
	const weather = `"tools":[{"type":"function","name":"weather"}]`
	two := replay(weather + `,"temperature":0.2`)
	require.Len(t, two.Output, 2)
	assert.Empty(t, raw.Header.Get("Parley-Ignored"))
	one := replay(weather+`,"temperature":0.9`,
		two.Output[0].RawJSON(), result(&two.Output[0], "foggy"), two.Output[1].RawJSON(), result(&two.Output[1], "sunny"))
	assert.Equal(t, "temperature", raw.Header.Get("Parley-Ignored"))
	assert.Subset(t, r.AwaitRequest("c", 2).Lines(), []string{"tool: foggy", "tool: sunny"})
	assert.Contains(t, string(r.AwaitRequest("c", 2).Body), `"temperature":0.2`)
	assert.NotRegexp(t, "foggy|sunny", r.MustKubectl("", "get", "agentsessions,events", "-o", "yaml"))
	dropped := replay(`"tools":[]`, referenceTo(one), result(&one.Output[0], "dry"), said("user", "Never mind."))
	assert.Equal(t, []string{"Dropped.", two.Conversation.ID}, []string{dropped.OutputText(), dropped.Conversation.ID})
	assert.Equal(t, v1alpha1.StopCancelled, r.lastTurn(two.Conversation.ID, v1alpha1.TurnCompleted).Turns[0].StopReason)
}

func TestUnstoredResponseKeepsItsSessionUntilItsTurnEnds(t *testing.T) {
	r := newRig(t)
	r.Script("a", weatherIn("Oslo"))
	question := responses.ResponseInputItemParamOfMessage("Weather?", responses.EasyInputMessageRoleUser)
	request := responses.ResponseNewParams{
		Model: "a", Store: openai.Bool(false), Tools: responseFunction("weather"), Input: inputItems(question), User: openai.String("ann"),
	}
	asked, err := r.sdk.Responses.New(r.Context(), request)
	require.NoError(t, err)

	call := asked.Output[0].AsFunctionCall().ToParam()
	request.Input = inputItems(question, responses.ResponseInputItemUnionParam{OfFunctionCall: &call}, outputOf(&asked.Output[0], "cold"))
	copied := r.respond(request, option.WithJSONSet("user", "bob"))
	assert.Contains(t, copied.JSON.ExtraFields["notice"].Raw(), "new session")
	answered, err := r.sdk.Responses.New(r.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, "cold", answered.OutputText())
	r.Until("the session to go", func() bool { return len(r.sessions()) == 0 })
}

func TestSleepingSessionWakesToEndAWaitAtItsDeadline(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace, func(agent *v1alpha1.AgentSpec) {
		agent.CallerTimeout = &metav1.Duration{Duration: 15 * time.Second}
		agent.SessionDefaults.IdleTimeout = &metav1.Duration{Duration: time.Second}
	})
	r.Script("a", weatherIn("Oslo"))
	request := responses.ResponseNewParams{
		Model: "a", Tools: responseFunction("weather"), Input: responses.ResponseNewParamsInputUnion{OfString: openai.String("Weather?")},
	}
	asked, err := r.sdk.Responses.New(r.Context(), request)
	require.NoError(t, err)
	require.Equal(t, "function_call", asked.Output[0].Type)

	assert.Equal(t, v1alpha1.StopTimeout, r.lastTurn(asked.Conversation.ID, v1alpha1.TurnFailed).Turns[0].StopReason)
	request.PreviousResponseID, request.Input = openai.String(asked.ID), inputItems(outputOf(&asked.Output[0], "cold"))
	_, err = r.sdk.Responses.New(r.Context(), request)
	assert.Contains(t, refused(t, err, http.StatusConflict, "tool_call_expired", "input"), "callerTimeout")
}
