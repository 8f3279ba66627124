package envtest

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
)

func TestATriggerSaysWhatItLacksAndItsGrantCommandWorks(t *testing.T) {
	c := suite.Parallel(t)
	c.SetKey("token", hookToken)
	trigger := c.Trigger("hook", hookSpec(&v1alpha1.KeyRef{Name: "token", Key: "key"}))
	ready := trigger.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonSecretNotGranted)
	assert.Equal(t, metav1.ConditionFalse, ready.Status)
	assert.Equal(t, ready.Message, trigger.AwaitWarning(v1alpha1.ReasonSecretNotGranted))
	refused := hook{trigger, trigger.Get().Status.URL}.deliver(hookEvent("1", ""))
	assert.Equal(t, http.StatusServiceUnavailable, refused.Code, "the sender is to try again")
	assert.NotContains(t, refused.Message, "Secret")

	_, commands, _ := strings.Cut(ready.Message, "Grant it with: ")
	for command := range strings.SplitSeq(commands, " && ") {
		c.MustKubectl("", strings.Fields(command)[1:]...)
	}
	trigger.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonAgentNotFound)
	c.Agent("a", scenario.NoWorkspace)
	trigger.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonValid)
	trigger.Edit(func(spec *v1alpha1.AgentTriggerSpec) { spec.Webhook.Filter = "body." })
	assert.Contains(t, trigger.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonSpecInvalid).Message, "spec.webhook.filter")
}

func TestNothingIsStoredOrRevealedBeforeAuthentication(t *testing.T) {
	h := newHook(suite.Parallel(t))
	wrongToken, err := h.Deliver(h.url, "not-"+hookToken, hookEvent("1", ""))
	require.NoError(t, err)
	noTrigger, err := h.Deliver(h.url+"-other", hookToken, hookEvent("1", ""))
	require.NoError(t, err)
	assert.Equal(t, http.StatusUnauthorized, wrongToken.Code)
	wrongToken.Header, noTrigger.Header = nil, nil
	assert.Equal(t, wrongToken, noTrigger)
	assert.Equal(t, http.StatusRequestEntityTooLarge, h.deliver(strings.Repeat(" ", 1<<20+1)).Code)
	assert.Empty(t, h.Runs())
}

func TestAnEventRunsOnceEvenAfterItsSessionIsDeleted(t *testing.T) {
	c := suite.Parallel(t)
	h := newHook(c)
	first := h.succeed("1", "disk")
	assert.Empty(t, first.Spec.Work)
	session := sessionOfRun(c, first).Get()
	assert.Equal(t, v1alpha1.TriggerAuthor("hook"), session.Status.Turn(first.Status.Turn).By)
	assert.Equal(t, 720*time.Hour, session.Spec.TTLAfterIdle.Duration)

	c.Agent("b", scenario.NoWorkspace, func(spec *agentSpec) { spec.Providers[0].Model = c.Provider("a").Model })
	h.Edit(func(spec *v1alpha1.AgentTriggerSpec) { spec.Session.AgentRef.Name = "b" })
	h.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonValid)
	second := h.succeed("2", "disk")
	assert.Equal(t, session.UID, second.Status.SessionUID)
	assert.Equal(t, "b", sessionOfRun(c, second).Get().Status.Turn(second.Status.Turn).Agent)

	c.Delete(session)
	again := h.deliver(hookEvent("1", "disk"))
	assert.Equal(t, []any{http.StatusOK, "Duplicate", first.Name}, []any{again.Code, again.Result, again.Run})
	assert.NotEqual(t, session.UID, h.succeed("3", "disk").Status.SessionUID)
	assert.Equal(t, []string{"1", "2", "3"}, h.asked())

	editRun(c, first.Name, func(status *v1alpha1.AgentTriggerRunStatus) { status.FinishedAt.Time = time.Now().AddDate(0, 0, -8) })
	c.Until("the old run to be deleted", func() bool { return !c.Exists(first.Name, &v1alpha1.AgentTriggerRun{}) })
	h.succeed("1", "disk")
	assert.Equal(t, []string{"1", "2", "3", "1"}, h.asked(), "after the window it is a new event")
}

func TestASkippedEventIsListedAndRunsOnceTheTriggerIsFixed(t *testing.T) {
	h := newHook(suite.Parallel(t))
	assert.Equal(t, "Skipped", h.deliver(hookEvent("noise", "")).Result)
	invalid := h.deliver(`{"id": "lacks a subject"}`)
	assert.Equal(t, http.StatusBadRequest, invalid.Code)
	assert.Contains(t, h.AwaitWarning("EventRefused"), "spec.webhook.subject")
	skips := h.Await("two skips", func(status *v1alpha1.AgentTriggerStatus) bool { return len(status.Skips) == 2 }).Skips
	assert.Equal(t, []string{v1alpha1.ReasonEventInvalid, "Filtered"}, []string{skips[0].Reason, skips[1].Reason})

	h.Edit(func(spec *v1alpha1.AgentTriggerSpec) { spec.Webhook.Filter = "" })
	h.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonValid)
	h.succeed("noise", "")
}

