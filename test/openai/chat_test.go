package openai

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/shared"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

type chatParams = openai.ChatCompletionNewParams

// chatOf takes what the user and the assistant have said, by turns.
func chatOf(agent string, said ...string) chatParams {
	p := chatParams{Model: agent}
	for i, text := range said {
		if i%2 == 0 {
			p.Messages = append(p.Messages, openai.UserMessage(text))
		} else {
			p.Messages = append(p.Messages, openai.AssistantMessage(text))
		}
	}
	return p
}

// chat returns the answer, and the session that gave it.
func (r *rig) chat(p chatParams, options ...option.RequestOption) (answer, session string) {
	r.T.Helper()
	completion, err := r.sdk.Chat.Completions.New(r.Context(), p, append(options, sessionInto(&session))...)
	require.NoError(r.T, err)
	assertComplete(r.T, completion)
	return completion.Choices[0].Message.Content, session
}

// streamChat adds up the chunks until the stream ends, or until more says that there have been enough.
func (r *rig) streamChat(
	ctx context.Context, p chatParams, more func(openai.ChatCompletionChunk) bool, options ...option.RequestOption,
) (*openai.ChatCompletionAccumulator, error) {
	stream, sum := r.sdk.Chat.Completions.NewStreaming(ctx, p, options...), &openai.ChatCompletionAccumulator{}
	defer stream.Close()
	for stream.Next() {
		assertComplete(r.T, stream.Current())
		require.True(r.T, sum.AddChunk(stream.Current()))
		if more != nil && !more(stream.Current()) {
			break
		}
	}
	return sum, stream.Err()
}

func TestAChatThatGoesOnKeepsItsSessionAndItsFiles(t *testing.T) {
	r := newRig(t)
	writing := model.Bash("echo kept > note")
	writing.Text = "I will."
	r.Script("a", writing, model.Reply{Text: "Done."})
	p := chatOf("a", "Make a note.")
	p.Messages = slices.Insert(p.Messages, 0, openai.SystemMessage("Be brief."))
	p.StreamOptions.IncludeUsage = openai.Bool(true)
	var first string
	sum, err := r.streamChat(r.Context(), p, nil, sessionInto(&first))
	require.NoError(t, err)
	assert.Equal(t, []string{"I will.\n\nDone.", "stop", "a"},
		[]string{sum.Choices[0].Message.Content, sum.Choices[0].FinishReason, sum.Model})
	assert.Equal(t, []int64{20, 10, 30}, []int64{sum.Usage.PromptTokens, sum.Usage.CompletionTokens, sum.Usage.TotalTokens})
	assert.Contains(t, r.Prompts("a")[0], "Be brief.")

	_, aside := r.chat(chatOf("a", "Give this chat a title: Make a note."))
	assert.NotEqual(t, first, aside)

	p.Messages = append(p.Messages, sum.Choices[0].Message.ToParam(), openai.UserMessage("run: cat note"))
	answer, second := r.chat(p)
	assert.Equal(t, []string{"kept\n", first}, []string{answer, second})
	p.Messages = append(p.Messages, openai.AssistantMessage("kept"), openai.UserMessage("Thanks."))
	answer, third := r.chat(p)
	assert.Equal(t, []string{echo + "Thanks.", first}, []string{answer, third})
	assert.Equal(t, "chat-completions", r.session(first).Get().Labels["parley.dev/origin"])
}

func TestAChatThatIsEditedOrRegeneratedBeginsAgainFromItsText(t *testing.T) {
	r := newRig(t)
	r.Agent("b", scenario.NoWorkspace)
	r.Script("a", model.Reply{Text: "A1"}, model.Reply{Text: "A2"}, model.Reply{Text: "A2 again"})
	_, first := r.chat(chatOf("a", "Q1"))
	r.chat(chatOf("a", "Q1", "A1", "Q2"))

	var regenerated, notices string
	_, err := r.streamChat(r.Context(), chatOf("a", "Q1", "A1", "Q2"), func(chunk openai.ChatCompletionChunk) bool {
		notices += chunk.Choices[0].Delta.JSON.ExtraFields["reasoning_content"].Raw()
		return true
	}, sessionInto(&regenerated))
	require.NoError(t, err)
	assert.NotEqual(t, first, regenerated)
	assert.Contains(t, notices, "in a new session")
	assert.Equal(t, 24*time.Hour, r.session(regenerated).Get().Spec.TTLAfterIdle.Duration)
	told := r.Requests("a")[2].Lines()
	require.Len(t, told, 1)
	assert.Contains(t, told[0], "<user>\nQ1\n</user>\n<assistant>\nA1\n</assistant>\n</conversation>\n\nQ2")

	_, edited := r.chat(chatOf("a", "Q1", "A1, edited", "Q2", "A2", "Q3"))
	_, otherAgent := r.chat(chatOf("b", "Q1", "A1", "Q2", "A2", "Q3"))
	assert.NotContains(t, []string{edited, otherAgent}, first)
	for answer, want := range map[string]string{"A2": first, "<think>A notice.</think>\nA2 again": regenerated} {
		_, branch := r.chat(chatOf("a", "Q1", "A1", "Q2", answer, "Q3"))
		assert.Equal(t, want, branch)
	}
}

