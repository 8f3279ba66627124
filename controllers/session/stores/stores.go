// Package stores reads AgentMemories for sessions, and makes each write of a session's outbox exactly once:
// a store's entries and the session's cursor in it change in one update.
package stores

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
)

// Keeper is the one writer of AgentMemories in a manager.
type Keeper struct {
	client client.Client
	live   client.Reader
	// writing lets the sessions of a store take turns, where they would otherwise fail each other's updates.
	writing keymutex.KeyMutex
	cached  atomic.Bool

	mu sync.Mutex
	// floors are the versions that runners have been told hold their writes, until the cache has them.
	floors map[types.NamespacedName]string
}

// NewKeeper returns a Keeper that reads live until UseCache is called.
func NewKeeper(cached client.Client, live client.Reader) *Keeper {
	return &Keeper{client: cached, live: live, writing: keymutex.NewHashed(64), floors: map[types.NamespacedName]string{}}
}

// UseCache says that the cache of AgentMemories has synced.
func (k *Keeper) UseCache() { k.cached.Store(true) }

// Read returns a store, which is empty if there is none. It is never older than the last Write to it.
func (k *Keeper) Read(ctx context.Context, key types.NamespacedName) (*v1alpha1.AgentMemory, error) {
	if k.cached.Load() {
		// The floor is taken first, because the watch may lift it while the cache is being read.
		floor, store := k.floor(key), &v1alpha1.AgentMemory{}
		err := k.client.Get(ctx, key, store)
		if client.IgnoreNotFound(err) == nil && (floor == "" || atLeast(store.ResourceVersion, floor)) {
			k.Seen(store)
			return store, nil
		}
	}
	store := &v1alpha1.AgentMemory{}
	if err := k.live.Get(ctx, key, store); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading AgentMemory %q: %w", key.Name, err)
	}
	return store, nil
}

// Write deals with a batch, and returns the writes in it that found the store at its hard limit. It may be
// repeated, by any manager, with the same result.
func (k *Keeper) Write(ctx context.Context, batch Batch) (refused []int64, err error) {
	key := types.NamespacedName{Namespace: batch.Session.Namespace, Name: batch.Writes[0].Store}
	k.writing.LockKey(key.String())
	defer func() { _ = k.writing.UnlockKey(key.String()) }() // it has no error to return

	err = retry.OnError(retry.DefaultRetry, Raced, func() error {
		store := &v1alpha1.AgentMemory{}
		err := k.live.Get(ctx, key, store)
		if apierrors.IsNotFound(err) {
			store, err = batch.blank(), nil
		}
		if err != nil {
			return err
		}
		if anothers(batch.Session, store) {
			return fmt.Errorf("its annotation %s says that it is private to another user", v1alpha1.AnnotationOwner)
		}
		batch.markUsers(store)
		var changed bool
		refused, changed = batch.apply(store)
		switch {
		case changed && store.ResourceVersion == "":
			err = k.client.Create(ctx, store)
		case changed:
			err = k.client.Update(ctx, store)
		}
		if err == nil && store.ResourceVersion != "" {
			k.mu.Lock()
			defer k.mu.Unlock()
			k.floors[key] = store.ResourceVersion
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("writing AgentMemory %q: %w", key.Name, err)
	}
	return refused, nil
}

// Raced reports whether a write failed only because another writer came between.
func Raced(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

// Seen says that the cache has got as far as this version of a store, or its deletion.
func (k *Keeper) Seen(store *v1alpha1.AgentMemory) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if key := client.ObjectKeyFromObject(store); atLeast(store.ResourceVersion, k.floors[key]) {
		delete(k.floors, key)
	}
}

func (k *Keeper) floor(key types.NamespacedName) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.floors[key]
}

func atLeast(version, floor string) bool {
	order, err := resourceversion.CompareResourceVersion(version, floor)
	return err == nil && order >= 0
}
