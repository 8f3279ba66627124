package triggers

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/event"
	"parley.dev/parley/internal/triggers/plan"
)

const (
	// bodyMemory bounds the bodies in progress together, since a body is read before its sender is known.
	bodyMemory   = 128 << 20
	readTimeout  = 30 * time.Second
	storeTimeout = 20 * time.Second
)

var errBusy = errors.New("too many deliveries are in progress")

// intake takes deliveries. Every replica has one.
type intake struct {
	*program
	memory *semaphore.Weighted
}

// answer is the response to a delivery.
type answer struct {
	code int
	// Result is Accepted, Duplicate, Skipped, Ignored or Refused.
	Result  string `json:"result"`
	Run     string `json:"run,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

func refusal(code int, message string) answer {
	return answer{code: code, Result: "Refused", Message: message}
}

// These say nothing about a trigger, because the caller may be anyone.
var (
	unauthenticated = refusal(http.StatusUnauthorized, "There is no such trigger, or the signature or the token is wrong.")
	unavailable     = refusal(http.StatusServiceUnavailable, "The event was not stored. Send it again, and see the trigger's status.")
)

func (p *program) addIntake(host ctrl.Manager) error {
	routes := http.NewServeMux()
	routes.Handle(hookPattern, &intake{p, semaphore.NewWeighted(bodyMemory)})
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", p.options.Listen)
	if err != nil {
		return fmt.Errorf("listening for deliveries: %w", err)
	}
	// Until the caches have synced, a read of them fails or waits, and the sender gets no 2xx.
	return host.Add(&manager.Server{Name: "deliveries", Listener: listener, ShutdownTimeout: new(storeTimeout), Server: &http.Server{
		Handler: routes, MaxHeaderBytes: 64 << 10, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: readTimeout,
		WriteTimeout: readTimeout + 2*storeTimeout, IdleTimeout: 2 * time.Minute,
	}})
}

func (in *intake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	metered := &meteredReader{source: http.MaxBytesReader(w, r.Body, event.MaxBodyBytes), memory: in.memory}
	defer func() { in.memory.Release(metered.held) }()
	body, err := io.ReadAll(metered)
	var reply answer
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		reply = refusal(http.StatusRequestEntityTooLarge, fmt.Sprintf("A body may have at most %d MiB.", event.MaxBodyBytes>>20))
	case errors.Is(err, errBusy):
		reply = unavailable
	case err != nil:
		reply = refusal(http.StatusBadRequest, "The body could not be read.")
	default:
		// A forge hangs up after ten seconds and does not send again, so its event is stored all the same.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), storeTimeout)
		defer cancel()
		reply = in.deliver(ctx, types.NamespacedName{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}, r.Header, body)
	}
	in.metrics.deliveries.WithLabelValues(strconv.Itoa(reply.code)).Inc()
	switch reply.code {
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "60")
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "5")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(reply.code)
	_ = json.NewEncoder(w).Encode(reply) // the sender may have gone
}

func (in *intake) deliver(ctx context.Context, name types.NamespacedName, header http.Header, body []byte) answer {
	if served := in.options.Namespaces; len(served) > 0 && !slices.Contains(served, name.Namespace) {
		return unauthenticated
	}
	trigger := &plan.Trigger{}
	if err := in.client.Get(ctx, name, trigger); client.IgnoreNotFound(err) != nil {
		return unavailable
	}
	source := in.sources[plan.SourceOf(trigger)]
	if trigger.UID == "" || trigger.DeletionTimestamp != nil || source == nil {
		return unauthenticated
	}
	if err := source.Authenticate(ctx, trigger, header, body); err != nil {
		if _, ours := errors.AsType[*Problem](err); ours {
			return unavailable
		}
		return unauthenticated
	}
	work, err := source.Receive(ctx, trigger, header, body)
	switch {
	case errors.Is(err, ErrIgnored):
		return answer{code: http.StatusOK, Result: "Ignored", Message: err.Error()}
	case err != nil:
		return in.refuse(ctx, trigger, work, err)
	}
	return in.accept(ctx, trigger, work)
}

func (in *intake) accept(ctx context.Context, trigger *plan.Trigger, work event.Work) answer {
	run := plan.Receive(trigger, &plan.Run{}, work.Summary, time.Now())
	run.Name = plan.RunName(trigger, work.ID)
	duplicate := answer{code: http.StatusOK, Result: "Duplicate", Run: run.Name}
	if err := in.enqueue(ctx, trigger, run, work); err != nil {
		if in.live.Get(ctx, client.ObjectKeyFromObject(run), &plan.Run{}) == nil {
			return duplicate
		}
		return in.refuse(ctx, trigger, work, err)
	}
	switch created, err := in.create(ctx, trigger, run); {
	case err != nil:
		in.notStored(trigger, err)
		return unavailable
	case !created:
		return duplicate
	}
	return answer{code: http.StatusAccepted, Result: "Accepted", Run: run.Name}
}

func (in *intake) notStored(trigger *plan.Trigger, err error) {
	slog.Error("an event could not be stored", "namespace", trigger.Namespace, "trigger", trigger.Name, "cause", err)
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		in.warn(trigger, nil, "EventRefused", "An event could not be stored: "+err.Error())
	}
}

// refuse records an authenticated event that is not to run. The sender wrote the event, so it may see the whole cause.
func (in *intake) refuse(ctx context.Context, trigger *plan.Trigger, work event.Work, why error) answer {
	cause, summary, id := causeOf(trigger, why), work.Summary, work.ID
	reply := refusal(http.StatusBadRequest, why.Error())
	skip, skipped := errors.AsType[*event.SkipError](why)
	switch _, ours := errors.AsType[*Problem](why); {
	case skipped:
		reply.code, reply.Result, summary = http.StatusOK, "Skipped", skip.Summary
	case ours:
		reply.code = http.StatusServiceUnavailable
	case errors.Is(why, errQueueFull):
		reply.code = http.StatusTooManyRequests
	case errors.Is(why, errWorkTooLarge):
		reply.code = http.StatusRequestEntityTooLarge
	}
	reply.Reason = cause.Reason
	if !skipped {
		in.warn(trigger, nil, "EventRefused", fmt.Sprintf("An event was refused (%s): %s", cause.Reason, cause.Message))
	}
	// The leader deletes old records. This bounds them while there is none, or while it falls behind.
	if records, _ := in.runs(ctx, trigger.Namespace, byRefusedBy, string(trigger.UID)); len(records) >= 2*plan.MaxRefused {
		in.metrics.runs.WithLabelValues(trigger.Namespace, trigger.Name, string(v1alpha1.RunSkipped)).Inc()
		return reply
	}
	if id == "" {
		id = rand.Text()
	}
	run := plan.Receive(trigger, &plan.Run{}, summary, time.Now())
	run.Name, run.Status.Refused = plan.RefusalName(trigger, id), true
	if _, err := in.create(ctx, trigger, plan.Finish(trigger, run, v1alpha1.RunSkipped, cause, time.Now())); err != nil {
		in.notStored(trigger, err)
	}
	return reply
}

// meteredReader takes from the shared memory only for bytes that have arrived, so an idle connection holds none.
type meteredReader struct {
	source io.Reader
	memory *semaphore.Weighted
	held   int64
}

func (m *meteredReader) Read(buffer []byte) (int, error) {
	n, err := m.source.Read(buffer)
	if !m.memory.TryAcquire(int64(n)) {
		return 0, errBusy
	}
	m.held += int64(n)
	return n, err
}
