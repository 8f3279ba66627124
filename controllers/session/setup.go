package session

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/budget"
	"parley.dev/parley/controllers/ledger"
	"parley.dev/parley/controllers/pool"
	"parley.dev/parley/controllers/session/children"
	"parley.dev/parley/controllers/session/stores"
	"parley.dev/parley/internal/manager/dialer"
	"parley.dev/parley/internal/manager/mover"
)

const (
	// byAgent indexes a session by the Agent that it asks for, the one that it has, and those that it owes writes.
	byAgent = "agent"
	// byStore indexes a session that is awake by its AgentMemory.
	byStore = "store"
)

type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]

// Services are the other parts of the manager that sessions use.
type Services struct {
	Links     *dialer.Dialer
	Mover     *mover.Mover
	Allocator *pool.Allocator
	Ledger    *ledger.Ledger
	Budgets   *budget.Broker
	Telemetry Telemetry
}

// Add adds the session controller to a manager.
func Add(manager ctrl.Manager, platform children.Platform, services Services, workers int) error {
	r := &reconciler{
		client: manager.GetClient(), live: manager.GetAPIReader(), recorder: manager.GetEventRecorder("parley-manager"),
		platform: platform, links: services.Links, allocator: services.Allocator, ca: services.Links.Authority, now: time.Now,
		ledger: services.Ledger, budgets: services.Budgets, mover: services.Mover,
		stores: stores.NewKeeper(manager.GetClient(), manager.GetAPIReader()),
		meters: meters{Telemetry: services.Telemetry, open: map[types.NamespacedName]*meter{}},
	}
	if err := errors.Join(manager.Add(r.links), manager.Add(r.mover)); err != nil {
		return err
	}
	for index, keys := range map[string]client.IndexerFunc{byAgent: agentsOf, byStore: storeOf} {
		if err := manager.GetFieldIndexer().IndexField(context.Background(), &v1alpha1.AgentSession{}, index, keys); err != nil {
			return fmt.Errorf("indexing sessions; are the CRDs installed? %w", err)
		}
	}
	// Children are followed by their label, because a retained claim has no owner.
	byLabel := handler.EnqueueRequestsFromMapFunc(sessionOf)
	// A pool's status is no news to the Agent's sessions. A watch that was away shows a new Agent of the same name as an update.
	edited := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return e.ObjectOld.GetGeneration() != e.ObjectNew.GetGeneration() || e.ObjectOld.GetUID() != e.ObjectNew.GetUID()
	}}
	agents := handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) {
			// At the start every session is enqueued by its own watch.
			if !e.IsInInitialList {
				r.enqueueSessionsOf(ctx, e.Object, q)
			}
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) { r.enqueueSessionsOf(ctx, e.ObjectNew, q) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { r.enqueueSessionsOf(ctx, e.Object, q) },
	}
	return ctrl.NewControllerManagedBy(manager).
		For(&v1alpha1.AgentSession{}).
		Watches(&v1alpha1.Agent{}, agents, builder.WithPredicates(edited)).
		Watches(&v1alpha1.AgentBudget{}, handler.EnqueueRequestsFromMapFunc(r.sessionsOfBudget), builder.WithPredicates(edited)).
		Watches(&corev1.Pod{}, byLabel).
		Watches(&corev1.PersistentVolumeClaim{}, byLabel).
		Watches(&networkingv1.NetworkPolicy{}, byLabel).
		Watches(&v1alpha1.AgentSession{}, handler.Funcs{CreateFunc: rankListed}).
		WatchesRawSource(source.Func(r.watchLinks)).
		WatchesRawSource(source.Func(r.watchSpend)).
		WatchesRawSource(source.Func(r.watchKnocks)).
		WatchesRawSource(r.watchStores(manager.GetCache())).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](10*time.Millisecond, 10*time.Second),
		}).
		Complete(r)
}

