package binding

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/protocol/link"
)

// The schema's defaults, for an Agent that has not been through the API server.
const (
	defaultFlushMinTurns = 6
	defaultFlushTimeout  = time.Minute
	defaultMaxEntries    = 128
	defaultMaxBytes      = 16 << 10
)

// Store returns the name of the AgentMemory that a session has with an Agent, or "" for none.
func Store(agent *v1alpha1.Agent, session *v1alpha1.AgentSession) string {
	switch m := agent.Spec.Memory; {
	case m == nil:
		return ""
	case m.Sharing == v1alpha1.SharingShared:
		return agent.Name
	case session.Spec.MemoryScope != "":
		return ScopedStore(agent.Name, session.Spec.MemoryScope)
	}
	return PrivateStore(session)
}

// ScopedStore names the memory that an agent's sessions with one scope share. The name is documented, so
// that people can create the memory first.
func ScopedStore(agent, scope string) string { return hashed(agent, agent+"/"+scope) }

// PrivateStore names the memory of a session that shares none. It keeps it across a switch of agent.
func PrivateStore(session *v1alpha1.AgentSession) string {
	return hashed(session.Name, string(session.UID))
}

// hashed has 80 bits of the identity's digest, and at most 63 characters.
func hashed(stem, identity string) string {
	sum := sha256.Sum256([]byte(identity))
	return strings.TrimRight(stem[:min(len(stem), 42)], "-.") + "-" + hex.EncodeToString(sum[:10])
}

func memoryOf(m *v1alpha1.Memory, session *v1alpha1.AgentSession) *link.MemoryConfig {
	if m == nil {
		return nil
	}
	return &link.MemoryConfig{
		MaxEntries: cmp.Or(int(m.MaxEntries), defaultMaxEntries), MaxBytes: cmp.Or(int(m.MaxBytes), defaultMaxBytes),
		FlushMinTurns:  int(ptr.Deref(m.FlushMinTurns, defaultFlushMinTurns)),
		FlushTimeout:   ptr.Deref(m.FlushTimeout, metav1.Duration{Duration: defaultFlushTimeout}).Duration,
		Webhook:        m.Webhook != nil,
		PrivateSession: session.Private(),
		Unlisted:       !session.Private() && m.Sharing != v1alpha1.SharingShared && session.Spec.MemoryScope != "",
	}
}

// Webhook returns where the named Agent's writes are told. It has no URL if they are told nowhere.
func Webhook(name string, agent *v1alpha1.AgentSpec) link.Webhook {
	if agent.Memory == nil || agent.Memory.Webhook == nil {
		return link.Webhook{Agent: name}
	}
	const field = "spec.memory.webhook"
	hook := agent.Memory.Webhook
	return link.Webhook{
		Agent: name, URL: hook.URL, Headers: headers(hook.Headers, field), CA: authority(hook.CASecretRef, hook.CAConfigMapRef, field),
		HTTPProxy: httpProxy(hook.HTTPProxy, field),
	}
}

// WebhookMounts returns the keys that a webhook needs.
func WebhookMounts(hook link.Webhook) []*link.Mounted {
	return hook.Mounts()
}
