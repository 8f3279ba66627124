// Package bucket keeps the snapshots of hibernated sessions in S3, Google Cloud Storage or Azure Blob Storage.
//
//	NAMESPACE/SESSION-UID/record.json          whose the snapshots are, and whether they are retained
//	NAMESPACE/SESSION-UID/ID/manifest.json     written last, with the checksum of every chunk
//	NAMESPACE/SESSION-UID/ID/PART-NUMBER       a chunk of the volume or of the history
//	NAMESPACE/SESSION-UID.deleted.json         since when the session has been gone
package bucket

import (
	"context"
	"errors"
	"path"
	"strings"
	"time"

	"gocloud.dev/blob"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
)

// The errors that trying again will not mend. Any other means that the bucket could not be used.
var (
	ErrMissing = errors.New("is not in the bucket")
	ErrDamaged = errors.New("is damaged")
	ErrTooNew  = errors.New("was written by a newer version of Parley")
)

// Bucket is safe for concurrent use.
type Bucket struct {
	objects *blob.Bucket
	// timeout ends a request, or a download's wait for its next bytes. pause is the unit of the waits between attempts.
	timeout, pause time.Duration
	logging        rate.Sometimes
}

// New uses a bucket that is open already.
func New(objects *blob.Bucket) *Bucket {
	return &Bucket{objects: objects, timeout: 30 * time.Second, pause: time.Second, logging: rate.Sometimes{Interval: 30 * time.Second}}
}

// Folder has all that the bucket holds of one session.
type Folder struct {
	Namespace string
	Session   types.UID
}

func (f Folder) key(below ...string) string {
	return path.Join(f.Namespace, string(f.Session), path.Join(below...))
}

// Snapshots returns the ids in a folder, those of unfinished snapshots too.
func (b *Bucket) Snapshots(ctx context.Context, folder Folder) ([]string, error) {
	return b.subfolders(ctx, folder.key()+"/")
}

func (b *Bucket) subfolders(ctx context.Context, prefix string) (names []string, err error) {
	err = b.list(ctx, prefix, "/", func(key string) error {
		// A name such as ".." would lead a key out of its folder.
		if name, isFolder := strings.CutSuffix(strings.TrimPrefix(key, prefix), "/"); isFolder && strings.Trim(name, ".") != "" {
			names = append(names, name)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return names, nil
}

// Delete removes a snapshot. Its manifest goes first, so that what a failure leaves is never taken for a whole one.
func (b *Bucket) Delete(ctx context.Context, folder Folder, id string) error {
	if err := b.remove(ctx, folder.key(id, manifestName)); err != nil {
		return err
	}
	return b.list(ctx, folder.key(id)+"/", "", func(key string) error { return b.remove(ctx, key) })
}
