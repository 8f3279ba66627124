package cli

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
)

// stalledSession is an API server with one session, which takes every write and runs nothing.
type stalledSession struct {
	mu      sync.Mutex
	session v1alpha1.AgentSession
}

func (s *stalledSession) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if r.URL.Query().Has("watch") {
		<-r.Context().Done()
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Method == http.MethodGet {
		_ = json.NewEncoder(w).Encode(v1alpha1.AgentSessionList{Items: []v1alpha1.AgentSession{s.session}})
		return
	}
	s.session.Spec.Turns = nil
	_ = json.NewDecoder(r.Body).Decode(&s.session)
	s.session.Generation++
	s.session.Status.ObservedGeneration++
	_ = json.NewEncoder(w).Encode(&s.session)
}

func TestASendToAStalledSessionSaysWhyAndCancelsItsTurn(t *testing.T) {
	for _, name := range []string{"", "named"} {
		cluster := &stalledSession{}
		cluster.session.Status.Conditions = []metav1.Condition{{
			Type: v1alpha1.ConditionStalled, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonAgentNotFound, Message: "Create the Agent.",
		}}
		server := httptest.NewServer(cluster)
		t.Cleanup(server.Close)
		c, err := client.New(&rest.Config{Host: server.URL}, "")
		require.NoError(t, err)
		c.StallPatience = time.Millisecond

		var out, errOut strings.Builder
		entry := &draft{Turn: v1alpha1.Turn{Name: name, Prompt: "Go."}}
		_, err = (&app{out: &out, err: &errOut}).runPrompt(t.Context(), c.Session("s"), entry, &turnFlags{})
		assert.Equal(t, exitStalled, statusOf(err))
		assert.ErrorContains(t, err, "Create the Agent.")
		assert.Empty(t, out.String())
		require.Len(t, cluster.session.Spec.Turns, 1)
		assert.True(t, cluster.session.Spec.Turns[0].Cancel)
	}
}
