package triggers

import (
	"context"
	"errors"
	"time"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/event"
	"parley.dev/parley/internal/triggers/plan"
)

// This file takes in the runs that do not come over HTTP: those of a schedule, and those that a person starts.

// schedule stores what has come due, and returns the next time. After a failure that is the time which is still owed.
func (c *triggerController) schedule(ctx context.Context, seen plan.Observation) (next time.Time, err error) {
	trigger := seen.Trigger
	if trigger.Spec.Schedule == nil {
		return next, nil
	}
	schedule, err := c.schedules.get(trigger)
	if err != nil {
		return next, nil //nolint:nilerr // Ready reports it.
	}
	tick := plan.Schedule(seen, schedule)
	for _, at := range []time.Time{tick.Missed, tick.Due} {
		if at.IsZero() {
			continue
		}
		work, err := schedule.Work(at)
		run := plan.Scheduled(trigger, at, seen.Now)
		if at.Equal(tick.Missed) {
			run = plan.Finish(trigger, run, v1alpha1.RunSkipped, tick.Cause, seen.Now)
		} else {
			run, err = c.admit(ctx, trigger, run, work, err)
			if err != nil {
				return tick.First, err
			}
		}
		if _, err := c.create(ctx, trigger, run); err != nil {
			return tick.First, err
		}
	}
	return tick.Next, nil
}

// admit returns a run that has just been received with its work, or with the reason why it cannot have any.
func (c *triggerController) admit(
	ctx context.Context, trigger *plan.Trigger, run *plan.Run, work event.Work, why error,
) (*plan.Run, error) {
	if why == nil {
		why = c.enqueue(ctx, trigger, run, work)
		if _, ours := errors.AsType[*Problem](why); ours || why == nil {
			return run, why
		}
	}
	phase := v1alpha1.RunFailed
	if _, skipped := errors.AsType[*event.SkipError](why); skipped {
		phase = v1alpha1.RunSkipped
	}
	return plan.Finish(trigger, run, phase, causeOf(trigger, why), time.Now()), nil
}

// adopt puts the runs that people have created in the queue.
func (c *triggerController) adopt(ctx context.Context, seen plan.Observation, remembered *memory) error {
	for _, run := range seen.Runs {
		if run.Status.Phase != "" || run.Spec.Manual == nil {
			continue
		}
		work, err := c.manualWork(seen, run)
		run, err = c.admit(ctx, seen.Trigger, plan.Receive(seen.Trigger, run, "", time.Now()), work, err)
		if err != nil {
			return err
		}
		if err := c.advance(ctx, seen.Trigger, run, remembered); err != nil {
			return err
		}
	}
	return nil
}

func (c *triggerController) manualWork(seen plan.Observation, run *plan.Run) (event.Work, error) {
	trigger, payload := seen.Trigger, run.Spec.Manual.Payload
	switch {
	case trigger.Spec.Webhook != nil:
		return event.ManualWork(&trigger.Spec, payload)
	case trigger.Spec.Schedule == nil:
		return event.Work{}, &Problem{v1alpha1.ReasonEventInvalid, "A trigger with a forge runs only for its repository's events."}
	case payload != "":
		return event.Work{}, &Problem{v1alpha1.ReasonEventInvalid, "A trigger with a schedule takes no payload."}
	}
	schedule, err := c.schedules.get(trigger)
	if err != nil {
		return event.Work{}, err
	}
	return schedule.Work(seen.Now)
}

// disown ends a person's run for a trigger that does not exist. The garbage collector deletes it, like that trigger's others.
func (c *triggerController) disown(ctx context.Context, run *plan.Run) error {
	if run.Status.Phase != "" {
		return nil
	}
	// The cache may not have the trigger yet.
	if trigger, err := triggerFor(ctx, c.live, run); err != nil || trigger != nil {
		return err
	}
	cause := plan.Cause{Reason: v1alpha1.ReasonTriggerNotFound, Message: "No trigger has the name and the UID in spec.trigger."}
	run = plan.Finish(&plan.Trigger{}, run, v1alpha1.RunSkipped, cause, time.Now())
	run.OwnerReferences = plan.OwnedBy(run.Spec.Trigger)
	return c.client.Update(ctx, run)
}
