package session

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/metrics"
	"parley.dev/parley/internal/manager/tracing"
	"parley.dev/parley/internal/protocol/link"
)

// tracePoll is how often a pod that is about to go looks at whether its traces have been read.
const tracePoll = 20 * time.Millisecond

// Telemetry is where a runner's measures go. Either part is nil while it is off.
type Telemetry struct {
	Metrics *metrics.Metrics
	Traces  *tracing.Tracer
}

// meters has a meter for each session whose runner reports.
type meters struct {
	Telemetry
	mu   sync.Mutex
	open map[types.NamespacedName]*meter
}

// meter is how far a session's measures have been dealt with. Status says so too, until it is deleted.
// Only the session's own reconciliation touches it.
type meter struct {
	source          tracing.Source
	counted, traced int64
}

func (m *meters) get(session types.NamespacedName) *meter {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.open[session]
}

// set removes the session's meter for nil.
func (m *meters) set(session types.NamespacedName, to *meter) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.open, session)
	if to != nil {
		m.open[session] = to
	}
}

// countDeleted deals with a report of a session that is gone.
func (r *reconciler) countDeleted(session types.NamespacedName, last *link.Summary) {
	m := r.meters.get(session)
	if m == nil {
		return
	}
	m.source.Gone = true
	r.meters.Traces.Add(m.source, link.MeasuresAfter(last.Measures, m.traced))
	r.meters.Metrics.Count(session.Namespace, link.MeasuresAfter(last.Measures, m.counted))
	m.counted, m.traced = max(m.counted, last.Seq), max(m.traced, last.Seq)
}

// closeMeter ends the meter of a session that no longer has its name.
func (r *reconciler) closeMeter(session types.NamespacedName, current types.UID) {
	if m := r.meters.get(session); m != nil && m.source.UID != current {
		r.meters.set(session, nil)
	}
}

// trace asks the tracer to read the spans of all that has newly ended.
func (r *reconciler) trace(seen observation) {
	key, written := client.ObjectKeyFromObject(seen.session), seen.stored.Status.JournalSequence
	if seen.summary == nil {
		r.meters.set(key, nil)
		return
	}
	m := cmp.Or(r.meters.get(key), &meter{source: tracing.Source{Session: key, UID: seen.session.UID, Private: seen.session.Private()}})
	r.meters.set(key, m)
	m.source.Runner, _ = r.knocks.target(key, seen.pod)
	r.meters.Traces.Add(m.source, link.MeasuresAfter(seen.summary.Measures, max(m.traced, written)))
	m.counted, m.traced = max(m.counted, written), max(m.traced, seen.summary.Seq)
}

// count follows a status write. Only one manager can move journalSequence past a measure, so that one counts it.
func (r *reconciler) count(c *conclusion) {
	key := client.ObjectKeyFromObject(c.session)
	if summary := c.seen.summary; summary != nil {
		r.meters.Metrics.Count(key.Namespace, link.MeasuresAfter(summary.Measures, c.seen.stored.Status.JournalSequence))
		r.meters.get(key).counted = summary.Seq
	}
	cancelled := link.Measure{Kind: link.OfTurn, Agent: metrics.AgentOf(c.session), Outcome: string(v1alpha1.StopCancelled)}
	r.meters.Metrics.Count(key.Namespace, slices.Repeat([]link.Measure{cancelled}, c.cancelled))
}
