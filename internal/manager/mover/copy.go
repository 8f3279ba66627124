package mover

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/manager/bucket"
)

// Copy puts the snapshot in a session's status, which is in another session's folder, into its own. It is tried once.
// The copy keeps its id, so an attempt overwrites what the one before it left.
func (m *Mover) Copy(ctx context.Context, session *v1alpha1.AgentSession) State {
	w, folder, record := wantedBy(session), folderOf(session), recordOf(session)
	return m.do(ctx, session, task{
		id: fmt.Sprint("copy/", w, record.Retain), operation: OperationSave, once: true,
		run: func(ctx context.Context, _ *atomic.Int64) (*bucket.Manifest, error) {
			began := time.Now()
			source, err := m.manifestOf(ctx, w)
			if err != nil {
				return nil, err
			}
			if err := m.putRecord(ctx, folder, record); err != nil {
				return nil, err
			}
			own := *source
			own.Session, own.Owner = folder.Session, record.Owner
			for _, part := range []*bucket.Part{&own.Volume, &own.History} {
				reader := m.Bucket.Read(ctx, source, *part)
				*part, err = m.Bucket.Write(ctx, &own, part.Name, reader)
				if err := errors.Join(err, reader.Close()); err != nil {
					return nil, err
				}
			}
			if err := m.Bucket.Commit(ctx, &own); err != nil {
				return nil, err
			}
			m.Meter.Moved(folder.Namespace, OperationSave, own.Status().Bytes, time.Since(began))
			return &own, nil
		},
	})
}
