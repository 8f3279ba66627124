package hibernation

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
	"parley.dev/parley/test/scenario"
)

func retention(policy v1alpha1.RetentionPolicy) func(*sessionSpec) {
	return func(spec *sessionSpec) { spec.Storage.RetentionPolicy = policy }
}

func adopting(source *v1alpha1.AgentSession) func(*sessionSpec) {
	return func(spec *sessionSpec) { spec.Storage.ExistingSnapshot = source.UID }
}

func changeRetention(s *scenario.Session, policy v1alpha1.RetentionPolicy) {
	s.Edit(retention(policy))
	s.Await("the retention", func(got *status) bool { return got.RetentionPolicy == policy })
}

func TestANewSessionAdoptsARetainedSnapshotOnceItsSessionIsGone(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	first := scenario.Turn("first", "run: echo once >> log")
	old := c.Session("old", "a", first, retention(v1alpha1.RetentionRetain))
	old.Completed("first")
	kept := old.Hibernate()
	assert.Equal(t, v1alpha1.RetentionRetain, kept.RetentionPolicy)
	assert.Empty(t, old.Claims(), "it is the snapshot that is retained")
	source, events := old.Get(), old.Events(parley.LogOptions{})
	before := snapshotKeys(c, source)

	heir := c.Session("heir", "a", first, adopting(source))
	assert.Contains(t, heir.AwaitStall(v1alpha1.ReasonSnapshotInUse), `session "old"`)
	assert.Empty(t, heir.Claims())
	c.Delete(source)

	assert.Equal(t, "once\n", heir.Shell("cat log"))
	assert.Equal(t, kept.JournalID, heir.Get().Status.JournalID)
	assert.Equal(t, kept.Turn("first").FinishedAt, heir.Completed("first").FinishedAt)
	assert.Equal(t, events, heir.Events(parley.LogOptions{})[:len(events)])

	assert.Equal(t, heir.Get().UID, heir.Hibernate().Snapshot().Session)
	assert.Equal(t, "once\n", heir.Shell("cat log"))
	heir.AwaitHibernation("")
	assert.Equal(t, before, snapshotKeys(c, source), "adoption copies")
}

func TestAPrivateSessionsSnapshotIsOnlyEverItsOwners(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	alice := c.Grant("parley-user", "alice")
	c.Grant("parley-user", "bob")
	s := c.Private("s", "a", "alice", retention(v1alpha1.RetentionRetain))
	_, err := alice.Session("s").Ask(c.Context(), "A secret.")
	require.NoError(t, err)
	s.Hibernate()
	source := s.Get()
	c.Delete(source)

	for _, other := range []*scenario.Session{c.Private("s", "a", "bob", adopting(source)), c.Session("ownerless", "a", adopting(source))} {
		assert.Contains(t, other.AwaitStall(v1alpha1.ReasonSnapshotInUse), `a private session of "alice"`)
		_, body := other.Live("transcript")
		assert.NotContains(t, body, "A secret.")
		assert.Empty(t, other.Claims())
	}
	elsewhere := suite.Alone(t)
	elsewhere.Agent("a", scenario.NoWorkspace)
	elsewhere.Grant("parley-user", "alice")
	advice := elsewhere.Private("s", "a", "alice", adopting(source)).AwaitStall(v1alpha1.ReasonSnapshotLost)
	assert.Contains(t, advice, "the metadata.uid of a session of this namespace")

	again := c.Private("again", "a", "alice", adopting(source))
	again.AwaitBound()
	assert.Contains(t, again.Transcript(), "user: A secret.")
}

func TestARetainedSessionsNewClaimIsRetainedToo(t *testing.T) {
	c := suite.Parallel(t)
	s := hibernated(c, retention(v1alpha1.RetentionRetain))
	stillHasItsNote(s)
	var claim corev1.PersistentVolumeClaim
	require.True(t, c.Exists(s.AwaitHibernation("").ClaimName, &claim))
	assert.Empty(t, claim.OwnerReferences)
}

func TestStatusPromisesARetentionOnlyOnceTheBucketHasIt(t *testing.T) {
	s := hibernated(suite.Parallel(t))
	held := holdAt(s, "PUT", record, func() { s.Edit(retention(v1alpha1.RetentionRetain)) })
	assert.NotEqual(t, v1alpha1.RetentionRetain, s.Get().Status.RetentionPolicy)
	held.End()
	changeRetention(s, v1alpha1.RetentionRetain)
	assert.Equal(t, v1alpha1.HibernationHibernated, s.Get().Status.HibernationState())
}

// asAnotherInstallations copies a session's folder to where another cluster's session of that name would have it.
func asAnotherInstallations(c *scenario.Case, session *v1alpha1.AgentSession) *v1alpha1.AgentSession {
	ours := c.MustKubectl("", "get", "crd", "agentsessions.parley.dev", "-o", "jsonpath={.metadata.uid}")
	other := session.DeepCopy()
	other.UID = uuid.NewUUID()
	// The record goes first, as it does in a save.
	for _, key := range append([]string{folderOf(session) + record}, snapshotKeys(c, session)...) {
		data, err := objects.ReadAll(c.T.Context(), key)
		require.NoError(c.T, err)
		if strings.HasSuffix(key, ".json") {
			data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte(ours), []byte(someUID)), []byte(session.UID), []byte(other.UID))
		}
		require.NoError(c.T, objects.WriteAll(c.T.Context(), folderOf(other)+strings.TrimPrefix(key, folderOf(session)), data, nil))
	}
	return other
}

const someUID = "01234567-89ab-cdef-0123-456789abcdef"

func TestOnlyTheSnapshotsOfThisInstallationsDeletedSessionsAreCollected(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	start := func(name string, policy v1alpha1.RetentionPolicy) *scenario.Session {
		return c.Session(name, "a", scenario.Turn("write", "run: "+writeNote), scenario.HibernateSoon, retention(policy))
	}
	const keep, drop = v1alpha1.RetentionRetain, v1alpha1.RetentionDelete
	alive, retained, released, expiring := start("alive", drop), start("retained", drop), start("released", keep), start("expiring", drop)
	for _, s := range []*scenario.Session{alive, retained, released, expiring} {
		s.AwaitHibernation(v1alpha1.HibernationHibernated)
	}
	changeRetention(retained, keep)
	changeRetention(released, drop)
	foreign := asAnotherInstallations(c, alive.Get())
	kept, collected := []*v1alpha1.AgentSession{alive.Get(), retained.Get(), foreign}, []*v1alpha1.AgentSession{released.Get(), expiring.Get()}
	for _, session := range collected {
		assert.Empty(t, session.Finalizers)
	}
	before := snapshotKeys(c, kept[0])

	c.Delete(retained.Get())
	c.Delete(released.Get())
	c.Until("the first to be collected", func() bool { return len(keys(c, folderOf(collected[0]))) == 0 })
	expiring.Edit(func(spec *sessionSpec) { spec.TTLAfterIdle = &metav1.Duration{Duration: time.Second} })
	c.Until("the TTL to delete a hibernated session", func() bool { return !c.Exists(expiring.Name, &v1alpha1.AgentSession{}) })
	c.Until("the second to be collected", func() bool { return len(keys(c, folderOf(collected[1]))) == 0 })

	assert.Empty(t, c.MustKubectl("", "get", "pods,pvc", "-o", "name"))
	for _, session := range kept {
		assert.Len(t, snapshotKeys(c, session), len(before), session.Name)
	}
	// After a restore of the cluster, this is how a session gets its snapshot back.
	stillHasItsNote(c.Session("restored", "a", adopting(foreign)))
}
