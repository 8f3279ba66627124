package codex_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"parley.dev/parley/internal/runner/harness/codex"
	"parley.dev/parley/internal/runner/harness/driver"
)

func launch(t *testing.T, run driver.Run) *driver.Launch {
	l, err := codex.Driver{}.Launch(&run)
	require.NoError(t, err)
	return l
}

func TestTheTokenIsOnlyInTheEnvironmentAndTheInstructionsOnlyInAFile(t *testing.T) {
	l := launch(t, driver.Run{Token: "s3cret", Instructions: "Be \xffkind.", Servers: []driver.Server{{Name: "parley"}}})
	assert.NotContains(t, fmt.Sprint(l.Args, l.Files), "s3cret")
	assert.Contains(t, l.Env, "PARLEY_ENDPOINT_TOKEN=s3cret")
	assert.NotContains(t, fmt.Sprint(l.Args, l.Env), "kind.")
	assert.Equal(t, "Be \uFFFDkind.", l.Files["AGENTS.override.md"])
}

// threadRequest returns the request that opens the thread.
func threadRequest(t *testing.T, run driver.Run) gjson.Result {
	events := feed(prompted(run), `{"id":"initialize","result":{}}`)
	require.Len(t, events, 1)
	return gjson.GetBytes(events[0].Send, "..1")
}

func TestAnyRestrictedRunIsReadOnlyWithNoShell(t *testing.T) {
	run := driver.Run{Tools: []string{"bash", "write_file"}}
	assert.Equal(t, "read-only", threadRequest(t, run).Get("params.sandbox").Str)
	assert.Contains(t, launch(t, run).Files["config.toml"], "features.shell_tool = false")
}

func TestNoValueIsTakenForAFlagOrAKey(t *testing.T) {
	run := driver.Run{Model: "--oss", Resume: "--last", Workspace: "/a\"\n\\é"}
	assert.JSONEq(t, `["thread/resume","--oss","--last"]`, threadRequest(t, run).Get("[method,params.model,params.threadId]").Raw)
	l := launch(t, run)
	assert.NotRegexp(t, "oss|last", fmt.Sprint(l.Args))
	assert.Contains(t, l.Files["config.toml"], `projects."/a\u0022\u000A\u005Cé".trust_level = "untrusted"`)
}

func TestCompactionLeavesRoomForAReply(t *testing.T) {
	assert.NotContains(t, launch(t, driver.Run{MaxOutputTokens: 9}).Files["config.toml"], "model_context_window")
	for output, limit := range map[int]int{0: 900, 300: 700, 2000: 500} {
		assert.Contains(t, launch(t, driver.Run{ContextWindow: 1000, MaxOutputTokens: output}).Files["config.toml"],
			fmt.Sprintf("model_context_window = 1000\nmodel_auto_compact_token_limit = %d\n", limit))
	}
}