func agentsOf(object client.Object) []string {
	session := object.(*v1alpha1.AgentSession)
	names := append([]string{session.Spec.AgentRef.Name}, memoryOf(&session.Status).OwedWebhooks...)
	if bound := session.Status.Agent; bound != nil {
		names = append(names, bound.Name)
	}
	return names
}

func storeOf(object client.Object) []string {
	if status := &object.(*v1alpha1.AgentSession).Status; status.PodName != "" && status.Memory != nil {
		return []string{status.Memory.Name}
	}
	return nil
}

func sessionOf(_ context.Context, child client.Object) []ctrl.Request {
	name := child.GetLabels()[v1alpha1.LabelSession]
	if name == "" {
		return nil
	}
	return []ctrl.Request{{NamespacedName: types.NamespacedName{Namespace: child.GetNamespace(), Name: name}}}
}

func (r *reconciler) enqueueSessionsOf(ctx context.Context, agent client.Object, q queue) {
	sessions := r.sessionsBy(ctx, byAgent, agent)
	for i := range sessions {
		rankAffected(&sessions[i], q)
	}
}

// sessionsBy returns the cache's own sessions, which must not be changed. A hibernated one lacks its turns.
func (r *reconciler) sessionsBy(ctx context.Context, index string, used client.Object) []v1alpha1.AgentSession {
	var sessions v1alpha1.AgentSessionList
	err := r.client.List(ctx, &sessions, client.InNamespace(used.GetNamespace()),
		client.MatchingFields{index: used.GetName()}, client.UnsafeDisableDeepCopy)
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "listing the sessions that a change concerns", index, used.GetName())
	}
	return sessions.Items
}

// watchStores does not hold up the controller's start, so that a cluster without the kind AgentMemory still
// serves the agents that have no memory. The watch begins when the kind appears.
func (r *reconciler) watchStores(informers cache.Cache) source.Func {
	return func(ctx context.Context, queue queue) error {
		changed := func(ctx context.Context, store *v1alpha1.AgentMemory) (requests []ctrl.Request) {
			r.stores.Seen(store)
			sessions := r.sessionsBy(ctx, byStore, store)
			for i := range sessions {
				requests = append(requests, requestFor(&sessions[i]))
			}
			return requests
		}
		kind := source.Kind(informers, &v1alpha1.AgentMemory{}, handler.TypedEnqueueRequestsFromMapFunc(changed))
		if err := kind.Start(ctx, queue); err != nil {
			return err
		}
		go func() {
			if kind.WaitForSync(ctx) == nil {
				r.stores.UseCache()
			}
		}()
		return nil
	}
}

// watchLinks enqueues a session when its runner reports or its move has news, and every session with a pod when the CA changes.
func (r *reconciler) watchLinks(ctx context.Context, queue queue) error {
	r.links.Changed = func(session types.NamespacedName) { queue.Add(ctrl.Request{NamespacedName: session}) }
	r.mover.Changed = r.links.Changed
	go r.ca.OnChange(ctx, func() {
		for _, request := range r.sessionsWithPods(ctx, metav1.NamespaceAll) {
			queue.Add(request)
		}
	})
	return nil
}

// watchSpend enqueues a session when its runner has a new grant, and when the ledger has its usage.
func (r *reconciler) watchSpend(_ context.Context, queue queue) error {
	enqueue := func(session types.NamespacedName) { queue.Add(ctrl.Request{NamespacedName: session}) }
	r.budgets.Answered.Add(enqueue)
	r.ledger.Recorded.Add(enqueue)
	return nil
}

func (r *reconciler) sessionsOfBudget(ctx context.Context, changed client.Object) []ctrl.Request {
	return r.sessionsWithPods(ctx, changed.GetNamespace())
}

func (r *reconciler) sessionsWithPods(ctx context.Context, namespace string) (requests []ctrl.Request) {
	var pods corev1.PodList
	if err := r.client.List(ctx, &pods, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "listing the pods whose runners a change concerns")
	}
	for i := range pods.Items {
		requests = append(requests, sessionOf(ctx, &pods.Items[i])...)
	}
	return requests
}
