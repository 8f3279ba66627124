package ledger

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"parley.dev/parley/api/v1alpha1"
)

const (
	workers = 4
	// gatherTime joins the status writes of a busy namespace into one look at it.
	gatherTime = 100 * time.Millisecond
	// revisitTime is how soon a namespace with work left is looked at again. A look reads only memory.
	revisitTime = time.Second
	// flushTimeout bounds a namespace's writes, and stopTimeout the last ones of all namespaces.
	flushTimeout = time.Minute
	stopTimeout  = 5 * time.Second
	sweepEvery   = time.Hour
)

var failures = prometheus.NewCounter(prometheus.CounterOpts{
	Name: "parley_ledger_failures_total", Help: "Attempts to write an AgentUsage that failed, and will be repeated.",
})

// Service runs a Ledger in the leader.
type Service struct {
	*Ledger
	informers cache.Informers
	// namespaces has "" for all.
	namespaces []string
	retention  Retention
	synced     chan struct{}
}

// Add adds the ledger to a manager that serves these namespaces, or all if there are none.
func Add(manager ctrl.Manager, namespaces []string, retention Retention) (*Service, error) {
	if len(namespaces) == 0 {
		namespaces = []string{""}
	}
	s := &Service{
		Ledger: New(manager.GetClient(), manager.GetAPIReader(), time.Now), informers: manager.GetCache(),
		namespaces: namespaces, retention: retention, synced: make(chan struct{}),
	}
	return s, errors.Join(metrics.Registry.Register(failures), manager.Add(s))
}

// Synced is closed once the ledger has observed every session. Until then a Snapshot may be short.
func (s *Service) Synced() <-chan struct{} { return s.synced }

// Start implements manager.Runnable.
func (s *Service) Start(ctx context.Context) error {
	log := ctrl.Log.WithName("ledger")
	queue := workqueue.NewTypedDelayingQueue[string]()
	context.AfterFunc(ctx, queue.ShutDown)
	s.Changed.Add(func(namespace string) { queue.AddAfter(namespace, gatherTime) })
	if err := s.watch(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	close(s.synced)

	flush := func(ctx context.Context, namespace string) {
		ctx, cancel := context.WithTimeout(ctx, flushTimeout)
		defer cancel()
		more, err := s.Flush(ctx, namespace)
		if err != nil {
			log.Error(err, "recording usage")
		}
		if more {
			queue.AddAfter(namespace, revisitTime)
		}
	}
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for namespace, stopped := queue.Get(); !stopped && ctx.Err() == nil; namespace, stopped = queue.Get() {
				flush(ctx, namespace)
				queue.Done(namespace)
			}
		})
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, namespace := range s.namespaces {
			if err := s.Sweep(ctx, namespace, s.retention); err != nil && ctx.Err() == nil {
				log.Error(err, "removing old usage")
			}
		}
	}, sweepEvery)
	running.Wait()

	// What deleted sessions spent is only in this process.
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	for _, namespace := range s.makeAllDue() {
		flush(last, namespace)
	}
	return nil
}

// makeAllDue lifts the wait between two writes of a record, and returns the namespaces.
func (l *Ledger) makeAllDue() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, b := range l.books {
		clear(b.attempted)
	}
	return slices.Collect(maps.Keys(l.books))
}

func (s *Service) watch(ctx context.Context) error {
	informer, err := s.informers.GetInformer(ctx, &v1alpha1.AgentSession{})
	if err != nil {
		return fmt.Errorf("watching sessions for the ledger: %w", err)
	}
	registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(session any) { s.Observe(session.(*v1alpha1.AgentSession), false) },
		UpdateFunc: func(old, updated any) {
			before, after := old.(*v1alpha1.AgentSession), updated.(*v1alpha1.AgentSession)
			// A watch that was away shows a new session of the same name as an update.
			if before.UID != after.UID {
				s.Observe(before, true)
			}
			s.Observe(after, false)
		},
		DeleteFunc: func(session any) {
			if missed, ok := session.(toolscache.DeletedFinalStateUnknown); ok {
				session = missed.Obj
			}
			s.Observe(session.(*v1alpha1.AgentSession), true)
		},
	})
	if err != nil {
		return fmt.Errorf("watching sessions for the ledger: %w", err)
	}
	toolscache.WaitForCacheSync(ctx.Done(), registration.HasSynced)
	return nil
}
