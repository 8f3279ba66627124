package client

import (
	"context"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/inbox"
)

// Answer gives a turn the results of all the calls that it has asked its caller to run. It needs the right to create
// agentsessions/turns. The receipt names the turn, and StreamAfter with its Seq reads what follows.
//
// Results are taken once, and the same ones get the same receipt again. Others are ErrCallAnswered, late ones are
// ErrCallEnded, and those of a call that the session never made are ErrNotFound.
func (s *Session) Answer(ctx context.Context, results live.CallerResults) (receipt *live.Receipt, err error) {
	if err := inbox.CheckResults(&results); err != nil {
		return nil, &kindError{ErrInvalid, err}
	}
	err = s.holding(ctx, func(ctx context.Context) (err error) {
		receipt, err = postJSON(ctx, s, "turns/results", nil, &results)
		return err
	})
	return receipt, err
}
