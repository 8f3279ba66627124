package client

import (
	"context"
	"errors"
	"time"
)

// WithPatience returns a handle for a caller who cannot wait long. Its methods make their request, and then wait at most
// this long for the session to act on it. The time must be positive.
//
// After that, Suspend, Resume, Close, ResetBreaker, Approve and Deny return ErrPending if their request is in the spec.
// Any other wait ends with an error that matches context.DeadlineExceeded.
func (s *Session) WithPatience(patience time.Duration) *Session {
	return &Session{client: s.client, name: s.name, patience: patience}
}

// limitWait ends a wait's context when the handle's patience has run out.
func (s *Session) limitWait(ctx context.Context, giveUp context.CancelCauseFunc) {
	if s.patience <= 0 {
		return
	}
	timer := time.AfterFunc(s.patience, func() { giveUp(failure(errOutOfPatience, "session %q has not taken the request yet", s.name)) })
	context.AfterFunc(ctx, func() { timer.Stop() })
}

var errOutOfPatience error = &kindError{context.DeadlineExceeded, errors.New("the handle's patience has run out")}

func errPending(s *Session) error {
	return failure(ErrPending, "the request is in the spec of session %q, which has yet to act on it", s.name)
}
