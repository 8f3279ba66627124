package session

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/children"
	"parley.dev/parley/internal/link/dialer"
)

// byAgent indexes a session by the Agent that it asks for and the one that it has.
const byAgent = "agent"

type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]

// Add adds the session controller to a manager.
func Add(manager ctrl.Manager, platform children.Platform, links *dialer.Dialer, workers int) error {
	r := &reconciler{
		client: manager.GetClient(), live: manager.GetAPIReader(), recorder: manager.GetEventRecorder("parley-manager"),
		platform: platform, links: links, ca: links.Authority, now: time.Now,
	}
	if err := manager.Add(r.links); err != nil {
		return err
	}
	err := manager.GetFieldIndexer().IndexField(context.Background(), &v1alpha1.AgentSession{}, byAgent, func(object client.Object) []string {
		session := object.(*v1alpha1.AgentSession)
		if bound := session.Status.Agent; bound != nil {
			return []string{session.Spec.AgentRef.Name, bound.Name}
		}
		return []string{session.Spec.AgentRef.Name}
	})
	if err != nil {
		return fmt.Errorf("indexing sessions; are the CRDs installed? %w", err)
	}
	// Children are followed by their label, because a retained claim has no owner.
	byLabel := handler.EnqueueRequestsFromMapFunc(sessionOf)
	return ctrl.NewControllerManagedBy(manager).
		For(&v1alpha1.AgentSession{}).
		Watches(&v1alpha1.Agent{}, handler.EnqueueRequestsFromMapFunc(r.sessionsOfAgent)).
		Watches(&corev1.Pod{}, byLabel).
		Watches(&corev1.PersistentVolumeClaim{}, byLabel).
		Watches(&networkingv1.NetworkPolicy{}, byLabel).
		WatchesRawSource(source.Func(r.watchLinks)).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](10*time.Millisecond, 10*time.Second),
		}).
		Complete(r)
}

func sessionOf(_ context.Context, child client.Object) []ctrl.Request {
	name := child.GetLabels()[v1alpha1.LabelSession]
	if name == "" {
		return nil
	}
	return []ctrl.Request{{NamespacedName: types.NamespacedName{Namespace: child.GetNamespace(), Name: name}}}
}

func (r *reconciler) sessionsOfAgent(ctx context.Context, agent client.Object) []ctrl.Request {
	var sessions v1alpha1.AgentSessionList
	err := r.client.List(ctx, &sessions, client.InNamespace(agent.GetNamespace()), client.MatchingFields{byAgent: agent.GetName()}, client.UnsafeDisableDeepCopy)
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "listing the sessions of an Agent", "agent", agent.GetName())
	}
	requests := make([]ctrl.Request, len(sessions.Items))
	for i := range sessions.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&sessions.Items[i])
	}
	return requests
}

// watchLinks enqueues a session when its runner reports, and every session with a pod when the CA changes.
func (r *reconciler) watchLinks(ctx context.Context, queue queue) error {
	r.links.Changed = func(session types.NamespacedName) { queue.Add(ctrl.Request{NamespacedName: session}) }
	_, rotated := r.ca.Get()
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-rotated:
			}
			_, rotated = r.ca.Get()
			var pods corev1.PodList
			if err := r.client.List(ctx, &pods, client.UnsafeDisableDeepCopy); err != nil {
				ctrl.LoggerFrom(ctx).Error(err, "listing the pods that need the new CA")
			}
			for i := range pods.Items {
				for _, request := range sessionOf(ctx, &pods.Items[i]) {
					queue.Add(request)
				}
			}
		}
	}()
	return nil
}
