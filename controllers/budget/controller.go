// Package budget enforces AgentBudgets. It grants each runner a share of a budget before the runner calls a model.
//
// What is spent and what is granted never add up to more than the cap, and a grant is in the budget's status before
// its runner hears of it. So only the call that crosses a runner's ceiling can overshoot, whichever process dies.
package budget

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/ledger"
	"parley.dev/parley/internal/protocol/link"
)

// +kubebuilder:rbac:groups=parley.dev,resources=agentbudgets,verbs=get;list;watch
// +kubebuilder:rbac:groups=parley.dev,resources=agentbudgets/status,verbs=update

const (
	// refreshInterval is the least time between two writes that change only the figures.
	refreshInterval = time.Second
	// conflictPause is how long the cache gets to show the write that another came before.
	conflictPause = 50 * time.Millisecond
)

type reconciler struct {
	client client.Client
	ledger *ledger.Ledger
	broker *Broker
	now    func() time.Time
	// synced is closed once the ledger knows every session.
	synced <-chan struct{}

	mu    sync.Mutex
	known map[types.NamespacedName]*known
}

// known is a budget as it was last read or written. Only its own reconciliation touches it.
type known struct {
	budget    *v1alpha1.AgentBudget
	writtenAt time.Time
}

// outcome is a budget's next status, and the answers that hold once that is stored.
type outcome struct {
	status  v1alpha1.AgentBudgetStatus
	answers map[types.UID]link.Grant
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	select {
	case <-r.synced:
	case <-ctx.Done():
		return ctrl.Result{}, context.Cause(ctx)
	}
	k, err := r.read(ctx, request.NamespacedName)
	if k == nil {
		return ctrl.Result{}, err
	}
	next, err := r.decide(ctx, k.budget)
	if err != nil {
		return ctrl.Result{}, err
	}
	var result ctrl.Result
	if reset := next.status.ResetsAt; reset != nil {
		// A timer does not follow the wall clock, so it is not trusted with a month.
		result.RequeueAfter = min(max(reset.Sub(r.now()), time.Millisecond), time.Minute)
	}
	switch early := refreshInterval - r.now().Sub(k.writtenAt); {
	case equality.Semantic.DeepEqual(k.budget.Status, next.status):
	case early > 0 && !urgent(&k.budget.Status, &next.status):
		result.RequeueAfter = early
	default:
		updated := k.budget.DeepCopy()
		updated.Status = next.status
		if err := r.client.Status().Update(ctx, updated); apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			return ctrl.Result{RequeueAfter: conflictPause}, nil
		} else if err != nil {
			return ctrl.Result{}, fmt.Errorf("writing status: %w", err)
		}
		k.budget, k.writtenAt = updated, r.now()
	}
	r.broker.publish(request.Namespace, k.budget.UID, next.answers)
	exportUse(k.budget)
	return result, nil
}

// read returns nil for a budget that is gone. It never goes back to a version from before the last write.
func (r *reconciler) read(ctx context.Context, key types.NamespacedName) (*known, error) {
	cached := &v1alpha1.AgentBudget{}
	err := r.client.Get(ctx, key, cached)
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	k := r.known[key]
	if k != nil && (err != nil || k.budget.UID != cached.UID) {
		r.broker.publish(key.Namespace, k.budget.UID, nil)
		r.ledger.Forget(key)
		dropUse(key)
		delete(r.known, key)
		k = nil
	}
	if err != nil {
		return nil, nil
	}
	if k == nil {
		k = &known{budget: cached}
		r.known[key] = k
	}
	if order, err := resourceversion.CompareResourceVersion(cached.ResourceVersion, k.budget.ResourceVersion); err != nil || order > 0 {
		k.budget = cached
	}
	return k, nil
}

func (r *reconciler) decide(ctx context.Context, budget *v1alpha1.AgentBudget) (outcome, error) {
	a := &allocation{budget: budget, now: r.now(), reports: r.broker.reportsOf(budget.Namespace)}
	var err error
	if a.period, err = periodAt(&budget.Spec, a.now); err != nil {
		return refuseAll(budget, a.reports, a.now), nil //nolint:nilerr // the condition Ready reports it
	}
	sessions := slices.Collect(maps.Keys(a.reports))
	for _, grant := range budget.Status.Grants {
		sessions = append(sessions, grant.SessionUID)
	}
	if a.snapshot, err = r.ledger.Snapshot(ctx, client.ObjectKeyFromObject(budget), a.period.start, sessions); err != nil {
		return outcome{}, err
	}
	answers := a.allocate()
	return outcome{status: a.status(), answers: answers}, nil
}
