// Package mover moves volumes between pods and the bucket. Each move is a job in the background, so that Reconcile never
// waits for one. Like the link it is level-triggered: a reconciliation asks for the job that its session needs, and is told
// how that is going. Every job can be cut short and begun again.
package mover

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/manager/bucket"
	"parley.dev/parley/internal/protocol/link"
)

const (
	firstRetry = 250 * time.Millisecond
	maxRetry   = 30 * time.Second
	// restFactor keeps a long transfer that fails at its end from running most of the time.
	restFactor = 2
)

// Meter counts the moves.
type Meter interface {
	Moved(namespace, operation string, bytes int64, took time.Duration)
	MoveFailed(namespace, operation, reason string)
}

// The operations that a Meter is told of.
const (
	OperationSave    = "save"
	OperationRestore = "restore"
	OperationDiscard = "discard"
)

// Mover has at most one job for each session.
type Mover struct {
	// Bucket is nil if the manager has none. Every job then fails.
	Bucket *bucket.Bucket
	// Pods makes the requests of dialer.Target.
	Pods http.RoundTripper
	// Live reads past the cache.
	Live         client.Reader
	Installation func(context.Context) (types.UID, error)
	Meter        Meter
	// Changed is called when a session's job has ended or failed, and when the session has been given a slot.
	Changed func(session types.NamespacedName)

	mu    sync.Mutex
	jobs  map[types.NamespacedName]*job
	slots slots
}

// State is how a job is going.
type State struct {
	Done bool
	// Manifest is that of the snapshot which the job has made or found.
	Manifest *bucket.Manifest
	// Moved is how many bytes the present attempt has moved.
	Moved int64
	// Problem is why the last attempt failed, and FailingSince when the first did.
	Problem      *link.Problem
	FailingSince time.Time
}

// task describes a job.
type task struct {
	// id tells it from the session's other jobs. A task with another id takes its place.
	id, operation string
	// once leaves it to the caller to try again.
	once bool
	run  func(ctx context.Context, moved *atomic.Int64) (*bucket.Manifest, error)
}

type job struct {
	id    string
	stop  context.CancelFunc
	ended chan struct{}
	moved atomic.Int64
	// Mover.mu guards state.
	state State
}

// do starts the task unless it is the session's job already, and returns at once.
func (m *Mover) do(ctx context.Context, session *v1alpha1.AgentSession, t task) State {
	m.mu.Lock()
	defer m.mu.Unlock()
	key, id := client.ObjectKeyFromObject(session), string(session.UID)+"/"+t.id
	earlier := m.jobs[key]
	if earlier != nil && earlier.id == id {
		state := earlier.state
		state.Moved = earlier.moved.Load()
		return state
	}
	j := &job{id: id, ended: make(chan struct{})}
	ctx, j.stop = context.WithCancel(context.WithoutCancel(ctx))
	if m.jobs == nil {
		m.jobs = map[types.NamespacedName]*job{}
	}
	m.jobs[key] = j
	private := session.Private()
	go func() {
		defer close(j.ended)
		if earlier != nil {
			earlier.stop()
			<-earlier.ended
		}
		m.work(ctx, key, private, j, t)
	}()
	return State{}
}

func (m *Mover) work(ctx context.Context, key types.NamespacedName, private bool, j *job, t task) {
	for wait := firstRetry; ctx.Err() == nil; wait = min(wait*2, maxRetry) {
		began, manifest, err := time.Now(), (*bucket.Manifest)(nil), errNoBucket
		if m.Bucket != nil {
			manifest, err = t.run(ctx, &j.moved)
		}
		if ctx.Err() != nil {
			return
		}
		problem := explain(err, t.operation, private)
		if problem != nil {
			m.Meter.MoveFailed(key.Namespace, t.operation, problem.Reason)
			log.FromContext(ctx).Info("a move failed", "operation", t.operation, "reason", problem.Reason)
			j.moved.Store(0)
		}
		m.note(j, manifest, problem)
		m.Changed(key)
		if problem == nil || t.once {
			return
		}
		select {
		case <-time.After(max(wait, restFactor*time.Since(began))):
		case <-ctx.Done():
		}
	}
}

func (m *Mover) note(j *job, manifest *bucket.Manifest, problem *link.Problem) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if j.state.Problem == nil {
		j.state.FailingSince = time.Now()
	}
	j.state.Done, j.state.Manifest, j.state.Problem = problem == nil, manifest, problem
}

// Stop ends a session's job, if it has one, and forgets it.
func (m *Mover) Stop(session types.NamespacedName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if j := m.jobs[session]; j != nil {
		j.stop()
		delete(m.jobs, session)
	}
}

// Start waits for the context, and then ends every job.
func (m *Mover) Start(ctx context.Context) error {
	<-ctx.Done()
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, j := range m.jobs {
		j.stop()
	}
	return nil
}
