package scenario

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"parley.dev/parley/api/v1alpha1"
)

func TestTheCheckerNoticesEachKindOfBreach(t *testing.T) {
	var sound v1alpha1.AgentSession
	require.NoError(t, yaml.UnmarshalStrict([]byte(`
metadata: {generation: 1}
spec: {agentRef: {name: a}, turns: [{name: t}]}
status:
  observedGeneration: 1
  phase: Idle
  journalID: j
  agent: {name: a}
  usage: {inputTokens: 1, outputTokens: 1, totalTokens: 2, cost: "1"}
  turns: [{name: t, phase: Completed, stopReason: Done, finishedAt: "2026-01-01T00:00:00Z"}]
  conditions:
  - {type: Ready, status: "True", observedGeneration: 1}
  - {type: Stalled, status: "False", observedGeneration: 1}
  - {type: AgentBound, status: "True", observedGeneration: 1}
  - {type: ProviderAvailable, status: "True", observedGeneration: 1}
  - {type: StorageAvailable, status: "True", observedGeneration: 1}
  - {type: Idle, status: "True", observedGeneration: 1}
  - {type: Succeeded, status: "True", observedGeneration: 1}`), &sound))
	require.Empty(t, Broken(&sound, &sound))

	for rule, breach := range map[string]func(*v1alpha1.AgentSession){
		"a stalled session is not ready":                   func(s *v1alpha1.AgentSession) { s.Status.Conditions[1].Status = "True" },
		"Idle means that every turn in the spec is listed": func(s *v1alpha1.AgentSession) { Turn("new", "p")(&s.Spec) },
		"AgentBound means the spec's agent":                func(s *v1alpha1.AgentSession) { s.Spec.AgentRef.Name = "b" },
		"only Done is Completed": func(s *v1alpha1.AgentSession) {
			s.Status.Turns[0].StopReason = v1alpha1.StopTimeout
		},
		"a finished turn never changes (t)": func(s *v1alpha1.AgentSession) {
			s.Status.Turns[0] = v1alpha1.TurnStatus{Name: "t", Phase: v1alpha1.TurnRunning}
		},
		"the journal is never another": func(s *v1alpha1.AgentSession) { s.Status.JournalID = "k" },
		"usage never falls":            func(s *v1alpha1.AgentSession) { s.Status.Usage.Cost = "0.5" },
		"a snapshot is set exactly in Releasing, Hibernated and Waking": func(s *v1alpha1.AgentSession) {
			s.Status.Hibernation = &v1alpha1.HibernationStatus{State: v1alpha1.HibernationSaving, Snapshot: &v1alpha1.Snapshot{}}
		},
		`the states of hibernation come in order ("" to "Hibernated")`: func(s *v1alpha1.AgentSession) {
			s.Status.Hibernation = &v1alpha1.HibernationStatus{State: v1alpha1.HibernationHibernated, Snapshot: &v1alpha1.Snapshot{}}
		},
		"the breaker is open from its threshold": func(s *v1alpha1.AgentSession) {
			s.Status.Breaker = &v1alpha1.BreakerStatus{StaleStreak: 5, Threshold: 5}
		},
	} {
		after := sound.DeepCopy()
		breach(after)
		assert.Contains(t, Broken(&sound, after), rule)
	}
}
