package sandboxclient

import (
	"context"
	"errors"
	"fmt"

	"parley.dev/parley/internal/protocol/sandbox"
)

// BeginTurn records the workspace as the baseline of a turn, in place of the last turn's. For a turn
// that has one it does nothing, even in another pod. Until Changes, commits credit the author, if there is one.
func (c *Client) BeginTurn(ctx context.Context, turn, author string) error {
	result, err := c.exchange(ctx,
		sandbox.Request{Op: sandbox.OpBeginTurn, Turn: turn, Author: author, Timeout: sandbox.DefaultTimeout}, func(sandbox.Reply) {})
	if err == nil && result.IsError {
		err = errors.New(result.Output)
	}
	if err != nil {
		return fmt.Errorf("recording the workspace: %w", err)
	}
	return nil
}

// Changes returns each file that differs from the turn's baseline, in order of path. truncated means
// that there may be more, and is always set for a turn that has no baseline. It leaves the baseline as it is.
func (c *Client) Changes(ctx context.Context, turn string) (changes []sandbox.Change, truncated bool, err error) {
	var broken error
	previous, room := "", sandbox.MaxReportBytes
	result, err := c.exchange(ctx,
		sandbox.Request{Op: sandbox.OpChanges, Turn: turn, Timeout: sandbox.DefaultTimeout}, func(piece sandbox.Reply) {
			if piece.Change == nil || broken != nil || truncated {
				return
			}
			broken = piece.Change.Check(previous)
			if broken != nil {
				return
			}
			previous, room = piece.Change.Path, room-piece.Change.Size()
			truncated = room < 0 || len(changes) == sandbox.MaxChanges
			if !truncated {
				changes = append(changes, *piece.Change)
			}
		})
	if err == nil && result.IsError {
		err = errors.New(result.Output)
	}
	if err == nil && broken != nil {
		err = fmt.Errorf("the sandbox sent a bad report: %w", broken)
	}
	if err != nil {
		return nil, false, fmt.Errorf("listing the changed files: %w", err)
	}
	return changes, truncated || result.Truncated, nil
}
