// Package outgoing holds what send, run and chat share about a prompt on its way to a session: its name, its files, and
// whether it may be cancelled.
package outgoing

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
)

// TurnName returns a random name for a turn.
func TurnName() string { return "t-" + strings.ToLower(rand.Text()[:12]) }

// Withdraw cancels a named turn whose send has failed, in case it reached the session all the same.
func Withdraw(ctx context.Context, s *client.Session, name string, sendErr error) {
	turn := s.Turn(name)
	if unconfirmed, ok := errors.AsType[*client.UnconfirmedError](sendErr); ok {
		turn = unconfirmed.Turn
	}
	_ = turn.Cancel(ctx) // it may never have been written
}

// SteeredTurn returns the turn that a steer has joined or may join at any moment. Cancelling the steer would stop that turn.
// It returns "" if the steer is a turn of its own.
func SteeredTurn(session *v1alpha1.AgentSession, steer string) string {
	if own := session.Status.Turn(steer); own != nil && (own.Joined != "" || own.Phase != v1alpha1.TurnQueued) {
		return own.Joined
	}
	if unfinished := client.Unfinished(session); len(unfinished) > 0 && unfinished[0] != steer {
		return unfinished[0]
	}
	return ""
}
