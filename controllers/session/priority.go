package session

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"parley.dev/parley/api/v1alpha1"
)

// The queue's priorities keep sessions that have work from waiting behind the many that have none.
const (
	priorityUnseen = 1
	// priorityNews is that of any change that a watch or a runner reports.
	priorityNews  = 0
	priorityAwake = handler.LowPriority / 2
	priorityIdle  = handler.LowPriority
)

func requestFor(session *v1alpha1.AgentSession) ctrl.Request {
	return ctrl.Request{NamespacedName: client.ObjectKeyFromObject(session)}
}

func enqueueAt(priority int, session *v1alpha1.AgentSession, q queue) {
	if ranked, ok := q.(priorityqueue.PriorityQueue[ctrl.Request]); ok {
		ranked.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, requestFor(session))
		return
	}
	q.Add(requestFor(session))
}

// rankListed has a new manager begin with the sessions that were changed while none ran, and then link to those with a pod.
func rankListed(_ context.Context, e event.CreateEvent, q queue) {
	switch session := e.Object.(*v1alpha1.AgentSession); {
	case !e.IsInInitialList:
	case session.Generation != session.Status.ObservedGeneration:
		enqueueAt(priorityUnseen, session, q)
	case session.Status.PodName != "":
		enqueueAt(priorityAwake, session, q)
	}
}

// rankAffected enqueues a session whose Agent has changed. One that sleeps and is not stalled has nobody waiting for it.
func rankAffected(session *v1alpha1.AgentSession, q queue) {
	if session.Status.AsleepSince != nil && stallOf(&session.Status) == nil {
		enqueueAt(priorityIdle, session, q)
		return
	}
	enqueueAt(priorityNews, session, q)
}
