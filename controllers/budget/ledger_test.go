package budget

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/protocol/link"
)

// call has a session's runner make one call, and the manager observe it.
func (w *world) call(s *simulated) {
	s.request, s.calling = &link.GrantRequest{ID: w.newID(), Agent: "a"}, true
	w.stepRunner(s)
	w.reconcileSession(s)
	w.watch(s)
}

func TestASessionThatAFinalizerKeepsForHoursIsCountedOnce(t *testing.T) {
	for _, newManager := range []bool{false, true} {
		w := newWorld(t, 1)
		w.faulty = false
		s := w.sessions[0]
		w.call(s)
		w.sessions, s.stored.DeletionTimestamp = w.sessions[1:], &metav1.Time{Time: w.now}
		w.manager.ledger.Observe(s.stored, false)
		assert.Equal(t, w.spent, w.rest())

		if newManager {
			w.replaceManager()
			w.manager.ledger.Observe(s.stored, false)
		}
		w.manager.ledger.Observe(s.stored, true)
		assert.Equal(t, w.spent, w.rest())
		for _, record := range w.store.records {
			assert.Empty(t, record.Sources)
		}
	}
}

func TestARecordWithNoRoomIsReadOnlyAsOftenAsItCouldBeWritten(t *testing.T) {
	w := newWorld(t, 1)
	w.faulty = false
	for len(w.sessions) <= v1alpha1.MaxUsageSources {
		w.sessions = append(w.sessions, w.newSession())
	}
	for _, s := range w.sessions {
		w.call(s)
	}
	for range 30 {
		w.flush()
		w.now = w.now.Add(time.Second)
	}
	assert.Equal(t, 3, w.store.reads)
	assert.Equal(t, w.spent, w.rest())
}
