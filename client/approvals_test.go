package client_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
)

// lateStatus is a cluster whose runner has a call waiting, while status says Idle until the runner has been asked.
// The session is then suspended and has the decision, so that it takes no write.
type lateStatus struct{ asked atomic.Bool }

func (s *lateStatus) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	var session v1alpha1.AgentSession
	session.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("AgentSession"))
	session.Status.PodName = "pod"
	if s.asked.Load() {
		session.Status.PendingApprovals = []v1alpha1.PendingApproval{{ID: "call"}}
		session.Spec.Suspend, session.Spec.Approvals = true, []v1alpha1.Approval{{ID: "call", Decision: v1alpha1.DecisionAllow}}
	} else {
		session.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionIdle, Status: metav1.ConditionTrue}}
	}
	switch out := json.NewEncoder(w); {
	case strings.HasSuffix(r.URL.Path, "/selfsubjectreviews"):
		_, _ = io.WriteString(w, `{"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview","status":{"userInfo":{"username":"ann"}}}`)
	case strings.Contains(r.URL.Path, live.Group):
		s.asked.Store(true)
		_ = out.Encode(live.PendingCalls{Calls: []live.PendingCall{{ID: "call"}}})
	case r.URL.Query().Has("watch"):
		_ = out.Encode(map[string]any{"type": "MODIFIED", "object": session})
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	default:
		_ = out.Encode(v1alpha1.AgentSessionList{Items: []v1alpha1.AgentSession{session}})
	}
}

func TestADecisionWaitsForStatusOnlyIfTheRunnerHasTheCall(t *testing.T) {
	for id, want := range map[string]error{"call": nil, "other": client.ErrNotFound} {
		server := httptest.NewServer(&lateStatus{})
		t.Cleanup(server.Close)
		c, err := client.New(&rest.Config{Host: server.URL}, "default")
		require.NoError(t, err)
		require.ErrorIs(t, c.Session("s").Approve(t.Context(), id, ""), want, id)
	}
}
