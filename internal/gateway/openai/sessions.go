package openai

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/bounds"
	"parley.dev/parley/internal/inbox"
)

const (
	// labelOrigin is on every session that these routes make, and says which of them did.
	labelOrigin         = "parley.dev/origin"
	originChat          = "chat-completions"
	originResponses     = "responses"
	originConversations = "conversations"

	// Most sessions answer one request, such as for a chat's title, so only one that is continued is kept for long.
	initialTTL   = 24 * time.Hour
	continuedTTL = 7 * 24 * time.Hour
	idleTimeout  = 5 * time.Minute
)

// routeDefaults are the settings of a session whose Agent has no sessionDefaults.
var routeDefaults = v1alpha1.SessionDefaults{
	Storage:     v1alpha1.DefaultStorage{Size: new(resource.MustParse("1Gi"))},
	IdleTimeout: &metav1.Duration{Duration: idleTimeout}, TTLAfterIdle: &metav1.Duration{Duration: initialTTL},
}

func newSession(origin, agent, memoryScope string, defaults v1alpha1.SessionDefaults) *v1alpha1.AgentSession {
	session := &v1alpha1.AgentSession{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{labelOrigin: origin}},
		Spec:       v1alpha1.AgentSessionSpec{AgentRef: v1alpha1.AgentRef{Name: agent}, MemoryScope: memoryScope},
	}
	client.ApplyDefaults(&session.Spec, defaults)
	client.ApplyDefaults(&session.Spec, routeDefaults)
	return session
}

// hasInitialTTL reports whether a session of these routes has the TTL of routeDefaults.
func hasInitialTTL(session *v1alpha1.AgentSession) bool {
	return session.Labels[labelOrigin] != "" && session.Spec.TTLAfterIdle != nil && session.Spec.TTLAfterIdle.Duration == initialTTL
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

// scopeOf keeps apart the memories of the people for whom one caller acts.
func scopeOf(caller, user string) string {
	if user == "" {
		return caller
	}
	scope := caller + "/" + user
	if !bounds.FitsMemoryScope(scope) {
		return digest(caller, user)
	}
	return scope
}

// turnsOf returns the turns that a session lists, oldest first, with those that it has yet to accept.
// One that is being cancelled counts as cancelled. A steer that has joined a turn is a part of that one, and is left out.
func turnsOf(session *v1alpha1.AgentSession) []v1alpha1.TurnStatus {
	turns := slices.Clone(session.Status.Turns)
	for _, entry := range session.Spec.Turns {
		at := slices.IndexFunc(turns, func(turn v1alpha1.TurnStatus) bool { return turn.Name == entry.Name })
		if at < 0 {
			at, turns = len(turns), append(turns, v1alpha1.TurnStatus{Name: entry.Name, PromptDigest: digestOf(&entry), Agent: entry.Agent})
		}
		if entry.Cancel && !turns[at].Phase.Finished() {
			turns[at].Phase = v1alpha1.TurnCancelled
		}
	}
	return slices.DeleteFunc(turns, func(turn v1alpha1.TurnStatus) bool { return turn.Joined != "" })
}

func digestOf(turn *v1alpha1.Turn) string {
	return inbox.Digest(turn)
}

// endsWith reports whether a turn is the last of a session's history, for the purpose of sending next.
// Turns that never ran do not count, nor do attempts at that same prompt which failed or were cancelled.
func endsWith(session *v1alpha1.AgentSession, name string, next *v1alpha1.Turn) bool {
	prompt := digestOf(next)
	for _, turn := range slices.Backward(turnsOf(session)) {
		if turn.Name == name {
			return true
		}
		unanswered := turn.Phase == v1alpha1.TurnFailed || turn.Phase == v1alpha1.TurnCancelled
		if !unanswered || turn.StartedAt != nil && turn.PromptDigest != prompt {
			return false
		}
	}
	return false
}
