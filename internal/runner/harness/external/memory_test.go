package external_test

import (
	"io/fs"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/harness/harnesstest"
)

func TestAMemoryReachesTheModelAndNeverTheProgramsFiles(t *testing.T) {
	onEach(t, func(t *testing.T, s *harnesstest.Session) {
		s.Want.Binding.Identity.Memory, s.Want.Binding.Memory = "personal", &link.MemoryConfig{MaxEntries: 9, MaxBytes: 999}
		s.Want.Memory.Stores = []link.Store{{Name: "personal", Entries: []link.MemoryEntry{{Target: "user", Content: `Keeps "bees"`}}}}
		s.Answer("One.")
		assert.Contains(t, s.LastRequest().System, `Keeps "bees"`)

		unscoped := *s.Want.Binding
		unscoped.Identity.Memory = "own"
		s.Want.Binding = &unscoped
		s.Answer("Two.")
		assert.NotContains(t, s.LastRequest().System, "bees")

		s.Stop()
		state := os.DirFS(s.State())
		require.NoError(t, fs.WalkDir(state, ".", func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			content, err := fs.ReadFile(state, path)
			assert.NotContains(t, string(content), "Your memory, from earlier sessions", path)
			return err
		}))
	})
}
