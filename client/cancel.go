package client

import (
	"context"
	"errors"
	"time"

	"parley.dev/parley/api/v1alpha1"
)

// cancelTimeout is how long Cancel waits for the session to act on a request that is in the spec.
const cancelTimeout = 5 * time.Second

// Cancel stops a queued or running turn, and Wait then returns its partial result. A finished turn is not affected. A turn
// that the session has not accepted yet keeps its prompt, which the log then shows as cancelled, unless it was posted.
//
// Cancel returns when the turn has ended, and sends its request again if another writer drops it. It
// does not wait for a session that is suspended or cannot start, nor for more than five seconds: the
// request then stays in the spec, and Wait and Stream on this handle go on resending it.
func (t *Turn) Cancel(ctx context.Context) error {
	return (&cancelling{Turn: t}).run(ctx)
}

// cancelling is a cancel request that the session has not acted on yet.
type cancelling struct {
	*Turn
	// generation is that of the last write for this turn, or 0 if the turn may not exist.
	generation int64
	// held is true while the spec is known to have the request.
	held bool
}

func (c *cancelling) run(ctx context.Context) error {
	ended := false
	awaitUntil := func(waiting context.Context, enough func(*v1alpha1.AgentSession) bool) error {
		return c.session.await(waiting, func(session *v1alpha1.AgentSession) (bool, error) {
			ended = finished(session, c.name)
			if ended {
				c.session.removeFinished(ctx, session, c.name)
				return true, nil
			}
			err := c.step(ctx, session)
			return c.held && enough(session), err
		})
	}
	if err := awaitUntil(ctx, func(*v1alpha1.AgentSession) bool { return true }); err != nil || ended {
		return err
	}
	c.cancelled.Store(true)
	waiting, stop := context.WithTimeout(ctx, cancelTimeout)
	defer stop()
	err := awaitUntil(waiting, c.heldUp)
	if _, stalled := errors.AsType[*StalledError](err); c.held && (stalled || waiting.Err() != nil || errors.Is(err, errOutOfPatience)) {
		return nil
	}
	return err
}

// heldUp reports whether the manager has seen the request, and has no runner to give it to.
func (c *cancelling) heldUp(session *v1alpha1.AgentSession) bool {
	absent := session.Status.PodName == "" || session.Status.Turn(c.name) == nil
	return session.Status.ObservedGeneration >= c.generation && (suspended(session) || stallOf(session) != nil && absent)
}

// step makes sure that the spec has the cancel request for an unfinished turn.
func (c *cancelling) step(ctx context.Context, session *v1alpha1.AgentSession) error {
	if session.Generation < c.generation {
		return nil
	}
	entry := inInbox(session, c.name)
	c.held = entry != nil && entry.Cancel
	switch {
	case c.held:
		c.generation = session.Generation
		return nil
	case entry == nil && session.Status.Turn(c.name) == nil && c.generation == 0 && !c.unconfirmed && !c.aheadOfStatus(ctx, session):
		return failure(ErrNotFound, "session %q has no unfinished turn %q", session.Name, c.name)
	case entry == nil && len(session.Spec.Turns) >= inboxTurns:
		return c.makeRoom(ctx, session)
	}
	// Forced, because a manifest may have applied cancel: false.
	owner := manager{name: cancelOwner + c.name, force: true}
	generation, err := c.session.put(ctx, session, v1alpha1.Turn{Name: c.name, Cancel: true}, owner)
	if generation != 0 {
		c.generation, c.held = generation, true
	}
	return err
}

// makeRoom removes the entry of a turn that is already in the journal, unless that entry is cancelling the turn. It cannot
// wait for room as a send does, because the turn to cancel may be blocking all the others.
func (c *cancelling) makeRoom(ctx context.Context, session *v1alpha1.AgentSession) error {
	for _, name := range clientTurns(session) {
		if entry := inInbox(session, name); entry != nil && session.Status.Turn(name) != nil && (!entry.Cancel || finished(session, name)) {
			_, err := c.session.remove(ctx, session, name)
			return err
		}
	}
	return failure(ErrInboxFull,
		"spec.turns of session %q has no room for the entry that cancels turn %q: remove one that status.turns lists", session.Name, c.name)
}
