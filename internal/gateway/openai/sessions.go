package openai

import (
	"cmp"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/gateway/exchange"
)

const (
	// These are the values of exchange.LabelOrigin.
	originChat          = "chat-completions"
	originResponses     = "responses"
	originConversations = "conversations"
)

// setMemoryScope gives a session the scope of an end user, or of the caller, if nobody else can use the session.
func (c *caller) setMemoryScope(session *v1alpha1.AgentSession, user string) {
	if spec := &session.Spec; spec.Owner == c.name && len(spec.SharedWith) == 0 {
		spec.MemoryScope = c.scopeOf(user)
	}
}

// extendTTL gives a session that is continued its Agent's default TTL, or else the longer one of these routes.
func extendTTL(session *v1alpha1.AgentSession, defaults v1alpha1.SessionDefaults) {
	if exchange.HasInitialTTL(session) {
		session.Spec.TTLAfterIdle = exchange.ContinuedTTL(defaults)
	}
}

// adoptDefaults gives a conversation the storage settings and the idle timeout of the Agent that its first response names.
// A value that someone has changed since the conversation was created stays.
func adoptDefaults(session *v1alpha1.AgentSession, defaults v1alpha1.SessionDefaults) {
	spec := &session.Spec
	if spec.Storage.Size.Equal(*exchange.SessionDefaults.Storage.Size) && session.Status.StorageSize == "" {
		spec.Storage.Size = cmp.Or(defaults.Storage.Size, spec.Storage.Size)
	}
	spec.Storage.HibernateAfter = cmp.Or(spec.Storage.HibernateAfter, defaults.Storage.HibernateAfter)
	if spec.IdleTimeout.Duration == exchange.SessionDefaults.IdleTimeout.Duration {
		spec.IdleTimeout = cmp.Or(defaults.IdleTimeout, spec.IdleTimeout)
	}
}
