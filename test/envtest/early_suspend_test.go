package envtest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/children"
	"parley.dev/parley/test/scenario"
)

func TestASessionThatIsSentATurnAsItStartsStaysDownWhenItIsSuspended(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	s := p.Session("s", "late")
	send := p.start("send", "s", "One.")
	awaitEntry(s, "One.")
	p.Agent("late", scenario.NoWorkspace)
	send.exits(0)
	// send leaves this mark only if it asks for the turn's log just before the pod can answer.
	require.NoError(t, scenario.Update(p.Case, s.Get().Status.ClaimName, func(claim *corev1.PersistentVolumeClaim) {
		claim.Annotations[children.AnnotationReadUntil] = time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	}))

	p.ok("suspend", "s")

	// Status follows an edit only after a pass that would have started the pod.
	for _, timeout := range []time.Duration{time.Minute, time.Hour} {
		s.Edit(func(spec *sessionSpec) { spec.IdleTimeout = duration(timeout) })
		assert.Empty(t, s.AwaitPhase(v1alpha1.SessionSuspended).PodName)
	}
	assert.Empty(t, s.Pods())
}
