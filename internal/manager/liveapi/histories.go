package liveapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"sync"
	"time"

	"gocloud.dev/gcerrors"
	"golang.org/x/sync/singleflight"
	"k8s.io/utils/lru"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/manager/bucket"
	"parley.dev/parley/internal/protocol/history"
	"parley.dev/parley/internal/readerpool"
)

const (
	// maxCachedBytes bounds the manifests and indexes that are kept. One that is larger still is kept alone.
	maxCachedBytes = 16 << 20
	// An entry of the cache takes entryBytes beside its index, and chunkEntryBytes for each chunk that its manifest lists.
	entryBytes      = 2 << 10
	chunkEntryBytes = 96
	// maxReadBytes bounds the memory of all reads of histories, and maxSnapshotReadBytes that of one snapshot's.
	// A read that needs more runs alone.
	maxReadBytes         = 64 << 20
	maxSnapshotReadBytes = 16 << 20
	// bucketTimeout is for one request, which gets a second more for each MiB. memoryTimeout is for one reservation.
	bucketTimeout = 20 * time.Second
	memoryTimeout = 30 * time.Second
)

var (
	errNoBucket   = errors.New("the manager has no bucket: set its -snapshot-url")
	errBucketAway = errors.New("the bucket cannot be read")
	errBusy       = errors.New("the manager is busy with other readers of hibernated sessions: try again")
)

// histories opens the histories of snapshots, and keeps the latest. A snapshot never changes, so no entry goes stale.
type histories struct {
	bucket  *bucket.Bucket
	memory  *readerpool.Pool
	opening singleflight.Group

	// mu is held while an entry is added or evicted.
	mu          sync.Mutex
	cache       *lru.Cache
	cachedBytes int64
}

func newHistories(b *bucket.Bucket) *histories {
	h := &histories{bucket: b, memory: readerpool.New(maxReadBytes)}
	h.cache = lru.NewWithEvictionFunc(0, func(_ lru.Key, evicted any) { h.cachedBytes -= evicted.(*storedHistory).size() })
	return h
}

func (h *histories) open(ctx context.Context, namespace string, snapshot *v1alpha1.Snapshot) (*storedHistory, error) {
	if h.bucket == nil {
		return nil, errNoBucket
	}
	key := path.Join(namespace, string(snapshot.Session), snapshot.ID, snapshot.Digest)
	opened := h.opening.DoChan(key, func() (any, error) {
		if cached, ok := h.cache.Get(key); ok {
			return cached, nil
		}
		// Other callers may be waiting for this one, and each step has its own timeout.
		stored, err := h.load(context.WithoutCancel(ctx), namespace, snapshot)
		if err == nil {
			h.keep(key, stored)
		}
		return stored, err
	})
	select {
	case result := <-opened:
		return result.Val.(*storedHistory), result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (h *histories) load(ctx context.Context, namespace string, snapshot *v1alpha1.Snapshot) (*storedHistory, error) {
	request, cancel := context.WithTimeout(ctx, bucketTimeout)
	defer cancel()
	manifest, err := h.bucket.Manifest(request, namespace, snapshot)
	if err != nil {
		return nil, bucketError(err)
	}
	stored := &storedHistory{bucket: h.bucket, manifest: manifest, own: readerpool.New(maxSnapshotReadBytes), shared: h.memory}
	if stored.Reader, err = history.Open(ctx, stored, manifest.History.Bytes); err != nil {
		return nil, err
	}
	if stored.Journal() != (history.Journal{ID: manifest.JournalID, Seq: manifest.JournalSeq}) {
		return nil, fmt.Errorf("%w: it is not of the journal that the manifest names", history.ErrDamaged)
	}
	return stored, nil
}

func (h *histories) keep(key string, stored *storedHistory) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.cache.Add(key, stored)
	h.cachedBytes += stored.size()
	for h.cachedBytes > maxCachedBytes && h.cache.Len() > 1 {
		h.cache.RemoveOldest()
	}
}

// bucketError keeps only the kind of an SDK's error, whose text may have a signed URL or the name of a credential.
func bucketError(err error) error {
	if err == nil || errors.Is(err, bucket.ErrMissing) || errors.Is(err, bucket.ErrDamaged) || errors.Is(err, bucket.ErrTooNew) {
		return err
	}
	switch gcerrors.Code(err) {
	case gcerrors.PermissionDenied:
		return fmt.Errorf("%w: it refuses the manager's credentials", errBucketAway)
	case gcerrors.DeadlineExceeded:
		return fmt.Errorf("%w: it did not answer in time", errBucketAway)
	default:
		return fmt.Errorf("%w: it cannot be reached, or has failed the request", errBucketAway)
	}
}

// storedHistory is the history of one snapshot, and its Reader's history.Source.
type storedHistory struct {
	*history.Reader
	bucket   *bucket.Bucket
	manifest *bucket.Manifest
	// own is taken before shared, so that the readers of one snapshot queue behind each other and not before everyone else.
	own, shared *readerpool.Pool
}

func (s *storedHistory) size() int64 {
	return entryBytes + s.Size() + chunkEntryBytes*int64(len(s.manifest.Volume.Chunks)+len(s.manifest.History.Chunks))
}

// ReadRange implements history.Source.
func (s *storedHistory) ReadRange(ctx context.Context, offset, length int64) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, bucketTimeout+time.Duration(length>>20)*time.Second)
	defer cancel()
	data, err := s.bucket.ReadRange(ctx, s.manifest, s.manifest.History, offset, length)
	return data, bucketError(err)
}

// Reserve implements history.Source.
func (s *storedHistory) Reserve(ctx context.Context, bytes int64) (release func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, memoryTimeout)
	defer cancel()
	own, shared := min(bytes, maxSnapshotReadBytes), min(bytes, maxReadBytes)
	if s.own.Await(ctx, own) != nil {
		return nil, errBusy
	}
	if s.shared.Await(ctx, shared) != nil {
		s.own.Release(own)
		return nil, errBusy
	}
	return func() {
		s.shared.Release(shared)
		s.own.Release(own)
	}, nil
}

// yield is called before reserved memory is written to a reader. Until done is called, that reader is cut off if it is slow
// while others wait. The time counts for the whole write, so a reader that trickles is cut off too.
func (s *storedHistory) yield(w http.ResponseWriter) (done func()) {
	cutOff := func() { _ = http.NewResponseController(w).SetWriteDeadline(time.Now()) } // the connection may have ended
	ownDone, sharedDone := s.own.OnStall(cutOff), s.shared.OnStall(cutOff)
	return func() {
		ownDone()
		sharedDone()
	}
}
