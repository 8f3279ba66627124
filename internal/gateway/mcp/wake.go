package mcp

import (
	"context"
	"sync"

	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway/exchange"
)

// reportWake notifies the caller of how far the session's restore is. Nothing is sent once stop has returned.
func (a *asking) reportWake(ctx context.Context, handle *client.Session) (stop func()) {
	if !a.inBucket {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for session, err := range handle.Watch(ctx) {
			if err != nil {
				return // the task does not depend on it
			}
			if progress := client.WakeProgress(session); progress != "" {
				a.report(progress)
			}
		}
	})
	return func() { cancel(); watching.Wait() }
}

// wakeProgress is "" unless a session is known to be waking from hibernation.
func wakeProgress(ctx context.Context, handle *client.Session) string {
	ctx, done := exchange.CleanupContext(ctx)
	defer done()
	session, err := handle.Get(ctx)
	if err != nil {
		return ""
	}
	return client.WakeProgress(session)
}
