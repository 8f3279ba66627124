package triggers

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/triggers/plan"
)

const (
	// Secrets and forges cannot be watched, so they are checked at these intervals.
	recheckReady   = 30 * time.Second
	recheckProblem = secretLifetime + time.Second
	checkTimeout   = 10 * time.Second
)

// readiness is the result of the last check of a trigger's source and its notify.
type readiness struct {
	of    specVersion
	err   error
	until time.Time
}

// check returns what keeps the trigger from working, if anything, and when to check again.
func (c *triggerController) check(ctx context.Context, trigger *plan.Trigger, last *readiness) (*plan.Cause, time.Time) {
	if last.of != versionOf(trigger) || !time.Now().Before(last.until) {
		*last = readiness{of: versionOf(trigger), err: c.checkSettings(ctx, trigger), until: time.Now().Add(recheckReady)}
		if last.err != nil {
			last.until = time.Now().Add(recheckProblem)
		}
	}
	if problem, ok := errors.AsType[*Problem](last.err); ok {
		return new(plan.Cause(*problem)), last.until
	}
	if last.err != nil {
		return &plan.Cause{Reason: "CheckFailed", Message: last.err.Error()}, last.until
	}
	agent, name := &metav1.PartialObjectMetadata{}, trigger.Spec.Session.AgentRef.Name
	agent.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("Agent"))
	if apierrors.IsNotFound(c.client.Get(ctx, types.NamespacedName{Namespace: trigger.Namespace, Name: name}, agent)) {
		message := fmt.Sprintf("Agent %q does not exist. Create it, or change spec.session.agentRef.", name)
		return &plan.Cause{Reason: v1alpha1.ReasonAgentNotFound, Message: message}, last.until
	}
	return nil, last.until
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
