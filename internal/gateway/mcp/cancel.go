package mcp

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"k8s.io/apimachinery/pkg/labels"

	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway/exchange"
)

// Before the protocol's version 2026-07-28, a client cancels a call with a notice in another request, and need not hang up.
// These labels lead from that notice to the session's latest such call, and to its turn.
const (
	labelCall = "parley.dev/mcp-call"
	labelTurn = "parley.dev/mcp-turn"
)

// callDigest needs no key, because the connection's id is random.
func (c *caller) callDigest(message jsonrpc.ID) string {
	return exchange.DigestKey(nil).Digest(c.user, c.connection, fmt.Sprintf("%#v", message.Raw()))
}

// callLabels is empty for a call that no notice cancels.
func (a *asking) callLabels() map[string]string {
	if a.connection == "" || a.keyed {
		return nil
	}
	return map[string]string{labelCall: a.callDigest(a.message), labelTurn: a.turn.Name}
}

// cancelCall acts on a notice of cancellation. It ignores a failure, because a notice has no answer.
func (c *caller) cancelCall(ctx context.Context, requestID any) {
	message, err := jsonrpc.MakeID(requestID)
	if err != nil || c.connection == "" {
		return
	}
	ctx, done := context.WithTimeout(context.WithoutCancel(ctx), defaultWait)
	defer done()
	found, err := c.client.SessionsWith(ctx, labels.SelectorFromSet(labels.Set{labelCall: c.callDigest(message)}))
	if err != nil {
		return
	}
	for i := range found.Items {
		session, turn := c.client.Session(found.Items[i].Name), found.Items[i].Labels[labelTurn]
		// The call may still be waiting for the session to accept its turn.
		for current, err := range session.Watch(ctx) {
			if err != nil {
				return
			}
			if current.Status.Turn(turn) != nil || slices.Contains(client.Unfinished(current), turn) {
				exchange.Cancel(ctx, session.Turn(turn))
				break
			}
		}
	}
}

func (c *call) cancelTask(input taskID) (*result, error) {
	t, err := c.openTask(input)
	if err != nil {
		return nil, err
	}
	ctx, done := c.within(defaultWait)
	defer done()
	// Cancel knows nothing of a turn that ended long ago. Following it tells that from one that never was.
	if err := t.turn.Cancel(ctx); err != nil && !errors.Is(err, client.ErrNotFound) {
		return nil, err
	}
	outcome := t.follow(0)
	// The call has done what it was asked to, however the task ended.
	outcome.isError = outcome.Status == statusUnknown
	return outcome, nil
}
