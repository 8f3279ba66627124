package runner

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/test/model"
)

// runWith runs a turn that has settings. It also returns what each of its requests said of them.
func (s *session) runWith(name string, settings conversation.ModelSettings, replies ...model.Reply) (turn link.TurnSummary, sent []string) {
	before := len(s.model.Requests(""))
	s.model.Add(model.Script{Replies: replies})
	s.want.Turns = append(s.want.Turns, link.Turn{Name: name, Prompt: name, ModelSettings: settings})
	s.apply()
	turn = s.finished(name)
	for _, request := range s.model.Requests("")[before:] {
		var members []string
		for _, member := range []string{"max_tokens", "max_output_tokens", "temperature", "top_p", "frequency_penalty", "seed"} {
			if value := gjson.GetBytes(request.Body, member); value.Exists() {
				members = append(members, member+"="+value.Raw)
			}
		}
		sent = append(sent, strings.Join(members, " "))
	}
	return turn, sent
}

func TestATurnsSettingsReachEachWireAPIAndOnlyNarrow(t *testing.T) {
	settings := conversation.ModelSettings{
		MaxOutputTokens: 50, Temperature: new(0.0), TopP: new(0.5), FrequencyPenalty: new(1.5), Seed: new(int64(7)),
	}
	for api, want := range map[link.API][3]string{
		link.ChatCompletions: {"max_tokens=50 temperature=0 top_p=0.5 frequency_penalty=1.5 seed=7", "", "max_tokens=20 temperature=0.7"},
		link.Responses:       {"max_output_tokens=50 temperature=0 top_p=0.5", "", "max_output_tokens=20 temperature=0.7"},
		link.Messages:        {"max_tokens=50 temperature=0 top_p=0.5", "max_tokens=64000", "max_tokens=20 temperature=0.7"},
	} {
		t.Run(string(api), func(t *testing.T) {
			s := newSession(t)
			s.want.Binding.Providers[0].API = api
			turn, tuned := s.runWith("tuned", settings, model.Reply{Text: "Half", Cut: true})
			assert.Equal(t, []string{"Done", "Half"}, []string{string(turn.Reason), turn.Output})
			assert.NotEqual(t, conversation.PromptDigest("tuned", nil), turn.PromptDigest)
			_, plain := s.runWith("plain", conversation.ModelSettings{})

			s.want.Binding = s.agent("second", "primary")
			own := &s.want.Binding.Providers[0]
			own.API, own.MaxOutputTokens, own.Temperature = api, 20, new(0.7)
			_, narrowed := s.runWith("narrowed", conversation.ModelSettings{MaxOutputTokens: 50, Temperature: new(0.0)})
			assert.Equal(t, [][]string{{want[0]}, {want[1]}, {want[2]}}, [][]string{tuned, plain, narrowed})
		})
	}
}

func TestASettingThatAProviderRefusesIsLeftOutOfThatCallAlone(t *testing.T) {
	s := newSession(t)
	settings := conversation.ModelSettings{MaxOutputTokens: 2, Temperature: new(1.5), TopP: new(0.5)}
	turn, sent := s.runWith("one", settings, refusedWith("temperature and top_p cannot both be specified"),
		refusedWith("max_tokens must be at least 16"), refusedWith("Bad request."), model.Reply{Text: "One 語語 and more than fits."})
	assert.Equal(t, []string{"max_tokens=2 temperature=1.5 top_p=0.5", "max_tokens=2 temperature=1.5", "temperature=1.5", ""}, sent)
	assert.Equal(t, []string{"Done", "One 語"}, []string{string(turn.Reason), turn.Output}, "the limit must hold by an estimate")

	_, again := s.runWith("two", settings)
	assert.Equal(t, sent[:1], again)
}

func TestALimitOnTheAnswerBreaksNoToolCallAndNoReasoning(t *testing.T) {
	s := newWorkspaceSession(t)
	limit := conversation.ModelSettings{MaxOutputTokens: 5}
	cut := model.Reply{Calls: []model.Call{{Name: "bash", Arguments: `{"command":"echo ra`}}, Cut: true}
	turn, sent := s.runWith("call", limit, cut, model.Bash("echo ran"))
	assert.Equal(t, []string{"max_tokens=5", "", "max_tokens=5"}, sent)
	assert.Equal(t, []string{"ran\n", "ran\n"}, append(s.results(), turn.Output))

	cut.Text = "I will."
	turn, sent = s.runWith("spoken", limit, cut, model.Bash("echo again"))
	assert.Equal(t, []string{"max_tokens=5", "", "max_tokens=5"}, sent)
	assert.Equal(t, "again\n", turn.Output)
	assert.Contains(t, s.results()[1], "make the same call again")

	turn, sent = s.runWith("thought", limit, model.Reply{Reasoning: "Hm", Cut: true}, model.Reply{Text: strings.Repeat("word ", 9)})
	assert.Equal(t, []string{"max_tokens=5", ""}, sent)
	assert.Equal(t, []string{"Done", "word word word word "}, []string{string(turn.Reason), turn.Output})
}

func TestAnObjectThatReachesTheTurnsLimitIsNotRepaired(t *testing.T) {
	s := newSession(t)
	s.model.Add(model.Script{Replies: []model.Reply{{Text: `{"a":`, Cut: true}}})
	s.want.Turns = []link.Turn{{
		Name: "one", Prompt: "one", OutputSchema: json.RawMessage(`{"type":"object"}`),
		ModelSettings: conversation.ModelSettings{MaxOutputTokens: 3},
	}}
	s.apply()
	turn := s.finished("one")
	require.Equal(t, conversation.OutputInvalid, turn.Reason)
	assert.Contains(t, turn.Message, "maxOutputTokens")
	assert.Len(t, s.model.Requests(""), 1)
}
