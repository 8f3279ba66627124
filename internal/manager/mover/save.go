package mover

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/manager/bucket"
	"parley.dev/parley/internal/manager/dialer"
	"parley.dev/parley/internal/protocol/snapshot"
)

func folderOf(session *v1alpha1.AgentSession) bucket.Folder {
	return bucket.Folder{Namespace: session.Namespace, Session: session.UID}
}

func recordOf(session *v1alpha1.AgentSession) bucket.Record {
	retain := session.Spec.Storage.RetentionPolicy == v1alpha1.RetentionRetain
	return bucket.Record{Name: session.Name, Owner: session.Spec.Owner, Retain: retain}
}

// Record writes down in the bucket whose a session's snapshots are, and whether its spec retains them.
func (m *Mover) Record(ctx context.Context, session *v1alpha1.AgentSession) State {
	folder, record := folderOf(session), recordOf(session)
	return m.do(ctx, session, task{
		id: fmt.Sprint("record/", record.Retain), operation: OperationSave,
		run: func(ctx context.Context, _ *atomic.Int64) (*bucket.Manifest, error) {
			return nil, m.putRecord(ctx, folder, record)
		},
	})
}

func (m *Mover) putRecord(ctx context.Context, folder bucket.Folder, record bucket.Record) (err error) {
	if record.Installation, err = m.Installation(ctx); err != nil {
		return fmt.Errorf("%w: %w", errCluster, err)
	}
	return m.Bucket.PutRecord(ctx, folder, record)
}

// Save copies a session's volume from its packer to a new snapshot, and checks the copy. It is tried once.
// The snapshot is of the volume as it is for only as long as that packer exists.
func (m *Mover) Save(ctx context.Context, session *v1alpha1.AgentSession, packer dialer.Target) State {
	status, record := &session.Status, recordOf(session)
	closed := status.Phase == v1alpha1.SessionClosed
	request := snapshot.Request{JournalID: status.JournalID, JournalSeq: status.JournalSequence, Closed: closed}
	manifest := &bucket.Manifest{Namespace: session.Namespace, Session: session.UID, Owner: session.Spec.Owner, VolumeSize: status.StorageSize}
	return m.do(ctx, session, task{
		id: fmt.Sprint("save/", packer, record.Retain), operation: OperationSave, once: true,
		run: func(ctx context.Context, moved *atomic.Int64) (_ *bucket.Manifest, err error) {
			began := time.Now()
			manifest.CreatedAt = began.UTC()
			manifest.ID = manifest.CreatedAt.Format("20060102-150405-") + strings.ToLower(rand.Text()[:8])
			if err := m.putRecord(ctx, manifest.Folder(), record); err != nil {
				return nil, err
			}
			part := partRequest{manifest: manifest, packer: packer, request: request, moved: moved}
			if manifest.Volume, err = m.savePart(ctx, part, "volume", snapshot.VolumeRoute); err != nil {
				return nil, err
			}
			if manifest.History, err = m.savePart(ctx, part, "history", snapshot.HistoryRoute); err != nil {
				return nil, err
			}
			if err := m.Bucket.Commit(ctx, manifest); err != nil {
				return nil, err
			}
			m.Meter.Moved(manifest.Namespace, OperationSave, moved.Load(), time.Since(began))
			return manifest, nil
		},
	})
}

type partRequest struct {
	manifest *bucket.Manifest
	packer   dialer.Target
	request  snapshot.Request
	moved    *atomic.Int64
}

// savePart also notes in the manifest which journal the part is of. Both parts must be of the same.
func (m *Mover) savePart(ctx context.Context, p partRequest, name, route string) (part bucket.Part, err error) {
	ctx, bytes, stop := newFlow(ctx, p.moved)
	defer stop()
	body, _ := json.Marshal(p.request) // it has nothing that JSON cannot hold
	response, err := m.sendWhenReady(ctx, p.packer, http.MethodPost, route, body)
	if err != nil {
		return part, err
	}
	defer response.Body.Close()
	bytes.source = response.Body
	part, err = m.Bucket.Write(ctx, p.manifest, name, bytes)
	if cut := bytes.sourceError(); cut != nil {
		return part, fmt.Errorf("%w: %w", errPod, cut)
	}
	if err != nil {
		return part, err
	}

	var result snapshot.Result
	trailer, err := base64.StdEncoding.DecodeString(response.Trailer.Get(snapshot.ResultTrailer))
	switch manifest := p.manifest; {
	case err != nil || json.Unmarshal(trailer, &result) != nil:
		return part, fmt.Errorf("%w: its answer was cut short", errPod)
	case result.Refusal != nil:
		return part, result.Refusal
	case result.JournalID != p.request.JournalID || result.JournalSeq < p.request.JournalSeq,
		manifest.JournalID != "" && result.JournalSeq != manifest.JournalSeq:
		return part, fmt.Errorf("%w: it gave another journal than was asked for", errPod)
	default:
		manifest.JournalID, manifest.JournalSeq = result.JournalID, result.JournalSeq
		return part, nil
	}
}
