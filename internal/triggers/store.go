package triggers

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/event"
	"parley.dev/parley/internal/triggers/plan"
)

const (
	// maxWorkBytes is what fits in the schema's 1 MiB of base64.
	maxWorkBytes = 768 << 10
	maxNoteBytes = 1024
)

// The cache's indexes.
const (
	byTrigger       = "trigger"
	byWaitingFor    = "waitingFor"
	byRefusedBy     = "refusedBy"
	byActiveSession = "activeSession"
)

var errWorkTooLarge = fmt.Errorf("the prompt takes more than %d KiB as JSON: put less of the event in it", maxWorkBytes>>10)

// store reads and writes runs. Every change has the run's version as a precondition, so two leaders cannot both make it.
type store struct {
	client     client.Client
	live       client.Reader
	keys       *keyring
	events     events.EventRecorder
	metrics    *metrics
	maxWaiting int
}

func addIndexes(ctx context.Context, caches cache.Cache) error {
	ofTrigger := func(object client.Object) []string { return []string{triggerName(object)} }
	runs := func(index string, key func(*plan.Run) (string, bool)) error {
		return caches.IndexField(ctx, &plan.Run{}, index, func(object client.Object) []string {
			if value, ok := key(object.(*plan.Run)); ok {
				return []string{value}
			}
			return nil
		})
	}
	// Every replica needs the triggers before it is ready, because every replica takes deliveries.
	_, err := caches.GetInformer(ctx, &plan.Trigger{})
	return errors.Join(err,
		caches.IndexField(ctx, &plan.Run{}, byTrigger, ofTrigger), caches.IndexField(ctx, &plan.Session{}, byTrigger, ofTrigger),
		runs(byWaitingFor, func(run *plan.Run) (string, bool) {
			return string(run.Spec.Trigger.UID), run.Status.Phase == v1alpha1.RunWaiting
		}),
		runs(byRefusedBy, func(run *plan.Run) (string, bool) { return string(run.Spec.Trigger.UID), run.Status.Refused }),
		runs(byActiveSession, func(run *plan.Run) (string, bool) { return run.Status.Session, plan.Active(run) }),
	)
}

func triggerName(object client.Object) string {
	switch object := object.(type) {
	case *plan.Run:
		return object.Spec.Trigger.Name
	case *plan.Session:
		if object.Spec.Trigger != nil {
			return object.Spec.Trigger.Name
		}
	}
	return ""
}

// runs returns the cache's own objects, which must not be changed.
func (s *store) runs(ctx context.Context, namespace, index, value string) ([]*plan.Run, error) {
	var list v1alpha1.AgentTriggerRunList
	err := s.client.List(ctx, &list, client.InNamespace(namespace), client.MatchingFields{index: value}, client.UnsafeDisableDeepCopy)
	runs := make([]*plan.Run, len(list.Items))
	for i := range list.Items {
		runs[i] = &list.Items[i]
	}
	return runs, err
}

// triggerFor returns nil if the run's trigger is gone, or is being deleted.
func triggerFor(ctx context.Context, reader client.Reader, run *plan.Run) (*plan.Trigger, error) {
	trigger := &plan.Trigger{}
	err := reader.Get(ctx, types.NamespacedName{Namespace: run.Namespace, Name: run.Spec.Trigger.Name}, trigger)
	if err != nil || trigger.UID != run.Spec.Trigger.UID || trigger.DeletionTimestamp != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return trigger, nil
}

// attach puts the work into a run that the caller may change.
func (s *store) attach(ctx context.Context, run *plan.Run, work plan.Work) error {
	key, err := s.keys.current(ctx)
	if err != nil {
		return &Problem{v1alpha1.ReasonSecretUnavailable, "The trigger program cannot read its own key: " + err.Error()}
	}
	sealed, err := key.seal(run, work)
	if err != nil {
		return err
	}
	if len(sealed) > maxWorkBytes {
		return errWorkTooLarge
	}
	run.Spec.Work = sealed
	if work.Thread != nil {
		run.Status.Comment = &v1alpha1.ReportStatus{}
	}
	return nil
}

