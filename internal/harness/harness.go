// Package harness is the interface between a session's runner and a program that runs its turns.
package harness

import (
	"context"
	"errors"

	"parley.dev/parley/internal/conversation"
	"parley.dev/parley/internal/journal"
)

// ErrPaused means that a turn stopped where it can go on later.
var ErrPaused = errors.New("the turn is paused")

// Harness runs the turns of one binding.
type Harness interface {
	// Run takes a turn on from wherever the journal has it. It returns nil when the turn is done, a
	// *conversation.StopError when it ended for a known reason, or ErrPaused. When the context ends it
	// returns the cause. The runner, not the harness, records the turn's end.
	Run(ctx context.Context, turn Turn) error
	// Close releases what the binding holds.
	Close()
}

// Turn is the turn to run.
type Turn struct {
	Name    string
	Journal *journal.Journal
	// Limits returns the limits in force, which a session may lower as the turn runs.
	Limits func() conversation.Limits
	// Pausing is closed when the turn should pause at its next safe point.
	Pausing <-chan struct{}
}
