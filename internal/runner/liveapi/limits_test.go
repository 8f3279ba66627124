package liveapi

import (
	"context"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"parley.dev/parley/internal/readerpool"
)

// reader takes what is written to it, unless it is stalled. A write deadline ends a stalled write.
type reader struct {
	http.ResponseWriter
	stalled bool
	cut     chan struct{}
}

func (r *reader) Write(data []byte) (int, error) {
	if !r.stalled {
		return len(data), nil
	}
	<-r.cut
	return 0, os.ErrDeadlineExceeded
}

func (r *reader) SetWriteDeadline(time.Time) error {
	close(r.cut)
	return nil
}

func TestStalledReadersHoldBoundedMemoryAndYieldOnlyToOthersWhoWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limits, answer := newLimits(), make([]byte, maxUnsentBytes/4)
		var cut atomic.Int64
		var readers sync.WaitGroup
		var stalled []*reader
		for range 4 {
			r := &reader{stalled: true, cut: make(chan struct{})}
			stalled = append(stalled, r)
			readers.Go(func() {
				assert.ErrorIs(t, limits.send(context.Background(), r, func() ([]byte, error) { return answer, nil }), errReaderGone)
				cut.Add(1)
			})
		}
		<-time.After(time.Hour + time.Second)
		assert.Zero(t, cut.Load(), "nobody waits, so a reader may take its time")

		start := time.Now()
		assert.NoError(t, limits.send(t.Context(), &reader{}, func() ([]byte, error) { return answer[:smallBytes], nil }))
		assert.Zero(t, time.Since(start), "a small answer waits for nobody")

		assert.NoError(t, limits.send(t.Context(), &reader{}, func() ([]byte, error) { return answer, nil }))
		assert.Positive(t, time.Since(start), "a fifth large answer is not held beside the four")
		assert.LessOrEqual(t, time.Since(start), readerpool.Patience)

		synctest.Wait()
		for _, r := range stalled {
			select {
			case <-r.cut:
			default:
				close(r.cut)
			}
		}
		readers.Wait()
	})
}
