package hibernation

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
	"parley.dev/parley/test/seaweed"
)

// The names of the objects of a small session.
const record, volume, history, manifest = "record.json", "volume-000000", "history-000000", "manifest.json"

// holdAt stops the first request of a kind that the session's hibernation makes, and waits for it.
func holdAt(s *scenario.Session, method, key string, begin func()) *seaweed.Fault {
	s.T.Helper()
	held := during(s.Case, store.Hold(method, folderOf(s.Get()), key))
	begin()
	s.Until(method+" "+key, func() bool { return held.Hits() > 0 })
	return held
}

func holdSaveAt(s *scenario.Session, method, key string) *seaweed.Fault {
	return holdAt(s, method, key, func() { s.Edit(scenario.HibernateSoon) })
}

func TestATurnEndsASaveAtAnyStepAndDoesNotWaitForTheBucket(t *testing.T) {
	t.Parallel()
	for name, step := range map[string]struct{ method, key string }{
		"writing the record":    {"PUT", record},
		"writing the volume":    {"PUT", volume},
		"writing the history":   {"PUT", history},
		"reading it back":       {"GET", volume},
		"writing the manifest":  {"PUT", manifest},
		"checking the manifest": {"GET", manifest},
	} {
		t.Run(name, func(t *testing.T) {
			c := suite.Parallel(t)
			c.Agent("a")
			s := withNote(c.Session("s", "a"))
			claim := s.Claims()[0]
			held := holdSaveAt(s, step.method, step.key)
			require.Nil(t, s.Get().Status.Snapshot())

			s.Edit(scenario.StayAwake, scenario.Turn("wins", "run: cat note"))
			assert.Equal(t, "kept\n", s.Completed("wins").Output)
			held.End()
			s.AwaitHibernation("")
			assert.Equal(t, claim.UID, s.Claims()[0].UID)
			assert.Empty(t, snapshotKeys(c, s.Get()))
		})
	}
}

func TestAReadOrAPostEndsASaveToo(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	s := withNote(c.Session("s", "a"))
	claim := s.Claims()[0]
	held := holdSaveAt(s, "PUT", history)
	assert.Equal(t, "kept\n", readNote(s))

	earlier := held.Hits()
	s.ForgetReaders()
	c.Until("the next save", func() bool { return held.Hits() > earlier })
	_, err := s.Handle().Post(c.Context(), v1alpha1.Turn{Name: "posted", Prompt: "run: cat note"})
	require.NoError(t, err)
	assert.Equal(t, "kept\n", s.Completed("posted").Output)
	assert.Equal(t, claim.UID, s.Claims()[0].UID)
}

func TestATurnDoesNotWaitForAClaimThatIsSlowToGo(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	s := withNote(c.Session("s", "a"))
	const slow = "example.com/slow"
	old := s.Get().Status.ClaimName
	require.NoError(t, scenario.Update(c, old, func(claim *corev1.PersistentVolumeClaim) { controllerutil.AddFinalizer(claim, slow) }))
	s.Edit(scenario.HibernateSoon)
	s.AwaitHibernation(v1alpha1.HibernationReleasing)

	s.Edit(scenario.StayAwake)
	stillHasItsNote(s)
	assert.NotEqual(t, old, s.Get().Status.ClaimName)
	require.NoError(t, scenario.Update(c, old, func(claim *corev1.PersistentVolumeClaim) { controllerutil.RemoveFinalizer(claim, slow) }))
	c.Until("the old claim to go", func() bool { return len(s.Claims()) == 1 })
}

func TestAWakeShowsItsProgressAndTakesMoreTurnsAndReads(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	s := withNote(c.Session("s", "a"))
	s.Shell("head -c 3000000 /dev/urandom > large")
	s.Hibernate()
	held := holdAt(s, "GET", "volume-000001", func() { s.Edit(scenario.Turn("first", "run: echo first >> note")) })
	c.Until("the progress", func() bool {
		return s.AwaitCondition(v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonRestoring) ==
			"Restoring the session from the bucket: 2.0 MiB of 2.9 MiB."
	})

	s.Edit(scenario.Turn("second", "run: cat note; wc -c < large"))
	assert.Contains(t, s.Transcript(), "user: run: "+writeNote)
	assert.Len(t, c.Requests("a"), 4, "nothing runs on half of a volume")
	// What the runner has written so far must not pass for the session.
	require.True(t, cluster.KillContainer(c.Key(s.Pod().Name), v1alpha1.ContainerRunner))
	held.End()
	assert.Equal(t, "kept\nfirst\n3000000\n", s.Completed("second").Output)
}

func TestASuspensionEndsAWakeAndKeepsTheSnapshot(t *testing.T) {
	s := hibernated(suite.Parallel(t))
	snapshot := s.Get().Status.Snapshot()
	held := holdAt(s, "GET", volume, func() { s.Edit(scenario.Turn("waiting", "run: cat note")) })
	s.Edit(scenario.Suspend(true))
	assert.Equal(t, snapshot, s.AwaitHibernation(v1alpha1.HibernationHibernated).Snapshot())
	assert.Empty(t, s.Claims())
	held.End()
	s.Edit(scenario.Suspend(false))
	assert.Equal(t, "kept\n", s.Completed("waiting").Output)
}

func TestTurnsRunWhileTheBucketIsStillBeingCleared(t *testing.T) {
	s := hibernated(suite.Parallel(t))
	held := holdAt(s, "DELETE", "", func() { stillHasItsNote(s) })
	s.Shell("echo more >> note")
	assert.Equal(t, v1alpha1.HibernationAwake, s.Get().Status.HibernationState())
	held.End()
	s.Hibernate()
	assert.Equal(t, "kept\nmore\n", s.Shell("cat note"))
}

// hasNoCredential looks in the pod's spec and on its volume. Only the session's own pod may mount a Secret, the model's.
func hasNoCredential(s *scenario.Session) {
	s.T.Helper()
	pod := s.RunningPod()
	spec, err := json.Marshal(pod)
	require.NoError(s.T, err)
	places := map[string][]byte{"the spec": spec}
	require.NoError(s.T, filepath.WalkDir(volumeOf(s), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			places[path], _ = os.ReadFile(path) // a restore may have moved it
		}
		return nil
	}))
	for place, content := range places {
		for _, secret := range []string{store.AccessKey, store.SecretKey} {
			assert.NotContains(s.T, string(content), secret, place)
		}
	}
	for _, volume := range pod.Spec.Volumes {
		assert.Nil(s.T, volume.Secret, volume.Name)
		if volume.Projected != nil {
			for _, source := range volume.Projected.Sources {
				assert.True(s.T, source.Secret == nil || source.Secret.Name == "model" && s.Get().Status.PodName != "", "%+v", source)
			}
		}
	}
}

func TestNoPodHasTheBucketsCredentialsAndThePackerHasNoKeyAtAll(t *testing.T) {
	c := suite.Parallel(t)
	c.SetKey("model", "the-models-key")
	c.Agent("a", scenario.KeyFrom("model"))
	s := withNote(c.Session("s", "a"))
	held := holdSaveAt(s, "PUT", history)
	hasNoCredential(s)
	held.End()
	s.Hibernate()

	held = holdAt(s, "GET", volume, func() { s.Edit(scenario.Turn("look", "run: env")) })
	hasNoCredential(s)
	held.End()
	environment := s.Completed("look").Output
	hasNoCredential(s)
	logs, err := cluster.Logs(c.Namespace)
	require.NoError(t, err)
	for _, secret := range []string{store.AccessKey, store.SecretKey} {
		assert.NotContains(t, environment+logs, secret)
	}
}
