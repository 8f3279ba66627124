package bucket

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

// markSuffix puts a mark beside its folder. The listing of a namespace then shows every mark, without every chunk.
const markSuffix = ".deleted.json"

var sessionUID = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// Mark says since when an installation has found a folder unused.
type Mark struct {
	Format       int       `json:"format"`
	Installation types.UID `json:"installation"`
	Since        time.Time `json:"since"`
}

// Namespaces returns those that have something in the bucket.
func (b *Bucket) Namespaces(ctx context.Context) ([]string, error) {
	names, err := b.subfolders(ctx, "")
	return slices.DeleteFunc(names, func(name string) bool { return len(validation.IsDNS1123Label(name)) > 0 }), err
}

// Folders lists a namespace, at one request for each thousand sessions. It returns the sessions that have a folder, a mark
// or both, with true for those that have a mark.
func (b *Bucket) Folders(ctx context.Context, namespace string) (marked map[types.UID]bool, err error) {
	marked = map[types.UID]bool{}
	return marked, b.list(ctx, namespace+"/", "/", func(key string) error {
		name := strings.TrimPrefix(key, namespace+"/")
		uid, isMark := strings.CutSuffix(name, markSuffix)
		if !isMark {
			uid = strings.TrimSuffix(name, "/")
		}
		if uid != name && sessionUID.MatchString(uid) {
			marked[types.UID(uid)] = isMark || marked[types.UID(uid)]
		}
		return nil
	})
}

// PutMark writes a folder's mark.
func (b *Bucket) PutMark(ctx context.Context, folder Folder, mark Mark) error {
	mark.Format = format
	data, _ := json.Marshal(mark) // it has nothing that JSON cannot hold
	return b.put(ctx, folder.key()+markSuffix, data)
}

// Mark reads a folder's mark.
func (b *Bucket) Mark(ctx context.Context, folder Folder) (*Mark, error) {
	mark, _, err := get[Mark](ctx, b, folder.key()+markSuffix)
	return mark, err
}

// Unmark removes a folder's mark, if it has one.
func (b *Bucket) Unmark(ctx context.Context, folder Folder) error {
	return b.remove(ctx, folder.key()+markSuffix)
}

// Purge removes a folder's snapshots, its mark and last its record, so that a later attempt can finish what a failure leaves.
// If a snapshot is of a newer format, it removes nothing and returns ErrTooNew.
func (b *Bucket) Purge(ctx context.Context, folder Folder) error {
	ids, err := b.Snapshots(ctx, folder)
	if err != nil {
		return err
	}
	for _, id := range ids {
		_, _, err := get[Manifest](ctx, b, folder.key(id, manifestName))
		if err != nil && !errors.Is(err, ErrMissing) && !errors.Is(err, ErrDamaged) {
			return err
		}
	}
	for _, id := range ids {
		if err := b.Delete(ctx, folder, id); err != nil {
			return err
		}
	}
	if err := b.Unmark(ctx, folder); err != nil {
		return err
	}
	return b.remove(ctx, folder.key(recordName))
}
