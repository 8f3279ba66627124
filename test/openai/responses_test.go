package openai

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/conversations"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/openai/openai-go/v3/responses"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

type (
	params      = responses.ResponseNewParams
	eventStream = ssestream.Stream[responses.ResponseStreamEventUnion]
)

func ask(agent, input string, changes ...func(*params)) params {
	p := params{Model: agent, Input: responses.ResponseNewParamsInputUnion{OfString: openai.String(input)}}
	for _, change := range changes {
		change(&p)
	}
	return p
}

func after(previous *responses.Response) func(*params) {
	return func(p *params) { p.PreviousResponseID = openai.String(previous.ID) }
}

func in(conversation string) func(*params) {
	return func(p *params) { p.Conversation.OfString = openai.String(conversation) }
}

func background(p *params) { p.Background = openai.Bool(true) }

func (r *rig) respond(p params, options ...option.RequestOption) *responses.Response {
	r.T.Helper()
	response, err := r.sdk.Responses.New(r.Context(), p, options...)
	require.NoError(r.T, err)
	assertComplete(r.T, response)
	return response
}

func (r *rig) respondErr(p params, options ...option.RequestOption) error {
	_, err := r.sdk.Responses.New(r.Context(), p, options...)
	return err
}

func (r *rig) retrieve(id string) *responses.Response {
	r.T.Helper()
	response, err := r.sdk.Responses.Get(r.Context(), id, responses.ResponseGetParams{})
	require.NoError(r.T, err)
	return response
}

// seen is what a caller has read of a stream.
type seen struct {
	types   []string
	numbers []int64
	text    string
	last    responses.Response
}

// read goes on until the stream ends, or enough has been seen.
func (s *seen) read(t testing.TB, stream *eventStream, enough func() bool) error {
	for (enough == nil || !enough()) && stream.Next() {
		event := stream.Current()
		assertComplete(t, event.AsAny())
		s.types, s.numbers = append(s.types, strings.TrimPrefix(event.Type, "response.")), append(s.numbers, event.SequenceNumber)
		s.text += event.Delta
		if event.Response.ID != "" {
			s.last = event.Response
		}
	}
	return stream.Err()
}

func TestModelsAreTheAgents(t *testing.T) {
	r := newRig(t)
	r.Agent("b.v2")
	page, err := r.sdk.Models.List(r.Context())
	require.NoError(t, err)
	require.Len(t, page.Data, 2)
	assertComplete(t, page.Data)
	one, err := r.sdk.Models.Get(r.Context(), "b.v2")
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b.v2", "b.v2", r.Namespace}, []string{page.Data[0].ID, page.Data[1].ID, one.ID, one.OwnedBy})

	_, err = r.sdk.Models.Get(r.Context(), "gpt-5")
	refused(t, err, http.StatusNotFound, "model_not_found", "model")
	refused(t, r.respondErr(ask("openai/gpt-5", "Hi.")), http.StatusNotFound, "model_not_found", "model")
	_, err = r.sdk.Models.List(r.Context(), option.WithAPIKey("wrong"))
	refused(t, err, http.StatusUnauthorized, "invalid_api_key", "")
	assert.Empty(t, r.sessions())
}

func TestAPreviousResponseContinuesItsSessionAndAnotherModelSwitchesIt(t *testing.T) {
	r := newRig(t)
	r.Agent("b")
	r.Script("a", model.Bash("echo kept > note"), model.Reply{Text: "Noted.", Usage: &model.Usage{Input: 30, Cached: 8, Output: 2}})
	first := r.respond(ask("a", "Make a note.", func(p *params) {
		p.Instructions, p.Metadata = openai.String("Be brief."), map[string]string{"k": "v"}
	}))
	assert.Equal(t, []string{"completed", "Noted.", "a", "v"},
		[]string{string(first.Status), first.OutputText(), first.Model, first.Metadata["k"]})
	assert.Equal(t, []int64{40, 8, 7, 47}, []int64{
		first.Usage.InputTokens, first.Usage.InputTokensDetails.CachedTokens, first.Usage.OutputTokens, first.Usage.TotalTokens,
	})
	assert.Regexp(t, `(?s)<system>\nBe brief\.\n</system>.*\n\nMake a note\.$`, r.Prompts("a")[0])

	s := r.session(first.Conversation.ID)
	caller, err := r.Parley("").OwnMemoryScope(r.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"responses", caller}, []string{s.Get().Labels["parley.dev/origin"], s.Get().Spec.MemoryScope})
	assert.Equal(t, 24*time.Hour, s.Get().Spec.TTLAfterIdle.Duration)

	second := r.respond(ask("b", "run: cat note", after(first)))
	assert.Equal(t, []string{"kept\n", "b", first.ID}, []string{second.OutputText(), second.Model, second.PreviousResponseID})
	assert.Contains(t, r.Requests("b")[0].Lines(), "assistant: Noted.")
	assert.Equal(t, 7*24*time.Hour, s.Get().Spec.TTLAfterIdle.Duration)
	assert.Equal(t, "b", r.respond(ask("", "And now?", after(second))).Model)

	again := r.retrieve(first.ID)
	assert.Equal(t, []string{first.ID, "Noted.", "a", first.Usage.RawJSON()},
		[]string{again.ID, again.OutputText(), again.Model, again.Usage.RawJSON()})
	assert.Len(t, r.sessions(), 1)
	assert.Empty(t, s.Get().Spec.Turns)
}

