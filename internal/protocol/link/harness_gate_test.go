package link

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"parley.dev/parley/internal/protocol/catalog"
)

func TestARunnerWithoutTheGateGetsNoBindingThatNeedsIt(t *testing.T) {
	for _, c := range []struct {
		harness  string
		policy   ToolPolicy
		session  Permissions
		withheld bool
	}{
		{catalog.ClaudeCode, ToolPolicy{Permissions: Full}, Ask, true},
		{catalog.OpenCode, ToolPolicy{AlwaysAsk: []string{"bash"}}, "", true},
		{catalog.Codex, ToolPolicy{Disabled: []string{"bash"}}, "", true},
		{catalog.Codex, ToolPolicy{Permissions: Full}, Edit, true},
		{catalog.Codex, ToolPolicy{Permissions: ReadOnly}, Edit, false},
		{catalog.ClaudeCode, ToolPolicy{Permissions: Edit, Disabled: []string{"bash"}}, "", false},
	} {
		desired := &Desired{Permissions: c.session, Binding: &Binding{Harness: &Harness{Type: c.harness}, Policy: c.policy}}
		assert.Equal(t, c.withheld, Features{}.Restrict(desired).Binding == nil, "%+v", c)
	}
}
