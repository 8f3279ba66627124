package mover

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/manager/bucket"
)

// Discard deletes a session's unfinished snapshots, and those whose journal ends at or before an event. While the session
// has a pod, that event is the one given when the job began.
func (m *Mover) Discard(ctx context.Context, session *v1alpha1.AgentSession, through int64) State {
	key, folder, journalID := client.ObjectKeyFromObject(session), folderOf(session), session.Status.JournalID
	return m.do(ctx, session, task{
		id: fmt.Sprint("discard/", session.Status.PodName != ""), operation: OperationDiscard,
		run: func(ctx context.Context, _ *atomic.Int64) (*bucket.Manifest, error) {
			began := time.Now()
			ids, err := m.outdated(ctx, folder, journalID, through)
			if err != nil {
				return nil, err
			}
			// A manager that has lost its lease may be far behind. What was listed before the session is seen awake is not needed.
			var now v1alpha1.AgentSession
			if err := m.Live.Get(ctx, key, &now); err != nil {
				return nil, fmt.Errorf("%w: %w", errCluster, err)
			}
			if now.UID != folder.Session || now.Status.HibernationState() != v1alpha1.HibernationAwake {
				return nil, fmt.Errorf("%w: the session is no longer awake", errCluster)
			}
			for _, id := range ids {
				if err := m.Bucket.Delete(ctx, folder, id); err != nil {
					return nil, err
				}
			}
			m.Meter.Moved(key.Namespace, OperationDiscard, 0, time.Since(began))
			return nil, nil
		},
	})
}

func (m *Mover) outdated(ctx context.Context, folder bucket.Folder, journalID string, through int64) (outdated []string, err error) {
	ids, err := m.Bucket.Snapshots(ctx, folder)
	for _, id := range ids {
		switch manifest, err := m.Bucket.ManifestOf(ctx, folder, id); {
		case errors.Is(err, bucket.ErrMissing):
			outdated = append(outdated, id)
		case isAny(err, bucket.ErrDamaged, bucket.ErrTooNew):
			// It cannot be told what it holds.
		case err != nil:
			return nil, err
		case manifest.JournalID == journalID && manifest.JournalSeq <= through:
			outdated = append(outdated, id)
		}
	}
	return outdated, err
}
