package session

import (
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// cachePatience bounds the wait for a write to show, since a restored etcd has lower versions.
const cachePatience = 5 * time.Second

// errCacheBehind ends a reconciliation early. The watch event that the cache lacks starts the next.
var errCacheBehind = errors.New("the cache does not show the last write yet")

// written has the last write of one object of each session, until the cache shows it. A reconciliation of an older version
// would only repeat that write, or have its own refused.
type written struct {
	mu   sync.Mutex
	last map[types.NamespacedName]write
}

type write struct {
	version string
	at      time.Time
}

func (w *written) note(session types.NamespacedName, version string, at time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.last == nil {
		w.last = map[types.NamespacedName]write{}
	}
	w.last[session] = write{version, at}
}

func (w *written) forget(session types.NamespacedName) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.last, session)
}

// pending reports whether a version is from before the last write. The empty one is of a session that has gone.
func (w *written) pending(session types.NamespacedName, version string, now time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	last, known := w.last[session]
	if !known {
		return false
	}
	if order, err := resourceversion.CompareResourceVersion(version, last.version); err == nil && order < 0 &&
		now.Sub(last.at) < cachePatience {
		return true
	}
	delete(w.last, session)
	return false
}
