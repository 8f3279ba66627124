package client

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
)

// Turn is a handle on one turn of a session.
type Turn struct {
	session *Session
	name    string
}

// Turn returns a handle on a turn, without checking that it exists.
func (s *Session) Turn(name string) *Turn { return &Turn{s, name} }

// Name is the turn's name.
func (t *Turn) Name() string { return t.name }

// Result reads the whole turn, finished or not, through the live API.
func (t *Turn) Result(ctx context.Context) (*live.Turn, error) {
	return read[live.Turn](ctx, t.session, "turns/"+t.name, nil)
}

// Wait returns the turn's result once it has finished, with a *TurnError if it did not complete. It
// then removes the entry that a client added. It needs the live API only for what status leaves out.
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

// awaitEnd takes a turn that is in neither the spec nor status to be long finished, or unknown.
func (t *Turn) awaitEnd(ctx context.Context) (last *v1alpha1.AgentSession, err error) {
	err = t.session.await(ctx, func(session *v1alpha1.AgentSession) (bool, error) {
		last = session
		if entry := session.Status.Turn(t.name); entry != nil {
			return entry.Phase.Finished(), nil
		}
		return !t.inSpec(session), nil
	})
	return last, err
}

func (t *Turn) inSpec(session *v1alpha1.AgentSession) bool {
	return slices.ContainsFunc(session.Spec.Turns, func(turn v1alpha1.Turn) bool { return turn.Name == t.name })
}

func (t *Turn) whole(ctx context.Context, session *v1alpha1.AgentSession) (*live.Turn, error) {
	entry := session.Status.Turn(t.name)
	if entry == nil {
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

func resultOf(entry *v1alpha1.TurnStatus) *live.Turn {
	result := &live.Turn{
		Name: entry.Name, Phase: string(entry.Phase), StopReason: string(entry.StopReason), Message: entry.Message, Warnings: entry.Warnings,
		Agent: entry.Agent, Provider: entry.Provider, Output: entry.Output, FilesTruncated: entry.FilesTruncated, Usage: live.Usage{Cost: "0"},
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
	// A reader may not be allowed to, and a later send removes what is left when it needs the room.
	_ = t.session.disown(ctx, session, turnOwner+t.name)
	if !result.Completed() {
		return result, &TurnError{result}
	}
	return result, nil
}

// Stream calls visit with each of an accepted turn's events, from its first, as they happen. Its last is
// the final event. Then Stream returns as Wait does. An error from visit ends it, but not the turn.
func (t *Turn) Stream(ctx context.Context, visit func(*live.Event) error) (*live.Turn, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	// The log of a stalled session is only silent, so status is followed beside it.
	ended := make(chan *v1alpha1.AgentSession, 1)
	go func() {
		session, err := t.awaitEnd(ctx)
		if err != nil {
			stop(err)
		}
		ended <- session
	}()
	var result *live.Turn
	for event, err := range t.session.Log(ctx, LogOptions{Turn: t.name, Follow: true}) {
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

// Cancel asks a queued or running turn to stop, and returns at once. Wait gives what it had by then. A
// turn that has finished is left as it is.
func (t *Turn) Cancel(ctx context.Context) error {
	session, err := t.session.Get(ctx)
	if err != nil {
		return err
	}
	if entry := session.Status.Turn(t.name); entry != nil && entry.Phase.Finished() {
		return nil
	} else if entry == nil && !t.inSpec(session) {
		return failure(ErrNotFound, "session %q has no unfinished turn %q", session.Name, t.name)
	}
	_, err = t.session.own(ctx, session.UID, turnOwner+t.name, &entries{Turns: []v1alpha1.Turn{{Name: t.name, Cancel: true}}})
	return err
}
