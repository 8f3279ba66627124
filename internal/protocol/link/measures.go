package link

import (
	"slices"
	"time"

	"parley.dev/parley/internal/protocol/conversation"
)

// MeasureKind says what a Measure is of.
type MeasureKind string

// The values of MeasureKind.
const (
	OfTurn     MeasureKind = "turn"
	OfCall     MeasureKind = "call"
	OfFallback MeasureKind = "fallback"
)

// Measure is an event that the manager's metrics and its ledger count: the end of a turn, a model call or a fallback.
type Measure struct {
	Seq   int64       `json:"seq"`
	Kind  MeasureKind `json:"kind"`
	Agent string      `json:"agent,omitempty"`
	// By is the author of the last turn that started. A runner of an earlier release gives neither it nor Time.
	By   string    `json:"by,omitempty"`
	Time time.Time `json:"time,omitzero"`
	// Turn is empty for a call between turns.
	Turn string `json:"turn,omitempty"`
	// Provider and Model are those that were called, or that a fallback left.
	Provider string `json:"provider,omitempty"`
	Model    string `json:"model,omitempty"`
	// Outcome is a turn's stop reason, or a call's failure.
	Outcome string `json:"outcome,omitempty"`
	// Took is how long a turn lasted, or a call's first token took. It is 0 if the turn never started, or no token came.
	Took  time.Duration      `json:"took,omitempty"`
	Usage conversation.Usage `json:"usage,omitzero"`
}

// MeasuresAfter returns the end of a list, from the first measure that follows an event.
func MeasuresAfter(measures []Measure, seq int64) []Measure {
	if at := slices.IndexFunc(measures, func(m Measure) bool { return m.Seq > seq }); at >= 0 {
		return measures[at:]
	}
	return nil
}
