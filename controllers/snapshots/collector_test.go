package snapshots

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
	"gocloud.dev/blob/memblob"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/manager/bucket"
)

const week = 7 * 24 * time.Hour

// cluster gives the wrong answers that a real API server cannot be made to give. It lists one session on a page.
// test/hibernation runs the collector against a real one.
type cluster struct {
	crd             metav1.ObjectMeta
	sessions        []v1alpha1.AgentSession
	short           bool
	listErr, getErr error
	onList          func()
}

func (c *cluster) Get(_ context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	if crd, ok := object.(*metav1.PartialObjectMetadata); ok {
		crd.ObjectMeta = c.crd
		return nil
	}
	for i := range c.sessions {
		if client.ObjectKeyFromObject(&c.sessions[i]) == key {
			c.sessions[i].DeepCopyInto(object.(*v1alpha1.AgentSession))
			return nil
		}
	}
	if c.getErr != nil {
		return c.getErr
	}
	return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
}

func (c *cluster) List(_ context.Context, list client.ObjectList, options ...client.ListOption) error {
	c.onList()
	page, at := list.(*v1alpha1.AgentSessionList), len(new(client.ListOptions).ApplyOptions(options).Continue)
	if c.short || at == len(c.sessions) {
		return c.listErr
	}
	page.Items, page.Continue = c.sessions[at:at+1], strings.Repeat("+", at+1)
	return nil
}

// world has a bystander in the cluster, and in the bucket the snapshot of a session "s" that has been deleted.
type world struct {
	*cluster
	t         *testing.T
	objects   *blob.Bucket
	collector *Collector
	folder    bucket.Folder
	now       time.Time
	collected int
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, cluster: &cluster{crd: metav1.ObjectMeta{UID: "ours"}, onList: func() {}}, objects: memblob.OpenBucket(nil)}
	w.folder, w.now = bucket.Folder{Namespace: "team", Session: uuid.NewUUID()}, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	w.restart()
	w.add("bystander", uuid.NewUUID())
	w.record(bucket.Record{Installation: "ours", Name: "s"})
	w.put("first/volume-000000", "files")
	w.put("first/manifest.json", `{"format": 1}`)
	return w
}

func (w *world) restart() {
	w.collector = &Collector{Bucket: bucket.New(w.objects), Live: w.cluster, Grace: week}
}

func (w *world) add(name string, uid types.UID) *v1alpha1.AgentSession {
	w.sessions = append(w.sessions, v1alpha1.AgentSession{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, UID: uid}})
	return &w.sessions[len(w.sessions)-1]
}

func (w *world) key(name string) string { return "team/" + string(w.folder.Session) + "/" + name }

func (w *world) put(name, text string) {
	require.NoError(w.t, w.objects.WriteAll(w.t.Context(), w.key(name), []byte(text), nil))
}

func (w *world) record(record bucket.Record) {
	require.NoError(w.t, w.collector.Bucket.PutRecord(w.t.Context(), w.folder, record))
}

func (w *world) sweepAfter(pause time.Duration) error {
	w.now = w.now.Add(pause)
	collected, err := w.collector.sweep(w.t.Context(), w.now)
	w.collected += collected
	return err
}

func (w *world) keptAfter(pause time.Duration) bool {
	require.NoError(w.t, w.sweepAfter(pause))
	return w.kept()
}

func (w *world) kept() bool {
	exists, err := w.objects.Exists(w.t.Context(), w.key("first/volume-000000"))
	require.NoError(w.t, err)
	return exists
}

func (w *world) empty() bool {
	left, _, err := w.objects.ListPage(w.t.Context(), blob.FirstPageToken, 1, nil)
	require.NoError(w.t, err)
	return len(left) == 0
}

func TestASnapshotGoesAWeekAfterItsSessionWasFirstFoundGone(t *testing.T) {
	w := newWorld(t)
	require.True(t, w.keptAfter(0))
	w.restart()
	require.True(t, w.keptAfter(week-time.Second))
	assert.False(t, w.keptAfter(time.Second))
	assert.True(t, w.empty())
	assert.Equal(t, 1, w.collected)
}