func TestOnlyTheLatestResponseCanBeContinued(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	r.Agent("b", scenario.NoWorkspace)
	first := r.respond(ask("a", "One."))
	s := r.session(first.Conversation.ID)

	var group errgroup.Group
	failures := make([]error, 6)
	for i := range failures {
		group.Go(func() error { failures[i] = r.respondErr(ask("a", "Two.", after(first))); return nil })
	}
	require.NoError(t, group.Wait())
	failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil })
	require.Len(t, failures, 5)
	for _, err := range append(failures, r.respondErr(ask("b", "Three.", after(first)))) {
		refused(t, err, http.StatusConflict, "previous_response_not_latest", "previous_response_id")
	}
	assert.Equal(t, []string{"One.", "Two."}, r.Prompts("a"))
	assert.Equal(t, "a", s.Get().Spec.AgentRef.Name)

	r.Delete(s.Get())
	r.Session(s.Name, "a")
	for _, id := range []string{first.ID, "resp_123", "resp_No/Name_00000000_t"} {
		refused(t, r.respondErr(ask("a", "Four.", after(&responses.Response{ID: id}))),
			http.StatusNotFound, "previous_response_not_found", "previous_response_id")
	}
	_, err := r.sdk.Responses.Get(r.Context(), first.ID, responses.ResponseGetParams{})
	refused(t, err, http.StatusNotFound, "not_found", "")
}

func TestAStreamHasEveryEventInOrderAndTheSameTextAsTheWhole(t *testing.T) {
	r := newRig(t)
	looking := model.Bash("true")
	looking.Text = "Let me look."
	replies := []model.Reply{looking, model.Bash("true"), {Text: "It is in two", Cut: true}, {Text: " parts."}}
	r.Script("a", slices.Concat(replies, replies)...)
	const want = "Let me look.\n\nIt is in two parts."

	var s seen
	require.NoError(t, s.read(t, r.sdk.Responses.NewStreaming(r.Context(), ask("a", "Look.")), nil))
	assert.Equal(t, []string{
		"created", "in_progress", "output_item.added", "content_part.added", "output_text.delta",
		"output_text.done", "content_part.done", "output_item.done", "completed",
	}, slices.Compact(slices.Clone(s.types)))
	for i, number := range s.numbers {
		assert.EqualValues(t, i, number)
	}
	assert.EqualValues(t, 60, s.last.Usage.TotalTokens)
	assert.Equal(t, []string{want, want, want, want}, []string{
		s.text, s.last.OutputText(), r.retrieve(s.last.ID).OutputText(), r.respond(ask("a", "Look.")).OutputText(),
	})
}

func TestAFailedTurnIsAnErrorThatRunsOnceAndCanBeTriedAgain(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	first := r.respond(ask("a", "One."))
	down := model.Reply{Status: http.StatusInternalServerError, Body: `{"error":{"message":"on fire"}}`}
	r.Script("a", down, down)
	message := refused(t, r.respondErr(ask("a", "Two.", after(first))), http.StatusBadGateway, "provider_error", "")
	assert.Contains(t, message, "on fire")
	assert.Len(t, r.Requests("a"), 2, "the SDK must not have retried")

	var s seen
	require.NoError(t, s.read(t, r.sdk.Responses.NewStreaming(r.Context(), ask("a", "Two.", after(first))), nil))
	assert.Equal(t, []string{"created", "in_progress", "failed"}, s.types)
	assert.Contains(t, s.last.Error.Message, "on fire")
	assert.Equal(t, responses.ResponseStatusFailed, r.retrieve(s.last.ID).Status)

	refused(t, r.respondErr(ask("a", "Something else.", after(first))),
		http.StatusConflict, "previous_response_not_latest", "previous_response_id")
	assert.Equal(t, echo+"Two.", r.respond(ask("a", "Two.", after(first))).OutputText())
}

