package envtest

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

// notifyReceiver checks each report's signature, and takes none while it is down.
type notifyReceiver struct {
	down   atomic.Bool
	notify *v1alpha1.TriggerNotify

	mu     sync.Mutex
	ids    []string
	bodies []string
}

func newNotifyReceiver(c *scenario.Case) *notifyReceiver {
	secret := "whsec_" + base64.StdEncoding.EncodeToString([]byte("a key of more than sixteen bytes"))
	key, err := standardwebhooks.NewWebhook(secret)
	require.NoError(c.T, err)
	receiver := &notifyReceiver{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		assert.NoError(c.T, key.Verify(body, r.Header))
		receiver.mu.Lock()
		defer receiver.mu.Unlock()
		receiver.ids = append(receiver.ids, r.Header.Get("Webhook-Id"))
		if receiver.down.Load() {
			http.Error(w, "an inner secret", http.StatusBadGateway)
			return
		}
		receiver.bodies = append(receiver.bodies, string(body))
	}))
	c.T.Cleanup(server.Close)
	receiver.notify = &v1alpha1.TriggerNotify{URL: server.URL, SigningSecretRef: *c.GrantSecret("notify", secret)}
	return receiver
}

func (r *notifyReceiver) await(c *scenario.Case, n int) (ids, bodies []string) {
	c.Until("the reports", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		ids, bodies = slices.Clone(r.ids), slices.Clone(r.bodies)
		return len(bodies) >= n
	})
	return ids, bodies
}

func TestAnOutcomeIsReportedThroughFailuresAndAChangeOfLeader(t *testing.T) {
	c := withoutTheUsualTriggers(t)
	leader, stopLeader := cluster.TriggersReplica(t.Context(), "-namespaces="+c.Namespace)
	defer stopLeader()
	receiver := newNotifyReceiver(c)
	receiver.down.Store(true)
	h := newHook(c, func(spec *v1alpha1.AgentTriggerSpec) { spec.Notify = receiver.notify })
	metrics := c.Scrape(leader.Metrics)
	labels := `{namespace="` + c.Namespace + `",`
	assert.Contains(t, metrics, "parley_trigger_runs_total"+labels+`outcome="Failed",trigger="hook"} 0`)
	assert.Contains(t, metrics, "parley_trigger_ready"+labels+`trigger="hook"} 1`)

	standby, stopStandby := cluster.TriggersReplica(t.Context(), "-namespaces="+c.Namespace)
	defer stopStandby()
	h.url = standby.URL + "/hooks/" + c.Namespace + "/hook"
	c.Until("the standby to answer", func() bool {
		delivery, _ := c.Deliver(h.url, hookToken, hookEvent("noise", ""))
		return delivery.Code == http.StatusOK
	})
	c.Script("a", model.Reply{Status: http.StatusBadRequest, Body: "no"}, model.Reply{Text: "All is well."})
	failed := h.AwaitRun(h.accept("1", "disk"), v1alpha1.RunFailed, string(v1alpha1.StopProviderError))
	reported := h.AwaitCondition(v1alpha1.ConditionReported, v1alpha1.ReasonReportFailed)
	assert.Contains(t, reported.Message, "502")
	assert.NotContains(t, reported.Message, "inner secret")
	h.AwaitWarning(v1alpha1.ReasonReportFailed)
	assert.Contains(t, c.Scrape(leader.Metrics), "parley_trigger_runs_total"+labels+`outcome="Failed",trigger="hook"} 1`)

	stopLeader()
	receiver.down.Store(false)
	ids, _ := receiver.await(c, 1)
	assert.Equal(t, []string{string(failed.UID)}, slices.Compact(ids), "every attempt has the same id")
	h.AwaitCondition(v1alpha1.ConditionReported, v1alpha1.ReasonDelivered)
	succeeded := h.succeed("2", "disk")
	_, bodies := receiver.await(c, 2)
	var report struct {
		Data struct{ Run, Phase, Answer string }
	}
	require.NoError(t, json.Unmarshal([]byte(bodies[1]), &report))
	assert.Equal(t, []string{succeeded.Name, "Succeeded", "All is well."}, []string{report.Data.Run, report.Data.Phase, report.Data.Answer})
}

func TestAPrivateTriggersTextIsInNoObjectLogOrReport(t *testing.T) {
	c := suite.Parallel(t)
	receiver := newNotifyReceiver(c)
	h := newHook(c, func(spec *v1alpha1.AgentTriggerSpec) {
		spec.Session.Owner, spec.Notify, spec.Suspend, spec.Webhook.Filter = "alice", receiver.notify, true, "{'': true}[body.?key.orValue('')]"
	})
	const canary = "canary"
	c.Script("a", model.Reply{Text: canary}, model.Reply{Status: http.StatusBadRequest, Body: canary})
	runs := []string{h.accept(canary+"1", canary), h.accept(canary+"2", canary)}
	assert.Contains(t, h.deliver(`{"key": "canary"}`).Message, canary, "the sender is told the cause")
	assert.NotContains(t, string(h.AwaitRun(runs[0], v1alpha1.RunWaiting).Spec.Work), canary)

	h.Edit(func(spec *v1alpha1.AgentTriggerSpec) { spec.Suspend = false })
	assert.Equal(t, "alice", sessionOfRun(c, h.AwaitRun(runs[0], v1alpha1.RunSucceeded)).Get().Spec.Owner)
	h.AwaitRun(runs[1], v1alpha1.RunFailed)
	h.AwaitWarning("RunFailed")
	h.AwaitWarning("EventRefused")
	_, reports := receiver.await(c, 2)
	logged, err := cluster.Triggers.Log()
	require.NoError(t, err)
	objects := c.MustKubectl("", "get", "agenttriggers,agenttriggerruns,agentsessions,events", "-o", "json")
	for _, text := range append(reports, logged, objects) {
		assert.NotContains(t, text, canary)
	}
}
