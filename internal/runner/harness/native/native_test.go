package native

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/harness"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/sandboxclient"
	"parley.dev/parley/internal/runner/tools/tool"
	"parley.dev/parley/internal/runner/tools/toolkit"
)

func TestPauseGivesUpOnAModelCallOnlyAfterItsGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pausing := make(chan struct{})
		time.AfterFunc(time.Hour, func() { close(pausing) })
		start := time.Now()

		ctx, cancel := harness.Turn{Pausing: pausing}.UntilPaused(t.Context(), harness.PauseGrace)
		defer cancel()
		<-ctx.Done()

		assert.ErrorIs(t, context.Cause(ctx), harness.ErrPaused)
		assert.Equal(t, time.Hour+harness.PauseGrace, time.Since(start))
	})
}

func TestCallThatWaitsForItsSandboxIsNotRecordedAsStarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, err := journal.Open(t.TempDir(), 0)
		require.NoError(t, err)
		defer j.Close()
		require.NoError(t, j.Append(journal.For("one", &journal.TurnAccepted{Prompt: "Go."}, &journal.TurnStarted{}, &journal.Replied{
			Message: conversation.Message{
				Role: conversation.Assistant, Calls: []conversation.ToolCall{{ID: "call", Name: "list_dir", Arguments: "{}"}},
			},
		})...))
		tools, err := tool.Workspace(&sandboxclient.Client{}, nil, "coder")
		require.NoError(t, err)
		h, pausing := &Harness{Source: &toolkit.Source{BuiltIn: tools}}, make(chan struct{})
		turn := harness.Turn{Name: "one", Journal: j, Pausing: pausing, Limits: func() conversation.Limits { return conversation.Limits{} }}
		turn.Gate = func() tool.Gate { return tool.Gate{} }

		assert.ErrorContains(t, h.Run(t.Context(), turn), "the sandbox has been unavailable")
		time.AfterFunc(time.Second, func() { close(pausing) })
		assert.ErrorIs(t, h.Run(t.Context(), turn), harness.ErrPaused)

		j.View(func(state *journal.State) {
			assert.Empty(t, state.Turn("one").Running)
			assert.Len(t, state.Turn("one").Pending, 1)
		})
	})
}
