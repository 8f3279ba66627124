package openai

import (
	"cmp"

	"parley.dev/parley/api/live"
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

// markIfDisposable lets a chat's session go soon if its only turn has ended without a tool call. Nothing tells a front end's request
// for a title from the first message of a chat, but such a session holds only what the chat's next request would bring again.
func markIfDisposable(session *v1alpha1.AgentSession, result *live.Turn) {
	onlyTurn := session.Status.TurnCount <= 1 && len(turnsOf(session)) <= 1
	if onlyTurn && result != nil && result.Usage.ToolCalls == 0 && len(result.Files) == 0 && exchange.HasInitialTTL(session) {
		session.MarkDisposable()
	}
}

// extendTTL gives a session that is continued its Agent's default TTL, or else the longer one of these routes.
func extendTTL(session *v1alpha1.AgentSession, defaults v1alpha1.SessionDefaults) {
	if exchange.HasInitialTTL(session) {
		session.Spec.TTLAfterIdle = exchange.ContinuedTTL(defaults)
	}
}

// adoptDefaults gives a conversation the storage size and the idle timeout of the Agent that its first response names.
// A value that someone has changed since the conversation was created stays.
func adoptDefaults(session *v1alpha1.AgentSession, defaults v1alpha1.SessionDefaults) {
	spec := &session.Spec
	if spec.Storage.Size.Equal(*exchange.SessionDefaults.Storage.Size) && session.Status.StorageSize == "" {
		spec.Storage.Size = cmp.Or(defaults.Storage.Size, spec.Storage.Size)
	}
	if spec.IdleTimeout.Duration == exchange.SessionDefaults.IdleTimeout.Duration {
		spec.IdleTimeout = cmp.Or(defaults.IdleTimeout, spec.IdleTimeout)
	}
}
