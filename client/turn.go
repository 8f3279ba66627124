package client

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
)

// Turn is a handle on one turn of a session.
type Turn struct {
	session *Session
	name    string
	// cancelled is true once this handle has put a cancel in the spec.
	cancelled atomic.Bool
	// unconfirmed is true if a post of the turn got no answer, so the journal may have a turn that status does not list.
	unconfirmed bool
}

// Turn returns a handle on a turn, without checking that it exists.
func (s *Session) Turn(name string) *Turn { return &Turn{session: s, name: name} }

// Name is the turn's name.
func (t *Turn) Name() string { return t.name }

// Result reads the whole turn, finished or not, through the live API.
func (t *Turn) Result(ctx context.Context) (*live.Turn, error) {
	return read[live.Turn](ctx, t.session, "turns/"+t.name, nil)
}

// Wait returns the turn's result once it has finished, with a *TurnError if it did not complete. It
// then removes the entry that a client added. It needs the live API only for what status leaves out, which for a private
// or a hibernated session is all text.
//
// It waits through a suspension, unless the turn is being cancelled: that is ErrSuspended, and the turn
// ends when the session is resumed.
func (t *Turn) Wait(ctx context.Context) (*live.Turn, error) {
	session, err := t.awaitEnd(ctx)
	if err != nil {
		return nil, err
	}
	result, err := t.whole(ctx, session)
	if err != nil {
		return nil, err
	}
	return t.conclude(ctx, session, result)
}

