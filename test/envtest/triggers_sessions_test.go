package envtest

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
)

func blockedForAnHour(status *v1alpha1.AgentTriggerRunStatus) {
	status.BlockedSince.Time = time.Now().Add(-time.Hour)
}

func TestARunWhoseSessionEndsFailsAndTheNextGetsANewSession(t *testing.T) {
	c := suite.Parallel(t)
	h := newHook(c)
	c.Script("a", c.Held("deleted"), c.Held("closed"))
	deleted := h.AwaitRun(h.accept("1", "disk"), v1alpha1.RunRunning)
	c.AwaitRequest("a", 1)
	next := h.accept("2", "disk")
	c.Delete(sessionOfRun(c, deleted).Get())
	h.AwaitRun(deleted.Name, v1alpha1.RunFailed, v1alpha1.ReasonSessionDeleted)
	assert.Contains(t, h.AwaitWarning("RunFailed"), deleted.Name)

	closed := h.AwaitRun(next, v1alpha1.RunRunning)
	c.AwaitRequest("a", 2)
	// Without its label the session is not in the program's cache.
	require.NoError(t, scenario.Update(c, closed.Status.Session, func(session *v1alpha1.AgentSession) {
		session.Spec.Closed, session.Labels = true, nil
	}))
	sessionOfRun(c, closed).AwaitPhase(v1alpha1.SessionClosed)
	h.AwaitRun(next, v1alpha1.RunFailed, string(v1alpha1.StopCancelled))
	assert.Equal(t, closed.Status.Session+"-2", h.succeed("3", "disk").Status.Session)
	assert.Equal(t, []string{"1", "2", "3"}, h.asked())
}

func TestATriggerSendsNothingToASessionThatItDidNotMake(t *testing.T) {
	c := suite.Parallel(t)
	h := newHook(c)
	own := sessionOfRun(c, h.succeed("1", "disk")).Get()
	c.Delete(own)
	c.Until("the session to go", func() bool { return !c.Exists(own.Name, &v1alpha1.AgentSession{}) })
	lookalike := &v1alpha1.AgentSession{ObjectMeta: c.Meta(own.Name), Spec: sessionSpec{AgentRef: own.Spec.AgentRef}}
	lookalike.Labels, lookalike.OwnerReferences = own.Labels, own.OwnerReferences
	c.Create(lookalike)
	assert.Contains(t, h.AwaitRun(h.accept("2", "disk"), v1alpha1.RunFailed, v1alpha1.ReasonNameConflict).Status.Message, own.Name)
	assert.Equal(t, []string{"1"}, h.asked())
}

func TestARunGivesUpOnASuspendedSessionAndItsTurnNeverRuns(t *testing.T) {
	c := suite.Parallel(t)
	h := newHook(c)
	session := sessionOfRun(c, h.succeed("1", "disk"))
	session.Edit(scenario.Suspend(true))
	blocked := h.AwaitRun(h.accept("2", "disk"), v1alpha1.RunStarting, v1alpha1.ReasonSessionSuspended)
	editRun(c, blocked.Name, blockedForAnHour)
	h.AwaitRun(blocked.Name, v1alpha1.RunFailed, v1alpha1.ReasonSessionSuspended)

	waits := h.AwaitRun(h.accept("3", "disk"), v1alpha1.RunStarting, v1alpha1.ReasonSessionSuspended)
	session.Edit(scenario.Suspend(false))
	h.AwaitRun(waits.Name, v1alpha1.RunSucceeded)
	assert.Equal(t, []string{"1", "3"}, h.asked())
}

func TestARunEndsThoughItsSessionHasNoRoomForTheCancel(t *testing.T) {
	c := suite.Parallel(t)
	h := newHook(c)
	sessionOfRun(c, h.succeed("1", "disk")).Edit(func(spec *sessionSpec) {
		spec.Suspend = true
		for i := range 64 {
			spec.Turns = append(spec.Turns, v1alpha1.Turn{Name: fmt.Sprint("turn-", i), Prompt: "Later."})
		}
	})
	blocked := h.AwaitRun(h.accept("2", "disk"), v1alpha1.RunStarting, v1alpha1.ReasonSessionSuspended)
	editRun(c, blocked.Name, blockedForAnHour)
	assert.Contains(t, h.AwaitRun(blocked.Name, v1alpha1.RunFailed, v1alpha1.ReasonSessionSuspended).Status.Message, "may still run")
}

func TestARunGivesUpOnAStalledSessionAndFreesItsSlot(t *testing.T) {
	c := suite.Parallel(t)
	h := newHook(c, func(spec *v1alpha1.AgentTriggerSpec) { spec.MaxActive = 1 })
	c.EditAgent("a", scenario.KeyFrom("absent"))
	stalled, next := h.accept("1", "disk"), h.accept("2", "disk")
	c.Until("the stall to show in the run", func() bool {
		run := &v1alpha1.AgentTriggerRun{}
		return c.Exists(stalled, run) && run.Status.Reason == v1alpha1.ReasonKeyMissing
	})
	editRun(c, stalled, blockedForAnHour)
	assert.Contains(t, h.AwaitRun(stalled, v1alpha1.RunFailed, v1alpha1.ReasonKeyMissing).Status.Message, "absent")
	c.SetKey("absent", "a key")
	h.AwaitRun(next, v1alpha1.RunSucceeded)
	assert.Equal(t, []string{"2"}, h.asked())
}
