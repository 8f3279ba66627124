package triggers

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/event"
	"parley.dev/parley/internal/triggers/plan"
)

func TestWorkOpensOnlyWithItsKeyAndInItsRun(t *testing.T) {
	own, err := newKey([]byte("one key"))
	require.NoError(t, err)
	other, err := newKey([]byte("another"))
	require.NoError(t, err)
	run, work := &plan.Run{}, plan.Work{Work: event.Work{ID: "1", Prompt: "<private>"}, Owner: "alice"}
	run.Name, run.Spec.Trigger.UID = "run", "trigger"
	run.Spec.Work, err = own.seal(run, work)
	require.NoError(t, err)

	opened, ok := own.open(run)
	assert.True(t, ok)
	assert.Equal(t, work, opened)
	_, ok = other.open(run)
	assert.False(t, ok)
	run.Spec.Trigger.UID = "another trigger"
	_, ok = own.open(run)
	assert.False(t, ok)
}
