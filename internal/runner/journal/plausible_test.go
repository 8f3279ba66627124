package journal

import (
	"slices"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/conversation"
)

func TestAnImportsUsageMustLeaveRoomInStatus(t *testing.T) {
	check := func(calls int, usage conversation.Usage) error {
		j := unsynced(t, open(t, t.TempDir()))
		require.NoError(t, j.Append(slices.Repeat(For("", &Spent{Usage: usage}), calls)...))
		lines, err := Encode(readAll(t, j, 0))
		require.NoError(t, err)
		stage, err := NewStage(t.TempDir())
		require.NoError(t, err)
		defer stage.Close()
		require.NoError(t, stage.Add(lines))
		return stage.Check()
	}
	large := conversation.Usage{Input: 1 << 39, Output: 1 << 39}
	require.NoError(t, check(1023, large))
	assert.ErrorIs(t, check(1024, large), errUsageTooHigh)
	assert.ErrorIs(t, check(2, conversation.Usage{Cost: decimal.New(1e18, 19)}), errUsageTooHigh)
}
