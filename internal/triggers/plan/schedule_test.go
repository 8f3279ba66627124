package plan

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/event"
)

func hour(n int) time.Time { return noon.Add(time.Duration(n) * time.Hour) }

func hourly(t *testing.T, overlap v1alpha1.Overlap) (*world, *event.Schedule) {
	w := newWorld(t, 5)
	w.Trigger.Spec.Webhook, w.Trigger.Spec.Prompt = nil, "Audit."
	w.Trigger.Spec.Schedule = &v1alpha1.TriggerSchedule{Cron: "0 * * * *", TimeZone: "UTC", Overlap: overlap}
	schedule, err := event.CompileSchedule(&w.Trigger.Spec)
	require.NoError(t, err)
	return w, schedule
}

func (w *world) due(name string, at time.Time) {
	w.Now = at
	w.receive(name, event.Work{}).Status.ScheduledAt = timeOf(at)
}

func TestAScheduleRunsOnlyTheLatestTimeSinceItWasLastActive(t *testing.T) {
	var never time.Time
	for name, test := range map[string]struct {
		change      func(*world)
		missed, due time.Time
		message     string
	}{
		"created during the outage": {func(*world) {}, hour(2), hour(3), "from 2030-05-06T13:00:00Z to 2030-05-06T14:00:00Z"},
		"on time":                   {func(w *world) { w.Trigger.Status.NextRunAt = timeOf(hour(3)) }, never, hour(3), ""},
		"not yet due":               {func(w *world) { w.Trigger.Status.NextRunAt = timeOf(hour(4)) }, never, never, ""},
		"resumed":                   {func(w *world) { w.Trigger.Generation, w.Trigger.Status.ObservedGeneration = 3, 2 }, never, never, ""},
		"killed before its status":  {func(w *world) { w.due("stored", hour(2)) }, never, hour(3), ""},
		"past the deadline": {func(w *world) {
			w.Trigger.Status.NextRunAt, w.Trigger.Spec.Schedule.CatchUpDeadline = timeOf(hour(3)), &metav1.Duration{Duration: time.Minute}
		}, hour(3), never, "The time 2030-05-06T15:00:00Z did not run"},
		"suspended during the outage": {func(w *world) {
			w.Trigger.Status.NextRunAt, w.Trigger.Spec.Suspend = timeOf(hour(2)), true
		}, hour(3), never, "suspended"},
	} {
		w, schedule := hourly(t, v1alpha1.OverlapSkip)
		test.change(w)
		w.Now = hour(3).Add(30 * time.Minute)
		tick := Schedule(w.Observation, schedule)
		assert.WithinDuration(t, test.missed, tick.Missed, 0, name)
		assert.WithinDuration(t, test.due, tick.Due, 0, name)
		assert.Contains(t, tick.Cause.Message, test.message, name)
		assert.Equal(t, w.Trigger.Spec.Suspend, tick.Next.IsZero(), name)
	}
}

func TestQueuedTimesRunOneAtATimeAndOnlyWithinTheirDeadline(t *testing.T) {
	w, _ := hourly(t, v1alpha1.OverlapQueue)
	w.due("1", hour(1))
	w.due("2", hour(2))
	w.due("3", hour(3))
	w.due("4", hour(4))
	assert.Equal(t, []string{"1 Starting"}, w.dispatch())
	_, w.Now = Dispatch(w.Observation)
	assert.Equal(t, []string{"2 Skipped Missed"}, w.dispatch())
	w.finish("1")
	assert.Equal(t, []string{"3 Starting"}, w.dispatch())
}

func TestTheLatestTimeReplacesAllThatAreUnfinished(t *testing.T) {
	w, _ := hourly(t, v1alpha1.OverlapReplace)
	w.due("1", hour(1))
	w.dispatch()
	w.due("2", hour(2))
	w.due("3", hour(3))
	assert.Equal(t, []string{"2 Skipped Replaced", "1 Starting"}, w.dispatch())
	assert.True(t, w.run("1").Status.Replaced)
	assert.Empty(t, w.dispatch())
	w.finish("1")
	assert.Equal(t, []string{"3 Starting"}, w.dispatch())
}
