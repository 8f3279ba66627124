package server_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/sandbox/sandboxtest"
)

func TestChangesOfTheShellAreReportedAcrossTheLossOfThePod(t *testing.T) {
	box := sandboxtest.Start(t)
	box.Write("edited", "old\n")
	box.Write("gone", "bye\n")
	require.NoError(t, box.BeginTurn(t.Context(), "first", ""))
	args, err := json.Marshal(sandbox.Bash{Command: `echo new >edited; rm gone; echo hi >"$(printf 'caf\351')"`})
	require.NoError(t, err)
	reply, err := box.Do(t.Context(), sandbox.Request{
		Op: sandbox.OpCall, Tool: sandbox.ToolBash, Args: args, Agent: "coder", Timeout: time.Minute,
	}, func(string) {})
	require.NoError(t, err)
	require.False(t, reply.IsError, reply.Output)

	box.Stop()
	box.AwaitConnected(false)
	box.Launch()
	require.NoError(t, box.BeginTurn(t.Context(), "first", ""))

	for range 2 {
		changes, truncated, err := box.Changes(t.Context(), "first")
		require.NoError(t, err)
		assert.False(t, truncated)
		assert.Equal(t, []sandbox.Change{
			{
				Path: `"caf\351"`, Kind: sandbox.Created,
				Diff: `diff --git "a/caf\351" "b/caf\351"` + "\nnew file mode 100644\nindex 000000000000..45b983be36b7\n--- /dev/null\n" +
					`+++ "b/caf\351"` + "\n@@ -0,0 +1 @@\n+hi\n",
			},
			{
				Path: "edited", Kind: sandbox.Modified,
				Diff: "diff --git a/edited b/edited\nindex 3367afdbbf91..3e757656cf36 100644\n--- a/edited\n+++ b/edited\n@@ -1 +1 @@\n-old\n+new\n",
			},
			{
				Path: "gone", Kind: sandbox.Deleted,
				Diff: "diff --git a/gone b/gone\ndeleted file mode 100644\nindex b023018cabc3..000000000000\n--- a/gone\n+++ /dev/null\n" +
					"@@ -1 +0,0 @@\n-bye\n",
			},
		}, changes)
	}
	changes, truncated, err := box.Changes(t.Context(), "never-begun")
	require.NoError(t, err)
	assert.Empty(t, changes)
	assert.True(t, truncated, "nothing is known of a turn with no baseline")
}

func TestFullReportCrossesTheSocketHoweverJSONSwellsIt(t *testing.T) {
	box := sandboxtest.Start(t)
	require.NoError(t, box.BeginTurn(t.Context(), "first", ""))
	box.Write("a", strings.Repeat("\x01", 600<<10))
	box.Write("b", strings.Repeat("\x01", 601<<10))

	changes, truncated, err := box.Changes(t.Context(), "first")

	require.NoError(t, err)
	assert.False(t, truncated)
	require.Len(t, changes, 2)
	assert.Greater(t, len(changes[0].Diff), 600<<10)
	assert.Equal(t, sandbox.NoDiffOverBudget, changes[1].NoDiff)
}
