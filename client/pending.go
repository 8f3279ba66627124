package client

import (
	"context"
	"time"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
)

// causeTimeout is how long a wait that ends in a stall may take to ask for the cause.
const causeTimeout = 5 * time.Second

const stallRoute = "stall"

// PendingCalls returns the tool calls that wait for a decision, with their whole input. A holder of the verb "approve" may
// read those of any private session.
func (s *Session) PendingCalls(ctx context.Context) ([]live.PendingCall, error) {
	pending, err := read[live.PendingCalls](ctx, s, "approvals", nil)
	if err != nil {
		return nil, err
	}
	return pending.Calls, nil
}

// Stall returns why the session is stalled, or nil if it is not. It has the message that a private session's status withholds.
func (s *Session) Stall(ctx context.Context) (*StalledError, error) {
	stall, err := read[live.Stall](ctx, s, stallRoute, nil)
	if err != nil || stall.Reason == "" {
		return nil, err
	}
	return &StalledError{Session: s.name, Reason: stall.Reason, Message: stall.Message}, nil
}

// withCause returns a stall from status with its whole message, if the caller may read that.
func (s *Session) withCause(ctx context.Context, session *v1alpha1.AgentSession, stall *StalledError) *StalledError {
	if !session.Private() {
		return stall
	}
	ctx, cancel := context.WithTimeout(ctx, causeTimeout)
	defer cancel()
	if whole, _ := s.Stall(ctx); whole != nil && whole.Reason == stall.Reason {
		return whole
	}
	return stall
}
