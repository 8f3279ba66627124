package journal

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"parley.dev/parley/internal/logsafe"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/frame"
)

// ErrNotEmpty means that a journal has a history of its own, which no other may replace.
var ErrNotEmpty = errors.New("the session already has turns")

var errUsageTooHigh = fmt.Errorf("%w: its usage adds up to more than any conversation can spend", ErrCorrupt)

// Format is the version of the events that this build writes, and the newest that it reads.
func Format() int { return len(migrations) }

// record is an event outside a journal.
type record struct {
	Seq    int64           `json:"seq"`
	Time   time.Time       `json:"time"`
	Turn   string          `json:"turn,omitempty"`
	Thread string          `json:"thread,omitempty"`
	Kind   string          `json:"kind"`
	Body   json.RawMessage `json:"body"`
}

// Encode returns events as lines of JSON.
func Encode(events []Event) ([]byte, error) {
	var lines []byte
	for _, e := range events {
		body, err := frame.Append(nil, e.Body)
		if err == nil {
			lines, err = frame.Append(lines, record{e.Seq, e.Time, e.Turn, e.Thread, nameOf(e.Body), body})
		}
		if err != nil {
			return nil, fmt.Errorf("encoding event %d: %w", e.Seq, err)
		}
	}
	return lines, nil
}

// Stage gathers the events of another journal, which nobody vouches for, in a folder of its own.
type Stage struct{ j *Journal }

// NewStage returns an empty stage. The folder is the caller's to remove.
func NewStage(dir string) (*Stage, error) {
	j, err := Open(dir, 0)
	return &Stage{j}, err
}

// Close releases the stage's file.
func (s *Stage) Close() error { return s.j.Close() }

// Add takes the next lines that Encode wrote.
func (s *Stage) Add(lines []byte) error {
	var events []Event
	for line := range bytes.Lines(lines) {
		var r record
		s.j.state.Seq++
		if err := json.Unmarshal(line, &r); err != nil || r.Seq != s.j.state.Seq {
			return fmt.Errorf("%w: event %d is missing or unreadable", ErrCorrupt, s.j.state.Seq)
		}
		body, err := decodeBody(r.Seq, r.Kind, r.Body)
		if err != nil {
			return err
		}
		e := Event{Seq: r.Seq, Time: r.Time, Turn: r.Turn, Thread: r.Thread, Body: body}
		if !e.plausible() {
			return fmt.Errorf("%w: event %d holds a value that Parley never writes", ErrCorrupt, r.Seq)
		}
		events = append(events, e)
	}
	return s.j.store.insert(events)
}

// Check reads all that was added as a restart would. The observers are throwaway ones, of the kinds that the journal has.
func (s *Stage) Check(observers ...Observer) (err error) {
	// The fold and the observers trust their own writer, and index what an event says is there.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: its events contradict each other: %v", ErrCorrupt, cause)
		}
	}()
	var started error
	s.j.state, err = load(s.j.store, append(observers, func(before *State, e *Event) {
		if !plausibleStart(before, e) {
			started = fmt.Errorf("%w: turn %q starts with an attachment that was never described", ErrCorrupt, e.Turn)
		}
		if !plausibleTotal(before.Usage) {
			started = errUsageTooHigh
		}
		if join, joins := e.Body.(*TurnJoined); joins && !plausibleJoin(before.Turn(e.Turn), before.Turn(join.Turn)) {
			started = fmt.Errorf("%w: turn %q joins one that it cannot join", ErrCorrupt, e.Turn)
		}
	})...)
	if err == nil && !plausibleTotal(s.j.state.Usage) {
		return errUsageTooHigh
	}
	return cmp.Or(err, started)
}

// Attachments returns the files that the events of a checked stage name.
func (s *Stage) Attachments() []conversation.Attachment { return s.j.state.Attachments() }

// Replace gives a journal that has no turns the history of a checked stage, followed by the events
// that settle returns. It changes all or nothing, and the journal keeps its ID.
func (j *Journal) Replace(stage *Stage, settle func(own, staged *State) []Event) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.state.Turns) > 0 {
		return ErrNotEmpty
	}
	err := stage.j.Update(func(staged *State) []Event {
		// A journal that got shorter would pass for a lost one, so it is padded with an event that the log leaves out.
		padding := slices.Repeat(For("", &Attached{SessionUID: j.state.SessionUID}), int(max(j.state.Seq-staged.Seq, 0)))
		return append(padding, settle(&j.state, staged)...)
	})
	if err != nil {
		return err
	}
	err = j.store.transact(func(tx *sql.Tx) error {
		var packer packer
		if _, err := tx.ExecContext(context.Background(), `DELETE FROM events`); err != nil {
			return err
		}
		for after := int64(0); after < stage.j.state.Seq; {
			page, err := stage.j.Read(after)
			if err == nil {
				err = packer.insert(tx, page.Events)
			}
			if err != nil {
				return err
			}
			after = page.Through
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("writing to the journal: %w", err)
	}
	j.store.packer = packer{}
	stage.j.state.ID, stage.j.state.observers = j.state.ID, j.state.observers
	j.state = stage.j.state
	if _, err := load(j.store, j.state.observers...); err != nil {
		slog.Warn("the import is whole, but could not be read back for its Events and metrics", "cause", logsafe.Cause(err))
	}
	j.announce()
	j.signal()
	return nil
}
