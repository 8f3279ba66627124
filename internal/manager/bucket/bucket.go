// Package bucket keeps the snapshots of hibernated sessions in S3, Google Cloud Storage or Azure Blob Storage.
//
//	NAMESPACE/SESSION-UID/record.json          whose the snapshots are, and whether they are retained
//	NAMESPACE/SESSION-UID/ID/manifest.json     written last, with the checksum of every chunk
//	NAMESPACE/SESSION-UID/ID/PART-NUMBER       a chunk of the volume or of the history
package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
	"k8s.io/apimachinery/pkg/types"
)

// The errors that trying again will not mend. Any other means that the bucket could not be used.
var (
	ErrMissing = errors.New("is not in the bucket")
	ErrDamaged = errors.New("is damaged")
	ErrTooNew  = errors.New("was written by a newer version of Parley")
)

// Bucket is safe for concurrent use.
type Bucket struct{ objects *blob.Bucket }

// New uses a bucket that is open already.
func New(objects *blob.Bucket) *Bucket { return &Bucket{objects} }

// Folder has all that the bucket holds of one session.
type Folder struct {
	Namespace string
	Session   types.UID
}

func (f Folder) key(below ...string) string {
	return path.Join(f.Namespace, string(f.Session), path.Join(below...))
}

// Snapshots returns the ids in a folder, those of unfinished snapshots too.
func (b *Bucket) Snapshots(ctx context.Context, folder Folder) (ids []string, err error) {
	for listed := b.objects.List(&blob.ListOptions{Prefix: folder.key() + "/", Delimiter: "/"}); ; {
		switch object, err := listed.Next(ctx); {
		case errors.Is(err, io.EOF):
			return ids, nil
		case err != nil:
			return nil, err
		case object.IsDir:
			ids = append(ids, path.Base(strings.TrimSuffix(object.Key, "/")))
		}
	}
}

// Delete removes a snapshot. Its manifest goes first, so that what a failure leaves is never taken for a whole one.
func (b *Bucket) Delete(ctx context.Context, folder Folder, id string) error {
	if err := b.remove(ctx, folder.key(id, manifestName)); err != nil {
		return err
	}
	for listed := b.objects.List(&blob.ListOptions{Prefix: folder.key(id) + "/"}); ; {
		object, err := listed.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = b.remove(ctx, object.Key)
		}
		if err != nil {
			return err
		}
	}
}

func (b *Bucket) remove(ctx context.Context, key string) error {
	if err := b.objects.Delete(ctx, key); gcerrors.Code(err) != gcerrors.NotFound {
		return err
	}
	return nil
}

func (b *Bucket) put(ctx context.Context, key string, data []byte) error {
	return b.objects.WriteAll(ctx, key, data, &blob.WriterOptions{ContentType: "application/octet-stream", BufferSize: chunkBytes + 1})
}

// open reads to the object's end for a negative length.
func (b *Bucket) open(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	reader, err := b.objects.NewRangeReader(ctx, key, offset, length, nil)
	if gcerrors.Code(err) == gcerrors.NotFound {
		return nil, fmt.Errorf("%s %w", key, ErrMissing)
	}
	return reader, err
}
