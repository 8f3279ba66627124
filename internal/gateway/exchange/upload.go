package exchange

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

// uploadSilence is how long an upload may send nothing. It has no limit on its whole time, because none of it is held.
const uploadSilence = time.Minute

// Upload passes a request's body to send as it arrives. If the body is over the limit or is cut short, the error says
// so, whatever send made of that.
func Upload(w http.ResponseWriter, r *http.Request, limit int64, send func(io.Reader) error) error {
	body := &upload{body: http.MaxBytesReader(w, r.Body, limit), control: http.NewResponseController(w)}
	err := send(body)
	cause := body.end(io.ErrClosedPipe)
	if err != nil && !errors.Is(cause, io.EOF) && !errors.Is(cause, io.ErrClosedPipe) {
		return Unreadable(cause)
	}
	return err
}

// upload may be read by an HTTP client's goroutine, even after the handler has returned.
type upload struct {
	body    io.Reader
	control *http.ResponseController

	mu sync.Mutex
	// ended is why there is no more to read. No deadline is set after that, because it would cut the answer.
	ended error
}

func (u *upload) Read(data []byte) (int, error) {
	if err := u.extendDeadline(); err != nil {
		return 0, err
	}
	n, err := u.body.Read(data)
	if err != nil {
		err = u.end(err)
	}
	return n, err
}

func (u *upload) extendDeadline() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.ended == nil {
		_ = u.control.SetReadDeadline(time.Now().Add(uploadSilence)) // a body that has no deadlines is still read
	}
	return u.ended
}

// end returns the first cause that it was given.
func (u *upload) end(cause error) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.ended = cmp.Or(u.ended, cause)
	return u.ended
}
