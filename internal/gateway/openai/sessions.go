package openai

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
)

const (
	// labelOrigin is on every session that these routes make, and says which of them did.
	labelOrigin         = "parley.dev/origin"
	originChat          = "chat-completions"
	originResponses     = "responses"
	originConversations = "conversations"

	// Most sessions answer one request, so only one that is continued is kept for long.
	initialTTL   = 24 * time.Hour
	continuedTTL = 7 * 24 * time.Hour
	idleTimeout  = 5 * time.Minute
	// briefRest is how long a session that holds nothing of its own outlasts its pod, which flushes the memory as it goes.
	briefRest = 5 * time.Minute
)

// routeDefaults are the settings of a session whose Agent has no sessionDefaults.
var routeDefaults = v1alpha1.SessionDefaults{
	Storage:     v1alpha1.DefaultStorage{Size: new(resource.MustParse("1Gi"))},
	IdleTimeout: &metav1.Duration{Duration: idleTimeout}, TTLAfterIdle: &metav1.Duration{Duration: initialTTL},
}

func (c *caller) newSession(origin, agent string, defaults v1alpha1.SessionDefaults) *v1alpha1.AgentSession {
	session := &v1alpha1.AgentSession{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{labelOrigin: origin}},
		Spec:       v1alpha1.AgentSessionSpec{AgentRef: v1alpha1.AgentRef{Name: agent}, Owner: c.owner()},
	}
	client.ApplyDefaults(&session.Spec, defaults)
	client.ApplyDefaults(&session.Spec, routeDefaults)
	return session
}

// setMemoryScope gives a session the scope of an end user, or of the caller, if nobody else can use the session.
func (c *caller) setMemoryScope(session *v1alpha1.AgentSession, user string) {
	if spec := &session.Spec; spec.Owner == c.name && len(spec.SharedWith) == 0 {
		spec.MemoryScope = c.scopeOf(user)
	}
}

// hasInitialTTL reports whether a session of these routes has the TTL of routeDefaults, or the one that shortenTTL gave it.
func hasInitialTTL(session *v1alpha1.AgentSession) bool {
	origin, ttl := session.Labels[labelOrigin], session.Spec.TTLAfterIdle
	if origin == "" || ttl == nil {
		return false
	}
	return ttl.Duration == initialTTL || origin == originChat && session.Status.TurnCount <= 1 && ttl.Duration == briefTTL(session)
}

func briefTTL(session *v1alpha1.AgentSession) time.Duration {
	return min(session.Spec.IdleTimeout.Duration+briefRest, initialTTL)
}

// shortenTTL lets a chat's session go soon if its only turn has ended without a tool call. Nothing tells a front end's request
// for a title from the first message of a chat, but such a session holds only what the chat's next request would bring again.
func shortenTTL(session *v1alpha1.AgentSession, result *live.Turn) {
	onlyTurn := session.Status.TurnCount <= 1 && len(turnsOf(session)) <= 1
	if onlyTurn && result != nil && result.Usage.ToolCalls == 0 && len(result.Files) == 0 && hasInitialTTL(session) {
		session.Spec.TTLAfterIdle = &metav1.Duration{Duration: briefTTL(session)}
	}
}

// extendTTL gives a session that is continued its Agent's default TTL, or else the longer one of these routes.
func extendTTL(session *v1alpha1.AgentSession, defaults v1alpha1.SessionDefaults) {
	if hasInitialTTL(session) {
		session.Spec.TTLAfterIdle = cmp.Or(defaults.TTLAfterIdle.DeepCopy(), &metav1.Duration{Duration: continuedTTL})
	}
}

// adoptDefaults gives a conversation the storage size and the idle timeout of the Agent that its first response names.
// A value that someone has changed since the conversation was created stays.
func adoptDefaults(session *v1alpha1.AgentSession, defaults v1alpha1.SessionDefaults) {
	spec := &session.Spec
	if spec.Storage.Size.Equal(*routeDefaults.Storage.Size) && session.Status.StorageSize == "" {
		spec.Storage.Size = cmp.Or(defaults.Storage.Size, spec.Storage.Size)
	}
	if spec.IdleTimeout.Duration == idleTimeout {
		spec.IdleTimeout = cmp.Or(defaults.IdleTimeout, spec.IdleTimeout)
	}
}
