package openai

import (
	"context"
	"strings"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/bounds"
	"parley.dev/parley/internal/gateway/exchange"
)

// caller is who makes a request, and the kind of session that the gateway makes for them.
type caller struct {
	client *client.Client
	// shared is true if new sessions have no owner.
	shared bool
	// name is the Kubernetes user's, and scope their own memory scope. identify sets both.
	name, scope string
	// key is nil until keyFor has been asked about a private session.
	key exchange.DigestKey
}

func (c *caller) identify(ctx context.Context) (err error) {
	if c.name, err = c.client.WhoAmI(ctx); err == nil {
		c.scope, err = c.client.OwnMemoryScope(ctx)
	}
	return err
}

// owner is that of a new session.
func (c *caller) owner() string {
	if c.shared {
		return ""
	}
	return c.name
}

// keyFor returns the key for digests that are stored with a session.
func (c *caller) keyFor(ctx context.Context, session *v1alpha1.AgentSession) (exchange.DigestKey, error) {
	return c.digestKey(ctx, session.Name, session.Private())
}

// keyForNew is keyFor for a session that this gateway makes.
func (c *caller) keyForNew(ctx context.Context) (exchange.DigestKey, error) {
	key, err := c.digestKey(ctx, exchange.UnnamedSession, !c.shared)
	return key, exchange.CannotBePrivate(err, "To do without, start the gateway with --shared")
}

func (c *caller) digestKey(ctx context.Context, session string, private bool) (_ exchange.DigestKey, err error) {
	if !private {
		return nil, nil
	}
	if c.key == nil {
		c.key, err = c.client.Session(session).DigestKey(ctx)
	}
	return c.key, err
}

// scopeOf keeps apart the memories of the people for whom one caller acts. It is empty, so that nothing is remembered, if
// the caller's name leaves no room for an end user.
func (c *caller) scopeOf(user string) string {
	if user == "" {
		return c.scope
	}
	for _, scope := range []string{c.scope + "/" + user, c.scope + "/" + exchange.DigestKey(nil).Digest(user)} {
		if bounds.FitsMemoryScope(scope) {
			return scope
		}
	}
	return ""
}

// hasOwnScope reports whether a session has no owner, and has the scope of the caller or their end user. Admission lets
// nobody else make such a session.
func (c *caller) hasOwnScope(session *v1alpha1.AgentSession, user string) bool {
	return !session.Private() && session.Spec.MemoryScope != "" && session.Spec.MemoryScope == c.scopeOf(user)
}

// isAnotherEndUsers reports whether the caller made a session for an end user other than this one. An id in a history does not
// lead there, because a front end may copy one person's history for another.
func (c *caller) isAnotherEndUsers(session *v1alpha1.AgentSession, user string) bool {
	scope := session.Spec.MemoryScope
	return user != "" && strings.HasPrefix(scope, c.scope+"/") && scope != c.scopeOf(user)
}