// Each of these comes about only after the mark was made, which is the last moment at which it must still save the snapshot.
func TestASnapshotIsKept(t *testing.T) {
	refused := errors.New("refused")
	for name, c := range map[string]struct {
		change func(w *world)
		fails  bool
	}{
		"while its session exists":      {change: func(w *world) { w.add("s", w.folder.Session) }},
		"when the list comes short":     {change: func(w *world) { w.add("s", w.folder.Session); w.short = true }},
		"for a session from a backup":   {change: func(w *world) { w.add("s", "new") }},
		"for a session that adopts it":  {change: func(w *world) { w.add("heir", "new").Spec.Storage.ExistingSnapshot = w.folder.Session }},
		"when it is retained":           {change: func(w *world) { w.record(bucket.Record{Installation: "ours", Name: "s", Retain: true}) }},
		"after a reinstall":             {change: func(w *world) { w.crd.UID = "next" }},
		"through a reinstall mid-sweep": {change: func(w *world) { w.onList = func() { w.crd.UID = "next" } }},
		"outside the served namespaces": {change: func(w *world) { w.collector.Namespaces = []string{"other"} }},
		"when its record is damaged":    {change: func(w *world) { w.put("record.json", "{") }},
		"when its record is too new":    {change: func(w *world) { w.put("record.json", `{"format": 2, "installation": "ours", "name": "s"}`) }},
		"when its manifest is too new":  {change: func(w *world) { w.put("first/manifest.json", `{"format": 2}`) }, fails: true},
		"when the list fails":           {change: func(w *world) { w.listErr = refused }, fails: true},
		"when the session's read fails": {change: func(w *world) { w.getErr = refused }, fails: true},
		"while Parley is being removed": {change: func(w *world) { w.crd.DeletionTimestamp = &metav1.Time{Time: w.now} }, fails: true},
		"for a session whose status names it": {change: func(w *world) {
			w.add("renamed", "new").Status.Hibernation = &v1alpha1.HibernationStatus{Snapshot: &v1alpha1.Snapshot{Session: w.folder.Session}}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			require.True(t, w.keptAfter(0))
			c.change(w)
			err := w.sweepAfter(week)
			assert.Equal(t, c.fails, err != nil, "%v", err)
			for range 3 {
				_ = w.sweepAfter(week) // only the first outcome is the same in every case
			}
			assert.True(t, w.kept())
			assert.Zero(t, w.collected)
		})
	}
}

func TestOnlyItsOwnerCanHoldOnToAPrivateSnapshot(t *testing.T) {
	for _, name := range []string{"s", "heir"} {
		for owner, kept := range map[string]bool{"alice": true, "bob": false, "": false} {
			w := newWorld(t)
			w.record(bucket.Record{Installation: "ours", Name: "s", Owner: "alice"})
			spec := &w.add(name, "new").Spec
			if spec.Owner = owner; name == "heir" {
				spec.Storage.ExistingSnapshot = w.folder.Session
			}
			require.True(t, w.keptAfter(0))
			assert.Equal(t, kept, w.keptAfter(week), "%s of %q", name, owner)
		}
	}
}

func TestAShortListOnlyStartsAWeekThatTheNextListEnds(t *testing.T) {
	w := newWorld(t)
	w.add("heir", "new").Spec.Storage.ExistingSnapshot = w.folder.Session
	for range 4 {
		w.short = !w.short
		require.True(t, w.keptAfter(week))
	}
	w.sessions = nil
	require.True(t, w.keptAfter(week))
	assert.False(t, w.keptAfter(week))
}

func TestAnInstallationKeepsWhatAnotherOnesSessionUses(t *testing.T) {
	w := newWorld(t)
	other := newWorld(t)
	other.objects, other.crd.UID = w.objects, "theirs"
	other.restart()
	other.add("moved", "new").Status.Hibernation = &v1alpha1.HibernationStatus{Snapshot: &v1alpha1.Snapshot{Session: w.folder.Session}}
	for range 3 {
		require.True(t, w.keptAfter(week))
		require.NoError(t, other.sweepAfter(week))
	}
}

func TestTheMarkOfAFolderThatWasRemovedByHandGoesToo(t *testing.T) {
	w := newWorld(t)
	require.True(t, w.keptAfter(0))
	for _, name := range []string{"record.json", "first/manifest.json", "first/volume-000000"} {
		require.NoError(t, w.objects.Delete(t.Context(), w.key(name)))
	}
	require.False(t, w.empty())
	require.NoError(t, w.sweepAfter(week))
	assert.True(t, w.empty())
}