func TestADiscardedReplyIsNeverSplicedToTheNext(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	r.EditAgent("a", func(agent *v1alpha1.AgentSpec) { agent.Providers = append(agent.Providers, r.Provider("spare")) })
	broken := model.Reply{Text: "The answer is no", Drop: true}
	r.Script("a", broken, broken, broken, broken)
	r.Script("spare", model.Reply{Text: "Yes."}, model.Reply{Text: "The answer is not known."}, r.Held("Yes."), r.Held("Yes."))
	assert.Equal(t, "Yes.", r.respond(ask("a", "Well?")).OutputText())

	var repeated, differing seen
	require.NoError(t, repeated.read(t, r.sdk.Responses.NewStreaming(r.Context(), ask("a", "Well?")), nil))
	assert.Equal(t, "The answer is not known.", repeated.text)

	require.ErrorContains(t, differing.read(t, r.sdk.Responses.NewStreaming(r.Context(), ask("a", "Well?")), nil), "reply_discarded")
	assert.Equal(t, broken.Text, differing.text)
	r.lastTurn(differing.last.Conversation.ID, v1alpha1.TurnCancelled)

	chat, err := r.streamChat(r.Context(), chatOf("a", "Well?"), nil)
	require.ErrorContains(t, err, "reply_discarded")
	assert.Equal(t, []string{broken.Text, ""}, []string{chat.Choices[0].Message.Content, chat.Choices[0].FinishReason})
}

func TestHangingUpCancelsTheTurn(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	r.Script("a", r.Held("Thinking"), r.Held("Thinking"))
	var s seen
	stream := r.sdk.Responses.NewStreaming(r.Context(), ask("a", "Stream."))
	require.NoError(t, s.read(t, stream, func() bool { return s.text == "Thinking" }))
	require.NoError(t, stream.Close())
	r.lastTurn(s.last.Conversation.ID, v1alpha1.TurnCancelled)
	stopped := r.retrieve(s.last.ID)
	assert.Equal(t, []string{"cancelled", "Thinking", "incomplete"},
		[]string{string(stopped.Status), stopped.OutputText(), stopped.Output[0].Status})

	ctx, hangUp := context.WithCancel(r.Context())
	var group errgroup.Group
	group.Go(func() error { _, err := r.sdk.Responses.New(ctx, ask("a", "Whole.", after(stopped))); return err })
	r.AwaitRequest("a", 2)
	hangUp()
	require.ErrorIs(t, group.Wait(), context.Canceled)
	r.session(s.last.Conversation.ID).Await("the second turn", func(status *v1alpha1.AgentSessionStatus) bool { return status.TurnCount > 1 })
	assert.EqualValues(t, 2, r.lastTurn(s.last.Conversation.ID, v1alpha1.TurnCancelled).TurnCount)
}

func TestABackgroundResponseOutlivesItsCallerAndCanBeResumedOrCancelled(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	r.Script("a", r.Held("Slowly does it"), r.Held("Never"))
	var s seen
	stream := r.sdk.Responses.NewStreaming(r.Context(), ask("a", "One.", background))
	require.NoError(t, s.read(t, stream, func() bool { return s.text != "" }))
	require.NoError(t, stream.Close())
	assert.Equal(t, responses.ResponseStatusInProgress, r.retrieve(s.last.ID).Status)

	second := r.respond(ask("a", "Two.", background, after(&s.last)))
	assert.Equal(t, responses.ResponseStatusQueued, second.Status)
	r.Release("Slowly does it")
	rest := responses.ResponseGetParams{StartingAfter: openai.Int(s.numbers[len(s.numbers)-1])}
	require.NoError(t, s.read(t, r.sdk.Responses.GetStreaming(r.Context(), s.last.ID, rest), nil))
	assert.Equal(t, []string{"Slowly does it", "completed"}, []string{s.text, string(s.last.Status)})
	assert.EqualValues(t, len(s.numbers)-1, s.numbers[len(s.numbers)-1])
	assert.True(t, s.last.Background)

	for id, want := range map[string]responses.ResponseStatus{
		second.ID: responses.ResponseStatusCancelled, s.last.ID: responses.ResponseStatusCompleted,
	} {
		_, err := r.sdk.Responses.Cancel(r.Context(), id)
		require.NoError(t, err)
		r.Until("the response to be "+string(want), func() bool { return r.retrieve(id).Status == want })
	}
}

func TestAResponseSaysWhatItWaitsForAndGoesOnWhenThatIsApproved(t *testing.T) {
	r := newRig(t, func(agent *v1alpha1.AgentSpec) { agent.Permissions = v1alpha1.PermissionsAsk })
	var s seen
	stream := r.sdk.Responses.NewStreaming(r.Context(), ask("a", "run: echo ran"))
	require.NoError(t, s.read(t, stream, func() bool { return strings.Contains(s.last.RawJSON(), "pending_approvals") }))
	pending := r.lastTurn(s.last.Conversation.ID, v1alpha1.TurnAwaitingApproval).PendingApprovals[0]
	for _, response := range []*responses.Response{&s.last, r.retrieve(s.last.ID)} {
		assert.Equal(t, responses.ResponseStatusInProgress, response.Status)
		assert.JSONEq(t, `[{"id":"`+pending.ID+`","tool":"bash"}]`, response.JSON.ExtraFields["pending_approvals"].Raw())
	}
	require.NoError(t, r.session(s.last.Conversation.ID).Handle().Approve(r.Context(), pending.ID, ""))
	require.NoError(t, s.read(t, stream, nil))
	assert.Equal(t, []string{"ran\n", "completed"}, []string{s.text, string(s.last.Status)})
	assert.NotContains(t, s.last.RawJSON(), "pending_approvals")
}