// Detach is for a caller who will not wait. It returns the turn's state so far, and removes its entry from the spec, which
// an accepted turn no longer needs. The turn goes on, and Wait, Stream and Cancel still work. Detach also removes the
// entries of finished turns that other clients have left behind.
func (t *Turn) Detach(ctx context.Context) (*live.Turn, error) {
	session, err := t.session.Get(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range clientTurns(session) {
		entry := inInbox(session, name)
		if finished(session, name) || name == t.name && session.Status.Turn(name) != nil && entry != nil && !entry.Cancel {
			_, _ = t.session.remove(ctx, session, name) // the next Detach tries again
		}
	}
	switch listed := session.Status.Turn(t.name); {
	case listed == nil && inInbox(session, t.name) != nil:
		return resultOf(&v1alpha1.TurnStatus{Name: t.name, Phase: v1alpha1.TurnQueued}), nil
	case listed != nil && !listed.Phase.Finished():
		return resultOf(listed), nil
	}
	return t.whole(ctx, session)
}

// awaitEnd assumes that a turn which is in neither the spec nor status finished long ago, or never existed.
func (t *Turn) awaitEnd(ctx context.Context) (last *v1alpha1.AgentSession, err error) {
	resending := &cancelling{Turn: t}
	err = t.session.await(ctx, func(session *v1alpha1.AgentSession) (bool, error) {
		last = session
		entry, listed := inInbox(session, t.name), session.Status.Turn(t.name)
		switch {
		case entry == nil && listed != nil && listed.StopReason == v1alpha1.StopRejected && listed.FinishedAt == nil:
			// This entry rejects a reuse of the name that has since been withdrawn, and status is about to drop it.
			return false, nil
		case finished(session, t.name):
			return true, nil
		case entry == nil && listed == nil:
			return !t.aheadOfStatus(ctx, session), nil
		case entry != nil && entry.Cancel && suspended(session):
			return false, failure(ErrSuspended, "session %q is suspended, and cancels turn %q when it is resumed", session.Name, t.name)
		case t.cancelled.Load():
			return false, resending.step(ctx, session)
		}
		return false, nil
	})
	return last, err
}

// aheadOfStatus reports whether the runner has a posted turn unfinished, which the log shows a moment before status lists it.
func (t *Turn) aheadOfStatus(ctx context.Context, session *v1alpha1.AgentSession) bool {
	if session.Status.PodName == "" || session.Status.JournalID == "" {
		return false
	}
	result, err := t.Result(ctx)
	return err == nil && !v1alpha1.TurnPhase(result.Phase).Finished()
}

func (t *Turn) whole(ctx context.Context, session *v1alpha1.AgentSession) (*live.Turn, error) {
	entry := session.Status.Turn(t.name)
	// A snapshot that cannot be read may stay so, and shows as no stall that would end a wait.
	if session.Private() && session.Status.Snapshot() == nil {
		return t.heldResult(ctx)
	}
	if session.Private() || entry == nil {
		return t.Result(ctx)
	}
	cut := entry.OutputTruncated || entry.MessageTruncated || session.Spec.StatusOutput == v1alpha1.StatusOutputOmit && entry.StartedAt != nil
	if !cut && len(entry.Files) == 0 && !entry.FilesTruncated {
		return resultOf(entry), nil
	}
	result, err := t.Result(ctx)
	switch {
	case err == nil:
		return result, nil
	case cut:
		return nil, fmt.Errorf("turn %q has finished, but status does not hold all of its result: %w", t.name, err)
	}
	result = resultOf(entry)
	for _, file := range entry.Files {
		result.Files = append(result.Files, live.FileChange{Path: file.Path, Change: string(file.Change), NoDiff: err.Error()})
	}
	return result, nil
}

// heldResult waits out an outage of the live API, because a private session's status has no text to fall back on.
func (t *Turn) heldResult(ctx context.Context) (result *live.Turn, err error) {
	err = t.session.holding(ctx, func(ctx context.Context) (err error) {
		result, err = t.Result(ctx)
		return err
	})
	return result, err
}

func resultOf(entry *v1alpha1.TurnStatus) *live.Turn {
	result := &live.Turn{
		Name: entry.Name, Phase: string(entry.Phase), StopReason: string(entry.StopReason), Message: entry.Message, Warnings: entry.Warnings,
		Agent: entry.Agent, Provider: entry.Provider, Output: entry.Output, FilesTruncated: entry.FilesTruncated, Usage: live.Usage{Cost: "0"},
		Joined: entry.Joined, By: entry.By,
	}
	if entry.StructuredOutput != nil {
		result.StructuredOutput = entry.StructuredOutput.Raw
	}
	if entry.Usage != nil {
		result.Usage = live.Usage(*entry.Usage)
	}
	if entry.StartedAt != nil {
		result.StartedAt = entry.StartedAt.Time
	}
	if entry.FinishedAt != nil {
		result.FinishedAt = entry.FinishedAt.Time
	}
	return result
}

func (t *Turn) conclude(ctx context.Context, session *v1alpha1.AgentSession, result *live.Turn) (*live.Turn, error) {
	t.session.removeFinished(ctx, session, t.name)
	if !result.Completed() {
		return result, &TurnError{result}
	}
	return result, nil
}

// Stream calls visit with each of an accepted turn's events, from its first, as they happen. Its last is
// the final event. Then Stream returns as Wait does. An error from visit ends it, but not the turn.
func (t *Turn) Stream(ctx context.Context, visit func(*live.Event) error) (*live.Turn, error) {
	return t.StreamAfter(ctx, 0, visit)
}

// StreamAfter is Stream for the events that follow a number. The turn's final event must be among them.
func (t *Turn) StreamAfter(ctx context.Context, after int64, visit func(*live.Event) error) (*live.Turn, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	// The log does not show that a session is stalled, so status is watched as well.
	ended := make(chan *v1alpha1.AgentSession, 1)
	go func() {
		session, err := t.awaitEnd(ctx)
		if err != nil {
			stop(err)
		}
		ended <- session
	}()
	var result *live.Turn
	for event, err := range t.session.Log(ctx, LogOptions{After: after, Turn: t.name, Follow: true}) {
		if err == nil {
			err = visit(event)
		}
		if err != nil {
			return nil, err
		}
		if event.Type == live.TurnFinished && event.Turn == t.name {
			result = event.Result
		}
	}
	session := <-ended
	if result == nil || session == nil {
		return nil, errors.Join(context.Cause(ctx), fmt.Errorf("turn %q could not be followed to its end", t.name))
	}
	return t.conclude(ctx, session, result)
}
