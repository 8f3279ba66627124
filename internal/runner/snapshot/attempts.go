package snapshot

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"parley.dev/parley/internal/logsafe"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner/journal"
)

// attempts lets one request at a time use the volume. A later one displaces an earlier, whose manager may be gone.
type attempts struct {
	mu sync.Mutex
	// stopLatest ends the latest request, and waits for it.
	stopLatest func()
}

// begin returns once all earlier requests have ended. The context ends when this one is displaced, and so does its connection.
func (a *attempts) begin(w http.ResponseWriter, r *http.Request) (_ context.Context, end func()) {
	ctx, cancel := context.WithCancel(r.Context())
	ended := make(chan struct{})
	var mu sync.Mutex
	a.displace(func() {
		mu.Lock()
		// After its end, the connection may be another request's.
		if ctx.Err() == nil {
			cancel()
			connection := http.NewResponseController(w)
			_, _ = connection.SetReadDeadline(time.Now()), connection.SetWriteDeadline(time.Now()) // it may be closed already
		}
		mu.Unlock()
		<-ended
	})
	return ctx, func() {
		mu.Lock()
		defer mu.Unlock()
		cancel()
		close(ended)
	}
}

func (a *attempts) displace(stop func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopLatest != nil {
		a.stopLatest()
	}
	a.stopLatest = stop
}

// failure returns the status for an error that is no refusal. The log does not name a file.
func failure(err error) int {
	if errors.Is(err, sandbox.ErrAway) || errors.Is(err, journal.ErrLocked) {
		return http.StatusServiceUnavailable
	}
	slog.Warn("the volume could not be moved", "cause", logsafe.Cause(err))
	return http.StatusInternalServerError
}
