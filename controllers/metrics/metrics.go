// Package metrics exports the manager's Prometheus metrics: counters of what runners have measured, and gauges of the
// state of sessions and pools. Every label is a namespace, a part of an Agent or a fixed word, so the number of series
// grows with the Agents and never with the sessions.
package metrics

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/protocol/link"
)

// scrapeTimeout bounds a scrape's wait for a cache that is still being filled.
const scrapeTimeout = time.Second

// Metrics is a prometheus.Collector. A nil one counts nothing.
type Metrics struct {
	cache    client.Reader
	counters *counters
	moves    *moves
	census   *census
}

// Add registers the metrics of a manager.
func Add(to ctrl.Manager, registry prometheus.Registerer) (*Metrics, error) {
	m := &Metrics{cache: to.GetCache(), counters: newCounters(time.Now), moves: newMoves(time.Now), census: &census{counts: map[tally]int{}}}
	// Both run in the leader alone.
	watch := manager.RunnableFunc(func(ctx context.Context) error { return m.census.watch(ctx, to.GetCache()) })
	return m, errors.Join(registry.Register(m), to.Add(watch), to.Add(manager.RunnableFunc(m.sweep)))
}

// Count counts the measures of a session in a namespace.
func (m *Metrics) Count(namespace string, measures []link.Measure) {
	if m != nil && len(measures) > 0 {
		m.counters.count(namespace, measures)
	}
}

// AgentOf returns the Agent that a session is bound to or, if it never was, the one that it asks for.
func AgentOf(session *v1alpha1.AgentSession) string {
	if bound := session.Status.Agent; bound != nil {
		return bound.Name
	}
	return session.Spec.AgentRef.Name
}

func (m *Metrics) vectors() []*prometheus.MetricVec {
	return append(m.counters.vectors(), m.moves.vectors()...)
}

// Describe implements prometheus.Collector.
func (m *Metrics) Describe(out chan<- *prometheus.Desc) {
	for _, vector := range m.vectors() {
		vector.Describe(out)
	}
	for _, gauge := range gauges {
		out <- gauge
	}
}

// Collect implements prometheus.Collector. It reads no session.
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	if agents, ok := m.syncAgents(context.Background()); ok {
		m.census.collect(out, agents)
	}
	for _, vector := range m.vectors() {
		vector.Collect(out)
	}
}

// syncAgents adds and drops series to match the Agents that exist, and returns those Agents.
func (m *Metrics) syncAgents(ctx context.Context) (_ []v1alpha1.Agent, ok bool) {
	ctx, cancel := context.WithTimeout(ctx, scrapeTimeout)
	defer cancel()
	var agents v1alpha1.AgentList
	if m.cache.List(ctx, &agents, client.UnsafeDisableDeepCopy) != nil {
		return nil, false
	}
	m.counters.keep(agents.Items)
	m.moves.keep(agents.Items)
	return agents.Items, true
}

// sweep drops old series periodically, so that they stay bounded in a manager that nobody scrapes.
func (m *Metrics) sweep(ctx context.Context) error {
	for {
		select {
		case <-time.After(seriesRetention):
			m.syncAgents(ctx)
		case <-ctx.Done():
			return nil
		}
	}
}
