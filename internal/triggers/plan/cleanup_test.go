package plan

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/event"
)

func TestRefusedEventsNeverPushARunOutOfTheWindow(t *testing.T) {
	w := newWorld(t, 1)
	w.receive("unfinished", event.Work{})
	for i := range 2*MaxRefused + MaxRuns + 1 {
		run := w.receive(fmt.Sprint(i), event.Work{})
		run.Status.Phase, run.Status.FinishedAt, run.Status.Refused = v1alpha1.RunSkipped, timeOf(w.Now), i > MaxRuns
	}
	expired, _ := ExpiredRuns(w.Observation)
	require.Len(t, expired, MaxRefused+1)
	assert.Equal(t, "0", expired[MaxRefused].Name)
}

func TestStatusOutlivesItsRunsAndIsNotRewrittenAtRest(t *testing.T) {
	w := newWorld(t, 1)
	w.receive("monthly", event.Work{})
	w.finish("monthly")
	w.Trigger.Status = Status(w.Observation, nil, "url", time.Time{})
	_, w.Now = ExpiredRuns(w.Observation)
	assert.Equal(t, w.Trigger.Status, Status(w.Observation, nil, "url", time.Time{}))
	expired, _ := ExpiredRuns(w.Observation)
	assert.Equal(t, w.Runs, expired)
	w.Runs = nil
	assert.Equal(t, w.Trigger.Status, Status(w.Observation, nil, "url", time.Time{}))
}

func TestOnlySessionsThatNothingNeedsAreDeleted(t *testing.T) {
	w := newWorld(t, 10)
	w.Trigger.Spec.KeepSessions = new(int32(1))
	sessions := map[string]*Session{}
	for _, name := range []string{"subject", "closed", "old", "a person's", "unreported", "newest", "running"} {
		work := event.Work{}
		if name == "subject" || name == "closed" {
			work.Subject = name
		}
		w.receive(name, work)
		w.dispatch()
		sessions[name] = w.createSession(name)
		if name != "running" {
			w.finish(name)
		}
	}
	sessions["closed"].Status.Phase = v1alpha1.SessionClosed
	sessions["a person's"].Status.Turns = []v1alpha1.TurnStatus{{By: "alice", Phase: v1alpha1.TurnRunning}}
	w.run("unreported").Status.Notify = &v1alpha1.ReportStatus{}
	expired, _ := ExpiredSessions(w.Observation)
	assert.Equal(t, []*Session{sessions["old"], sessions["closed"]}, expired)
}

func TestASessionStaysBetweenAPersonsTurns(t *testing.T) {
	w := newWorld(t, 1)
	w.Trigger.Spec.KeepSessions = new(int32(0))
	w.receive("run", event.Work{})
	w.dispatch()
	session := w.createSession("run")
	w.finish("run")
	session.Status.Turns = []v1alpha1.TurnStatus{{By: "alice", Phase: v1alpha1.TurnCompleted, StartedAt: timeOf(w.Now)}}
	expired, wake := ExpiredSessions(w.Observation)
	assert.Empty(t, expired)
	w.Now = wake
	expired, _ = ExpiredSessions(w.Observation)
	assert.Equal(t, []*Session{session}, expired)
}

func TestAReportIsRetriedForADayAndItsLossStaysVisible(t *testing.T) {
	w := newWorld(t, 1)
	w.Trigger.Spec.Notify = &v1alpha1.TriggerNotify{}
	run := w.receive("lost", event.Work{})
	w.finish("lost")
	reported := func() string {
		return meta.FindStatusCondition(Status(w.Observation, nil, "", time.Time{}).Conditions, v1alpha1.ConditionReported).Reason
	}
	for !Done(run) {
		*run = *ToNotify.Reported(run, run.Status.Phase, errors.New("down"), w.Now)
		if at := run.Status.Notify.RetryAt; at != nil {
			require.Equal(t, v1alpha1.ReasonReportFailed, reported())
			require.WithinRange(t, at.Time, w.Now.Add(time.Second), w.Now.Add(maxReportPause+time.Second))
			w.Now = at.Time
		}
	}
	assert.WithinDuration(t, noon.Add(reportPatience), w.Now, 2*maxReportPause)
	assert.Equal(t, v1alpha1.ReasonReportAbandoned, reported())

	later := w.receive("later", event.Work{})
	w.finish("later")
	*later = *ToNotify.Reported(later, later.Status.Phase, nil, w.Now)
	assert.Equal(t, v1alpha1.ReasonDelivered, reported())
}

func TestWorkIsKeptUntilTheForgeHasTheOutcome(t *testing.T) {
	w := newWorld(t, 1)
	run := w.receive("run", event.Work{})
	run.Status.Comment = &v1alpha1.ReportStatus{}
	assert.False(t, ToForge.Pending(run))
	w.finish("run")
	run = ToForge.Reported(run, v1alpha1.RunRunning, nil, w.Now)
	assert.True(t, ToForge.Pending(run), "the run ended while its start was being reported")
	assert.NotEmpty(t, run.Spec.Work)
	run = ToForge.Reported(run, v1alpha1.RunSucceeded, nil, w.Now)
	assert.True(t, Done(run))
	assert.Empty(t, run.Spec.Work)
}
