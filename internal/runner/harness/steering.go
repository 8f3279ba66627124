package harness

import "parley.dev/parley/internal/runner/journal"

// NotRunForSteer tells a model why its call did not start.
const NotRunForSteer = "this call was not run, because " + journal.SteerFirst

// Steered reports whether a steer waits to join the turn. No call may start while one does.
func (t Turn) Steered() (steered bool) {
	t.Journal.View(func(state *journal.State) { steered = t.SteeredIn(state) })
	return steered
}

// SteeredIn is Steered for a caller who holds the journal's state.
func (t Turn) SteeredIn(state *journal.State) bool { return len(state.Steers(state.Turn(t.Name))) > 0 }

// TakeSteers adds the waiting steers to the history, and tells the model that its pending calls did not run.
// No call may be running, and no child at work.
func (t Turn) TakeSteers() error {
	return t.Journal.Update(func(state *journal.State) []journal.Event { return state.Steering(state.Turn(t.Name)) })
}
