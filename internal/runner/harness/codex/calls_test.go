package codex_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/runner/harness/codex"
	"parley.dev/parley/internal/runner/harness/driver"
	"parley.dev/parley/internal/runner/tools/autoapprove"
)

func classify(t *testing.T, name, arguments string) driver.Action {
	var input driver.Input
	require.NoError(t, json.Unmarshal([]byte(arguments), &input))
	return codex.Driver{}.Classify(&driver.Run{Workspace: "/workspace"}, name, input)
}

func TestOnlyAPlainCommandCanBeAutoApproved(t *testing.T) {
	for arguments, line := range map[string]*autoapprove.Line{
		`{"cmd":"ls","workdir":"/workspace","login":false,"yield_time_ms":9}`: {Text: "ls"},
		`{"cmd":"ls","workdir":"sub"}`:                                        {Text: "ls", Elsewhere: true},
		`{"cmd":"ls","shell":"./mine"}`:                                       nil,
		`{"cmd":"ls","login":true}`:                                           nil,
		`{"cmd":"ls","tty":true}`:                                             nil,
		`{"cmd":"ls","CMD":"rm x"}`:                                           nil,
		`{"cmd":["ls"]}`:                                                      nil,
		`{"cmd":"apply_patch x"}`:                                             nil,
	} {
		assert.Equal(t, line, classify(t, "exec_command", arguments).Line, arguments)
	}
}

func TestWritingToACommandIsRunningOneAndAnUnknownToolHasNoRights(t *testing.T) {
	assert.Equal(t, driver.Action{Tool: "bash"}, classify(t, "write_stdin", `{"session_id":1,"chars":"ls\n"}`))
	assert.True(t, classify(t, "write_stdin", `{"session_id":1,"chars":""}`).Inert)
	assert.Equal(t, driver.Action{LikeShell: true},
		classify(t, "multi_agent_v1.spawn_agent", `{"items":[{"type":"local_image","path":"/etc/a.png"}]}`))
	assert.Zero(t, classify(t, "other.exec_command", `{"cmd":"ls"}`))
}
