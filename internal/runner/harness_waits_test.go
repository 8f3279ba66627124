package runner

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/harness/codex"
	"parley.dev/parley/internal/runner/harness/driver"
)

// A CLI's program is looked for in the sandbox, which a checkout holds.
func TestACloneForACLIHarnessHoldsUpNoCancelAndNoSwitch(t *testing.T) {
	kind, _ := catalog.Find(catalog.Codex)
	bin := t.TempDir()
	// No turn gets as far as running the program.
	require.NoError(t, os.Symlink("/bin/false", filepath.Join(bin, kind.Binary)))
	s := newSession(t).withWorkspace("PATH=" + bin + ":" + os.Getenv("PATH"))
	s.drivers = map[string]driver.Driver{catalog.Codex: codex.Driver{}}
	s.want.Binding.Harness, s.want.Binding.Git = &link.Harness{Type: catalog.Codex}, stuckRepository(t)
	s.want.Binding.Providers[0].API = link.Responses
	s.apply()
	s.cloning()

	assert.Equal(t, "one", turnOf(s.send("one").Journal, "one").Name)
	s.cancel("one")
	assert.Equal(t, conversation.Cancelled, s.finished("one").Reason)
	assert.Nil(t, s.cloning().Problem)

	s.want.Binding = s.agent("second", "primary")
	s.nextTurnWorks()
}