// enqueue gives a run that has just been received its work, unless too many wait.
func (s *store) enqueue(ctx context.Context, trigger *plan.Trigger, run *plan.Run, work event.Work) error {
	waiting, err := s.runs(ctx, trigger.Namespace, byWaitingFor, string(trigger.UID))
	if err != nil {
		return err
	}
	if plan.Full(waiting, s.maxWaiting) {
		return errQueueFull
	}
	return s.attach(ctx, run, plan.Work{Work: work, Owner: trigger.Spec.Session.Owner})
}

var errQueueFull = errors.New(plan.QueueFull.Message)

// causeOf says why an event cannot run. The errors of a source may quote the event, so a private trigger's are withheld.
func causeOf(trigger *plan.Trigger, err error) plan.Cause {
	if skip, ok := errors.AsType[*event.SkipError](err); ok {
		return plan.Cause{Reason: skip.Reason, Message: skip.Message}
	}
	if problem, ok := errors.AsType[*Problem](err); ok {
		return plan.Cause(*problem)
	}
	switch {
	case errors.Is(err, errQueueFull):
		return plan.QueueFull
	case trigger.Spec.Session.Owner != "" && trigger.Spec.Schedule == nil && !errors.Is(err, errWorkTooLarge):
		return plan.Cause{Reason: v1alpha1.ReasonEventInvalid, Message: "The event could not be used. The trigger is private and the cause " +
			"may quote the event, so it is not shown here: see kubectl parley trigger --dry-run."}
	}
	return plan.Cause{Reason: v1alpha1.ReasonEventInvalid, Message: err.Error()}
}

// create stores a run, and reports whether it is new. If the error is nil, the event has a run.
func (s *store) create(ctx context.Context, trigger *plan.Trigger, run *plan.Run) (bool, error) {
	if err := s.client.Create(ctx, run); err != nil {
		return false, client.IgnoreAlreadyExists(err)
	}
	s.announce(trigger, run)
	return true, nil
}

// save writes a run's next state, if that differs, and leaves the new version in it.
func (s *store) save(ctx context.Context, trigger *plan.Trigger, before, after *plan.Run) error {
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}
	if err := s.client.Update(ctx, after); err != nil {
		return err
	}
	if !before.Status.Phase.Finished() {
		s.announce(trigger, after)
	}
	return nil
}

// announce counts a run that has just ended, and warns of one that someone should look at.
func (s *store) announce(trigger *plan.Trigger, run *plan.Run) {
	status := run.Status
	if !status.Phase.Finished() {
		return
	}
	s.metrics.runs.WithLabelValues(trigger.Namespace, trigger.Name, string(status.Phase)).Inc()
	switch {
	case status.Phase == v1alpha1.RunFailed:
		s.warn(trigger, run, "RunFailed", fmt.Sprintf("Run %s failed (%s): %s", run.Name, status.Reason, status.Message))
	case status.Reason == v1alpha1.ReasonMissed:
		s.warn(trigger, run, "RunMissed", status.Message)
	}
}

// warn records an Event on the trigger. Those with no run and the same reason are counted as one series.
func (s *store) warn(trigger *plan.Trigger, run *plan.Run, reason, note string) {
	var related client.Object
	if run != nil {
		related = run
	}
	// The recorder tells series apart by the object's version too, which changes with every run.
	regarding := &corev1.ObjectReference{
		APIVersion: v1alpha1.GroupVersion.String(), Kind: "AgentTrigger", Namespace: trigger.Namespace, Name: trigger.Name, UID: trigger.UID,
	}
	s.events.Eventf(regarding, related, corev1.EventTypeWarning, reason, "Run", "%s", clip.Ellipsis(note, maxNoteBytes))
}

// resultOf has a controller come back at a time, which may be zero. A write that lost a race is no error.
func resultOf(wake time.Time, err error) (ctrl.Result, error) {
	switch {
	case lostRace(err):
		return ctrl.Result{RequeueAfter: 100 * time.Millisecond}, nil
	case err != nil || wake.IsZero():
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: max(time.Until(wake), time.Millisecond)}, nil
}
