package tracing

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"parley.dev/parley/internal/protocol/link"
)

const (
	// maxQueued is how many spans wait for a collector that is slow or down.
	maxQueued = 2 * link.MaxSpans
	// batchSpans keeps a batch with content under the 4 MiB that a gRPC server takes.
	batchSpans = 128
)

// outlet turns traces into the SDK's spans.
type outlet struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
	exporter *countingExporter
	overflow prometheus.Counter
}

func newOutlet(exporter *countingExporter, overflow prometheus.Counter) (*outlet, error) {
	service, err := resource.New(context.Background(),
		resource.WithAttributes(semconv.ServiceName("parley")), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("reading OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	provider := sdk.NewTracerProvider(
		sdk.WithResource(service), sdk.WithIDGenerator(givenIDs{}),
		sdk.WithBatcher(exporter, sdk.WithMaxQueueSize(maxQueued), sdk.WithMaxExportBatchSize(batchSpans)),
	)
	return &outlet{provider, provider.Tracer("parley.dev/parley", trace.WithSchemaURL(semconv.SchemaURL)), exporter, overflow}, nil
}

// send queues all of a trace, or none of it.
func (o *outlet) send(source Source, last *link.Measure, whole *link.Trace) {
	if !o.exporter.reserve(len(whole.Spans)) {
		o.overflow.Inc()
		return
	}
	// No turn's name has a '#'.
	sum := sha256.Sum256([]byte(string(source.UID) + "/" + cmp.Or(last.Turn, "#"+strconv.FormatInt(last.Seq, 10))))
	id, parents := trace.TraceID(sum[:16]), map[int64]context.Context{}
	for i := range whole.Spans {
		from := &whole.Spans[i]
		if source.Private {
			from = publicSpan(from)
		}
		sum := sha256.Sum256(strconv.AppendInt(id[:], from.ID, 10))
		ctx := context.WithValue(cmp.Or(parents[from.Parent], context.Background()), givenIDs{}, ids{id, trace.SpanID(sum[:8])})
		shape := describe(source, last, whole, from)
		ctx, span := o.tracer.Start(ctx, shape.name, trace.WithTimestamp(from.Start),
			trace.WithSpanKind(shape.kind), trace.WithAttributes(shape.attributes...))
		parents[from.ID] = ctx
		for _, mark := range from.Marks {
			span.AddEvent("parley."+mark.Name, trace.WithTimestamp(mark.Time))
		}
		if from.Failure != "" {
			span.SetStatus(codes.Error, from.Content.Message)
		}
		if !span.SpanContext().IsSampled() {
			o.exporter.queued.Add(-1)
		}
		span.End(trace.WithTimestamp(from.End))
	}
}

// givenIDs takes a span's ids from its context, so that a turn which is sent twice is still one trace.
type givenIDs struct{}

type ids struct {
	trace trace.TraceID
	span  trace.SpanID
}

func (givenIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	given := ctx.Value(givenIDs{}).(ids)
	return given.trace, given.span
}

func (givenIDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	return ctx.Value(givenIDs{}).(ids).span
}

// countingExporter tracks how full the SDK's queue is. The SDK would otherwise drop individual spans silently.
type countingExporter struct {
	sdk.SpanExporter
	queued           atomic.Int64
	exported, failed prometheus.Counter
}

func (c *countingExporter) reserve(spans int) bool {
	if c.queued.Add(int64(spans)) > maxQueued {
		c.queued.Add(-int64(spans))
		return false
	}
	return true
}

func (c *countingExporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	defer c.queued.Add(-int64(len(spans)))
	if err := c.SpanExporter.ExportSpans(ctx, spans); err != nil {
		c.failed.Inc()
		return err
	}
	c.exported.Add(float64(len(spans)))
	return nil
}
