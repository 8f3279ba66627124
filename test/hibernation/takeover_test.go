package hibernation

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
)

func TestAnAdopterThatNeverWakesOutlastsTheSnapshotThatItAdopted(t *testing.T) {
	c := suite.Parallel(t)
	old := hibernated(c, retention(v1alpha1.RetentionRetain))
	source, transcript := old.Get(), old.Transcript()
	c.Delete(source)

	heir := c.Session("heir", "a", adopting(source), retention(v1alpha1.RetentionRetain), func(spec *sessionSpec) { spec.Suspend = true })
	own := heir.Await("its own copy", func(got *status) bool { return got.RetentionPolicy == v1alpha1.RetentionRetain })
	require.Equal(t, heir.Get().UID, own.Snapshot().Session)
	assert.Empty(t, heir.Claims())
	for _, key := range keys(c, folderOf(source)) {
		require.NoError(t, objects.Delete(t.Context(), key))
	}
	assert.Equal(t, transcript, heir.Transcript())

	retained := heir.Get()
	c.Delete(retained)
	next := c.Session("next", "a", adopting(retained), scenario.Turn("read", "run: cat note"))
	assert.Equal(t, "kept\n", next.Completed("read").Output)
}
