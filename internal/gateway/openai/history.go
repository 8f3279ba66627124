package openai

import (
	"context"
	"slices"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/gateway/exchange"
	"parley.dev/parley/internal/inbox"
)

// turnsOf returns the turns that a session lists, oldest first, with those that it has yet to accept.
// One that is being cancelled counts as cancelled. A steer that has joined a turn is a part of that one, and is left out.
func turnsOf(session *v1alpha1.AgentSession) []v1alpha1.TurnStatus {
	turns := slices.Clone(session.Status.Turns)
	for _, entry := range session.Spec.Turns {
		at := slices.IndexFunc(turns, func(turn v1alpha1.TurnStatus) bool { return turn.Name == entry.Name })
		if at < 0 {
			at, turns = len(turns), append(turns, v1alpha1.TurnStatus{Name: entry.Name, PromptDigest: inbox.Digest(&entry), Agent: entry.Agent})
		}
		if entry.Cancel && !turns[at].Phase.Finished() {
			turns[at].Phase = v1alpha1.TurnCancelled
		}
	}
	return slices.DeleteFunc(turns, func(turn v1alpha1.TurnStatus) bool { return turn.Joined != "" })
}

// repeats reports whether next has the prompt of a listed turn. A private session's status has no digest to tell by.
func (a *turnRequest) repeats(ctx context.Context, session *v1alpha1.AgentSession, listed string, next *v1alpha1.Turn) (bool, error) {
	if session.Private() && session.Status.Turn(listed) != nil {
		return exchange.SamePrompt(ctx, a.client.Session(session.Name).Turn(listed), next)
	}
	return slices.ContainsFunc(turnsOf(session), func(turn v1alpha1.TurnStatus) bool {
		return turn.Name == listed && turn.PromptDigest == inbox.Digest(next)
	}), nil
}

// checkNotResent refuses an SDK's own retry of the request that made the session's last turn.
func (a *turnRequest) checkNotResent(ctx context.Context, session *v1alpha1.AgentSession, after string, next *v1alpha1.Turn) error {
	turns := turnsOf(session)
	if !a.resent || len(turns) == 0 || turns[len(turns)-1].Name == after {
		return nil
	}
	repeated, err := a.repeats(ctx, session, turns[len(turns)-1].Name, next)
	if repeated {
		return errResent
	}
	return err
}

// checkEndsWith returns errNotLatest unless the turn named after is the last of a session's history.
// Turns that never ran do not count, nor do attempts at the prompt of next which failed or were cancelled.
func (a *turnRequest) checkEndsWith(ctx context.Context, session *v1alpha1.AgentSession, after string, next *v1alpha1.Turn) error {
	turns := turnsOf(session)
	at := slices.IndexFunc(turns, func(turn v1alpha1.TurnStatus) bool { return turn.Name == after })
	later := turns[at+1:]
	if at < 0 || slices.ContainsFunc(later, func(turn v1alpha1.TurnStatus) bool {
		return turn.Phase != v1alpha1.TurnFailed && turn.Phase != v1alpha1.TurnCancelled
	}) {
		return errNotLatest
	}
	for _, turn := range later {
		if turn.StartedAt == nil {
			continue
		}
		switch repeated, err := a.repeats(ctx, session, turn.Name, next); {
		case err != nil:
			return err
		case !repeated:
			return errNotLatest
		}
	}
	return nil
}
