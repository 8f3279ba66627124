package runner

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/attachment"
)

func TestARunnerThatWakesCollectsOnlyWhatNoTurnNames(t *testing.T) {
	s := newSession(t)
	store, refs := &attachment.Store{Dir: s.attachments}, map[string]conversation.FileRef{}
	for _, name := range []string{"journal", "spec", "unnamed"} {
		stored, err := store.Put(strings.NewReader(name))
		require.NoError(t, err)
		refs[name] = conversation.FileRef{Name: name, Digest: stored.Digest}
	}
	naming := func(name string) []link.Turn {
		return []link.Turn{{Name: name, Prompt: name, Attachments: []conversation.FileRef{refs[name]}}}
	}
	s.want.Turns = naming("journal")
	journalID := s.apply().Journal.ID
	require.Equal(t, conversation.Done, s.finished("journal").Reason)
	s.stop()

	require.NoError(t, os.Remove(store.Path(refs["journal"])), "a crash may lose a link")
	files, err := filepath.Glob(filepath.Join(s.attachments, ".*"))
	require.NoError(t, err)
	for _, file := range files {
		require.NoError(t, os.Chtimes(file, time.Time{}, time.Now().Add(-live.UploadLifetime)))
	}
	s.want.JournalID, s.want.Turns = journalID, naming("spec")
	s.apply()
	assert.Equal(t, conversation.Done, s.finished("spec").Reason)
	assert.FileExists(t, store.Path(refs["journal"]))
	_, err = store.Describe(refs["journal"].Digest)
	require.NoError(t, err)
	_, err = store.Describe(refs["unnamed"].Digest)
	require.ErrorIs(t, err, fs.ErrNotExist)
	assert.Zero(t, s.runner.Attachments.Expiry())

	s.want.Turns = naming("unnamed")
	s.apply()
	rejected := s.finished("unnamed")
	assert.Equal(t, conversation.Rejected, rejected.Reason)
	assert.Contains(t, rejected.Message, `does not have attachment "unnamed"`)
}
