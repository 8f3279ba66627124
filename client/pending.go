package client

import (
	"context"

	"parley.dev/parley/api/live"
)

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
	stall, err := read[live.Stall](ctx, s, "stall", nil)
	if err != nil || stall.Reason == "" {
		return nil, err
	}
	return &StalledError{Session: s.name, Reason: stall.Reason, Message: stall.Message}, nil
}
