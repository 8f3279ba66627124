package link

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/conversation"
)

func TestARunnerOfAnEarlierReleaseRunsNothingUnderABudget(t *testing.T) {
	earlier := AllFeatures()
	earlier.Budgets = false
	desired := &Desired{Binding: &Binding{}}
	assert.Equal(t, desired, earlier.Restrict(desired))

	desired.Budgets = []Budget{{Name: "b", CapsTokens: true}}
	assert.Equal(t, desired, AllFeatures().Restrict(desired))
	restricted := earlier.Restrict(desired)
	assert.Nil(t, restricted.Binding)
	require.Error(t, restricted.Limits.Exceeded(conversation.Usage{Input: 1}))
	assert.Contains(t, earlier.Problem(desired, nil).Message, "AgentBudgets")
}
