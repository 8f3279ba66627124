package openai

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/children"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

// said is an item of an input, with a member that a proxy has added.
func said(role, text string) string {
	return fmt.Sprintf(`{"role":%q,"content":%q,"provider_specific_fields":{"refusal":null}}`, role, text)
}

func referenceTo(response *responses.Response) string {
	return fmt.Sprintf(`{"type":"item_reference","id":%q}`, response.Output[0].ID)
}

func input(t *testing.T, items ...string) []option.RequestOption {
	return with(t, `"input":[`+strings.Join(items, ",")+`]`)
}

func TestAReplayedInputContinuesItsSessionOrSaysThatItCannot(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	r.Script("a", model.Reply{Text: "A1"}, model.Reply{Text: "A2"}, model.Reply{Text: "A3"})
	var raw *http.Response
	replay := func(items ...string) (response *responses.Response, session, history string) {
		response = r.respond(ask("a", ""), append(input(t, items...), option.WithResponseInto(&raw))...)
		return response, response.Conversation.ID, raw.Header.Get("Parley-History")
	}
	q1, q2, q3 := said("user", "Q1"), said("user", "Q2"), said("user", "Q3")
	first, home, history := replay(q1)
	assert.Empty(t, history)
	second, byText, _ := replay(q1, said("assistant", "A1"), q2)
	third, byReference, history := replay(q1, referenceTo(first), q2, referenceTo(second), q3)
	assert.Equal(t, []string{home, home, ""}, []string{byText, byReference, history})
	assert.Equal(t, []string{"Q1", "Q2", "Q3"}, r.Prompts("a"))

	regenerated, other, history := replay(q1, referenceTo(first), q2, referenceTo(second), q3)
	assert.NotEqual(t, home, other)
	assert.Equal(t, "restarted", history)
	assert.Contains(t, regenerated.JSON.ExtraFields["notice"].Raw(), "files")
	assert.Regexp(t, `(?s)Files that were made.*are not here.*<assistant>\nA1\n.*<assistant>\nA2\n.*Q3$`, r.Prompts("a")[3])

	eve := r.as("eve", "--clusterrole=parley-user")
	asEve := append(input(t, q1, referenceTo(third), q2), eve...)
	refused(t, r.respondErr(ask("a", ""), asEve...), http.StatusNotFound, "not_found", "input")
	refused(t, r.respondErr(ask("a", ""), input(t, q1, `{"id":"msg_other"}`, q2)...), http.StatusNotFound, "not_found", "input")
	assert.Len(t, r.sessions(), 2)
}

func TestAReferenceDoesNotLeadToAnotherEndUsersSession(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	from := func(user string, items ...string) *responses.Response {
		return r.respond(ask("a", ""), append(input(t, items...), option.WithJSONSet("user", user))...)
	}
	first := from("ann", said("user", "Hi"))
	history := []string{said("user", "Hi"), referenceTo(first), said("user", "Go on")}
	assert.NotEqual(t, first.Conversation.ID, from("bob", history...).Conversation.ID)
	assert.Equal(t, first.Conversation.ID, from("ann", history...).Conversation.ID)
}

func TestAnAnswersIDTellsEqualHistoriesApartAndHidesNoEdit(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	one, two := r.respond(ask("a", "Hi")), r.respond(ask("a", "Hi"))
	next := r.respond(ask("a", ""), input(t, said("user", "Hi"), two.Output[0].RawJSON(), said("user", "Go on"))...)
	assert.Equal(t, two.Conversation.ID, next.Conversation.ID)
	edited := r.respond(ask("a", ""), input(t, said("user", "Hello"), one.Output[0].RawJSON(), said("user", "Go on"))...)
	assert.NotEqual(t, one.Conversation.ID, edited.Conversation.ID)
}

