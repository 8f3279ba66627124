package chain

import (
	"time"

	"parley.dev/parley/internal/runner/model/provider"
)

const (
	quickRetry = 100 * time.Millisecond
	firstRetry = 500 * time.Millisecond
	maxBackoff = 30 * time.Second
	// noticeableWait is the shortest wait that is announced.
	noticeableWait = time.Second
)

// Retry is a wait before another attempt with the same provider. Its JSON is part of the journal's format.
type Retry struct {
	Provider string `json:"provider"`
	// Cause is the error of the attempt that failed.
	Cause string `json:"cause"`
	// Attempt is the one that follows the wait.
	Attempt     int           `json:"attempt"`
	MaxAttempts int           `json:"maxAttempts"`
	Wait        time.Duration `json:"wait"`
}

// retryAfter says whether to try the same provider again after its attempt-th failure, and when.
// jitter is a random number in [0, 1).
func retryAfter(failure *provider.Error, attempt, maxAttempts int, hasNext bool, jitter float64) (time.Duration, bool) {
	if attempt >= maxAttempts {
		return 0, false
	}
	wait := failure.RetryAfter
	if wait == 0 {
		backoff := min(firstRetry<<min(attempt-1, 8), maxBackoff)
		wait = backoff/2 + time.Duration(jitter*float64(backoff/2))
	}
	switch failure.Class {
	case provider.RateLimit:
		return wait, !hasNext
	case provider.Stale:
		return 0, !hasNext
	case provider.Overloaded, provider.Network:
		if hasNext {
			return quickRetry, attempt == 1
		}
		return wait, true
	case provider.Server:
		// A fallback is better than a long wait.
		return wait, !hasNext || wait <= maxBackoff
	case provider.BadReply:
		return quickRetry, true
	default:
		return 0, false
	}
}
