package client

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"parley.dev/parley/api/v1alpha1"
)

// Watch yields the session as it is now, and then at every change. Once it has reached the server it
// reconnects by itself. It ends with an error when the session is deleted or the context ends.
func (s *Session) Watch(ctx context.Context) iter.Seq2[*v1alpha1.AgentSession, error] {
	return watchNamed[*v1alpha1.AgentSession](ctx, s.target())
}

func (s *Session) target() watchTarget {
	return watchTarget{s.client, sessions, sessionKind, s.name, &v1alpha1.AgentSessionList{}}
}

// watchTarget is one object to watch.
type watchTarget struct {
	client               *Client
	resource, kind, name string
	emptyList            runtime.Object
}

type kubeObject interface {
	metav1.Object
	runtime.Object
}

func (t watchTarget) gone() error {
	return classify(apierrors.NewNotFound(v1alpha1.GroupVersion.WithResource(t.resource).GroupResource(), t.name))
}

func watchNamed[Object kubeObject](ctx context.Context, target watchTarget) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		var uid types.UID
		wanted := true
		err := reconnecting(ctx, nil, func(connected func()) error {
			return watchOnce(ctx, target, func(object Object) (bool, error) {
				connected()
				uid = cmp.Or(uid, object.GetUID())
				if uid != object.GetUID() {
					return false, target.gone()
				}
				object.GetObjectKind().SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(target.kind))
				wanted = yield(object, nil)
				return wanted, nil
			})
		})
		if wanted {
			var none Object
			yield(none, err)
		}
	}
}

// watchOnce returns nil only when visit asks to stop.
func watchOnce[Object kubeObject](ctx context.Context, target watchTarget, visit func(Object) (more bool, err error)) error {
	byName := func() *rest.Request {
		selector := fields.OneTermEqualSelector("metadata.name", target.name).String()
		return target.client.request(http.MethodGet, target.resource).Param("fieldSelector", selector)
	}
	request, list := byName(), target.emptyList.DeepCopyObject()
	if err := request.Do(ctx).Into(list); err != nil {
		return classifyRequest(request, err)
	}
	items, err := meta.ExtractList(list)
	if err != nil {
		return err
	}
	if len(items) == 0 {
		return target.gone()
	}
	if more, err := visit(items[0].(Object)); !more {
		return err
	}
	version := list.(metav1.ListInterface).GetResourceVersion()
	watcher, err := byName().Param("watch", "true").Param("resourceVersion", version).Watch(ctx)
	if err != nil {
		return classify(err)
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		if object, ok := event.Object.(Object); event.Type == watch.Deleted {
			return target.gone()
		} else if ok {
			if more, err := visit(object); !more {
				return err
			}
		}
	}
	return failure(ErrUnavailable, "the watch of %s %q ended", target.kind, target.name)
}

// reconnecting retries after a transient error, but only once some attempt has connected. So a wrong address fails at
// once, and an outage is waited out. It calls lost with each error that it retries.
func reconnecting(ctx context.Context, lost func(error), attempt func(connected func()) error) error {
	var delay wait.DelayFunc
	var last error
	for {
		err := attempt(func() {
			delay, last = wait.Backoff{Duration: 20 * time.Millisecond, Factor: 2, Jitter: 0.3, Cap: 3 * time.Second, Steps: 10}.DelayFunc(), nil
		})
		switch {
		case err != nil && ctx.Err() != nil && last != nil:
			return fmt.Errorf("%w, and the last attempt had failed: %w", context.Cause(ctx), last)
		case err != nil && ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil || delay == nil || !isTransient(err):
			return err
		}
		last = err
		if lost != nil {
			lost(err)
		}
		select {
		case <-time.After(delay()):
		case <-ctx.Done():
		}
	}
}

// retrying repeats a request to a server that is known to have answered.
func retrying(ctx context.Context, request func() error) error {
	var once sync.Once
	return reconnecting(ctx, nil, func(connected func()) error {
		once.Do(connected)
		return request()
	})
}

// await watches until done says so or fails, or the session has been stalled for too long.
func (s *Session) await(ctx context.Context, done func(*v1alpha1.AgentSession) (bool, error)) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	var since time.Time
	disarm := func() bool { return false }
	defer func() { disarm() }()
	// The first call of done makes the request, so only the time after it counts against the handle's patience.
	startLimit := sync.OnceFunc(func() { s.limitWait(ctx, giveUp) })
	for session, err := range s.Watch(ctx) {
		if err != nil {
			return err
		}
		if finished, err := done(session); finished || err != nil {
			return err
		}
		startLimit()
		disarm()
		stall := stallOf(session)
		if stall == nil || session.Status.Phase == v1alpha1.SessionRunning {
			since = time.Time{}
			continue
		}
		if since.IsZero() {
			since = time.Now()
		}
		patience := s.patienceWith(session, stall)
		disarm = time.AfterFunc(time.Until(since.Add(patience)), func() { giveUp(s.withCause(ctx, session, stall)) }).Stop
	}
	return nil
}

// patienceWith is how long a wait outlasts a stall. The manager reports a wake as failed only when it is sure. But a spec
// that it has yet to see may mend that, and a suspension or a close ends the wake.
func (s *Session) patienceWith(session *v1alpha1.AgentSession, stall *StalledError) time.Duration {
	switch spec := &session.Spec; {
	case stall.mayBeTransient():
		return 30 * s.client.StallPatience
	case stall.failsWake() && session.Status.ObservedGeneration >= session.Generation && !spec.Suspend && !spec.Closed:
		return 0
	}
	return s.client.StallPatience
}

// stallOf ignores a reused turn name, because that blocks no other turn.
func stallOf(session *v1alpha1.AgentSession) *StalledError {
	c := meta.FindStatusCondition(session.Status.Conditions, v1alpha1.ConditionStalled)
	if c == nil || c.Status != metav1.ConditionTrue || c.Reason == v1alpha1.ReasonTurnNameReused {
		return nil
	}
	return &StalledError{Session: session.Name, Reason: c.Reason, Message: c.Message}
}

func (e *StalledError) mayBeTransient() bool {
	return slices.Contains([]string{
		v1alpha1.ReasonUnschedulable, v1alpha1.ReasonQuotaExceeded,
		v1alpha1.ReasonVolumePending, v1alpha1.ReasonCrashLoop, v1alpha1.ReasonRunnerUnreachable,
	}, e.Reason)
}

func (e *StalledError) failsWake() bool {
	return slices.Contains([]string{
		v1alpha1.ReasonSnapshotLost, v1alpha1.ReasonSnapshotTooNew, v1alpha1.ReasonSnapshotInUse,
		v1alpha1.ReasonBucketUnavailable, v1alpha1.ReasonRestoreFailed,
	}, e.Reason)
}
