package session

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"parley.dev/parley/api/v1alpha1"
)

func TestARestartedManagerBeginsWithTheSessionsThatChanged(t *testing.T) {
	q := priorityqueue.New[ctrl.Request](t.Name())
	defer q.ShutDown()
	for observed, name := range []string{"changed", "resting", "awake"} {
		session := &v1alpha1.AgentSession{ObjectMeta: metav1.ObjectMeta{Name: name, Generation: 1}}
		session.Status.ObservedGeneration = int64(min(observed, 1))
		if name == "awake" {
			session.Status.PodName = name
		}
		listed := event.CreateEvent{Object: session, IsInInitialList: true}
		new(handler.EnqueueRequestForObject).Create(t.Context(), listed, q)
		handler.Funcs{CreateFunc: rankListed}.Create(t.Context(), listed, q)
	}
	priorities := map[string]int{}
	for range q.Len() {
		request, priority, _ := q.GetWithPriority()
		priorities[request.Name] = priority
	}
	assert.Equal(t, map[string]int{"changed": 1, "awake": priorityAwake, "resting": handler.LowPriority}, priorities)
}

func TestAnEditOfAnAgentReachesItsSleepingSessionsLast(t *testing.T) {
	q := priorityqueue.New[ctrl.Request](t.Name())
	defer q.ShutDown()
	sleeping := &v1alpha1.AgentSession{ObjectMeta: metav1.ObjectMeta{Name: "sleeping"}}
	sleeping.Status.AsleepSince = new(metav1.Now())
	rankAffected(sleeping, q)
	rankAffected(&v1alpha1.AgentSession{ObjectMeta: metav1.ObjectMeta{Name: "awake"}}, q)
	assert.Equal(t, 2, q.Len())
	first, _ := q.Get()
	assert.Equal(t, "awake", first.Name)
}
