package mover

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/manager/bucket"
	"parley.dev/parley/internal/manager/dialer"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/protocol/snapshot"
)

const maxAnswerBytes = 64 << 10

// Find looks for the snapshot that a session's spec.storage.existingSnapshot names, and checks that the session may have it.
func (m *Mover) Find(ctx context.Context, session *v1alpha1.AgentSession) State {
	folder, owner := bucket.Folder{Namespace: session.Namespace, Session: session.Spec.Storage.ExistingSnapshot}, session.Spec.Owner
	return m.do(ctx, session, task{
		id: "find", operation: OperationRestore,
		run: func(ctx context.Context, _ *atomic.Int64) (*bucket.Manifest, error) {
			record, err := m.Bucket.Record(ctx, folder)
			if err != nil {
				return nil, nothingToAdopt(err)
			}
			if err := checkOwner(record.Owner, owner); err != nil {
				return nil, err
			}
			var holder v1alpha1.AgentSession
			key := types.NamespacedName{Namespace: folder.Namespace, Name: record.Name}
			if err := m.Live.Get(ctx, key, &holder); client.IgnoreNotFound(err) != nil {
				return nil, fmt.Errorf("%w: %w", errCluster, err)
			}
			if holder.UID == folder.Session {
				return nil, link.Problemf(v1alpha1.ReasonSnapshotInUse, "The snapshot belongs to session %q. Fork that session, or set its "+
					"storage.retentionPolicy to Retain, and delete it once its status.retentionPolicy says so.", holder.Name)
			}
			manifest, err := m.Bucket.Latest(ctx, folder)
			if err != nil {
				return nil, nothingToAdopt(err)
			}
			if err := checkOwner(manifest.Owner, owner); err != nil {
				return nil, err
			}
			// The snapshot may be about to be collected, by a sweep that began before this session existed.
			return manifest, m.Bucket.Unmark(ctx, folder)
		},
	})
}

func checkOwner(snapshots, sessions string) error {
	if snapshots == "" || snapshots == sessions {
		return nil
	}
	return link.Problemf(v1alpha1.ReasonSnapshotInUse,
		"The snapshot holds a private session of %q, so only a session with that spec.owner can use it.", snapshots)
}

// wanted is the snapshot that a session's status records.
type wanted struct {
	namespace, owner string
	snapshot         v1alpha1.Snapshot
	journalID        string
	journalSeq       int64
}

func wantedBy(session *v1alpha1.AgentSession) wanted {
	status := &session.Status
	return wanted{session.Namespace, session.Spec.Owner, *status.Snapshot(), status.JournalID, status.JournalSequence}
}

func (m *Mover) manifestOf(ctx context.Context, w wanted) (*bucket.Manifest, error) {
	manifest, err := m.Bucket.Manifest(ctx, w.namespace, &w.snapshot)
	if err != nil {
		return nil, err
	}
	if manifest.JournalID != w.journalID || manifest.JournalSeq < w.journalSeq {
		return nil, fmt.Errorf("snapshot %s %w: it has %d events of journal %s, and the session had %d of journal %s",
			manifest.ID, errStale, manifest.JournalSeq, manifest.JournalID, w.journalSeq, w.journalID)
	}
	return manifest, checkOwner(manifest.Owner, w.owner)
}

// Check makes sure that the snapshot in a session's status is there, before a volume is made for it.
func (m *Mover) Check(ctx context.Context, session *v1alpha1.AgentSession) State {
	w := wantedBy(session)
	return m.do(ctx, session, task{
		id: fmt.Sprint("check/", session.Status.ClaimName, w), operation: OperationRestore,
		run: func(ctx context.Context, _ *atomic.Int64) (*bucket.Manifest, error) { return m.manifestOf(ctx, w) },
	})
}

// Restore fills the volume of a session's pod from the snapshot in its status, unless that has been done.
func (m *Mover) Restore(ctx context.Context, session *v1alpha1.AgentSession, pod dialer.Target) State {
	w := wantedBy(session)
	return m.do(ctx, session, task{
		id: fmt.Sprint("restore/", pod, w), operation: OperationRestore,
		run: func(ctx context.Context, moved *atomic.Int64) (*bucket.Manifest, error) {
			// The pod is asked first. Under a restored etcd, it may have the only copy.
			if done, err := restored(m.sendWhenReady(ctx, pod, http.MethodGet, snapshot.RestoreRoute, nil)); done || err != nil {
				return nil, err
			}
			manifest, err := m.manifestOf(ctx, w)
			if err != nil {
				return nil, err
			}
			began := time.Now()
			if err := m.fill(ctx, manifest, pod, moved); err != nil {
				return nil, err
			}
			m.Meter.Moved(w.namespace, OperationRestore, manifest.Volume.Bytes, time.Since(began))
			return nil, nil
		},
	})
}

func (m *Mover) fill(ctx context.Context, manifest *bucket.Manifest, pod dialer.Target, moved *atomic.Int64) error {
	ctx, bytes, stop := newFlow(ctx, moved)
	defer stop()
	volume := m.Bucket.Read(ctx, manifest, manifest.Volume)
	bytes.source = volume
	// The transport closes the body when it has finished reading, which may be after it has returned.
	body := struct {
		io.Reader
		io.Closer
	}{bytes, volume}
	done, err := restored(m.send(ctx, pod, http.MethodPost, snapshot.RestoreRoute, body))
	if done {
		return nil
	}
	return cmp.Or(bytes.sourceError(), err, fmt.Errorf("%w: it has not restored the volume", errPod))
}

// restored reads an answer of snapshot.RestoreRoute.
func restored(response *http.Response, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	var answer snapshot.Restore
	if err := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(&answer); err != nil {
		return false, fmt.Errorf("%w: %w", errPod, err)
	}
	if answer.Refusal != nil {
		return false, answer.Refusal
	}
	return answer.Done, nil
}
