package journal

import "errors"

// A page is small, because it is read under the lock that a running turn writes under.
const (
	pageEvents = 256
	pageBytes  = 1 << 20
)

// Page is a run of committed events.
type Page struct {
	Events []Event
	// Through is the number that the page reaches, and Last that of the journal's last event.
	Through, Last int64
	// Grew is closed when there are more than Last.
	Grew <-chan struct{}
}

// Read returns the page that follows an event.
func (j *Journal) Read(after int64) (Page, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	page := Page{Through: after, Last: j.state.Seq, Grew: j.grew}
	if after >= page.Last {
		return page, nil
	}
	room := pageBytes
	err := j.store.scanRows("seq > ?", func(events []Event, size int) error {
		// The reader may stand in the middle of a run of deltas.
		page.Events = append(page.Events, events[max(after+1-events[0].Seq, 0):]...)
		page.Through, room = events[len(events)-1].Seq, room-size
		if room <= 0 || len(page.Events) >= pageEvents {
			return errEnough
		}
		return nil
	}, after)
	if errors.Is(err, errEnough) {
		err = nil
	}
	return page, err
}

// Latest returns the body and the number of the last event of its kind in a thread of a turn, up to a
// number. The body is nil if there is none.
func Latest[T any, B pointerTo[T]](j *Journal, turn, thread string, upTo int64) (body B, seq int64, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	const last = "seq = (SELECT seq FROM events WHERE seq <= ? AND kind = ? AND turn = ? ORDER BY seq DESC LIMIT 1)"
	err = j.store.scan(last, func(e *Event) error {
		body, seq = e.Body.(B), e.Seq
		return nil
	}, upTo, nameOf(B(nil)), (&Event{Turn: turn, Thread: thread}).place())
	return body, seq, err
}

// Decision returns the decision on the approval with this id and the number of its event, or nil if there is none.
func (j *Journal) Decision(id string) (decision *ApprovalDecided, seq int64, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	err = j.store.scan("kind = ?", func(e *Event) error {
		if decided := e.Body.(*ApprovalDecided); decided.ID == id && decision == nil {
			decision, seq = decided, e.Seq
		}
		return nil
	}, nameOf(&ApprovalDecided{}))
	return decision, seq, err
}