func TestASchemaGivesTheCheckedObjectAndNothingElse(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	shaped := func(p *params) {
		p.Text.Format = responses.ResponseFormatTextConfigParamOfJSONSchema("verdict",
			map[string]any{"type": "object", "required": []string{"flaky"}})
	}
	r.Script("a", model.Reply{Text: `Well, {"other": 1}`}, model.Reply{Text: `Sorry: {"flaky":true}.`},
		model.Reply{Text: "No."}, model.Reply{Text: "Still no."})
	var s seen
	require.NoError(t, s.read(t, r.sdk.Responses.NewStreaming(r.Context(), ask("a", "Is it?", shaped)), nil))
	assert.JSONEq(t, `{"flaky":true}`, s.text)
	assert.Equal(t, s.text, r.retrieve(s.last.ID).OutputText())
	refused(t, r.respondErr(ask("a", "Is it?", shaped, after(&s.last))), http.StatusUnprocessableEntity, "output_invalid", "")
}

func TestAResponseThatIsNotStoredLeavesNoSession(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	p := params{Model: "a", Store: openai.Bool(false)}
	for _, said := range [][2]string{{"developer", "Be brief."}, {"user", "I am Ada."}, {"assistant", "Hello."}, {"user", "Who am I?"}} {
		p.Input.OfInputItemList = append(p.Input.OfInputItemList,
			responses.ResponseInputItemParamOfMessage(said[1], responses.EasyInputMessageRole(said[0])))
	}
	response := r.respond(p)
	assert.Contains(t, response.OutputText(),
		"<system>\nBe brief.\n</system>\n<user>\nI am Ada.\n</user>\n<assistant>\nHello.\n</assistant>\n</conversation>\n\nWho am I?")
	assert.Empty(t, response.Conversation.ID)
	r.Until("the session to go", func() bool { return len(r.sessions()) == 0 })
}

func TestAConversationTakesTheAgentOfItsFirstResponse(t *testing.T) {
	r := newRig(t, scenario.KeyFrom("absent"))
	r.Agent("b", scenario.NoWorkspace)
	made, err := r.sdk.Conversations.New(r.Context(), conversations.ConversationNewParams{Metadata: map[string]string{"topic": "tea"}})
	require.NoError(t, err)
	assertComplete(t, made)
	s := r.session(made.ID)
	s.AwaitPhase(v1alpha1.SessionSuspended)
	assert.Empty(t, s.Pods())

	refused(t, r.respondErr(ask("", "One.", in(made.ID))), http.StatusBadRequest, "missing_required_parameter", "model")
	r.respond(ask("b", "One.", in(made.ID), func(p *params) { p.SafetyIdentifier = openai.String("ada") }))
	second := r.respond(ask("b", "Two.", func(p *params) {
		p.Conversation.OfConversationObject = &responses.ResponseConversationParam{ID: made.ID}
	}))
	assert.Equal(t, made.ID, second.Conversation.ID)
	assert.Equal(t, []string{"user: One.", "assistant: " + echo + "One.", "user: Two."}, r.Requests("b")[1].Lines())
	assert.Regexp(t, ".+/ada$", s.Get().Spec.MemoryScope)

	read, err := r.sdk.Conversations.Get(r.Context(), made.ID)
	require.NoError(t, err)
	assert.JSONEq(t, `{"topic":"tea"}`, read.JSON.Metadata.Raw())
	deleted, err := r.sdk.Conversations.Delete(r.Context(), made.ID)
	require.NoError(t, err)
	assertComplete(t, deleted)
	refused(t, r.respondErr(ask("b", "Three.", in(made.ID))), http.StatusNotFound, "not_found", "conversation")
}

func TestAnySessionIsAConversationAndKeepsItsOwnSettings(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	s := r.Session("mine", "a")
	s.Answer("One.")
	assert.Equal(t, echo+"Two.", r.respond(ask("a", "Two.", in("mine"))).OutputText())
	assert.Len(t, r.Requests("a")[1].Lines(), 3)
	assert.Nil(t, s.Get().Spec.TTLAfterIdle)

	require.NoError(t, s.Handle().Close(r.Context()))
	refused(t, r.respondErr(ask("a", "Three.", in("mine"))), http.StatusConflict, "session_closed", "")
}
