package triggers

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlevent "sigs.k8s.io/controller-runtime/pkg/event"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/event"
	"parley.dev/parley/internal/triggers/plan"
)

const (
	// statusPause spaces out the writes of a busy trigger's status.
	statusPause = 500 * time.Millisecond
	// writesPerPass keeps a large cleanup, or the suspension of a long queue, from holding up the rest.
	writesPerPass = 50
)

// triggerController takes in scheduled and manual runs, starts those that wait, cleans up, and writes a trigger's status.
type triggerController struct {
	*program
	schedules compiler[*event.Schedule]
	// memories has a *memory for each trigger's name. Only that trigger's reconcile uses it.
	memories sync.Map
	// checked brings on a reconcile of a trigger whose check has ended.
	checked chan ctrlevent.GenericEvent
}

// memory is what a reconcile leaves for the next. Losing it costs only repeated work.
type memory struct {
	// written is the run that was last changed.
	written         *metav1.ObjectMeta
	statusWrittenAt time.Time
	readiness       readiness
	// opened has the work of the waiting runs by their resource version, so that a long queue is not decrypted at every pass.
	opened map[string]plan.Work
}

func (m *memory) open(key *key, runs []*plan.Run) map[string]plan.Work {
	byName, byVersion := map[string]plan.Work{}, map[string]plan.Work{}
	for _, run := range runs {
		if run.Status.Phase != v1alpha1.RunWaiting {
			continue
		}
		work, ok := m.opened[run.ResourceVersion]
		if !ok {
			work, ok = key.open(run)
		}
		if ok {
			work.Prompt = ""
			byName[run.Name], byVersion[run.ResourceVersion] = work, work
		}
	}
	m.opened = byVersion
	return byName
}

func newTriggerController(p *program) *triggerController {
	return &triggerController{program: p, schedules: newCompiler(event.CompileSchedule), checked: make(chan ctrlevent.GenericEvent)}
}

func (c *triggerController) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	seen, err := c.observe(ctx, request.NamespacedName)
	if err != nil {
		return resultOf(time.Time{}, err)
	}
	if seen.Trigger == nil {
		c.memories.Delete(request.NamespacedName)
		c.metrics.forget(request.NamespacedName)
		return ctrl.Result{}, nil
	}
	stored, _ := c.memories.LoadOrStore(request.NamespacedName, &memory{})
	remembered := stored.(*memory)
	if lags(seen.Runs, remembered.written) {
		// Deciding now could start more than maxActive.
		return ctrl.Result{RequeueAfter: time.Second}, nil
	}
	key, err := c.keys.current(ctx)
	if err != nil {
		return ctrl.Result{}, err
	}
	seen.Work, seen.Key, seen.Now = remembered.open(key, seen.Runs), key.names, time.Now()

	// A step that fails must not keep the others from running, or the status from saying so.
	next, scheduleErr := c.schedule(ctx, seen)
	adoptErr := c.adopt(ctx, seen, remembered)
	dispatchAt, dispatchErr := c.dispatch(ctx, seen, remembered)
	cleanAt, cleanErr := c.cleanUp(ctx, seen)
	err = errors.Join(scheduleErr, adoptErr, dispatchErr, cleanErr)
	wake := plan.Earliest(next, dispatchAt, cleanAt)
	if !c.check(ctx, seen.Trigger, &remembered.readiness) {
		return resultOf(wake, err)
	}
	problem := c.problemOf(ctx, seen.Trigger, remembered.readiness.verdict)
	if scheduleErr != nil && problem == nil {
		problem = &plan.Cause{Reason: v1alpha1.ReasonCreateRefused, Message: "A scheduled run could not be stored: " + scheduleErr.Error()}
	}
	statusAt, statusErr := c.writeStatus(ctx, seen.Trigger, plan.Status(seen, problem, c.hookURL(seen.Trigger), next), remembered)
	return resultOf(plan.Earliest(wake, remembered.readiness.due(), statusAt), errors.Join(err, statusErr))
}

