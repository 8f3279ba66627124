package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"parley.dev/parley/api/v1alpha1"
)

// choice is the part of a spec that a switch sets. No providers is null, which removes the field.
type choice struct {
	AgentRef  v1alpha1.AgentRef `json:"agentRef"`
	Providers []string          `json:"providers"`
}

func (c choice) heldBy(session *v1alpha1.AgentSession) bool {
	return c.AgentRef == session.Spec.AgentRef && slices.Equal(c.Providers, session.Spec.Providers)
}

// switchOwner, with the agent's name, is the field manager of a switch. It tells a choice that a client is
// waiting for from one that a manifest has made.
const switchOwner = "parley-client/switch/"

func choiceOf(session *v1alpha1.AgentSession) choice {
	return choice{session.Spec.AgentRef, session.Spec.Providers}
}

var errConcurrentSwitch = errors.New("another writer changed the session's agent or providers meanwhile")

// Switch changes the session's agent and providers. An empty agent keeps the current one, and no providers selects all of
// the agent's. It returns when the switch is done, which is after any running turn. An unknown agent or provider is
// refused before anything changes. While a different switch is in progress, Switch returns ErrConflict. If the switch
// fails, or the context ends, the spec is reverted and the error is a *SwitchError. A call that only waited for an
// identical switch in progress reverts nothing.
//
// A switch that needs another pod ends the old agent's background processes, even if it then fails.
func (s *Session) Switch(ctx context.Context, agent string, providers ...string) error {
	sw := &switching{session: s}
	generation, err := sw.request(ctx, agent, providers)
	if err == nil {
		err = s.awaitBound(ctx, generation, sw.to)
	} else if sw.back == nil {
		return err
	}
	if err == nil {
		return nil
	}
	return sw.withdraw(ctx, err)
}

// switching is one call of Switch.
type switching struct {
	session *Session
	to      choice
	// back is the choice to restore after a failure. It is nil unless this call may have changed the spec.
	back *choice
}

// request puts the choice in the spec, and returns the generation that has it. It writes only to a version
// of the session that it has checked, so of two switches at once, one is refused.
func (sw *switching) request(ctx context.Context, agent string, providers []string) (generation int64, err error) {
	for {
		session, err := sw.session.Get(ctx)
		if err != nil {
			return 0, err
		}
		sw.to = choice{v1alpha1.AgentRef{Name: cmp.Or(agent, session.Spec.AgentRef.Name)}, providers}
		if err := sw.check(ctx, session); err != nil || sw.to.heldBy(session) {
			return session.Generation, err
		}
		generation, err = sw.session.choose(ctx, session, sw.to, switchOwner+sw.to.AgentRef.Name)
		// A write that got no answer may have been made.
		if err == nil || isTransient(err) {
			sw.back = new(rollbackChoice(session))
		}
		if !errors.Is(err, ErrConflict) {
			return generation, err
		}
	}
}

func (sw *switching) check(ctx context.Context, session *v1alpha1.AgentSession) error {
	switch {
	case session.Spec.Closed || session.Status.Phase == v1alpha1.SessionClosed:
		return failure(ErrClosed, "session %q is closed, so it cannot switch", session.Name)
	case session.Spec.Suspend:
		return errSuspended(session)
	case !sw.to.heldBy(session) && switchInProgress(session):
		return failure(ErrConflict, "session %q is already switching to agent %q, which waits for any running turn: "+
			"try again when that switch is done or reverted", session.Name, session.Spec.AgentRef.Name)
	}
	_, err := sw.session.client.checkAgent(ctx, sw.to.AgentRef.Name, sw.to.Providers)
	return err
}

// switchInProgress is false for a stalled switch, because another switch is how a user recovers from one.
func switchInProgress(session *v1alpha1.AgentSession) bool {
	var stall *StalledError
	if session.Status.ObservedGeneration == session.Generation {
		stall = stallOf(session)
	}
	bound := session.Status.Agent
	if bound == nil {
		return askedByClient(session) && (stall == nil || stall.mayBeTransient())
	}
	return !boundChoice(bound).heldBy(session) && (stall == nil || slices.ContainsFunc(session.Status.Turns, begun))
}

