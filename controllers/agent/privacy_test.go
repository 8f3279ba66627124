package agent

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/binding"
	"parley.dev/parley/internal/protocol/link"
)

func TestAnAgentsStatusQuotesNoPrivateSession(t *testing.T) {
	report := &link.Observed{Stamp: link.Stamp{Binding: binding.Stamp(&link.Binding{})}, Problem: link.Problemf(link.SkillInvalid, "secret")}
	for owner, quoted := range map[string]bool{"": true, "alice": false} {
		session := &v1alpha1.AgentSession{Spec: v1alpha1.AgentSessionSpec{Owner: owner}}
		found := agentPod{&corev1.Pod{}, &v1alpha1.Agent{}, session, report}.fault(time.Time{})
		assert.Equal(t, link.SkillInvalid, found.Reason)
		assert.Equal(t, quoted, strings.Contains(found.Message, "secret"), owner)
	}
}
