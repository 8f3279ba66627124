package opencode_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"parley.dev/parley/internal/runner/harness/driver"
	"parley.dev/parley/internal/runner/harness/opencode"
)

func launch(t *testing.T, run driver.Run) (l *driver.Launch, config gjson.Result) {
	run.State, run.Workspace, run.Endpoint, run.Token = "/home/coder/state", "/workspace", "http://127.0.0.1:1", "the-token"
	l, err := opencode.Driver{}.Launch(&run)
	require.NoError(t, err)
	for _, entry := range l.Env {
		if content, ok := strings.CutPrefix(entry, "OPENCODE_CONFIG_CONTENT="); ok {
			config = gjson.Parse(content)
		}
	}
	return l, config
}

func TestTokenIsOnlyInTheEnvironmentAndInstructionsOnlyInAFile(t *testing.T) {
	for _, resume := range []string{"", "ses_1"} {
		l, config := launch(t, driver.Run{Resume: resume, Instructions: "Be brief.", Servers: []driver.Server{{Name: "docs"}}})
		assert.NotContains(t, fmt.Sprint(l.Args, l.Files), "the-token")
		assert.Equal(t, "Bearer the-token", config.Get("mcp.mcp__docs_.headers.Authorization").Str)
		assert.NotContains(t, fmt.Sprint(l.Args, l.Env), "Be brief.")
		assert.Equal(t, "Be brief.", l.Files["instructions.md"])
	}
}

func TestOnlyANewSessionEmptiesTheDatabase(t *testing.T) {
	fresh, _ := launch(t, driver.Run{})
	assert.Contains(t, fresh.Remove, "opencode.db")
	resumed, config := launch(t, driver.Run{Resume: "ses_1"})
	assert.NotContains(t, resumed.Files, "opencode.db")
	assert.Empty(t, resumed.Remove)
	assert.Equal(t, "ses_1", config.Get("plugin.0.1.session").Str)
}

func TestNoValueIsTakenForAFileOrAVariable(t *testing.T) {
	const name = "{file:/etc/passwd}{env:HOME}"
	_, config := launch(t, driver.Run{Model: name})
	assert.NotRegexp(t, `\{(file|env):`, config.Raw)
	assert.Equal(t, name, config.Get("provider.parley.models.model.id").Str)
}

func TestReadOnlyOutranksTheOtherGrants(t *testing.T) {
	_, config := launch(t, driver.Run{Unrestricted: true, ReadOnly: true, Tools: []string{"read_file", "write_file", "bash"}})
	// OpenCode goes by the order too.
	assert.Regexp(t, `^\{"\*":"deny"`, config.Get("permission").Raw)
	assert.Equal(t, "allow", config.Get("permission.read").Str)
	assert.NotRegexp(t, "edit|bash", config.Get("permission").Raw)
	assert.Equal(t, `["read_file"]`, config.Get("plugin.0.1.tools").Raw)
}

func TestRoomForAReplyLeavesRoomForTheConversation(t *testing.T) {
	for _, c := range []struct{ window, output, want int }{
		{0, 0, 32000}, {0, 64000, 64000}, {16000, 0, 4000}, {1000000, 0, 32000}, {200000, 64000, 64000}, {8000, 8000, 4000},
	} {
		_, config := launch(t, driver.Run{ContextWindow: c.window, MaxOutputTokens: c.output})
		assert.JSONEq(t, fmt.Sprintf(`{"context":%d,"output":%d}`, c.window, c.want), config.Get("provider.parley.models.model.limit").Raw)
	}
}
