package liveapi

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"parley.dev/parley/internal/readerpool"
)

// requestBody is the body of an upload. It ends in an error unless it has exactly the size that its sender declared.
// Like yielding, it cuts off a sender that has stalled while others wait.
type requestBody struct {
	content    io.Reader
	controller *http.ResponseController
	pool       *readerpool.Pool
	// size is -1 if it was not declared.
	size, received int64
}

func (l *limits) body(w http.ResponseWriter, r *http.Request) *requestBody {
	body := &requestBody{content: r.Body, controller: http.NewResponseController(w), pool: l.transfers, size: -1}
	if r.URL.Query().Has("size") {
		body.size = number(r, "size")
	}
	return body
}

func (b *requestBody) Read(data []byte) (int, error) {
	defer b.pool.OnStall(func() { _ = b.controller.SetReadDeadline(time.Now()) })() // the connection may have ended
	n, err := b.content.Read(data)
	b.received += int64(n)
	switch ended := errors.Is(err, io.EOF); {
	case b.size >= 0 && b.received > b.size:
		return 0, fmt.Errorf("%w: the body has more than the %d bytes that were declared", errBadUpload, b.size)
	case ended && b.received < b.size:
		return 0, fmt.Errorf("%w: the body was cut short after %d of its %d bytes", errBadUpload, b.received, b.size)
	case !ended && err != nil:
		return 0, fmt.Errorf("%w: the body was cut short after %d bytes: %w", errBadUpload, b.received, err)
	}
	return n, err
}