func TestChatsWithTheSameTextNeverShareASession(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	next := chatOf("a", "Hi", echo+"Hi", "Go on")
	_, one := r.chat(chatOf("a", "Hi"))
	_, continued := r.chat(next)
	require.Equal(t, one, continued)

	// Now the first chat regenerates, with a history that is all of the second's.
	_, two := r.chat(chatOf("a", "Hi"))
	_, regenerated := r.chat(next)
	assert.NotContains(t, []string{one, two}, regenerated)

	apart := [][]option.RequestOption{
		{option.WithJSONSet("user", "ada")}, {option.WithHeader("X-OpenWebUI-User-Id", "bob")}, {option.WithHeader("X-OpenWebUI-Chat-Id", "7")},
		r.as("eve", "--clusterrole=parley-user"),
	}
	var sessions []string
	for _, who := range apart {
		_, session := r.chat(chatOf("a", "Hi"), who...)
		sessions = append(sessions, session)
	}
	for i, who := range apart {
		_, session := r.chat(next, who...)
		assert.Equal(t, sessions[i], session)
	}
	assert.Regexp(t, ".+/bob$", r.session(sessions[1]).Get().Spec.MemoryScope)
}

func TestAChatGoesOnInItsSessionAfterAStopOrAFailure(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	r.Script("a", r.Held("Half"), model.Reply{Status: http.StatusInternalServerError})
	var first string
	_, err := r.streamChat(r.Context(), chatOf("a", "Q1"), func(chunk openai.ChatCompletionChunk) bool {
		return chunk.Choices[0].Delta.Content == ""
	}, sessionInto(&first))
	require.NoError(t, err)
	r.lastTurn(first, v1alpha1.TurnCancelled)
	r.Until("the mark", func() bool { return len(marks(r.session(first))) == 1 })

	p := chatOf("a", "Q1", "Half", "Q2")
	_, err = r.streamChat(r.Context(), p, nil)
	require.ErrorContains(t, err, "provider_error")
	answer, retried := r.chat(p)
	assert.Equal(t, []string{echo + "Q2", first}, []string{answer, retried})

	require.NoError(t, r.session(first).Handle().Close(r.Context()))
	_, another := r.chat(chatOf("a", "Q1", "Half", "Q2", answer, "Q3"))
	assert.NotEqual(t, first, another)
}

func TestAChatGoesOnInItsSessionAfterAnAnswerWithNoWords(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	down := model.Reply{Status: http.StatusInternalServerError}
	r.Script("a", down, model.Reply{Text: "A2"}, r.Held(""), model.Reply{Text: "A4"})
	var first string
	refused(t, r.chatErr(chatOf("a", "Q1"), sessionInto(&first)), http.StatusBadGateway, "provider_error", "")
	p := chatOf("a", "Q1", "", "Q2")
	_, kept := r.chat(p)

	p.Messages = append(p.Messages, openai.AssistantMessage("A2"), openai.UserMessage("Q3"))
	_, err := r.streamChat(r.Context(), p, func(openai.ChatCompletionChunk) bool { r.AwaitRequest("a", 3); return false })
	require.NoError(t, err)
	r.Until("the mark", func() bool { return len(marks(r.session(first))) == 3 })
	p.Messages = append(slices.Delete(p.Messages, 1, 2), openai.UserMessage("Q4"))
	answer, leftOut := r.chat(p)
	assert.Equal(t, []string{first, first, "A4"}, []string{kept, leftOut, answer})
	assert.EqualValues(t, 4, r.lastTurn(first, v1alpha1.TurnCompleted).TurnCount)
	assert.NotContains(t, r.Prompts("a")[3], "<conversation>")
}

func marks(s *scenario.Session) (values []string) {
	for key, value := range s.Get().Labels {
		if strings.HasPrefix(key, "chat.parley.dev/") {
			values = append(values, value)
		}
	}
	return values
}

func TestALongChatKeepsABoundedNumberOfLabels(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	var said []string
	for i := range 23 {
		said = append(said, fmt.Sprint("Q", i))
		answer, _ := r.chat(chatOf("a", said...))
		said = append(said, answer)
	}
	sessions := r.sessions()
	require.Len(t, sessions, 1)
	assert.Len(t, marks(r.session(sessions[0].Name)), 20)
}

func TestAChatTellsOfAnApprovalBesideItsAnswer(t *testing.T) {
	r := newRig(t, func(agent *v1alpha1.AgentSpec) { agent.Permissions = v1alpha1.PermissionsAsk })
	var session string
	sum, err := r.streamChat(r.Context(), chatOf("a", "run: echo ran"), func(chunk openai.ChatCompletionChunk) bool {
		if notice := chunk.Choices[0].Delta.JSON.ExtraFields["reasoning_content"].Raw(); notice != "" {
			id := r.lastTurn(session, v1alpha1.TurnAwaitingApproval).PendingApprovals[0].ID
			assert.Contains(t, notice, "kubectl parley approve "+session+" "+id)
			require.NoError(t, r.session(session).Handle().Approve(r.Context(), id, ""))
		}
		return true
	}, sessionInto(&session))
	require.NoError(t, err)
	assert.Equal(t, "ran\n", sum.Choices[0].Message.Content)
}

func TestAChatsResponseFormatIsTheTurnsSchema(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	r.Script("a", model.Reply{Text: `Here: {"n":1}`}, model.Reply{Text: `{"n":2}`}, model.Reply{Text: `{"flaky":false}`})
	p := chatOf("a", "Any object.")
	p.ResponseFormat.OfJSONObject = &shared.ResponseFormatJSONObjectParam{}
	answer, _ := r.chat(p)
	assert.JSONEq(t, `{"n":1}`, answer)

	p = chatOf("a", "Any object.", answer, "A verdict.")
	p.ResponseFormat.OfJSONSchema = &shared.ResponseFormatJSONSchemaParam{JSONSchema: shared.ResponseFormatJSONSchemaJSONSchemaParam{
		Name: "verdict", Description: openai.String("Whether it flakes."),
		Strict: openai.Bool(true), Schema: map[string]any{"required": []string{"flaky"}},
	}}
	answer, _ = r.chat(p)
	assert.JSONEq(t, `{"flaky":false}`, answer)
	assert.Contains(t, r.Prompts("a")[1], "Whether it flakes.")
}
