// Package readerpool shares something scarce, such as memory, among a server's readers, so that a slow one cannot keep it from others.
package readerpool

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// Patience is how long a reader may be slow while others wait for what it holds.
const Patience = 10 * time.Second

// Pool is something that readers hold while they write, and that others may be waiting for.
type Pool struct {
	*semaphore.Weighted
	waiting atomic.Int64
}

// New returns a pool of this size.
func New(size int64) *Pool { return &Pool{Weighted: semaphore.NewWeighted(size)} }

// Await acquires an amount, and counts as waiting until it has it.
func (p *Pool) Await(ctx context.Context, amount int64) error {
	if p.TryAcquire(amount) {
		return nil
	}
	p.waiting.Add(1)
	defer p.waiting.Add(-1)
	return p.Acquire(ctx, amount)
}

// OnStall calls cutOff each time that Patience has passed and another waits for the pool. It never does once done has returned.
func (p *Pool) OnStall(cutOff func()) (done func()) {
	var mu sync.Mutex
	var timer *time.Timer
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(Patience, func() {
		mu.Lock()
		defer mu.Unlock()
		if timer == nil {
			return
		}
		if p.waiting.Load() > 0 {
			cutOff()
		}
		timer.Reset(Patience)
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		timer.Stop()
		timer = nil
	}
}
