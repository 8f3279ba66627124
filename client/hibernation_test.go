package client_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
)

// slowRestore is a cluster with one waking session, whose restore outlasts every request of the live API. A real one would
// take minutes to show that. The session gets its next status once it is watched.
type slowRestore struct {
	next  v1alpha1.AgentSessionStatus
	ended atomic.Bool
}

func wakingStatus(conditions ...metav1.Condition) v1alpha1.AgentSessionStatus {
	return v1alpha1.AgentSessionStatus{
		Hibernation: &v1alpha1.HibernationStatus{State: v1alpha1.HibernationWaking, Snapshot: &v1alpha1.Snapshot{}}, Conditions: conditions,
	}
}

func (s *slowRestore) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	session := v1alpha1.AgentSession{Status: wakingStatus()}
	session.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("AgentSession"))
	out, isLive := json.NewEncoder(w), strings.Contains(r.URL.Path, live.Group)
	switch {
	case isLive && s.ended.Load():
		_, _ = io.WriteString(w, "{}")
	case isLive:
		status := apierrors.NewServiceUnavailable("still waking").ErrStatus
		status.Kind = "Status"
		w.WriteHeader(http.StatusServiceUnavailable)
		_ = out.Encode(status)
	case r.URL.Query().Has("watch"):
		session.Status = s.next
		s.ended.Store(s.next.Hibernation == nil)
		object, _ := json.Marshal(session)
		_, _ = io.WriteString(w, `{"type":"MODIFIED","object":`+string(object)+"}\n")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	case r.URL.Query().Has("fieldSelector"):
		_ = out.Encode(v1alpha1.AgentSessionList{Items: []v1alpha1.AgentSession{session}})
	default:
		_ = out.Encode(session)
	}
}

func afterRestore(t *testing.T, next v1alpha1.AgentSessionStatus) *client.Session {
	server := httptest.NewServer(&slowRestore{next: next})
	t.Cleanup(server.Close)
	c, err := client.New(&rest.Config{Host: server.URL}, "default")
	require.NoError(t, err)
	c.StallPatience = time.Hour
	return c.Session("s")
}

func TestReadsAndUploadsOutlastARestoreAndEndWithItsFailure(t *testing.T) {
	_, err := afterRestore(t, v1alpha1.AgentSessionStatus{}).ListFiles(t.Context(), "")
	require.NoError(t, err)
	require.NoError(t, afterRestore(t, v1alpha1.AgentSessionStatus{}).WriteFile(t.Context(), "note", strings.NewReader("text"), 0o644))

	lost := wakingStatus(metav1.Condition{Type: v1alpha1.ConditionStalled, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonSnapshotLost})
	_, err = afterRestore(t, lost).ListFiles(t.Context(), "")
	var stall *client.StalledError
	require.ErrorAs(t, err, &stall)
	assert.Equal(t, v1alpha1.ReasonSnapshotLost, stall.Reason)

	givenUp := wakingStatus()
	givenUp.Hibernation.State = v1alpha1.HibernationReleasing
	_, err = afterRestore(t, givenUp).ListFiles(t.Context(), "")
	assert.ErrorIs(t, err, client.ErrUnavailable)
}