func TestRunsWaitInOrderAndOldSessionsAreDeleted(t *testing.T) {
	c := suite.Parallel(t)
	h := newHook(c, func(spec *v1alpha1.AgentTriggerSpec) {
		spec.MaxActive, spec.KeepSessions, spec.Suspend = 1, new(int32(1)), true
	})
	c.Script("a", c.Held("first"))
	runs := []string{h.accept("1", ""), h.accept("2", "kept"), h.accept("3", ""), h.accept("4", "kept")}
	h.AwaitRun(runs[0], v1alpha1.RunWaiting, v1alpha1.ReasonSuspended)
	h.Edit(func(spec *v1alpha1.AgentTriggerSpec) { spec.Suspend = false })
	h.AwaitRun(runs[0], v1alpha1.RunRunning)
	h.AwaitRun(runs[3], v1alpha1.RunWaiting, v1alpha1.ReasonQueued)
	h.Await("one active and three waiting", func(status *v1alpha1.AgentTriggerStatus) bool {
		return status.Active == 1 && status.Waiting == 3
	})
	c.Release("first")
	last := h.AwaitRun(runs[3], v1alpha1.RunSucceeded)
	assert.Equal(t, []string{"1", "2", "3", "4"}, h.asked())

	c.Until("one session with no subject to be deleted", func() bool {
		return len(strings.Fields(c.MustKubectl("", "get", "agentsessions", "-o", "name"))) == 2
	})
	sessionOfRun(c, last).Get()
	h.Await("the last outcome", func(status *v1alpha1.AgentTriggerStatus) bool { return status.Runs[0].Phase == v1alpha1.RunSucceeded })
	assert.Regexp(t, `hook +a +Webhook +True +0 +0 +Succeeded`, c.MustKubectl("", "get", "agenttriggers"))
}

func TestAFullQueueRefusesNewEventsAndWritesNothingWhileItWaits(t *testing.T) {
	c := withoutTheUsualTriggers(t)
	replica, stop := cluster.TriggersReplica(t.Context(), "-leader-elect=false", "-max-waiting=2", "-namespaces="+c.Namespace)
	defer stop()
	h := newHook(c, func(spec *v1alpha1.AgentTriggerSpec) { spec.Suspend = true })
	h.accept("1", "")
	h.accept("2", "")
	h.Await("a full queue", func(status *v1alpha1.AgentTriggerStatus) bool { return status.Waiting == 2 })
	refused := h.deliver(hookEvent("3", ""))
	assert.Equal(t, http.StatusTooManyRequests, refused.Code)
	assert.Equal(t, "60", refused.Header.Get("Retry-After"))
	assert.Equal(t, "Duplicate", h.deliver(hookEvent("1", "")).Result)
	status := h.Await("the refusal", func(status *v1alpha1.AgentTriggerStatus) bool { return len(status.Skips) == 1 })
	assert.Equal(t, v1alpha1.ReasonQueueFull, status.Skips[0].Reason)

	passes := regexp.MustCompile(`controller_runtime_reconcile_time_seconds_count{controller="trigger"} \d+`)
	updates := regexp.MustCompile(`rest_client_requests_total{.*method="PUT"} \d+`)
	c.Until("a pass that writes nothing", func() bool {
		before, after := c.Scrape(replica.Metrics), ""
		c.MustKubectl("", "annotate", "--overwrite", "agenttrigger", "hook", "poked="+time.Now().String())
		c.Until("a pass", func() bool {
			after = c.Scrape(replica.Metrics)
			return passes.FindString(after) != passes.FindString(before)
		})
		require.NotEmpty(t, updates.FindString(before))
		return slices.Equal(updates.FindAllString(before, -1), updates.FindAllString(after, -1))
	})

	h.Edit(func(spec *v1alpha1.AgentTriggerSpec) { spec.Suspend = false })
	h.Await("room", func(status *v1alpha1.AgentTriggerStatus) bool { return status.Waiting == 0 })
	h.succeed("3", "")
}

func TestARunByHandTakesItsPayloadEveryTime(t *testing.T) {
	c := suite.Parallel(t)
	h := newHook(c)
	for range 2 {
		run := h.AwaitRun(runByHand(h.Trigger, hookEvent("same", "disk")), v1alpha1.RunSucceeded)
		assert.Equal(t, "Started by "+run.Spec.Manual.By, run.Spec.Event)
		assert.Empty(t, run.Spec.Manual.Payload)
	}
	assert.Equal(t, []string{"same", "same"}, h.asked())
	h.AwaitRun(runByHand(h.Trigger, "{}"), v1alpha1.RunFailed, v1alpha1.ReasonEventInvalid)

	stray := manualRunOf(h.Trigger, "")
	stray.Spec.Trigger.UID = "that-of-an-earlier-trigger"
	c.Create(stray)
	h.AwaitRun(stray.Name, v1alpha1.RunSkipped, v1alpha1.ReasonTriggerNotFound)
}

func manualRunOf(trigger *scenario.Trigger, payload string) *v1alpha1.AgentTriggerRun {
	return &v1alpha1.AgentTriggerRun{
		ObjectMeta: metav1.ObjectMeta{Namespace: trigger.Namespace, GenerateName: trigger.Name + "-manual-"},
		Spec: v1alpha1.AgentTriggerRunSpec{
			Trigger: v1alpha1.TriggerRef{Name: trigger.Name, UID: trigger.Get().UID}, Manual: &v1alpha1.ManualRun{By: "admin", Payload: payload},
		},
	}
}

func runByHand(trigger *scenario.Trigger, payload string) string {
	run := manualRunOf(trigger, payload)
	trigger.Create(run)
	return run.Name
}
