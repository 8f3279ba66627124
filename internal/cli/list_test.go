package cli

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
)

func TestAListHasEveryPageWithOnesOwnSessionsFirstAndNoControlCharacter(t *testing.T) {
	now := time.Now()
	created := metav1.NewTime(now.Add(-5 * time.Hour))
	failed := v1alpha1.AgentSession{ObjectMeta: metav1.ObjectMeta{Name: "failed", CreationTimestamp: created}}
	failed.Spec.AgentRef.Name = "coder"
	failed.Status = v1alpha1.AgentSessionStatus{
		Phase: v1alpha1.SessionRunning, TurnCount: 3, Usage: &v1alpha1.Usage{TotalTokens: 1200, Cost: "0.25"},
		Turns: []v1alpha1.TurnStatus{
			{Phase: v1alpha1.TurnCompleted, StopReason: v1alpha1.StopDone},
			{Phase: v1alpha1.TurnFailed, StopReason: v1alpha1.StopProviderError},
			{Phase: v1alpha1.TurnRunning},
		},
	}
	stalled := v1alpha1.AgentSession{ObjectMeta: metav1.ObjectMeta{Name: "stalled", CreationTimestamp: created}, Spec: failed.Spec}
	stalled.Spec.Owner = "ada"
	stalled.Status.Conditions = []metav1.Condition{
		{Type: v1alpha1.ConditionStalled, Status: metav1.ConditionTrue, Reason: "CloneFailed", Message: "git says:\n\tno\x1b[2J"},
	}
	pages := map[string]v1alpha1.AgentSessionList{
		"":       {ListMeta: metav1.ListMeta{Continue: "second"}, Items: []v1alpha1.AgentSession{failed}},
		"second": {Items: []v1alpha1.AgentSession{stalled}},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.NotEmpty(t, r.URL.Query().Get("limit"))
		w.Header().Set("Content-Type", "application/json")
		assert.NoError(t, json.NewEncoder(w).Encode(pages[r.URL.Query().Get("continue")]))
	}))
	defer server.Close()
	c, err := client.New(&rest.Config{Host: server.URL}, "")
	require.NoError(t, err)

	rows, err := sessionTable(c.ListSessions(t.Context(), client.ListOptions{}), "ada", false, now)
	require.NoError(t, err)
	var out strings.Builder
	require.NoError(t, printTable(&out, rows))
	assert.Equal(t, ""+
		"NAME     AGENT  PHASE    LAST-TURN      TURNS  TOKENS  COST  AGE  OWNER  STALLED\n"+
		"stalled  coder  Pending  -              0      0       0     5h   ada    CloneFailed: git says: no␛[2J\n"+
		"failed   coder  Running  ProviderError  3      1200    0.25  5h   -      -\n", out.String())
}
