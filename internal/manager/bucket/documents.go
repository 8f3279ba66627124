package bucket

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"parley.dev/parley/api/v1alpha1"
)

const (
	// format is that of the layout, the record and the manifest. Each part has a version of its own.
	format = 1

	recordName   = "record.json"
	manifestName = "manifest.json"
	// maxDocumentBytes holds the manifest of the largest snapshot.
	maxDocumentBytes = 80 << 20
)

// Record says whose a folder is. It is written before any snapshot, and again when the session's retention changes.
type Record struct {
	Format int `json:"format"`
	// Installation differs between clusters, and after a reinstall or a restore. Only that installation collects the folder.
	Installation types.UID `json:"installation"`
	Name         string    `json:"name"`
	Owner        string    `json:"owner,omitempty"`
	Retain       bool      `json:"retain,omitempty"`
}

// Manifest describes a snapshot that is whole.
type Manifest struct {
	Format     int       `json:"format"`
	Namespace  string    `json:"namespace"`
	Session    types.UID `json:"session"`
	ID         string    `json:"id"`
	Owner      string    `json:"owner,omitempty"`
	CreatedAt  time.Time `json:"createdAt"`
	JournalID  string    `json:"journalID"`
	JournalSeq int64     `json:"journalSeq"`
	// VolumeSize is the size of the claim that it came from.
	VolumeSize string `json:"volumeSize"`
	Volume     Part   `json:"volume"`
	History    Part   `json:"history"`

	digest string
}

// Folder is where the snapshot is.
func (m *Manifest) Folder() Folder { return Folder{m.Namespace, m.Session} }

// Status returns what a session's status says of a manifest that was committed or read.
func (m *Manifest) Status() *v1alpha1.Snapshot {
	return &v1alpha1.Snapshot{Session: m.Session, ID: m.ID, Digest: m.digest, Bytes: m.Volume.Bytes + m.History.Bytes}
}

// PutRecord writes a folder's record.
func (b *Bucket) PutRecord(ctx context.Context, folder Folder, record Record) error {
	record.Format = format
	data, _ := json.Marshal(record) // it has nothing that JSON cannot hold
	return b.put(ctx, folder.key(recordName), data)
}

// Record reads a folder's record.
func (b *Bucket) Record(ctx context.Context, folder Folder) (*Record, error) {
	record, _, err := get[Record](ctx, b, folder.key(recordName))
	return record, err
}

// Commit reads both parts back and checks them, and only then writes the manifest, which it reads back too.
func (b *Bucket) Commit(ctx context.Context, m *Manifest) error {
	for _, part := range []Part{m.Volume, m.History} {
		reader := b.Read(ctx, m, part)
		_, err := io.Copy(io.Discard, reader)
		if err := errors.Join(err, reader.Close()); err != nil {
			return err
		}
	}
	m.Format = format
	data, _ := json.Marshal(m) // it has nothing that JSON cannot hold
	if err := b.put(ctx, m.Folder().key(m.ID, manifestName), data); err != nil {
		return err
	}
	m.digest = digestOf(data)
	_, err := b.Manifest(ctx, m.Namespace, m.Status())
	return err
}

// Manifest reads the manifest that a session's status names, and checks that it is that one.
func (b *Bucket) Manifest(ctx context.Context, namespace string, want *v1alpha1.Snapshot) (*Manifest, error) {
	key := Folder{namespace, want.Session}.key(want.ID, manifestName)
	m, digest, err := get[Manifest](ctx, b, key)
	if err != nil {
		return nil, err
	}
	if m.digest = digest; digest != want.Digest {
		return nil, fmt.Errorf("%s %w: it is not the one that the session's status records", key, ErrDamaged)
	}
	return m, nil
}

// ManifestOf reads a manifest that no status vouches for. An unfinished snapshot has none.
func (b *Bucket) ManifestOf(ctx context.Context, folder Folder, id string) (*Manifest, error) {
	m, digest, err := get[Manifest](ctx, b, folder.key(id, manifestName))
	if err != nil {
		return nil, err
	}
	if m.digest = digest; m.Folder() != folder || m.ID != id {
		return nil, fmt.Errorf("%s %w: it was written for another place", folder.key(id, manifestName), ErrDamaged)
	}
	return m, nil
}

// Latest returns the manifest in a folder that has the longest journal.
func (b *Bucket) Latest(ctx context.Context, folder Folder) (latest *Manifest, err error) {
	ids, err := b.Snapshots(ctx, folder)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		switch m, err := b.ManifestOf(ctx, folder, id); {
		case errors.Is(err, ErrMissing):
		case err != nil:
			return nil, err
		case latest == nil || m.JournalSeq > latest.JournalSeq || m.JournalSeq == latest.JournalSeq && m.CreatedAt.After(latest.CreatedAt):
			latest = m
		}
	}
	if latest == nil {
		return nil, fmt.Errorf("a snapshot of %s %w", folder.key(), ErrMissing)
	}
	return latest, nil
}

func get[Document Record | Manifest | Mark](ctx context.Context, b *Bucket, key string) (_ *Document, digest string, err error) {
	data, err := b.readAll(ctx, key, maxDocumentBytes)
	if err != nil {
		return nil, "", err
	}
	var version struct{ Format int }
	if json.Unmarshal(data, &version) == nil && version.Format > format {
		return nil, "", fmt.Errorf("%s %w", key, ErrTooNew)
	}
	var document Document
	if err := json.Unmarshal(data, &document); err != nil || version.Format < 1 {
		return nil, "", fmt.Errorf("%s %w: it is not JSON of Parley's", key, ErrDamaged)
	}
	return &document, digestOf(data), nil
}

func digestOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
