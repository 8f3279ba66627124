package controllers

import (
	"fmt"

	ctrl "sigs.k8s.io/controller-runtime"
	registry "sigs.k8s.io/controller-runtime/pkg/metrics"

	"parley.dev/parley/controllers/metrics"
	"parley.dev/parley/controllers/session"
	"parley.dev/parley/internal/manager/dialer"
	"parley.dev/parley/internal/manager/tracing"
)

func addTelemetry(manager ctrl.Manager, options Options, links *dialer.Dialer) (telemetry session.Telemetry, err error) {
	if options.MetricsAddress != "0" {
		if telemetry.Metrics, err = metrics.Add(manager, registry.Registry); err != nil {
			return telemetry, fmt.Errorf("adding the metrics: %w", err)
		}
	}
	telemetry.Traces, err = tracing.FromEnvironment(tracing.Options{
		Runners: links.NewTransport(), Content: options.TraceContent, Registry: registry.Registry,
	})
	switch {
	case err != nil:
		return telemetry, fmt.Errorf("setting up tracing: %w", err)
	case telemetry.Traces != nil:
		return telemetry, manager.Add(telemetry.Traces)
	case options.TraceContent:
		manager.GetLogger().Info("-trace-content does nothing while tracing is off; OTEL_EXPORTER_OTLP_ENDPOINT turns it on")
	}
	return telemetry, nil
}
