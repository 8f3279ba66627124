package client

import (
	"context"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"

	"parley.dev/parley/api/v1alpha1"
)

// Access is what decides which private sessions are open to the caller. It is for choosing what to show: admission and the
// live API make the checks that count.
type Access struct {
	User   string
	Groups []string
	// Administrator is true if the caller has the verb "administer".
	Administrator bool
}

// Access looks up the caller's access to one session, or with no name to all of the namespace's.
func (c *Client) Access(ctx context.Context, session string) (*Access, error) {
	user, err := c.userInfo(ctx)
	if err != nil {
		return nil, err
	}
	access := &Access{User: user.Username, Groups: user.Groups}
	access.Administrator, err = c.Session(session).mayVerb(ctx, "administer")
	return access, err
}

// Admits reports whether the session has no owner, or the caller is its owner, is in its sharedWith or administers it.
func (a *Access) Admits(session *v1alpha1.AgentSession) bool {
	listed := func(name string) bool { return name == a.User || slices.Contains(a.Groups, name) }
	return !session.Private() || a.Administrator || session.Spec.Owner == a.User || slices.ContainsFunc(session.Spec.SharedWith, listed)
}

// IsMember is Access and Admits for one session, with as few requests as will settle it.
func (c *Client) IsMember(ctx context.Context, session *v1alpha1.AgentSession) (bool, error) {
	if !session.Private() {
		return true, nil
	}
	if name, err := c.userName(ctx); err != nil || name == session.Spec.Owner {
		return err == nil, err
	}
	access, err := c.Access(ctx, session.Name)
	return err == nil && access.Admits(session), err
}

// MayApprove asks the API server whether the caller has the verb "approve" on the session.
func (s *Session) MayApprove(ctx context.Context) (bool, error) { return s.mayVerb(ctx, "approve") }

func (s *Session) mayVerb(ctx context.Context, verb string) (bool, error) {
	return s.client.may(ctx, authorizationv1.ResourceAttributes{
		Verb: verb, Group: v1alpha1.GroupVersion.Group, Resource: sessions, Name: s.name,
	})
}