func askedByClient(session *v1alpha1.AgentSession) bool {
	return hasOwner(session, switchOwner+session.Spec.AgentRef.Name)
}

func boundChoice(bound *v1alpha1.BoundAgent) choice {
	return choice{v1alpha1.AgentRef{Name: bound.Name}, bound.Providers}
}

// rollbackChoice returns the choice to restore if a switch fails. That is never another client's stalled switch, because
// that client is told that its switch has failed.
func rollbackChoice(session *v1alpha1.AgentSession) choice {
	if bound := session.Status.Agent; bound != nil && askedByClient(session) {
		return boundChoice(bound)
	}
	return choiceOf(session)
}

// withdraw reverts a switch that was not seen to finish, and returns a *SwitchError with the outcome. It returns nil if
// the switch had finished after all.
func (sw *switching) withdraw(ctx context.Context, cause error) error {
	failed := &SwitchError{Agent: sw.to.AgentRef.Name, Cause: cause}
	var generation int64
	done := false
	attempt := func(ctx context.Context) error {
		session, err := sw.session.Get(ctx)
		switch {
		case err != nil:
			return err
		case !sw.to.heldBy(session):
			failed.Restored = sw.back != nil && sw.back.heldBy(session)
		case session.Status.ObservedGeneration == session.Generation && agentBound(session):
			done = true
		case sw.back == nil:
			failed.Pending = true
		default:
			generation, err = sw.session.choose(ctx, session, *sw.back, "")
			failed.Restored = err == nil
		}
		return err
	}
	err := cleanUp(ctx, func(ctx context.Context) error {
		for {
			if err := retrying(ctx, func() error { return attempt(ctx) }); !errors.Is(err, ErrConflict) {
				return err
			}
		}
	})
	switch {
	case done:
		return nil
	case err != nil && !errors.Is(err, ErrNotFound):
		failed.Pending, failed.Cause = true, fmt.Errorf("%w, and it could not be withdrawn: %s", cause, err.Error())
	case generation != 0:
		// A stall of the old agent is not a failure of this switch.
		_ = sw.session.awaitBound(ctx, generation, *sw.back)
	}
	return failed
}

// choose writes a choice to one version of the session.
func (s *Session) choose(ctx context.Context, session *v1alpha1.AgentSession, to choice, owner string) (generation int64, err error) {
	change := document[choice]{Spec: &to}
	change.Metadata.ResourceVersion = session.ResourceVersion
	written, err := writeWithGrace(ctx, func(ctx context.Context) (*v1alpha1.AgentSession, error) {
		return patch(ctx, s, types.MergePatchType, manager{name: owner}, change)
	})
	if err != nil {
		return 0, err
	}
	return written.Generation, nil
}

func agentBound(session *v1alpha1.AgentSession) bool {
	return meta.IsStatusConditionTrue(session.Status.Conditions, v1alpha1.ConditionAgentBound)
}

func begun(turn v1alpha1.TurnStatus) bool { return turn.Phase.InProgress() }

func (s *Session) awaitBound(ctx context.Context, generation int64, want choice) error {
	return s.await(ctx, func(session *v1alpha1.AgentSession) (bool, error) {
		switch stall := stallOf(session); {
		case session.Status.ObservedGeneration < generation:
			return false, nil
		case !want.heldBy(session):
			return false, &kindError{ErrConflict, errConcurrentSwitch}
		case agentBound(session):
			return true, nil
		case session.Status.Phase == v1alpha1.SessionClosed:
			return false, ErrClosed
		case session.Spec.Suspend && !session.Spec.Closed:
			return false, errSuspended(session)
		// The stall may be that of the turn's old agent. If the turn is stuck on it, await gives up.
		case stall != nil && !stall.mayBeTransient() && !slices.ContainsFunc(session.Status.Turns, begun):
			return false, stall
		}
		return false, nil
	})
}
