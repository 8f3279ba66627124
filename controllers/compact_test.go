package controllers

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
)

// hibernated returns the JSON of a session that has had ten short turns. If it is applied, they are still in its spec, and in
// kubectl's annotation.
func hibernated(t testing.TB, applied bool) []byte {
	now, usage := metav1.Now(), &v1alpha1.Usage{InputTokens: 900, OutputTokens: 40, TotalTokens: 940, ModelCalls: 1, Cost: "0.0012"}
	session := &v1alpha1.AgentSession{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "chat-" + rand.Text()[:5], UID: uuid.NewUUID()}}
	session.Spec.AgentRef.Name = "coder"
	session.Status = v1alpha1.AgentSessionStatus{
		Phase: v1alpha1.SessionIdle, AsleepSince: &now, LastActivityAt: &now, JournalID: rand.Text(), Usage: usage,
		Agent:    &v1alpha1.BoundAgent{Name: "coder", UID: "5c1d7a52-8f0e-4a55-9c0b-3a1e6d2f7b90"},
		Provider: &v1alpha1.ActiveProvider{Name: "main", Model: "a-model"}, Providers: []v1alpha1.ProviderStatus{{Name: "main"}},
		Breaker: &v1alpha1.BreakerStatus{State: v1alpha1.BreakerOpen},
		Hibernation: &v1alpha1.HibernationStatus{
			State:    v1alpha1.HibernationHibernated,
			Snapshot: &v1alpha1.Snapshot{Session: session.UID, ID: rand.Text(), Digest: strings.Repeat("0", 64)},
		},
	}
	for i := range 8 {
		session.Status.Conditions = append(session.Status.Conditions, metav1.Condition{
			Type: fmt.Sprint("Type", i), Status: metav1.ConditionFalse, Reason: "Hibernated", Message: "The next turn wakes the session.",
		})
	}
	for range 10 {
		name := rand.Text()[:10]
		session.Status.Turns = append(session.Status.Turns, v1alpha1.TurnStatus{
			Name: name, PromptDigest: rand.Text()[:16], Phase: v1alpha1.TurnCompleted, Agent: "coder", Provider: "main",
			OutputTruncated: true, Usage: usage, StartedAt: &now, FinishedAt: &now,
		})
		if applied {
			session.Spec.Turns = append(session.Spec.Turns, v1alpha1.Turn{Name: name, Prompt: "Tell me all about " + rand.Text()})
		}
	}
	encode := func(value any) []byte {
		text, err := json.Marshal(value)
		require.NoError(t, err)
		return text
	}
	if applied {
		session.Annotations = map[string]string{"kubectl.kubernetes.io/last-applied-configuration": string(encode(session.Spec))}
	}
	return encode(session)
}

func decode(t testing.TB, text []byte) *v1alpha1.AgentSession {
	session := &v1alpha1.AgentSession{}
	require.NoError(t, json.Unmarshal(text, session))
	return session
}

// oneSession hands out shallow copies, as a cache may.
type oneSession struct {
	cache.Cache
	session *v1alpha1.AgentSession
}

func (c oneSession) Get(_ context.Context, _ client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	*object.(*v1alpha1.AgentSession) = *c.session
	return nil
}

func (c oneSession) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	list.(*v1alpha1.AgentSessionList).Items = []v1alpha1.AgentSession{*c.session}
	return nil
}

func TestAHibernatedSessionIsReadFromTheCacheAsItWasStored(t *testing.T) {
	stored := decode(t, hibernated(t, true))
	stored.Spec.Approvals = []v1alpha1.Approval{{ID: "call", Decision: v1alpha1.DecisionAllow}}
	stored.Spec.Turns[0].OutputSchema = &kruntime.RawExtension{Raw: []byte(`{"const":"<é\u003e"}`)}
	cached := stored.DeepCopy()
	slim(cached)
	reader := expandingCache{oneSession{session: cached}}

	var one v1alpha1.AgentSession
	var all v1alpha1.AgentSessionList
	require.NoError(t, reader.Get(t.Context(), client.ObjectKeyFromObject(stored), &one))
	require.NoError(t, reader.List(t.Context(), &all))
	assert.Equal(t, *stored, one)
	assert.Equal(t, []v1alpha1.AgentSession{*stored}, all.Items)
	assert.Empty(t, cached.Status.Turns, "the cached session stays compact")
}

// The heap of the object alone. The cache's keys and indexes, and the ledger's entry, come on top.
func BenchmarkCachedSession(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for _, applied := range []bool{false, true} {
		for form, shrink := range map[string]func(any){"decoded": func(any) {}, "cached": slim} {
			b.Run(fmt.Sprintf("%s,applied=%t", form, applied), func(b *testing.B) {
				text := hibernated(b, applied)
				shrink(decode(b, text))
				var kept []*v1alpha1.AgentSession
				before := heap()
				for b.Loop() {
					session := decode(b, text)
					shrink(session)
					kept = append(kept, session)
				}
				b.ReportMetric((heap()-before)/float64(len(kept)), "heap-B/session")
				runtime.KeepAlive(kept)
			})
		}
	}
}
