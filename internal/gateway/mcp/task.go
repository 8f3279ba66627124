package mcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway/exchange"
	"parley.dev/parley/internal/inbox"
)

// task is a turn that a call follows.
type task struct {
	*call
	session *client.Session
	turn    *client.Turn
	// known are the approvals that were pending before the call. Only a new one ends its wait, so that a model does not poll in a loop.
	known []v1alpha1.PendingApproval
}

func (c *call) openTask(id taskID) (*task, error) {
	if !inbox.IsName(id.TurnID) {
		return nil, fmt.Errorf("%.100q is not a turn_id: give the one in the result of the call that began the task", id.TurnID)
	}
	session, err := c.openSession(c.ctx, id.SessionID)
	if err != nil {
		return nil, err
	}
	handle := c.client.Session(session.Name)
	return &task{call: c, session: handle, turn: handle.Turn(id.TurnID), known: session.Status.PendingApprovals}, nil
}

func (c *call) getResult(input resultInput) (*result, error) {
	t, err := c.openTask(input.taskID)
	if err != nil {
		return nil, err
	}
	return t.follow(waitOf(input.WaitSeconds)), nil
}

// follow returns when the turn has ended, a person is newly needed, or the wait is over.
func (t *task) follow(wait time.Duration) *result {
	// However short the wait, a sleeping session gets time to give an answer that it has.
	ctx, done := t.within(max(wait, defaultWait))
	defer done()
	turn, err := t.turn.Detach(ctx)
	if err == nil && !v1alpha1.TurnPhase(turn.Phase).Finished() {
		turn, err = t.await(wait)
	}
	outcome := &result{SessionID: t.session.Name(), TurnID: t.turn.Name()}
	switch {
	case turn != nil:
		return outcome.ended(turn)
	case !errors.Is(err, errWaitOver) && !mustAnswer(ctx):
		return outcome.lost(err)
	}
	reading, done := exchange.CleanupContext(ctx)
	defer done()
	session, err := t.session.Get(reading)
	if err != nil {
		return outcome.lost(err)
	}
	return outcome.unfinished(session)
}

// await returns the turn once it has ended, completed or not.
func (t *task) await(wait time.Duration) (*live.Turn, error) {
	timed, done := t.within(wait)
	defer done()
	ctx, end := context.WithCancelCause(timed)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer end(nil)
	watching.Go(func() {
		for session, err := range t.session.Watch(ctx) {
			if err != nil {
				return // Wait meets the same error
			}
			if listed := session.Status.Turn(t.turn.Name()); listed != nil && listed.Phase.Finished() {
				return
			}
			t.report(fmt.Sprintf("Turn %s of session %s: %s", t.turn.Name(), session.Name, statusOf(session, t.turn.Name())))
			if slices.ContainsFunc(session.Status.PendingApprovals, t.isNew) {
				end(errWaitOver)
			}
		}
	})
	turn, err := t.turn.Wait(ctx)
	if turn == nil && mustAnswer(ctx) {
		return nil, errWaitOver
	}
	return turn, err
}

func (t *task) isNew(pending v1alpha1.PendingApproval) bool {
	return !slices.ContainsFunc(t.known, func(known v1alpha1.PendingApproval) bool { return known.ID == pending.ID })
}
