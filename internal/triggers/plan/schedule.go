package plan

import (
	"fmt"
	"time"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/event"
)

var replaced = Cause{v1alpha1.ReasonReplaced, "The run was unfinished when the next was due, and spec.schedule.overlap is Replace."}

// Tick is what a schedule asks for. A time that does not apply is zero.
type Tick struct {
	// Missed is the last of the times that are not run, and Cause says which and why.
	Missed time.Time
	Cause  Cause
	// Due is the time to run, and Next the one after now.
	Due, Next time.Time
	// First is the earliest of the times that are missed or due.
	First time.Time
}

// Schedule returns what has come due since the last time that was dealt with.
func Schedule(seen Observation, schedule *event.Schedule) (tick Tick) {
	spec, after := seen.Trigger.Spec, dealtWithUntil(seen)
	if !spec.Suspend {
		tick.Next = schedule.Next(seen.Now)
	}
	latest, due := schedule.Latest(after, seen.Now)
	if !due {
		return tick
	}
	tick.First, tick.Missed = schedule.Next(after), latest
	reason, why := v1alpha1.ReasonMissed, "the trigger program was not running, and spec.schedule.catchUpDeadline has passed"
	switch {
	case spec.Suspend:
		reason, why = v1alpha1.ReasonSuspended, "the trigger is suspended"
	case seen.Now.Sub(latest) <= catchUpDeadline(spec.Schedule):
		tick.Due, why = latest, "the trigger program was not running, and only the latest time is caught up"
		tick.Missed, _ = schedule.Latest(after, latest.Add(-time.Second))
	}
	if tick.Missed.IsZero() {
		return tick
	}
	times := "The time " + tick.Missed.Format(time.RFC3339)
	if tick.First.Before(tick.Missed) {
		times = fmt.Sprintf("The times from %s to %s", tick.First.Format(time.RFC3339), tick.Missed.Format(time.RFC3339))
	}
	tick.Cause = Cause{reason, fmt.Sprintf("%s did not run, because %s.", times, why)}
	return tick
}

// Scheduled returns the run for one of a schedule's times, with no work yet.
func Scheduled(trigger *Trigger, at, now time.Time) *Run {
	run := Receive(trigger, &Run{}, "Scheduled for "+at.Format(time.RFC3339), now)
	run.Name, run.Status.ScheduledAt = RunName(trigger, "schedule:"+at.UTC().Format(time.RFC3339)), timeOf(at)
	return run
}

// dealtWithUntil relies on status.nextRunAt, which is unset while a trigger is suspended or invalid.
func dealtWithUntil(seen Observation) time.Time {
	trigger, until := seen.Trigger, seen.Now
	switch {
	case trigger.Status.NextRunAt != nil:
		until = trigger.Status.NextRunAt.Add(-time.Second)
	case trigger.Generation == 1 && trigger.Status.ObservedGeneration == 0 && !trigger.Spec.Suspend:
		until = trigger.CreationTimestamp.Time
	}
	// The program may have died between storing a run and writing the status.
	for _, run := range seen.Runs {
		if at := run.Status.ScheduledAt; at != nil && at.After(until) {
			until = at.Time
		}
	}
	return until
}

func catchUpDeadline(schedule *v1alpha1.TriggerSchedule) time.Duration {
	if schedule.CatchUpDeadline == nil {
		return 12 * time.Hour
	}
	return schedule.CatchUpDeadline.Duration
}
