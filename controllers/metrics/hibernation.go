package metrics

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"parley.dev/parley/api/v1alpha1"
)

// The outcomes of the collector's sweep.
const sweepOK, sweepFailed = "OK", "Failed"

var operations = []string{"save", "restore", "discard"}

// Moved counts a "save", a "restore" or a "discard" of a snapshot that succeeded.
func (m *Metrics) Moved(namespace, operation string, bytes int64, took time.Duration) {
	if m == nil {
		return
	}
	m.moves.touch(namespace)
	m.moves.bytes.WithLabelValues(namespace, operation).Add(float64(max(bytes, 0)))
	m.moves.took.WithLabelValues(operation).Observe(took.Seconds())
}

// MoveFailed counts an attempt that failed. The reason must be one of a fixed set, such as a condition's.
func (m *Metrics) MoveFailed(namespace, operation, reason string) {
	if m == nil {
		return
	}
	m.moves.touch(namespace)
	m.moves.failures.WithLabelValues(namespace, operation, reason).Inc()
}

// Swept counts a sweep of the bucket, which removed the snapshots of some deleted sessions.
func (m *Metrics) Swept(collected int, err error) {
	if m == nil {
		return
	}
	outcome := sweepOK
	if err != nil {
		outcome = sweepFailed
	}
	m.moves.sweeps.WithLabelValues(outcome).Inc()
	m.moves.collected.WithLabelValues().Add(float64(collected))
}

// moves counts the manager's work in the bucket.
type moves struct {
	bytes, failures, sweeps, collected *prometheus.CounterVec
	took                               *prometheus.HistogramVec

	now func() time.Time
	mu  sync.Mutex
	// seen is when each namespace was last counted for, or found to have an Agent.
	seen map[string]time.Time
}

func newMoves(now func() time.Time) *moves {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m := &moves{
		bytes: counter("parley_snapshot_moved_bytes_total", "Bytes of the snapshots that were saved, restored or discarded.",
			"namespace", "operation"),
		failures: counter("parley_snapshot_failures_total", "Failed attempts to save, restore or discard a snapshot.",
			"namespace", "operation", "reason"),
		sweeps:    counter("parley_snapshot_sweeps_total", "Sweeps of the bucket for the snapshots of deleted sessions.", "outcome"),
		collected: counter("parley_snapshots_collected_total", "Deleted sessions whose snapshots were removed from the bucket."),
		took: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "parley_snapshot_duration_seconds", Help: "Time that a save, a restore or a discard took, if it succeeded.",
			Buckets: []float64{0.25, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600},
		}, []string{"operation"}),
		now: now, seen: map[string]time.Time{},
	}
	for _, operation := range operations {
		m.took.WithLabelValues(operation)
	}
	m.sweeps.WithLabelValues(sweepOK)
	m.sweeps.WithLabelValues(sweepFailed)
	m.collected.WithLabelValues()
	return m
}

func (m *moves) vectors() []*prometheus.MetricVec {
	return []*prometheus.MetricVec{m.bytes.MetricVec, m.failures.MetricVec, m.sweeps.MetricVec, m.collected.MetricVec, m.took.MetricVec}
}

// touch marks a namespace as in use, and starts a new one's counters at zero.
func (m *moves) touch(namespace string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, known := m.seen[namespace]; !known {
		for _, operation := range operations {
			m.bytes.WithLabelValues(namespace, operation)
			m.failures.WithLabelValues(namespace, operation, v1alpha1.ReasonBucketUnavailable)
		}
	}
	m.seen[namespace] = m.now()
}

// keep creates the series of these Agents' namespaces, and drops those that have been unused for seriesRetention.
func (m *moves) keep(agents []v1alpha1.Agent) {
	for i := range agents {
		m.touch(agents[i].Namespace)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for namespace, at := range m.seen {
		if m.now().Sub(at) >= seriesRetention {
			m.bytes.DeletePartialMatch(prometheus.Labels{"namespace": namespace})
			m.failures.DeletePartialMatch(prometheus.Labels{"namespace": namespace})
			delete(m.seen, namespace)
		}
	}
}
