package plan

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
)

// Progress is what is known of an active run that has a session's UID.
type Progress struct {
	Trigger *Trigger
	Run     *Run
	// Session is nil if there is none of that name.
	Session *Session
	// Turn is nil if the session is not known to have it.
	Turn *v1alpha1.TurnStatus
	// Failure is why a request to the session has just failed, if one has.
	Failure *Cause
	// Patience is how long the run may be blocked.
	Patience time.Duration
	Now      time.Time
}

// Deleted reports whether the session that the run was given is gone. Its turn may have run, so it goes to no other.
func (p Progress) Deleted() bool {
	return p.Session == nil || p.Session.UID != p.Run.Status.SessionUID || p.Session.DeletionTimestamp != nil
}

// MustPost reports whether to post the turn now. A session runs a name once, so an earlier attempt does no harm.
func (p Progress) MustPost() bool {
	return p.Run.Status.Phase == v1alpha1.RunStarting && p.Turn == nil && !p.Run.Status.Replaced &&
		!p.Deleted() && !closed(p.Session) && !p.Session.Spec.Suspend
}

// LacksMessage reports whether the session has hibernated, and so dropped from its status why the turn did not complete.
func (p Progress) LacksMessage() bool {
	return !p.Deleted() && p.Session.Status.Snapshot() != nil &&
		p.Turn != nil && p.Turn.MessageTruncated && p.Turn.Phase != v1alpha1.TurnCompleted
}

// Follow returns the run's next state. If cancel is true, the turn must be cancelled before that is stored, or it could
// run after its run has ended.
func Follow(p Progress) (next *Run, cancel bool) {
	fail := func(cause Cause) *Run { return Finish(p.Trigger, p.Run, v1alpha1.RunFailed, cause, p.Now) }
	switch {
	case p.Deleted():
		return fail(Cause{v1alpha1.ReasonSessionDeleted, "The session was deleted before the turn was seen to end. It is not run again."}), false
	case p.Turn != nil && p.Turn.Phase == v1alpha1.TurnCompleted:
		return Finish(p.Trigger, p.Run, v1alpha1.RunSucceeded, Cause{}, p.Now), false
	case p.Turn != nil && p.Turn.Phase == v1alpha1.TurnCancelled && p.Run.Status.Replaced:
		return fail(replaced), false
	case p.Turn != nil && p.Turn.Phase.Finished():
		return fail(Cause{string(p.Turn.StopReason), p.Turn.Message}), false
	case p.Turn == nil && closed(p.Session) && p.Run.Status.Phase == v1alpha1.RunStarting:
		return fail(Cause{v1alpha1.ReasonSessionClosed, "The session was closed before it took the turn."}), false
	}
	obstacle := cmp.Or(obstacleOf(p.Session), restoreOf(p.Session), p.Failure)
	switch {
	case p.Run.Status.Replaced && (p.Turn == nil || obstacle != nil):
		return fail(replaced), true
	case obstacle != nil:
		next = p.block(*obstacle)
		return next, next.Status.Phase.Finished()
	}
	next = p.Run.DeepCopy()
	next.Status.Phase, next.Status.BlockedSince, next.Status.BlockedAtSequence = v1alpha1.RunRunning, nil, 0
	var waitsFor Cause
	if p.Turn != nil && p.Turn.Phase == v1alpha1.TurnAwaitingApproval {
		waitsFor = Cause{v1alpha1.ReasonAwaitingApproval, "A tool call waits for a decision: see kubectl parley approve " + p.Session.Name}
	}
	waitsFor.setOn(next)
	return next, p.Run.Status.Replaced
}

// Uncancelled returns a run that has given up, with a warning that its turn was not cancelled.
func Uncancelled(run *Run) *Run {
	run = run.DeepCopy()
	Cause{run.Status.Reason, "The session refused to cancel the turn, which may still run. " + run.Status.Message}.setOn(run)
	return run
}

// block starts the wait again for a running turn whose journal has grown, as it does when a broken edit of the Agent
// stalls only later turns. So does a restore that has moved on.
func (p Progress) block(cause Cause) *Run {
	if cause.Reason == v1alpha1.ReasonRestoring && cause.Message != p.Run.Status.Message {
		p.Run = p.Run.DeepCopy()
		p.Run.Status.BlockedSince = nil
	}
	next, sequence := Block(p.Trigger, p.Run, cause, p.Patience, p.Now), p.Session.Status.JournalSequence
	goesOn := p.Turn != nil && p.Turn.Phase != v1alpha1.TurnQueued && !p.Session.Spec.Suspend && sequence > p.Run.Status.BlockedAtSequence
	switch {
	case p.Run.Status.BlockedSince == nil:
		next.Status.BlockedAtSequence = sequence
	case next.Status.Phase.Finished() && goesOn:
		next = p.Run.DeepCopy()
		next.Status.BlockedSince, next.Status.BlockedAtSequence = timeOf(p.Now), sequence
	}
	return next
}

// Block returns the run with what keeps it from going on, and fails it when that has lasted for too long.
func Block(trigger *Trigger, run *Run, cause Cause, patience time.Duration, now time.Time) *Run {
	if since := run.Status.BlockedSince; since != nil && now.Sub(since.Time) >= patience {
		cause.Message = fmt.Sprintf("The run gave up after %s. %s", patience, cause.Message)
		return Finish(trigger, run, v1alpha1.RunFailed, cause, now)
	}
	run = run.DeepCopy()
	// A message that differs at each attempt would be a write at each attempt, and each write brings on another attempt.
	if run.Status.BlockedSince == nil || run.Status.Reason != cause.Reason {
		cause.setOn(run)
	}
	run.Status.BlockedSince = cmp.Or(run.Status.BlockedSince, timeOf(now))
	return run
}

// obstacleOf can quote a private session's condition, because the manager keeps its text out of those.
func obstacleOf(session *Session) *Cause {
	stall := meta.FindStatusCondition(session.Status.Conditions, v1alpha1.ConditionStalled)
	switch {
	case session.Spec.Suspend && !closed(session):
		return &Cause{v1alpha1.ReasonSessionSuspended, "The session is suspended: see kubectl parley resume " + session.Name}
	case stall != nil && stall.Status == metav1.ConditionTrue && stall.Reason != v1alpha1.ReasonTurnNameReused:
		return &Cause{stall.Reason, "The session is stalled: " + stall.Message}
	}
	return nil
}

// restoreOf says how far a session is in waking from hibernation, or returns nil.
func restoreOf(session *Session) *Cause {
	ready := meta.FindStatusCondition(session.Status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || ready.Reason != v1alpha1.ReasonRestoring {
		return nil
	}
	return &Cause{ready.Reason, ready.Message}
}
