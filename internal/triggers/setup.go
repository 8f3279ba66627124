package triggers

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	registry "sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
	"parley.dev/parley/internal/operator"
	"parley.dev/parley/internal/triggers/plan"
)

// Options configures the program.
type Options struct {
	operator.Options
	// Listen is the address for deliveries, and ExternalURL how senders reach it.
	Listen, ExternalURL string
	// StallTimeout is how long a run waits for a session that makes no progress.
	StallTimeout time.Duration
	// MaxWaiting is how many runs of one trigger may wait.
	MaxWaiting int
}

// program is what the intake and the three controllers share.
type program struct {
	*store
	options   Options
	secrets   *Secrets
	sources   map[v1alpha1.RunSource]Source
	reporters map[plan.Recipient]Reporter
	calls     calls
	// sessions is the configuration of Parley's client. Its transport is shared.
	sessions *rest.Config
}

// NewManager returns the program, ready to start.
func NewManager(ctx context.Context, cluster *rest.Config, options Options) (ctrl.Manager, error) {
	labelled, err := labels.Parse(v1alpha1.LabelTrigger)
	if err != nil {
		return nil, err
	}
	manager, err := operator.NewManager(cluster, options.Options, operator.Program{
		Lease: ServiceAccount, Caches: map[client.Object]cache.ByObject{&v1alpha1.AgentSession{}: {Label: labelled}},
	})
	if err != nil {
		return nil, err
	}
	secrets := NewSecrets(manager.GetAPIReader(), options.Namespace)
	forges := newForges(secrets)
	p := &program{
		options: options, secrets: secrets,
		sources:   map[v1alpha1.RunSource]Source{v1alpha1.SourceWebhook: newWebhooks(secrets), v1alpha1.SourceForge: forges},
		reporters: map[plan.Recipient]Reporter{plan.ToForge: forges},
		sessions:  &rest.Config{Host: cluster.Host, UserAgent: ServiceAccount, Transport: manager.GetHTTPClient().Transport},
		store: &store{
			client: manager.GetClient(), live: manager.GetAPIReader(), events: manager.GetEventRecorder(ServiceAccount),
			keys: &keyring{secrets: secrets, writer: manager.GetClient(), namespace: options.Namespace}, metrics: newMetrics(registry.Registry),
			maxWaiting: options.MaxWaiting,
		},
	}
	if p.reporters[plan.ToNotify], err = newNotifier(secrets); err != nil {
		return nil, err
	}
	if _, err := p.keys.current(ctx); err != nil {
		return nil, err
	}
	if err := addIndexes(ctx, manager.GetCache()); err != nil {
		return nil, fmt.Errorf("watching triggers, runs and sessions: %w", err)
	}
	return manager, errors.Join(p.addIntake(manager), p.addControllers(manager))
}

func (p *program) addControllers(manager ctrl.Manager) error {
	// A post or a report may wait for seconds, so those controllers have many workers.
	workers := func(n int) controller.Options {
		backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](50*time.Millisecond, 10*time.Second)
		return controller.Options{MaxConcurrentReconciles: n, RateLimiter: backoff}
	}
	triggers := newTriggerController(p)
	return errors.Join(
		ctrl.NewControllerManagedBy(manager).Named("trigger").WithOptions(workers(16)).For(&plan.Trigger{}).
			Watches(&plan.Run{}, handler.EnqueueRequestsFromMapFunc(triggerOf)).
			Watches(&plan.Session{}, handler.EnqueueRequestsFromMapFunc(triggerOf)).
			WatchesMetadata(&v1alpha1.Agent{}, handler.EnqueueRequestsFromMapFunc(p.triggersUsing),
				builder.WithPredicates(predicate.GenerationChangedPredicate{})).
			WatchesRawSource(source.Channel(triggers.checked, &handler.EnqueueRequestForObject{})).
			Complete(triggers),
		ctrl.NewControllerManagedBy(manager).Named("run").WithOptions(workers(256)).For(&plan.Run{}).
			Watches(&plan.Session{}, handler.EnqueueRequestsFromMapFunc(p.runsIn)).
			Complete(&runController{p}),
		ctrl.NewControllerManagedBy(manager).Named("report").WithOptions(workers(64)).For(&plan.Run{}).
			Complete(&reportController{p}),
	)
}

func triggerOf(_ context.Context, object client.Object) []ctrl.Request {
	name := triggerName(object)
	if name == "" {
		return nil
	}
	return []ctrl.Request{{NamespacedName: types.NamespacedName{Namespace: object.GetNamespace(), Name: name}}}
}

func (p *program) triggersUsing(ctx context.Context, agent client.Object) (requests []ctrl.Request) {
	var list v1alpha1.AgentTriggerList
	_ = p.client.List(ctx, &list, client.InNamespace(agent.GetNamespace()), client.UnsafeDisableDeepCopy) // it reads a synced cache
	for i := range list.Items {
		if trigger := &list.Items[i]; trigger.Spec.Session.AgentRef.Name == agent.GetName() {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(trigger)})
		}
	}
	return requests
}

func (p *program) runsIn(ctx context.Context, session client.Object) (requests []ctrl.Request) {
	runs, _ := p.runs(ctx, session.GetNamespace(), byActiveSession, session.GetName()) // it reads a synced cache
	for _, run := range runs {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(run)})
	}
	return requests
}

// parley returns Parley's client for a namespace. It is cheap, because it opens no connection of its own.
func (p *program) parley(namespace string) (*parley.Client, error) {
	return parley.New(p.sessions, namespace)
}

// hookPattern is the route of deliveries.
const hookPattern = http.MethodPost + " /hooks/{namespace}/{name}"

func (p *program) hookURL(trigger *plan.Trigger) string {
	return p.options.ExternalURL + "/hooks/" + trigger.Namespace + "/" + trigger.Name
}
