package history

import (
	"errors"
	"fmt"
)

// A runner and a Reader both use the rules in this file, so that they give the same answers.

// pageTextBytes ends a page of long messages early.
const pageTextBytes = 4 << 20

// The errors for something that a session has never had.
var (
	ErrNoTurn     = errors.New("the session has no turn")
	ErrNoDelegate = errors.New("the session has no delegate")
)

// NotFound adds the name that was asked for to ErrNoTurn or ErrNoDelegate.
func NotFound(kind error, name string) error { return fmt.Errorf("%w %.256q", kind, name) }

// Page counts the messages of one page of a transcript.
type Page struct {
	Limit               int64
	messages, textBytes int64
}

// Full reports whether the next message belongs to the next page.
func (p *Page) Full() bool { return p.messages >= p.Limit || p.textBytes > pageTextBytes }

// Add counts a message that has this much text.
func (p *Page) Add(textBytes int64) {
	p.messages++
	p.textBytes += textBytes
}

// Filter selects the events of a turn's log. The zero value selects every event.
type Filter struct {
	Turn string `json:"turn"`
	// Joined is the turn that this one has joined, whose events from number JoinedAt on are selected too.
	Joined   string `json:"joined,omitempty"`
	JoinedAt int64  `json:"joinedAt,omitempty"`
}

// Selects takes an event's number and its turn, which is empty for an event of the session as a whole.
func (f *Filter) Selects(seq int64, turn string) bool {
	return f.Turn == "" || turn == "" || turn == f.Turn || turn == f.Joined && seq >= f.JoinedAt
}

// Span is the part of the log that a turn covers.
type Span struct {
	Filter
	// First and Last are the numbers of its first and its final event. Last is 0 if it has not finished.
	First int64 `json:"first"`
	Last  int64 `json:"last,omitempty"`
}

// Event is one event of the log. JSON is a live.Event, with no line break.
type Event struct {
	Seq        int64
	Turn, Type string
	JSON       []byte
}
