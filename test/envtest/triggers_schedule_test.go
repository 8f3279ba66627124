package envtest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
)

func newSchedule(c *scenario.Case, schedule v1alpha1.TriggerSchedule) *scenario.Trigger {
	c.Agent("a", scenario.NoWorkspace)
	trigger := c.Trigger("audit", v1alpha1.AgentTriggerSpec{
		Schedule: &schedule, Prompt: "Audit.", Session: v1alpha1.SessionTemplate{AgentRef: v1alpha1.AgentRef{Name: "a"}},
	})
	trigger.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonValid)
	return trigger
}

// dailyAnHourAgo has no time during a test.
func dailyAnHourAgo() string {
	at := time.Now().UTC().Add(-time.Hour)
	return fmt.Sprintf("%d %d * * *", at.Minute(), at.Hour())
}

// afterOutage leaves the trigger as a program that stopped some days ago would have.
func afterOutage(trigger *scenario.Trigger, days int) {
	require.NoError(trigger.T, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		stored := trigger.Get()
		stored.Status.NextRunAt = new(metav1.NewTime(stored.Status.NextRunAt.Add(-time.Duration(days) * 24 * time.Hour)))
		return trigger.Client.Status().Update(trigger.T.Context(), stored)
	}))
}

func TestAScheduleRunsAtItsNextTime(t *testing.T) {
	c := suite.Parallel(t)
	trigger := newSchedule(c, v1alpha1.TriggerSchedule{Cron: "* * * * *"})
	status := trigger.Await("a run", func(status *v1alpha1.AgentTriggerStatus) bool { return status.LastOutcome != nil })
	run := trigger.AwaitRun(status.LastOutcome.Name, v1alpha1.RunSucceeded)
	assert.True(t, trigger.Get().CreationTimestamp.Before(run.Status.ScheduledAt))
	assert.True(t, run.Status.ScheduledAt.Before(status.NextRunAt))
	assert.Nil(t, sessionOfRun(c, run).Get().Spec.TTLAfterIdle)

	trigger.Edit(func(spec *v1alpha1.AgentTriggerSpec) { spec.Suspend = true })
	trigger.Await("no next run", func(status *v1alpha1.AgentTriggerStatus) bool { return status.NextRunAt == nil })
}

func TestAfterAnOutageOneTimeIsCaughtUpAndTheOthersAreListed(t *testing.T) {
	c := suite.Parallel(t)
	trigger := newSchedule(c, v1alpha1.TriggerSchedule{Cron: dailyAnHourAgo(), Session: v1alpha1.ScheduleSessionContinue})
	assert.Empty(t, trigger.Runs(), "the time before its creation does not run")
	afterOutage(trigger, 3)
	status := trigger.Await("the catch-up", func(status *v1alpha1.AgentTriggerStatus) bool { return status.LastOutcome != nil })
	assert.Equal(t, v1alpha1.RunSucceeded, status.LastOutcome.Phase)
	require.Len(t, status.Skips, 1)
	assert.Equal(t, status.Skips[0].Message, trigger.AwaitWarning("RunMissed"))

	afterOutage(trigger, 1)
	byHand := trigger.AwaitRun(runByHand(trigger, ""), v1alpha1.RunSucceeded)
	assert.Equal(t, status.LastOutcome.Session, byHand.Status.Session)
	assert.Equal(t, []string{"Audit.", "Audit."}, c.Prompts("a"))
}

func TestAScheduledRunThatOverlapsIsSkippedQueuedOrReplacesTheOther(t *testing.T) {
	for overlap, want := range map[v1alpha1.Overlap]struct{ earlier, later v1alpha1.RunPhase }{
		v1alpha1.OverlapSkip:    {v1alpha1.RunSucceeded, v1alpha1.RunSkipped},
		v1alpha1.OverlapQueue:   {v1alpha1.RunSucceeded, v1alpha1.RunSucceeded},
		v1alpha1.OverlapReplace: {v1alpha1.RunFailed, v1alpha1.RunSucceeded},
	} {
		t.Run(string(overlap), func(t *testing.T) {
			c := suite.Parallel(t)
			trigger := newSchedule(c, v1alpha1.TriggerSchedule{Cron: dailyAnHourAgo(), Overlap: overlap})
			c.Script("a", c.Held("earlier"))
			earlier := trigger.AwaitRun(runByHand(trigger, ""), v1alpha1.RunRunning)
			c.AwaitRequest("a", 1)
			afterOutage(trigger, 1)
			status := trigger.Await("the later run", func(status *v1alpha1.AgentTriggerStatus) bool {
				return len(status.Runs)+len(status.Skips) == 2
			})
			later := slices.Concat(status.Skips, status.Runs)[0].Name
			switch overlap {
			case v1alpha1.OverlapReplace:
				trigger.AwaitRun(earlier.Name, want.earlier, v1alpha1.ReasonReplaced)
				assert.Equal(t, v1alpha1.TurnCancelled, sessionOfRun(c, earlier).Finished(earlier.Status.Turn).Phase)
			case v1alpha1.OverlapSkip:
				trigger.AwaitRun(later, want.later, v1alpha1.ReasonOverlap)
			case v1alpha1.OverlapQueue:
				trigger.AwaitRun(later, v1alpha1.RunWaiting)
			}
			c.Release("earlier")
			ended := trigger.AwaitRun(earlier.Name, want.earlier).Status.FinishedAt
			if started := trigger.AwaitRun(later, want.later).Status.StartedAt; started != nil {
				assert.False(t, started.Before(ended))
			}
		})
	}
}
