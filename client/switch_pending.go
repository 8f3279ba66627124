package client

import (
	"context"
	"errors"

	"parley.dev/parley/api/v1alpha1"
)

// RequestSwitch makes the checks of Switch, and returns as soon as the spec asks for the switch. Nothing reverts it:
// a switch that fails stalls the session until it is mended or withdrawn.
func (s *Session) RequestSwitch(ctx context.Context, agent string, providers ...string) error {
	_, err := (&switching{session: s}).request(ctx, agent, providers)
	return err
}

// SwitchPending reports whether a session's spec asks for another agent, or other providers, than the session has.
func SwitchPending(session *v1alpha1.AgentSession) bool {
	bound := session.Status.Agent
	closed := session.Spec.Closed || session.Status.Phase == v1alpha1.SessionClosed
	return bound != nil && !closed && !boundChoice(bound).heldBy(session)
}

// WithdrawSwitch puts the agent and the providers that the session has back in its spec, whoever asked for the switch.
// If no switch is pending, as when it has just finished, the error is ErrConflict.
func (s *Session) WithdrawSwitch(ctx context.Context) error {
	for {
		session, err := s.Get(ctx)
		if err != nil {
			return err
		}
		if !SwitchPending(session) {
			return failure(ErrConflict, "session %q has no pending switch: it has finished, or was withdrawn", s.name)
		}
		if _, err := s.choose(ctx, session, boundChoice(session.Status.Agent), ""); !errors.Is(err, ErrConflict) {
			return err
		}
	}
}
