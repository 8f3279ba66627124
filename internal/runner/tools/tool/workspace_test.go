package tool

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner/sandboxclient"
	"parley.dev/parley/internal/sandbox/sandboxtest"
)

func TestACallThatWaitedInLineRunsInTheNextSandbox(t *testing.T) {
	box := sandboxtest.Start(t)
	tools, err := Workspace(box.Client, nil, "coder")
	require.NoError(t, err)
	run := func(arguments string) <-chan Result {
		result := make(chan Result, 1)
		go func() {
			result <- tools.Run(t.Context(), conversation.ToolCall{Name: sandbox.ToolBash, Arguments: arguments}, func(string) {})
		}()
		return result
	}
	first := run(`{"command": "echo $$ > pid; exec sleep 1000"}`)
	box.AwaitPID("pid")
	second := run(`{"command": "echo ran >> log; cat log"}`)
	box.KillAll()
	assert.Equal(t, Failure("%s", sandboxclient.StoppedNotice), <-first)
	box.Launch()
	assert.Equal(t, Result{Output: "ran\n"}, <-second)
}
