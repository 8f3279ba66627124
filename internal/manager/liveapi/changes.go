package liveapi

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// changes tells the calls that wait for a session when the cache has a new version of it.
type changes struct {
	mu      sync.Mutex
	waiting map[types.NamespacedName][]chan struct{}
}

// after returns a channel that is closed at the session's next change. The caller must call stop.
func (c *changes) after(session types.NamespacedName) (changed <-chan struct{}, stop func()) {
	own := make(chan struct{})
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting == nil {
		c.waiting = map[types.NamespacedName][]chan struct{}{}
	}
	c.waiting[session] = append(c.waiting[session], own)
	return own, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.waiting[session] = slices.DeleteFunc(c.waiting[session], func(other chan struct{}) bool { return other == own })
		if len(c.waiting[session]) == 0 {
			delete(c.waiting, session)
		}
	}
}

func (c *changes) handler() toolscache.ResourceEventHandler {
	return toolscache.ResourceEventHandlerFuncs{UpdateFunc: func(_, updated any) {
		session := client.ObjectKeyFromObject(updated.(client.Object))
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, waiter := range c.waiting[session] {
			close(waiter)
		}
		delete(c.waiting, session)
	}}
}
