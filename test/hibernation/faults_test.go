package hibernation

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
	"parley.dev/parley/test/seaweed"
)

// contents is the objects of a snapshot, by their names in its folder.
type contents map[string][]byte

func snapshotFolder(session *v1alpha1.AgentSession) string {
	return folderOf(session) + session.Status.Snapshot().ID + "/"
}

func download(s *scenario.Session) contents {
	got, folder := contents{}, snapshotFolder(s.Get())
	for _, key := range keys(s.Case, folder) {
		data, err := objects.ReadAll(s.T.Context(), key)
		require.NoError(s.T, err)
		got[strings.TrimPrefix(key, folder)] = data
	}
	return got
}

// replace leaves the session's snapshot with exactly these objects.
func replace(s *scenario.Session, folder string, with contents) {
	for _, key := range keys(s.Case, folder) {
		if with[strings.TrimPrefix(key, folder)] == nil {
			require.NoError(s.T, objects.Delete(s.T.Context(), key))
		}
	}
	for name, data := range with {
		require.NoError(s.T, objects.WriteAll(s.T.Context(), folder+name, data, nil))
	}
}

// stallsUntil sends a turn that must wait for the session to be mended, and then find it whole.
func stallsUntil(s *scenario.Session, reason string, mend func()) (message string) {
	s.T.Helper()
	requests := len(s.Requests("a"))
	waiting := s.Send("run: cat note")
	message = s.AwaitStall(reason)
	assert.Len(s.T, s.Requests("a"), requests, "nothing ran")
	assert.NotNil(s.T, s.Get().Status.Snapshot())
	mend()
	assert.Equal(s.T, "kept\n", s.Completed(waiting).Output)
	assert.Len(s.T, s.Requests("a"), requests+2, "only the new turn ran")
	return message
}

func TestASpoiledSnapshotStallsTheSessionUntilItIsPutBack(t *testing.T) {
	t.Parallel()
	const lost = v1alpha1.ReasonSnapshotLost
	for name, test := range map[string]struct {
		spoil        func(contents)
		reason, says string
	}{
		"all is missing":     {func(c contents) { clear(c) }, lost, "is not in the bucket"},
		"a chunk is missing": {func(c contents) { delete(c, volume) }, lost, volume + " is not in the bucket"},
		"a bit has flipped": {func(c contents) {
			c[volume] = bytes.Clone(c[volume])
			c[volume][len(c[volume])/2] ^= 1
		}, lost, "cannot be used"},
		"a chunk is cut short": {func(c contents) { c[volume] = c[volume][:len(c[volume])-1] }, lost, "cannot be used"},
		"a later release wrote it": {func(c contents) {
			c[manifest] = bytes.Replace(c[manifest], []byte(`"format":1`), []byte(`"format":99`), 1)
		}, v1alpha1.ReasonSnapshotTooNew, "Upgrade Parley"},
	} {
		t.Run(name, func(t *testing.T) {
			s := hibernated(suite.Parallel(t))
			folder, whole := snapshotFolder(s.Get()), download(s)
			spoiled := maps.Clone(whole)
			test.spoil(spoiled)
			replace(s, folder, spoiled)
			assert.Contains(t, stallsUntil(s, test.reason, func() { replace(s, folder, whole) }), test.says)
		})
	}
}

func TestAnOlderSnapshotIsNeverTakenForTheLatest(t *testing.T) {
	s := hibernated(suite.Parallel(t))
	olderStatus, olderFolder, older := s.Get().Status.Snapshot(), snapshotFolder(s.Get()), download(s)
	s.Answer("A turn that the older snapshot lacks.")
	s.Hibernate()
	folder, latest := snapshotFolder(s.Get()), download(s)

	t.Log("The bucket is rolled back")
	replace(s, olderFolder, older)
	replace(s, folder, older)
	code, body := s.Live("transcript")
	assert.Equal(t, http.StatusServiceUnavailable, code, body)
	stallsUntil(s, v1alpha1.ReasonSnapshotLost, func() { replace(s, folder, latest) })

	t.Log("Status names the older snapshot")
	s.Hibernate()
	replace(s, olderFolder, older)
	s.Excused = "a snapshot is never replaced by another"
	latestStatus := s.Get().Status.Snapshot()
	name := func(snapshot *v1alpha1.Snapshot) {
		s.MustKubectl("", "patch", "agentsession", s.Name, "--subresource=status", "--type=merge", "-p",
			fmt.Sprintf("status: {hibernation: {snapshot: {id: %q, digest: %q}}}", snapshot.ID, snapshot.Digest))
	}
	name(olderStatus)
	assert.Contains(t, stallsUntil(s, v1alpha1.ReasonSnapshotLost, func() { name(latestStatus) }), "older than")
}

func cutDownloads(folder string) *seaweed.Fault { return store.CutDownloads(folder, 0) }

func TestASessionKeepsItsClaimAndWorksWhileTheBucketFails(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(folder string) *seaweed.Fault{
		"away": store.Away, "full": store.Full,
		"uploads are cut":        func(folder string) *seaweed.Fault { return store.CutUploads(folder, 1000) },
		"nothing can be checked": cutDownloads,
	} {
		t.Run(name, func(t *testing.T) {
			c := suite.Parallel(t)
			c.Agent("a")
			s := withNote(c.Session("s", "a"))
			claim := s.Claims()[0]
			fault := during(c, spoil(folderOf(s.Get())))
			s.Edit(scenario.HibernateSoon)
			keepsItsClaim(s, v1alpha1.ReasonBucketUnavailable)
			s.AwaitEvent(v1alpha1.ReasonBucketUnavailable)
			assert.Positive(t, metric(c, "parley_snapshot_failures_total operation=save reason=BucketUnavailable"))
			stillHasItsNote(s)
			assert.Equal(t, claim.UID, s.Claims()[0].UID)

			fault.End()
			s.Hibernate()
			assert.Equal(t, keys(c, snapshotFolder(s.Get())), snapshotKeys(c, s.Get()), "the failed attempts have left nothing")
			stillHasItsNote(s)
		})
	}
}

func TestAWakeWaitsForTheBucket(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(folder string) *seaweed.Fault{"away": store.Away, "downloads are cut": cutDownloads} {
		t.Run(name, func(t *testing.T) {
			c := suite.Parallel(t)
			s := hibernated(c)
			fault := during(c, spoil(folderOf(s.Get())))
			code, body := s.Live("transcript")
			assert.Equal(t, http.StatusServiceUnavailable, code, body)
			stallsUntil(s, v1alpha1.ReasonBucketUnavailable, fault.End)
			assert.Positive(t, metric(c, "parley_snapshot_failures_total operation=restore reason=BucketUnavailable"))
		})
	}
}
