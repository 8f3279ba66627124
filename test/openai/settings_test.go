package openai

import (
	"net/http"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

func TestSettingsReachTheModelOrAreNamedAndALimitEndsTheAnswer(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace, func(agent *v1alpha1.AgentSpec) { agent.Providers[0].Temperature = new(0.7) })
	// A shared gateway's turns pass through the session's spec, and the frameworks' test has posted ones.
	shared := through(r.SharedGatewayAs(""))
	half, refusal := model.Reply{Text: "Half", Cut: true}, model.Reply{Status: http.StatusBadRequest, Body: `{"error":{"param":"seed"}}`}
	r.Script("a", refusal, half, half, half, model.Reply{Text: `{"a":`, Cut: true})
	var raw *http.Response
	options := func(members string) []option.RequestOption {
		return append(append(with(t, `"temperature":0.2,"top_p":0.5,`+members), shared...), option.WithResponseInto(&raw))
	}

	whole, err := r.sdk.Chat.Completions.New(r.Context(), chatOf("a", "Q1"), options(`"max_tokens":20,"seed":1,"stop":"x"`)...)
	require.NoError(t, err)
	assert.Equal(t, []string{"Half", "length", "seed, stop, temperature"},
		[]string{whole.Choices[0].Message.Content, whole.Choices[0].FinishReason, raw.Header.Get("Parley-Ignored")})
	for _, member := range []string{`"max_tokens":20`, `"temperature":0.7`, `"top_p":0.5`} {
		assert.Contains(t, string(r.Requests("a")[1].Body), member)
	}
	session := raw.Header.Get("Parley-Session")

	sum, err := r.streamChat(r.Context(), chatOf("a", "Q1", "Half", "Q2"), nil, options(`"max_completion_tokens":20`)...)
	require.NoError(t, err)
	assert.Equal(t, []string{"length", "temperature", session},
		[]string{sum.Choices[0].FinishReason, raw.Header.Get("Parley-Ignored"), raw.Header.Get("Parley-Session")})

	cut := r.respond(ask("a", "Q3", in(session)), options(`"max_output_tokens":20,"reasoning":{"effort":"low"}`)...)
	assert.Equal(t, []string{"Half", "incomplete", "max_output_tokens", "reasoning, temperature"},
		[]string{cut.OutputText(), string(cut.Status), cut.IncompleteDetails.Reason, raw.Header.Get("Parley-Ignored")})
	assert.Equal(t, cut.Status, r.retrieve(cut.ID).Status)

	p := ask("a", "Q4", after(cut))
	p.MaxOutputTokens = openai.Int(20)
	object := r.respond(p, options(`"text":{"format":{"type":"json_object"}}`)...)
	assert.Equal(t, []string{`{"a":`, "incomplete"}, []string{object.OutputText(), string(object.Status)})
	assert.Len(t, r.Requests("a"), 5)
}
