package openai

import (
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"parley.dev/parley/api/v1alpha1"
)

func TestTheHeaderNamesWhatAnAgentCannotApply(t *testing.T) {
	chat := v1alpha1.Provider{API: v1alpha1.APIChatCompletions}
	messages := v1alpha1.Provider{API: v1alpha1.APIMessages, Temperature: new(1.0)}
	for want, agent := range map[string]v1alpha1.AgentSpec{
		"":                              {Providers: []v1alpha1.Provider{messages, chat}},
		"seed, temperature":             {Providers: []v1alpha1.Provider{messages}},
		"max_tokens, seed, temperature": {Providers: []v1alpha1.Provider{chat}, Harness: v1alpha1.Harness{Type: v1alpha1.HarnessCodex}},
	} {
		s := settings{params: map[string]string{"temperature": "temperature", "seed": "seed", "maxOutputTokens": "max_tokens"}}
		w := httptest.NewRecorder()
		s.ignore(w, s.ignoredBy(&agent)...)
		assert.Equal(t, want, w.Header().Get(headerIgnored))
	}
}
