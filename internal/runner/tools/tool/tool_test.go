package tool

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/sandboxclient"
	"parley.dev/parley/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

func workspace(t *testing.T, client *sandboxclient.Client) Set {
	set, err := Workspace(client, nil, "coder")
	require.NoError(t, err)
	return set
}

func TestEachToolRequiresOnlyWhatItCannotDoWithout(t *testing.T) {
	required := map[string][]string{}
	for _, spec := range workspace(t, nil).Specs() {
		var schema struct {
			Required   []string
			Properties map[string]struct{ Type, Description string }
		}
		require.NoError(t, json.Unmarshal(spec.Schema, &schema))
		required[spec.Name] = schema.Required
		assert.NotContains(t, string(spec.Schema), "additionalProperties")
		for name, property := range schema.Properties {
			assert.NotEmpty(t, property.Description, "%s of %s", name, spec.Name)
		}
	}
	assert.Equal(t, map[string][]string{
		"read_file": {"path"}, "write_file": {"path", "content"}, "edit_file": {"path", "old_text", "new_text"},
		"list_dir": nil, "glob_search": {"pattern"}, "grep_search": {"pattern"}, "bash": {"command"},
	}, required)
}

func TestHarmlessHabitsOfModelsAreForgiven(t *testing.T) {
	box := sandboxtest.Start(t)
	box.Write("f", "1\n2\n")
	for _, arguments := range []string{
		`{"path":"f","offset":2,"limit":null}`, `{"path":"f","offset":2,"encoding":null}`, `{"path":"f","offset":2.0}`,
	} {
		result := workspace(t, box.Client).Run(t.Context(), conversation.ToolCall{Name: "read_file", Arguments: arguments}, func(string) {})
		assert.Equal(t, Result{Output: "2\n"}, result, arguments)
	}
}

func TestBashTakesItsTimeoutFromItsArguments(t *testing.T) {
	set := workspace(t, sandboxtest.Start(t).Client)
	for arguments, want := range map[string]string{
		`{"command":"sleep 600","timeout_seconds":0.02}`: "timed out after 20ms",
		`{"command":"true","timeout_seconds":21601}`:     "at most 21600",
		`{"command":"true","timeout_seconds":"5"}`:       "bad arguments for bash",
		`{"command":null}`:                               "bad arguments for bash",
	} {
		result := set.Run(t.Context(), conversation.ToolCall{Name: "bash", Arguments: arguments}, func(string) {})
		assert.True(t, result.IsError, arguments)
		assert.Contains(t, result.Output, want)
	}
}

func TestWaitForASandboxEndsWithItsCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set, bash := workspace(t, &sandboxclient.Client{}), conversation.ToolCall{Name: "bash"}
		start := time.Now()
		assert.NoError(t, set.Await(t.Context(), conversation.ToolCall{Name: "unknown"}))
		assert.ErrorContains(t, set.Await(t.Context(), bash), "the sandbox has been unavailable for 3m0s")
		assert.Equal(t, sandboxWait, time.Since(start))

		cause := errors.New("the turn was cancelled")
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, cause)
		defer cancel()
		assert.ErrorIs(t, set.Await(ctx, bash), cause)
	})
}
