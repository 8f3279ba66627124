package server_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/sandbox"
)

func TestAWriteThatBreaksAHardLinkSaysSo(t *testing.T) {
	b := start(t)
	for _, change := range []any{sandbox.WriteFile{Path: "a", Content: "new"}, sandbox.EditFile{Path: "a", OldText: "old", NewText: "new"}} {
		assert.NotContains(t, b.ok(sandbox.WriteFile{Path: "a", Content: "old"}), "link")
		require.NoError(t, os.Link(b.path("a"), b.path("b")))

		assert.Contains(t, b.ok(change), "It had 1 other hard link(s), which keep the old content")

		for name, want := range map[string]string{"a": "new", "b": "old"} {
			content, err := os.ReadFile(b.path(name))
			require.NoError(t, err)
			assert.Equal(t, want, string(content))
		}
		require.NoError(t, os.Remove(b.path("b")))
	}
}
