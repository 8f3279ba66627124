package runner

import (
	"cmp"
	"slices"
	"time"

	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/journal"
)

// awaited returns the turn that waits for a decision, or nil.
func awaited(state *journal.State) *journal.Turn {
	if len(state.Queue) == 0 || state.Queue[0].Awaiting() == nil {
		return nil
	}
	return state.Queue[0]
}

// deciding returns the decision on the call that waits, if it has one by now. A steer denies it.
func deciding(state *journal.State, desired *link.Desired, now time.Time) []journal.Event {
	turn := awaited(state)
	if turn == nil || cancellation(desired, turn.WithSteers()...) != nil {
		return nil
	}
	request := turn.Awaiting()
	open := now.Before(request.Deadline)
	at := slices.IndexFunc(desired.Approvals, func(given link.Approval) bool { return given.ID == request.ID })
	switch {
	case at >= 0 && (open || desired.Approvals[at].InTime):
		given := desired.Approvals[at]
		return journal.ForThread(turn.Name, request.Thread,
			&journal.ApprovalDecided{ID: request.ID, Allowed: given.Allow, By: given.By, Reason: given.Reason, ForSession: given.ForSession})
	case len(state.Steers(turn)) > 0:
		return journal.ForThread(turn.Name, request.Thread, &journal.ApprovalDecided{ID: request.ID, Reason: journal.SteerFirst})
	case !open:
		return journal.ForThread(turn.Name, request.Thread,
			&journal.ApprovalDecided{ID: request.ID, Reason: "nobody answered within approvalTimeout."})
	}
	return nil
}

// waitDue fires at the deadline of a wait for a decision or for the caller. It is nil if there is none.
func (r *Runner) waitDue(desired *link.Desired) (due <-chan time.Time) {
	r.journal.View(func(state *journal.State) {
		if turn := awaited(state); turn != nil && cancellation(desired, turn.WithSteers()...) == nil {
			due = time.After(time.Until(turn.Awaiting().Deadline))
		} else if len(state.Queue) > 0 && state.Queue[0].Wait != nil {
			// The wait outlasts its deadline while the turn is being stopped.
			due = time.After(max(time.Until(state.Queue[0].Wait.Deadline), retryEvery))
		}
	})
	return due
}

// limitActive sets the running turn's timeout, which stands still while a call waits for a decision or for the caller.
func (r *Runner) limitActive(desired *link.Desired) {
	active, waits := r.active, false
	r.journal.View(func(state *journal.State) { waits = len(state.Queue) > 0 && state.Queue[0].Waits() })
	if waits {
		active.waitingSince = cmp.Or(active.waitingSince, time.Now())
		active.limit(0)
		return
	}
	if !active.waitingSince.IsZero() {
		active.origin, active.waitingSince = active.origin.Add(time.Since(active.waitingSince)), time.Time{}
	}
	active.limit(active.granted.Meet(desired.Limits).Timeout)
}