func TestOnlyAChatWithNothingToLoseExpiresWithinMinutes(t *testing.T) {
	r := newRig(t)
	disposable := func(session string) bool { return r.session(session).Get().Disposable() }
	// Open WebUI asks for a title in this form, with the headers of the chat itself.
	title, aside := r.chat(chatOf("a", "Give it a title."),
		append(with(t, `"stream":false,"max_tokens":1000`), option.WithHeader("X-OpenWebUI-Chat-Id", "7"))...)
	_, working := r.chat(chatOf("a", "run: touch note"), option.WithHeader("X-OpenWebUI-Chat-Id", "7"))
	assert.True(t, disposable(aside))
	assert.False(t, disposable(working))

	_, continued := r.chat(chatOf("a", "Give it a title.", title, "Another."), option.WithHeader("X-OpenWebUI-Chat-Id", "7"))
	assert.Equal(t, aside, continued)
	assert.False(t, disposable(aside))
	assert.Equal(t, 7*24*time.Hour, r.session(aside).Get().Spec.TTLAfterIdle.Duration)

	_, given := r.chat(chatOf("a", "Hello."))
	require.NoError(t, r.session(given).Handle().WriteFile(t.Context(), "note", strings.NewReader("Keep this."), 0o644))
	claim := r.MustKubectl("", "get", "pvc", "-l", v1alpha1.LabelSession+"="+given, "-o", "yaml")
	assert.Contains(t, claim, children.AnnotationTransferUntil, "the manager knows of a copy by this mark")
}

func TestAStoredResponseExpiresEarlyOnlyIfItsCallerDropsItsID(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	marks := func(response *responses.Response) []bool {
		session := r.session(response.Conversation.ID).Get()
		assert.Nil(t, session.Spec.Storage.HibernateAfter)
		return []bool{session.Disposable(), session.OneShot()}
	}
	tags := said("user", "### Task:\nSuggest tags.\n<chat_history>\nUSER: Hi\n</chat_history>")
	for _, items := range [][]string{
		{tags},
		{said("user", "Provide a concise, 5-word-or-less title for the conversation. User: Hi")},
		{said("developer", "Generate a short chat title (2-5 words)."), said("user", "Hi")},
	} {
		assert.Equal(t, []bool{true, false}, marks(r.respond(ask("a", ""), input(t, items...)...)), items)
	}
	assert.Equal(t, []bool{false, true}, marks(r.respond(ask("a", ""), append(input(t, tags), option.WithJSONSet("store", true))...)))

	unknown := r.respond(ask("a", "Give this chat a title."))
	assert.Equal(t, []bool{false, true}, marks(unknown))
	assert.Equal(t, []bool{false, false}, marks(r.respond(ask("a", "Another."), option.WithJSONSet("previous_response_id", unknown.ID))))
}

func TestExamplesAreNoRestart(t *testing.T) {
	r := newRig(t)
	r.Agent("plain", scenario.NoWorkspace)
	history := func(agent string, items ...string) string {
		var raw *http.Response
		r.respond(ask(agent, ""), append(input(t, append(items, said("user", "Q"))...), option.WithResponseInto(&raw))...)
		return raw.Header.Get("Parley-History")
	}
	assert.Empty(t, history("a", said("user", "1"), `{"role":"assistant","name":"example_assistant","content":"odd"}`))
	assert.Empty(t, history("a", said("assistant", "How can I help?")))
	assert.Empty(t, history("plain", said("user", "1"), said("assistant", "odd")))
	assert.NotContains(t, strings.Join(append(r.Prompts("a"), r.Prompts("plain")...), ""), "another session")
	assert.Equal(t, "restarted", history("a", said("user", "1"), said("assistant", "odd")), "this may be a chat whose files have expired")
}

func TestResponsesTakeTheEndUserFromOpenWebUIsHeader(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	response := r.respond(ask("a", "Hi"), option.WithHeader("X-OpenWebUI-User-Id", "ann"))
	assert.Regexp(t, "/ann$", r.session(response.Conversation.ID).Get().Spec.MemoryScope)
}

func TestInterleavedResultsCanBeSentAgain(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	r.Script("a", weatherIn("Oslo", "Rome"), weatherIn("Lima", "Kyiv"), model.Reply{Text: "Mild."})
	request, items := ask("a", ""), []string{said("user", "Weather?")}
	request.Tools = responseFunction("weather")
	response := r.respond(request, input(t, items...)...)
	for range 2 {
		require.Len(t, response.Output, 2)
		for _, call := range response.Output {
			items = append(items, call.RawJSON(), fmt.Sprintf(`{"type":"function_call_output","call_id":%q,"output":"dry"}`, call.CallID))
		}
		response = r.respond(request, input(t, items...)...)
		assert.Equal(t, response.ID, r.respond(request, input(t, items...)...).ID)
	}
	assert.Equal(t, "Mild.", response.OutputText())
	assert.Len(t, r.Requests("a"), 3)
}
