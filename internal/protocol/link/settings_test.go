package link

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/conversation"
)

func TestAnEarlierRunnerIsNotGivenATurnWhoseSettingsItWouldIgnore(t *testing.T) {
	earlier := AllFeatures()
	earlier.ModelSettings = false
	desired := &Desired{Turns: []Turn{{Name: "plain"}, {Name: "tuned", ModelSettings: conversation.ModelSettings{MaxOutputTokens: 9}}}}

	assert.Equal(t, desired.Turns[:1], earlier.Restrict(desired).Turns)
	problem := earlier.Problem(desired, nil)
	require.NotNil(t, problem)
	assert.Contains(t, problem.Message, "modelSettings")
	assert.Equal(t, desired, AllFeatures().Restrict(desired))
}
