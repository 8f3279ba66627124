package mcp

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway/exchange"
)

// labelParent is on a session that an Agent began. It is a digest of the calling session and of this one's name.
const labelParent = "parley.dev/mcp-parent"

func (c *caller) digestKey(ctx context.Context, session string, private bool) (exchange.DigestKey, error) {
	if !private {
		return nil, nil
	}
	return c.client.Session(session).DigestKey(ctx)
}

// openSession reads a session that the call may use. A model chooses the name, and names are no secret. So it reaches only
// sessions that were made over MCP, and an Agent, whose token serves all of its users, only those that its own session began.
func (c *call) openSession(ctx context.Context, name string) (*v1alpha1.AgentSession, error) {
	missing := fmt.Errorf("namespace %q has no session %.100q that was begun over MCP and is open to you: it may have expired",
		c.client.Namespace(), name)
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, missing
	}
	session, err := exchange.OpenSession(ctx, c.client, name)
	switch {
	case errors.Is(err, client.ErrNotFound), err == nil && session.Labels[exchange.LabelOrigin] != origin:
		return nil, missing
	case err != nil || c.parent.Session == "":
		return session, err
	}
	key, err := c.digestKey(ctx, name, session.Private())
	if err != nil {
		return nil, err
	}
	if session.Labels[labelParent] != key.Digest(c.parent.Session, name) {
		return nil, missing
	}
	return session, nil
}
