// Package session reconciles an AgentSession into a volume, a pod and a link to the pod's runner, and
// writes what the runner reports into status.
//
// A reconciliation has four phases, and each takes the results of those before it:
//
//   - observe reads the cluster and takes in the runner's report (observe.go);
//   - plan decides what should change, with pure functions (plan*.go);
//   - act changes the children, talks to the runner and moves the volume (act*.go);
//   - report writes status and Events, and only then deletes what has served its time (report.go, conditions.go).
package session

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/budget"
	"parley.dev/parley/controllers/ledger"
	"parley.dev/parley/controllers/pool"
	"parley.dev/parley/controllers/session/children"
	"parley.dev/parley/controllers/session/stores"
	"parley.dev/parley/internal/latest"
	"parley.dev/parley/internal/manager/authority"
	"parley.dev/parley/internal/manager/dialer"
	"parley.dev/parley/internal/manager/mover"
)

// The manager's rights where sessions live. Its others are in config/rbac/manager.yaml.
//
// +kubebuilder:rbac:groups=parley.dev,resources=agents,verbs=get;list;watch
// +kubebuilder:rbac:groups=parley.dev,resources=agentmemories,verbs=get;list;watch;create;update
// +kubebuilder:rbac:groups=parley.dev,resources=agentsessions,verbs=get;list;watch;delete
// +kubebuilder:rbac:groups=parley.dev,resources=agentsessions/status,verbs=patch
// +kubebuilder:rbac:groups=parley.dev,resources=agentsessions/finalizers,verbs=update
// +kubebuilder:rbac:groups="",resources=pods;persistentvolumeclaims,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=networking.k8s.io,resources=networkpolicies,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

type reconciler struct {
	client client.Client
	// live reads past the cache, where acting on a stale absence would do harm.
	live      client.Reader
	recorder  events.EventRecorder
	links     *dialer.Dialer
	mover     *mover.Mover
	stores    *stores.Keeper
	allocator *pool.Allocator
	ledger    *ledger.Ledger
	budgets   *budget.Broker
	platform  children.Platform
	ca        *latest.Value[*authority.Authority]
	now       func() time.Time
	knocks    knocks
	// written has the writes of sessions' statuses, and inherited those that took their pods from a pool.
	written, inherited written
	meters             meters
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var session v1alpha1.AgentSession
	err := r.client.Get(ctx, request.NamespacedName, &session)
	if r.written.pending(request.NamespacedName, session.ResourceVersion, r.now()) {
		return ctrl.Result{RequeueAfter: time.Second}, nil
	}
	if client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	current := session.UID
	if session.DeletionTimestamp != nil {
		current = ""
	}
	if current == "" {
		// The garbage collector removes the children.
		r.allocator.Release(request.NamespacedName)
		r.knocks.target(request.NamespacedName, nil)
		r.inherited.forget(request.NamespacedName)
		r.mover.Stop(request.NamespacedName)
		r.mover.LeaveSlot(request.NamespacedName)
	}
	if left, err := r.drainDeleted(ctx, request.NamespacedName, current); err != nil {
		return ctrl.Result{}, err
	} else if left > 0 || current == "" {
		return ctrl.Result{RequeueAfter: left}, nil
	}
	ca, _ := r.ca.Get()
	if ca == nil {
		return ctrl.Result{RequeueAfter: 100 * time.Millisecond}, nil
	}

	recheck, err := r.reconcile(ctx, &session, ca.CA)
	if apierrors.IsConflict(err) || errors.Is(err, errCacheBehind) {
		return ctrl.Result{RequeueAfter: conflictPause}, nil
	}
	return ctrl.Result{RequeueAfter: recheck}, err
}

// conflictPause is how long the cache gets to show the write that another came before.
const conflictPause = 50 * time.Millisecond

// reconcile returns how soon the session must be looked at again if no watch reports a change. Zero is never.
func (r *reconciler) reconcile(ctx context.Context, session *v1alpha1.AgentSession, caPEM string) (time.Duration, error) {
	seen, err := r.observe(ctx, session, caPEM)
	if err != nil {
		return 0, err
	}
	r.trace(seen)
	want := makePlan(seen, r.platform)
	done, err := r.act(ctx, seen, want)
	if err != nil {
		return 0, err
	}
	if done.settling {
		return done.recheckAfter(seen), nil
	}
	return r.report(ctx, seen, want, done)
}
