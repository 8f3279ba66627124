package triggers

import (
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"parley.dev/parley/api/v1alpha1"
)

// metrics has counters in every replica, and gauges only in the leader.
type metrics struct {
	runs, reportFailures, deliveries   *prometheus.CounterVec
	ready, lastFailed, active, waiting *prometheus.GaugeVec
}

func newMetrics(registry prometheus.Registerer) *metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		vector := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
		registry.MustRegister(vector)
		return vector
	}
	gauge := func(name, help string) *prometheus.GaugeVec {
		vector := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, []string{"namespace", "trigger"})
		registry.MustRegister(vector)
		return vector
	}
	return &metrics{
		runs:           counter("parley_trigger_runs_total", "Runs that have ended, by their phase.", "namespace", "trigger", "outcome"),
		reportFailures: counter("parley_trigger_report_failures_total", "Failed attempts to report a run.", "namespace", "trigger"),
		deliveries:     counter("parley_trigger_deliveries_total", "HTTP deliveries, by the status of the answer.", "code"),
		ready:          gauge("parley_trigger_ready", "1 if the trigger is Ready."),
		lastFailed:     gauge("parley_trigger_last_run_failed", "1 if the trigger's last outcome is Failed."),
		active:         gauge("parley_trigger_active_runs", "Runs that are at work."),
		waiting:        gauge("parley_trigger_waiting_runs", "Runs that have not started."),
	}
}

// observe also starts the counters at zero, without which Prometheus would miss a trigger's first failure.
func (m *metrics) observe(trigger types.NamespacedName, status *v1alpha1.AgentTriggerStatus) {
	for _, outcome := range []v1alpha1.RunPhase{v1alpha1.RunSucceeded, v1alpha1.RunFailed, v1alpha1.RunSkipped} {
		m.runs.WithLabelValues(trigger.Namespace, trigger.Name, string(outcome))
	}
	m.reportFailures.WithLabelValues(trigger.Namespace, trigger.Name)
	for gauge, value := range map[*prometheus.GaugeVec]int32{
		m.ready:      oneIf(meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady)),
		m.lastFailed: oneIf(status.LastOutcome != nil && status.LastOutcome.Phase == v1alpha1.RunFailed),
		m.active:     status.Active, m.waiting: status.Waiting,
	} {
		gauge.WithLabelValues(trigger.Namespace, trigger.Name).Set(float64(value))
	}
}

func (m *metrics) forget(trigger types.NamespacedName) {
	for _, vector := range []*prometheus.MetricVec{
		m.runs.MetricVec, m.reportFailures.MetricVec, m.ready.MetricVec, m.lastFailed.MetricVec, m.active.MetricVec, m.waiting.MetricVec,
	} {
		vector.DeletePartialMatch(prometheus.Labels{"namespace": trigger.Namespace, "trigger": trigger.Name})
	}
}

func oneIf(holds bool) int32 {
	if holds {
		return 1
	}
	return 0
}
