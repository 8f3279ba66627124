package triggers

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrlevent "sigs.k8s.io/controller-runtime/pkg/event"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/triggers/plan"
)

const (
	// Secrets and forges cannot be watched, so they are checked at these intervals.
	recheckReady   = 30 * time.Second
	recheckProblem = secretLifetime + time.Second
	checkTimeout   = 10 * time.Second
)

// readiness checks a trigger's source and its notify in the background, so that a forge which hangs holds up no run.
type readiness struct {
	// verdict is that of the last check, which was of this version.
	verdict
	of specVersion
	// pending gets the verdict of the check that is under way, if one is.
	pending chan verdict
	asked   specVersion
}

// refresh takes in a check that has ended, starts one that is due, and reports whether there is a verdict on this version.
// It calls done when the check has ended.
func (r *readiness) refresh(version specVersion, check func() error, done func()) bool {
	select {
	case r.verdict = <-r.pending:
		r.of, r.pending = r.asked, nil
	default:
	}
	if r.asked != version || r.pending == nil && !time.Now().Before(r.until) {
		result := make(chan verdict, 1)
		r.asked, r.pending = version, result
		go func() {
			defer done()
			if err := check(); err != nil {
				result <- verdict{err, time.Now().Add(recheckProblem)}
				return
			}
			result <- verdict{nil, time.Now().Add(recheckReady)}
		}()
	}
	return r.of == version
}

// due returns when to refresh again. It is zero while a check is under way.
func (r *readiness) due() time.Time {
	if r.pending != nil {
		return time.Time{}
	}
	return r.until
}

// check reports whether the trigger's present spec has been checked. Until then, its status cannot be written.
func (c *triggerController) check(ctx context.Context, trigger *plan.Trigger, last *readiness) bool {
	return last.refresh(versionOf(trigger),
		func() error { return c.checkSettings(context.WithoutCancel(ctx), trigger) },
		func() { c.checked <- ctrlevent.GenericEvent{Object: trigger} })
}

// problemOf returns what keeps the trigger from working, if anything.
func (c *triggerController) problemOf(ctx context.Context, trigger *plan.Trigger, last verdict) *plan.Cause {
	if problem, ok := errors.AsType[*Problem](last.err); ok {
		return new(plan.Cause(*problem))
	}
	if last.err != nil {
		return &plan.Cause{Reason: "CheckFailed", Message: last.err.Error()}
	}
	agent, name := &metav1.PartialObjectMetadata{}, trigger.Spec.Session.AgentRef.Name
	agent.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("Agent"))
	if apierrors.IsNotFound(c.client.Get(ctx, types.NamespacedName{Namespace: trigger.Namespace, Name: name}, agent)) {
		message := fmt.Sprintf("Agent %q does not exist. Create it, or change spec.session.agentRef.", name)
		return &plan.Cause{Reason: v1alpha1.ReasonAgentNotFound, Message: message}
	}
	return nil
}

func (c *triggerController) checkSettings(ctx context.Context, trigger *plan.Trigger) (err error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if source := c.sources[plan.SourceOf(trigger)]; source != nil {
		err = source.Check(ctx, trigger)
	} else if trigger.Spec.Schedule != nil {
		_, err = c.schedules.get(trigger)
	}
	if err == nil && trigger.Spec.Notify != nil {
		_, err = notifyKey(ctx, c.secrets, trigger)
	}
	return err
}
