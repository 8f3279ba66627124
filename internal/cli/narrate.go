package cli

import (
	"context"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/withheld"
)

// narrate writes a line to standard error whenever describe has something new to say of a session, until stop is called.
func (a *app) narrate(ctx context.Context, s *client.Session, describe func(*v1alpha1.AgentSession) string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		told := ""
		for session, err := range s.Watch(ctx) {
			if err != nil {
				return
			}
			if text := describe(withheld.Stall(ctx, s, session)); text != "" && text != told {
				told = text
				a.note("· %s", told)
			}
		}
	}()
	return func() { cancel(); <-stopped }
}

// showWake shows how far a restore is, for a verb that needs the session's volume. It stops by itself once there is one,
// so that it writes nothing between the verb's own lines.
func (a *app) showWake(ctx context.Context, s *client.Session) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	stopNarrating := a.narrate(ctx, s, func(session *v1alpha1.AgentSession) string {
		if session.Status.Snapshot() == nil {
			cancel()
		}
		return client.WakeProgress(session)
	})
	return func() { cancel(); stopNarrating() }
}
