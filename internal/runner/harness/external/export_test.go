package external

import (
	"testing"
	"time"
)

// The waits that a test can shorten.
var Linger, IdleTimeout = &linger, &idleTimeout

// Shorten makes a wait end at once. It is for a test that is not parallel, and must come before its session starts.
func Shorten(t *testing.T, wait *time.Duration) {
	usual := *wait
	*wait = time.Millisecond
	t.Cleanup(func() { *wait = usual })
}
