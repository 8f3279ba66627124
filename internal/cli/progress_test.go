package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/cli/screen"
)

func TestProgressWritesEachCauseOnce(t *testing.T) {
	var out strings.Builder
	p := &progress{notes: screen.New(&out), causes: map[string]bool{}}
	p.feed.Notes = sink(p.notes)
	var want string
	for _, step := range []struct {
		message string
		written bool
	}{
		{"The pod is starting.", true},
		{"No node can take the pod: 0/3 nodes are available: 1 Insufficient cpu, 2 node(s) had a taint. Add capacity.", true},
		{"The pod is starting.", false},
		{"No node can take the pod: 0/12 nodes are available: 10 node(s) had a taint, 2 Insufficient cpu. Add capacity.", false},
		{"No node can take the pod: 0/3 nodes are available: 3 Insufficient memory. Add capacity.", true},
		{`The sandbox's image "go:1" cannot be pulled. The kubelet says: not found`, true},
		{`The sandbox's image "go:1" cannot be pulled. The kubelet says: Back-off pulling image`, false},
		{`The sandbox's image "go:2" cannot be pulled. The kubelet says: not found`, true},
		{"The runner has not answered since 2026-01-02T10:00:00Z (20s).", true},
		{"The runner has not answered since 2026-01-02T10:00:30Z (1m5s).", false},
	} {
		session := &v1alpha1.AgentSession{}
		session.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Message: step.message}}
		p.observe(session, nil)
		if step.written {
			want += "· " + step.message + "\n"
		}
	}
	assert.Equal(t, want, out.String())
}
