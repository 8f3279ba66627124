package tracing

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"parley.dev/parley/internal/manager/dialer"
	"parley.dev/parley/internal/protocol/link"
)

const (
	// readTimeout bounds one read. retryTimeout bounds all attempts at one trace, and is long enough for a lost pod to be
	// replaced.
	readTimeout  = 15 * time.Second
	retryTimeout = 2 * time.Minute
	// maxPodHold is how long an unread trace may delay the deletion of its pod.
	maxPodHold = 3 * time.Second
	// maxTraceBytes allows for JSON escaping, which may turn each byte of text into six.
	maxTraceBytes = 6*link.MaxTraceTextBytes + link.MaxSpans<<10
)

// Source is a session, and where its runner is.
type Source struct {
	Session types.NamespacedName
	UID     types.UID
	Runner  dialer.Target
	// Private is true for a session that has an owner. Its spans never hold what was said.
	Private bool
	// Gone is true once the session is deleted, so that no other pod will come.
	Gone bool
}

// unread holds the traces that have not yet been read from one session, oldest first.
type unread struct {
	source Source
	ends   []end
}

// end is the measure that ends a trace, and when it was reported.
type end struct {
	link.Measure
	reported time.Time
}

// backlog reads traces, one at a time from each session.
type backlog struct {
	transport http.RoundTripper
	content   bool
	send      func(Source, *link.Measure, *link.Trace)
	failures  prometheus.Counter
	queue     workqueue.TypedRateLimitingInterface[types.UID]

	mu       sync.Mutex
	sessions map[types.UID]*unread
}

func newBacklog(options Options, send func(Source, *link.Measure, *link.Trace), failures prometheus.Counter) *backlog {
	return &backlog{
		transport: options.Runners, content: options.Content, send: send, failures: failures, sessions: map[types.UID]*unread{},
		queue: workqueue.NewTypedRateLimitingQueue(
			workqueue.NewTypedItemExponentialFailureRateLimiter[types.UID](50*time.Millisecond, 5*time.Second)),
	}
}

// Add queues the traces that these measures end, and returns at once. Even with no measures, it records the runner's
// address.
func (t *Tracer) Add(source Source, measures []link.Measure) {
	if t == nil {
		return
	}
	b := t.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	waiting := unread{source: source}
	if earlier := b.sessions[source.UID]; earlier != nil {
		waiting.ends = earlier.ends
	}
	for _, m := range measures {
		if m.Kind == link.OfTurn || m.Kind == link.OfCall && m.Turn == "" {
			waiting.ends = append(waiting.ends, end{m, time.Now()})
		}
	}
	if len(waiting.ends) > 0 {
		b.sessions[source.UID] = &waiting
		b.queue.Add(source.UID)
	}
}

// Reading reports whether a session's pod should stay a moment longer, for a trace to be read from it.
func (t *Tracer) Reading(session types.UID) bool {
	if t == nil {
		return false
	}
	_, next, ok := t.backlog.next(session)
	return ok && time.Since(next.reported) < maxPodHold
}

func (b *backlog) next(session types.UID) (Source, end, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if waiting := b.sessions[session]; waiting != nil {
		return waiting.source, waiting.ends[0], true
	}
	return Source{}, end{}, false
}

func (b *backlog) pop(session types.UID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	waiting := b.sessions[session]
	waiting.ends = slices.Delete(waiting.ends, 0, 1)
	if len(waiting.ends) == 0 {
		delete(b.sessions, session)
	}
}

func (b *backlog) work(ctx context.Context) {
	for {
		session, closed := b.queue.Get()
		if closed {
			return
		}
		if b.drain(ctx, session) {
			b.queue.Forget(session)
		} else {
			b.queue.AddRateLimited(session)
		}
		b.queue.Done(session)
	}
}

// drain reports whether the session has no trace left to read.
func (b *backlog) drain(ctx context.Context, session types.UID) bool {
	for {
		source, next, ok := b.next(session)
		if !ok {
			return true
		}
		patience := retryTimeout
		if source.Gone {
			patience = maxPodHold
		}
		switch trace, err := b.read(ctx, source, next.Seq); {
		case err == nil:
			b.send(source, &next.Measure, trace)
		case time.Since(next.reported) < patience:
			return false
		default:
			b.failures.Inc()
			slog.Warn("a trace could not be read from its runner", "session", source.Session.String(), "turn", next.Turn, "cause", err)
		}
		b.pop(session)
	}
}

func (b *backlog) read(ctx context.Context, source Source, seq int64) (*link.Trace, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	route := fmt.Sprintf("trace?seq=%d&content=%t", seq, b.content && !source.Private)
	request, err := source.Runner.Request(ctx, http.MethodGet, route, nil)
	if err != nil {
		return nil, err
	}
	response, err := b.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxTraceBytes))
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %.200s", response.Status, bytes.TrimSpace(body))
	}
	trace := &link.Trace{}
	return trace, json.Unmarshal(body, trace)
}
