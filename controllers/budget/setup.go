package budget

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/ledger"
)

// Add adds the budget controller to a manager, and returns the broker through which sessions reach it.
func Add(manager ctrl.Manager, usage *ledger.Service) (*Broker, error) {
	r := &reconciler{
		client: manager.GetClient(), ledger: usage.Ledger, synced: usage.Synced(), broker: newBroker(manager.GetClient(), time.Now),
		now: time.Now, known: map[types.NamespacedName]*known{},
	}
	if err := metrics.Registry.Register(usedRatio); err != nil {
		return nil, err
	}
	return r.broker, ctrl.NewControllerManagedBy(manager).
		For(&v1alpha1.AgentBudget{}).
		WatchesRawSource(source.Func(r.watchSpend)).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: 4,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](10*time.Millisecond, 5*time.Second),
		}).
		Complete(r)
}

// watchSpend enqueues a namespace's budgets when its spend or a request changes.
// A budget that is not known yet is enqueued already, and is known before it reads either.
func (r *reconciler) watchSpend(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
	enqueue := func(namespace string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		for key := range r.known {
			if key.Namespace == namespace {
				queue.Add(ctrl.Request{NamespacedName: key})
			}
		}
	}
	r.ledger.Changed.Add(enqueue)
	r.broker.asked.Add(enqueue)
	return nil
}

var usedRatio = prometheus.NewGaugeVec(prometheus.GaugeOpts{
	Name: "parley_budget_used_ratio",
	Help: "The part of a budget's cap that its period has used. For a cap for each user or Agent, the highest.",
}, []string{"namespace", "budget"})

// exportUse gives 1 for a budget that allows no call because it is not ready.
func exportUse(budget *v1alpha1.AgentBudget) {
	var used float64
	for _, l := range limitsOf(&budget.Spec) {
		used = max(used, l.used(ledger.ParseAmount(budget.Status.Spent)))
	}
	if budget.Status.ResetsAt == nil {
		used = 1
	}
	usedRatio.WithLabelValues(budget.Namespace, budget.Name).Set(used)
}

func dropUse(budget client.ObjectKey) { usedRatio.DeleteLabelValues(budget.Namespace, budget.Name) }
