package client

import (
	"context"

	authorizationv1 "k8s.io/api/authorization/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/memoryscope"
)

// OwnMemoryScope returns a spec.memoryScope that stands for the caller: the name that the API server knows
// them by, or its hash if the field cannot hold it.
func (c *Client) OwnMemoryScope(ctx context.Context) (string, error) {
	name, err := c.userName(ctx)
	return memoryscope.Of(name), err
}

// scopeOfCopy returns the memory scope that the caller's copy of a session keeps. It is empty if the original's is the
// personal scope of another owner, or one that the caller may not use.
func (c *Client) scopeOfCopy(ctx context.Context, original *v1alpha1.AgentSessionSpec) (string, error) {
	scope := original.MemoryScope
	if scope == "" {
		return "", nil
	}
	user, err := c.userName(ctx)
	switch {
	case err != nil:
		return "", err
	case memoryscope.BelongsTo(scope, user):
		return scope, nil
	case memoryscope.BelongsTo(scope, original.Owner):
		return "", nil
	}
	right := authorizationv1.ResourceAttributes{Verb: "use", Group: v1alpha1.GroupVersion.Group, Resource: "memoryscopes", Name: scope}
	if allowed, err := c.may(ctx, right); !allowed {
		return "", err
	}
	return scope, nil
}
