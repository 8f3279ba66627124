// Package harness is the interface between a session's runner and a program that runs its turns.
package harness

import (
	"context"
	"errors"
	"time"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/model/chain"
	"parley.dev/parley/internal/runner/model/provider"
	"parley.dev/parley/internal/runner/tools/tool"
)

// PauseGrace is how long a pause waits for a model's reply before it abandons the call, which is billed either way.
const PauseGrace = 10 * time.Second

// ErrPaused means that a turn stopped where it can go on later.
var ErrPaused = errors.New("the turn is paused")

// ErrParked means that a turn stopped at a call that waits for a decision, or for its caller's result.
var ErrParked = errors.New("the turn waits for an approver or its caller")

// Harness runs the turns of one binding.
type Harness interface {
	// Run continues a turn from its state in the journal. It returns nil when the turn is done, a *conversation.StopError
	// when it ended for a known reason, ErrPaused or ErrParked. When the context ends it returns the cause. The runner,
	// not the harness, records the turn's end.
	Run(ctx context.Context, turn Turn) error
	// Close releases what the binding holds.
	Close()
}

// Turn is the turn to run.
type Turn struct {
	Name string
	// Thread is the id of the child that is run, or empty for the turn itself.
	Thread  string
	Journal *journal.Journal
	// Limits returns the limits in force, which a session may lower as the turn runs.
	Limits func() conversation.Limits
	// Gate returns the gate in force, which a session may narrow as the turn runs.
	Gate            func() tool.Gate
	ApprovalTimeout time.Duration
	CallerTimeout   time.Duration
	// BeforeTool must have returned nil before any call starts.
	BeforeTool func(context.Context) error
	// Pausing is closed when the turn should pause at its next safe point.
	Pausing <-chan struct{}
}

// For returns events of the thread.
func (t Turn) For(bodies ...journal.Body) []journal.Event {
	return journal.ForThread(t.Name, t.Thread, bodies...)
}

// Record commits events of the thread.
func (t Turn) Record(bodies ...journal.Body) error { return t.Journal.Append(t.For(bodies...)...) }

// Stream records a delta of the thread.
func (t Turn) Stream(delta journal.Body) { t.Journal.Stream(t.Name, t.Thread, delta) }

// Affordable returns a *conversation.StopError if the session's budget is spent.
func (t Turn) Affordable() (err error) {
	t.Journal.View(func(state *journal.State) { err = t.Limits().Exceeded(state.Usage) })
	return err
}

// Announce records the intent to call a model. It is the BeforeSend hook of the thread's model calls.
func (t Turn) Announce(intent provider.Intent) error {
	return t.Record(&journal.ModelCallStarted{Intent: intent})
}

// AnnounceRetry records that a failed model call waits to be made again.
func (t Turn) AnnounceRetry(retry chain.Retry) error {
	return t.Record(&journal.RetryScheduled{Retry: retry})
}

// UpdateChain applies a change to the chain's stored state, and returns the new state.
func (t Turn) UpdateChain(change func(chain.State) chain.State) (next chain.State, err error) {
	err = t.Journal.Update(func(state *journal.State) []journal.Event {
		next = change(state.Chain)
		if next.Equal(state.Chain) {
			return nil
		}
		return t.For(&journal.ChainChanged{Chain: next})
	})
	return next, err
}

// PauseAsked reports whether the turn should pause. No call may start once it should.
func (t Turn) PauseAsked() bool {
	select {
	case <-t.Pausing:
		return true
	default:
		return false
	}
}

// UntilPaused returns a context that also ends, with ErrPaused, some time after a pause is asked for.
func (t Turn) UntilPaused(ctx context.Context, grace time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-t.Pausing:
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(grace):
			cancel(ErrPaused)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
