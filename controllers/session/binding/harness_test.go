package binding_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/protocol/link"
)

const ofEveryAPI = `workspace: {image: tools}, providers: [{name: chat, model: m}, {name: a, model: m, api: Messages},
  {name: responses, model: m, api: Responses}, {name: b, model: m, api: Messages}]`

func providersOf(b *link.Binding) (names []string) {
	for _, p := range b.Providers {
		names = append(names, p.Name)
	}
	return names
}

func TestACLIGetsItsOptionsAndOnlyTheProvidersOfItsAPI(t *testing.T) {
	for _, c := range []struct {
		harness       string
		choice, chain []string
		want          *link.Harness
	}{
		{"", nil, []string{"chat", "a", "responses", "b"}, nil},
		{"type: Native", []string{"b", "chat"}, []string{"b", "chat"}, nil},
		{"type: ClaudeCode", []string{"b", "a"}, []string{"b", "a"}, &link.Harness{Type: "ClaudeCode", Image: "tools"}},
		{"type: ClaudeCode, claudeCode: {maxThinkingTokens: 0}", nil, []string{"a", "b"}, &link.Harness{
			Type: "ClaudeCode", Image: "tools",
			Options: link.HarnessOptions{MaxThinkingTokens: new(int32(0))}, LeftOut: []string{"chat", "responses"},
		}},
		{"type: Codex, codex: {reasoningSummary: none}", nil, []string{"responses"}, &link.Harness{
			Type: "Codex", Image: "tools", Options: link.HarnessOptions{ReasoningSummary: "none"}, LeftOut: []string{"chat", "a", "b"},
		}},
		{"type: OpenCode, openCode: {maxSteps: 3}", nil, []string{"chat"}, &link.Harness{
			Type: "OpenCode", Image: "tools", Options: link.HarnessOptions{MaxSteps: 3}, LeftOut: []string{"a", "responses", "b"},
		}},
	} {
		b, problem := resolve(t, ofEveryAPI+", harness: {"+c.harness+"}", "", c.choice...)
		require.Nil(t, problem, c.harness)
		assert.Equal(t, c.want, b.Harness, c.harness)
		assert.Equal(t, c.chain, providersOf(b), c.harness)
	}
}

func TestWhatAHarnessLacksIsRefusedUnlessItWouldMakeNoDifference(t *testing.T) {
	for _, c := range []struct {
		agent, session, says string
		choice               []string
	}{
		{
			agent: "harness: {type: ClaudeCode}", choice: []string{"a", "chat"},
			says: `provider "chat" speaks ChatCompletions. Set spec.providers to some of: a, b.`,
		},
		{agent: "harness: {type: ClaudeCode}", session: "permissions: Ask"},
		{agent: "harness: {type: OpenCode}, permissions: Edit", session: "permissions: Ask"},
		{agent: "harness: {type: Codex}", session: "permissions: Edit"},
		{agent: "harness: {type: OfANewerRelease}", says: "Upgrade the manager"},
		{agent: "harness: {type: Codex}", session: "permissions: ReadOnly"},
		{agent: "harness: {type: Codex}, permissions: ReadOnly", session: "permissions: Edit"},
		{agent: "harness: {type: ClaudeCode}, permissions: ReadOnly", session: "permissions: Ask"},
		{agent: "harness: {type: Native}", session: "permissions: Ask"},
	} {
		_, problem := resolve(t, ofEveryAPI+", "+c.agent, c.session, c.choice...)
		if c.says == "" {
			assert.Nil(t, problem, "%+v", c)
		} else if assert.NotNil(t, problem, "%+v", c) {
			assert.Equal(t, v1alpha1.ReasonCapabilityUnsupported, problem.Reason)
			assert.Contains(t, problem.Message, c.says)
		}
	}
}

func TestAProviderThatIsLeftOutNeedsNoPrice(t *testing.T) {
	_, problem := resolve(t, "harness: {type: OpenCode}, workspace: {}, providers: [{name: b, model: m, api: Messages}, "+priced+"]",
		`limits: {session: {cost: "1"}}`)
	assert.Nil(t, problem)
}
