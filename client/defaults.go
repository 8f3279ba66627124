package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"parley.dev/parley/api/v1alpha1"
)

// SessionDefaults returns an Agent's sessionDefaults. They are empty for a caller who may not read the Agent.
func (c *Client) SessionDefaults(ctx context.Context, agent string) (v1alpha1.SessionDefaults, error) {
	spec, err := c.checkAgent(ctx, agent, nil)
	return spec.SessionDefaults, err
}

// ApplyDefaults fills in the settings that a spec leaves unset. Create does so with the Agent's defaults. A caller needs it
// only to put defaults of its own behind those.
func ApplyDefaults(spec *v1alpha1.AgentSessionSpec, defaults v1alpha1.SessionDefaults) {
	defaults = *defaults.DeepCopy()
	spec.IdleTimeout = cmp.Or(spec.IdleTimeout, defaults.IdleTimeout)
	spec.TTLAfterIdle = cmp.Or(spec.TTLAfterIdle, defaults.TTLAfterIdle)

	// An existing claim never hibernates. It has a size already, and a default must not make it grow.
	// An existing snapshot is restored to a new claim, which takes both defaults.
	if spec.Storage.ExistingClaimName != "" {
		return
	}
	if spec.Storage.Type != v1alpha1.StorageEphemeral {
		spec.Storage.HibernateAfter = cmp.Or(spec.Storage.HibernateAfter, defaults.Storage.HibernateAfter)
	}
	size := defaults.Storage.Size
	if size == nil || spec.Storage.Size != nil {
		return
	}
	if limit := spec.Limits.Session.Storage; limit != nil && limit.Cmp(*size) < 0 {
		size = new(limit.DeepCopy())
	}
	spec.Storage.Size = size
}

// completeSpec checks the spec of a new session against its Agent, and gives it the Agent's defaults.
func (c *Client) completeSpec(ctx context.Context, spec *v1alpha1.AgentSessionSpec) error {
	agent, err := c.checkAgent(ctx, spec.AgentRef.Name, spec.Providers)
	if err != nil {
		return err
	}
	ApplyDefaults(spec, agent.SessionDefaults)
	if spec.TTLAfterIdle != nil && spec.TTLAfterIdle.Duration == NoTTL {
		spec.TTLAfterIdle = nil
	}
	// A suspended session asks for no volume yet, and may have another Agent by the time that it does.
	size, limit := spec.Storage.Size, agent.Limits.Session.Storage
	if !spec.Suspend && size != nil && limit != nil && size.Cmp(*limit) > 0 {
		return failure(ErrInvalid, "the storage size is %s, but limits.session.storage of agent %q is %s: ask for less, or raise the limit",
			size, spec.AgentRef.Name, limit)
	}
	return nil
}

// checkAgent checks that the Agent and its providers exist, and returns the Agent's spec. A caller who may not read the
// Agent gets an empty spec and no error, because they may still be allowed to use it.
func (c *Client) checkAgent(ctx context.Context, name string, providers []string) (v1alpha1.AgentSpec, error) {
	agent, err := c.Agent(ctx, name)
	if errors.Is(err, ErrForbidden) {
		return v1alpha1.AgentSpec{}, nil
	} else if err != nil {
		return v1alpha1.AgentSpec{}, err
	}
	var offered []string
	for _, provider := range agent.Spec.Providers {
		offered = append(offered, provider.Name)
	}
	for _, provider := range providers {
		if !slices.Contains(offered, provider) {
			return agent.Spec, failure(ErrNotFound, "agent %q has no provider %q, only %s", name, provider, strings.Join(offered, ", "))
		}
	}
	return agent.Spec, nil
}
