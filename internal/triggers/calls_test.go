package triggers

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/triggers/plan"
)

func TestAServerThatHangsTakesOnlyItsShareOfTheWorkers(t *testing.T) {
	t.Parallel()
	var c calls
	var ends []func()
	begins := func(run *plan.Run, server plan.Recipient) bool {
		end, retry := c.begin(run, server)
		require.Equal(t, end != nil, retry.IsZero())
		if end != nil {
			ends = append(ends, end)
		}
		return end != nil
	}
	slow, other := &plan.Run{}, &plan.Run{}
	other.Spec.Trigger.UID = "other"
	for range maxCalls {
		require.True(t, begins(slow, plan.ToNotify))
	}
	assert.False(t, begins(slow, plan.ToNotify))
	assert.True(t, begins(slow, plan.ToForge))
	assert.True(t, begins(other, plan.ToNotify))
	for _, end := range ends {
		end()
	}
	assert.Empty(t, c.open)
}