// observe leaves the Trigger nil if there is none to act on.
func (c *triggerController) observe(ctx context.Context, name types.NamespacedName) (seen plan.Observation, err error) {
	trigger := &plan.Trigger{}
	if err := c.client.Get(ctx, name, trigger); client.IgnoreNotFound(err) != nil {
		return seen, err
	}
	runs, err := c.runs(ctx, name.Namespace, byTrigger, name.Name)
	if err != nil {
		return seen, err
	}
	for _, run := range runs {
		if run.Spec.Trigger.UID != trigger.UID {
			if err := c.disown(ctx, run); err != nil {
				return seen, err
			}
			continue
		}
		seen.Runs = append(seen.Runs, run)
	}
	if trigger.UID == "" || trigger.DeletionTimestamp != nil {
		return seen, nil
	}
	seen.Trigger = trigger
	plan.Sort(seen.Runs)
	var sessions v1alpha1.AgentSessionList
	err = c.client.List(ctx, &sessions, client.InNamespace(name.Namespace), client.MatchingFields{byTrigger: name.Name},
		client.UnsafeDisableDeepCopy)
	for i := range sessions.Items {
		if session := &sessions.Items[i]; plan.Made(trigger, session) {
			seen.Sessions = append(seen.Sessions, session)
		}
	}
	return seen, err
}

// lags reports whether the cache has an older version of a run than was written.
func lags(runs []*plan.Run, written *metav1.ObjectMeta) bool {
	return written != nil && slices.ContainsFunc(runs, func(run *plan.Run) bool {
		if run.UID != written.UID {
			return false
		}
		order, err := resourceversion.CompareResourceVersion(run.ResourceVersion, written.ResourceVersion)
		return err == nil && order < 0
	})
}

func (c *triggerController) dispatch(ctx context.Context, seen plan.Observation, remembered *memory) (time.Time, error) {
	changed, wake := plan.Dispatch(seen)
	// The watch reports these writes, and so brings on a pass for the rest.
	for _, run := range changed[:min(len(changed), writesPerPass)] {
		if err := c.advance(ctx, seen.Trigger, run, remembered); err != nil {
			return wake, err
		}
	}
	return wake, nil
}

// advance writes a change to a run that had not finished.
func (c *triggerController) advance(ctx context.Context, trigger *plan.Trigger, run *plan.Run, remembered *memory) error {
	if err := c.client.Update(ctx, run); err != nil {
		return err
	}
	remembered.written = &run.ObjectMeta
	c.announce(trigger, run)
	return nil
}

func (c *triggerController) cleanUp(ctx context.Context, seen plan.Observation) (time.Time, error) {
	runs, wake := plan.ExpiredRuns(seen)
	sessions, released := plan.ExpiredSessions(seen)
	wake = plan.Earliest(wake, released)
	var expired []client.Object
	for _, session := range sessions {
		expired = append(expired, session)
	}
	for _, run := range runs {
		expired = append(expired, run)
	}
	for _, object := range expired[:min(len(expired), writesPerPass)] {
		unchanged := client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())}
		if err := c.client.Delete(ctx, object.DeepCopyObject().(client.Object), unchanged); client.IgnoreNotFound(err) != nil {
			return wake, err
		}
	}
	return wake, nil
}

func (c *triggerController) writeStatus(
	ctx context.Context, trigger *plan.Trigger, status v1alpha1.AgentTriggerStatus, remembered *memory,
) (time.Time, error) {
	c.metrics.observe(client.ObjectKeyFromObject(trigger), &status)
	if equality.Semantic.DeepEqual(trigger.Status, status) {
		return time.Time{}, nil
	}
	if due := remembered.statusWrittenAt.Add(statusPause); time.Now().Before(due) && status.NextRunAt.Equal(trigger.Status.NextRunAt) {
		return due, nil
	}
	updated := trigger.DeepCopy()
	updated.Status = status
	if err := c.client.Status().Update(ctx, updated); err != nil {
		return time.Time{}, err
	}
	remembered.statusWrittenAt = time.Now()
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	before := meta.FindStatusCondition(trigger.Status.Conditions, v1alpha1.ConditionReady)
	if ready.Status == metav1.ConditionFalse && (before == nil || before.Reason != ready.Reason) {
		c.warn(trigger, nil, ready.Reason, ready.Message)
	}
	return time.Time{}, nil
}
