package latest

import "sync"

// Listeners tells of changes by key. It is safe for concurrent use, and its zero value has none.
// A listener hears nothing from before it was added, so it must begin by looking at everything.
type Listeners[Key any] struct {
	mu    sync.RWMutex
	calls []func(Key)
}

// Add adds a function, which must not wait.
func (l *Listeners[Key]) Add(call func(Key)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls = append(l.calls, call)
}

// Call calls every listener.
func (l *Listeners[Key]) Call(key Key) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, call := range l.calls {
		call(key)
	}
}
