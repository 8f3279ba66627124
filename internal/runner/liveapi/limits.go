package liveapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"parley.dev/parley/internal/readerpool"
	"parley.dev/parley/internal/runner/journal"
)

// These bound the memory that readers can make a runner use, however many there are and however slow.
const (
	maxReaders = 256
	// maxTransfers is how many downloads, uploads, exports and imports run at once. Others wait.
	maxTransfers = 8
	// maxUnsentBytes bounds the answers that are built and not yet sent. One of up to smallBytes is not
	// counted, so that a follower never waits behind a reader of large messages.
	maxUnsentBytes = 32 << 20
	smallBytes     = 64 << 10
	// maxPostedBytes bounds the posts that are being taken.
	maxPostedBytes = 32 << 20
)

var errTooManyReaders = fmt.Errorf("the session already has %d readers, which is its limit", maxReaders)

// limits is shared by all the readers of one runner.
type limits struct {
	readers, posted *semaphore.Weighted
	// building is held while an answer is read from the journal and encoded, which takes several times its size.
	building          *semaphore.Weighted
	unsent, transfers *readerpool.Pool
}

func newLimits() *limits {
	return &limits{
		readers: semaphore.NewWeighted(maxReaders), posted: semaphore.NewWeighted(maxPostedBytes), building: semaphore.NewWeighted(1),
		unsent: readerpool.New(maxUnsentBytes), transfers: readerpool.New(maxTransfers),
	}
}

// send writes what build returns.
func (l *limits) send(ctx context.Context, w http.ResponseWriter, build func() ([]byte, error)) error {
	return l.deliver(ctx, build, func(answer []byte) error {
		if len(answer) > smallBytes {
			w = yielding{w, l.unsent}
		}
		_, err := w.Write(answer)
		return sent(err)
	})
}

// deliver gives write what build returns. If there is no room to hold that, it lets go of it, waits for room, and
// calls build again.
func (l *limits) deliver(ctx context.Context, build func() ([]byte, error), write func([]byte) error) error {
	var held int64
	defer func() { l.unsent.Release(held) }()
	for {
		if err := l.building.Acquire(ctx, 1); err != nil {
			return err
		}
		answer, err := build()
		needed := min(int64(len(answer)), maxUnsentBytes)
		if held == 0 && needed > smallBytes && l.unsent.TryAcquire(needed) {
			held = needed
		}
		l.building.Release(1)
		if err != nil {
			return err
		}
		if needed <= max(smallBytes, held) {
			return write(answer)
		}
		l.unsent.Release(held)
		held = 0
		if err := l.unsent.Await(ctx, needed); err != nil {
			return err
		}
		held = needed
	}
}

var errReaderGone = errors.New("the reader has gone")

func sent(err error) error {
	if err != nil {
		return fmt.Errorf("%w: %w", errReaderGone, err)
	}
	return nil
}

// transfer runs a handler that streams files, once it is among the few that may.
func (l *limits) transfer(serve handler) handler {
	return func(w http.ResponseWriter, r *http.Request, j *journal.Journal) error {
		if err := l.transfers.Await(r.Context(), 1); err != nil {
			return err
		}
		defer l.transfers.Release(1)
		return serve(yielding{w, l.transfers}, r, j)
	}
}

// yielding cuts off a reader that has stalled, but only if another waits for the pool that it holds a part of.
type yielding struct {
	http.ResponseWriter
	pool *readerpool.Pool
}

func (y yielding) Unwrap() http.ResponseWriter { return y.ResponseWriter }

func (y yielding) Write(data []byte) (written int, err error) {
	for piece := range slices.Chunk(data, smallBytes) {
		n, err := y.writePiece(piece)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func (y yielding) writePiece(piece []byte) (int, error) {
	controller := http.NewResponseController(y.ResponseWriter)
	defer y.pool.OnStall(func() { _ = controller.SetWriteDeadline(time.Now()) })() // the connection may have ended
	return y.ResponseWriter.Write(piece)
}
