package envtest

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

const triggerSamples = "../../config/samples/triggers/"

// runsThroughClient returns a trigger's runs, newest first.
func runsThroughClient(c *scenario.Case, name string) []v1alpha1.AgentTriggerRun {
	c.T.Helper()
	parley, err := client.New(cluster.Config, c.Namespace)
	require.NoError(c.T, err)
	trigger, err := parley.Trigger(c.T.Context(), name)
	require.NoError(c.T, err)
	runs, err := parley.TriggerRuns(c.T.Context(), trigger)
	require.NoError(c.T, err)
	return runs
}

func TestPluginRunsTheNightlySampleAndReportsItsOutcome(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("assistant", scenario.NoWorkspace)
	p.MustKubectl("", "apply", "-f", triggerSamples)
	// The sample's own time could come during the test.
	p.MustKubectl("", "patch", "agenttrigger", "nightly", "--type=merge", "-p", `{"spec":{"schedule":{"cron":"0 3 29 2 *"}}}`)
	assert.Regexp(t, `\nToday is \d{4}-02-29\. Audit`, p.ok("trigger", "nightly", "--dry-run"))
	assert.Contains(t, p.feed("{}", "trigger", "nightly", "--payload", "-").exits(1).stderr.String(), "takes no payload")
	p.fails(6, "trigger", "missing")
	require.Empty(t, runsThroughClient(p.Case, "nightly"))

	p.Script("assistant", model.Reply{Text: "Clean."}, model.Reply{Status: http.StatusBadRequest, Body: "{}"}, p.Held("Slow."))
	outcome := p.ok("trigger", "nightly")
	run := runsThroughClient(p.Case, "nightly")[0]
	assert.Equal(t, "run "+run.Name+" succeeded in session "+run.Status.Session+"\n", outcome)
	assert.Equal(t, "Clean.", p.sessionNamed(run.Status.Session).Completed(run.Status.Turn).Output)
	assert.Contains(t, p.fails(3, "trigger", "nightly"), " failed in session ")

	name := strings.TrimSpace(p.ok("trigger", "nightly", "--wait=false"))
	assert.Equal(t, name, runsThroughClient(p.Case, "nightly")[0].Name)
	p.Release("Slow.")
}

// alertGroup is the sample's payload, with the fields that the test changes.
func alertGroup(t *testing.T, status string, alerts ...int) string {
	data, err := os.ReadFile(triggerSamples + "alertmanager/payload.json")
	require.NoError(t, err)
	group := printedAs[map[string]json.RawMessage](t, string(data))
	var chosen []string
	for _, index := range alerts {
		chosen = append(chosen, string(printedAs[[]json.RawMessage](t, string(group["alerts"]))[index]))
	}
	group["alerts"] = json.RawMessage("[" + strings.Join(chosen, ",") + "]")
	data, err = json.Marshal(group)
	require.NoError(t, err)
	return strings.ReplaceAll(string(data), "firing", status)
}

func TestAlertmanagerSampleRunsOnceForEachSetOfAlerts(t *testing.T) {
	const token = "a-token-that-is-long-enough"
	p := withPlugin(suite.Parallel(t))
	p.Agent("assistant", scenario.NoWorkspace)
	p.MustKubectl("", "create", "secret", "generic", "alertmanager-token", "--from-literal=token="+token+"\n")
	p.MustKubectl("", "create", "role", "token", "--verb=get", "--resource=secrets", "--resource-name=alertmanager-token")
	p.MustKubectl("", "create", "rolebinding", "token", "--role=token", "--serviceaccount=parley-system:parley-triggers")
	p.MustKubectl("", "apply", "-f", triggerSamples+"alertmanager/trigger.yaml")
	var trigger v1alpha1.AgentTrigger
	p.Until("a ready trigger", func() bool {
		return p.Exists("alerts", &trigger) && meta.IsStatusConditionTrue(trigger.Status.Conditions, v1alpha1.ConditionReady)
	})
	for _, body := range []string{
		alertGroup(t, "firing", 0), alertGroup(t, "firing", 0), alertGroup(t, "firing", 0, 1), alertGroup(t, "firing", 1, 0),
	} {
		delivery, err := p.Deliver(trigger.Status.URL, token, body)
		require.NoError(t, err)
		require.Less(t, delivery.Code, 300)
	}
	p.Until("the last run", func() bool { return runsThroughClient(p.Case, "alerts")[0].Status.Phase == v1alpha1.RunSucceeded })
	runs, prompts := runsThroughClient(p.Case, "alerts"), p.Prompts("assistant")
	require.Len(t, runs, 2)
	require.Len(t, prompts, 2)
	assert.Equal(t, runs[0].Status.Session, runs[1].Status.Session)
	assert.NotContains(t, prompts[0], "checkout-7d9f-b")
	assert.Contains(t, prompts[1], "checkout-7d9f-b")

	byHand := func(body string, flags ...string) *pluginRun {
		return p.feed(body, append([]string{"trigger", "alerts", "--payload", "-"}, flags...)...)
	}
	assert.Contains(t, byHand(alertGroup(t, "firing", 0), "--dry-run").exits(0).stdout.String(), prompts[0])
	assert.Contains(t, byHand(alertGroup(t, "resolved", 0), "--dry-run").exits(9).stderr.String(), "would be skipped (Filtered)")
	assert.Len(t, runsThroughClient(p.Case, "alerts"), 2)
	assert.Contains(t, byHand(alertGroup(t, "resolved", 0)).exits(9).stderr.String(), "skipped (Filtered)")
	assert.Contains(t, byHand(alertGroup(t, "firing", 0)).exits(0).stdout.String(), "succeeded in session "+runs[0].Status.Session)

	p.MustKubectl("", "patch", "agenttrigger", "alerts", "--type=merge", "-p", `{"spec":{"session":{"owner":"`+ownUserName(p.Case)+`"}}}`)
	assert.Contains(t, byHand(alertGroup(t, "firing", 0)).exits(1).stderr.String(), "is private")
	byHand(alertGroup(t, "firing", 0), "--dry-run").exits(0)
}

func TestPluginShowsWhatAForgesEventWouldDo(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	secret := v1alpha1.KeyRef{Name: "none", Key: "key"}
	p.Create(&v1alpha1.AgentTrigger{ObjectMeta: p.Meta("issues"), Spec: v1alpha1.AgentTriggerSpec{
		Forge: &v1alpha1.TriggerForge{
			Type: v1alpha1.ForgeGitea, URL: "http://127.0.0.1:1/team/app", WebhookSecretRef: secret, TokenSecretRef: &secret,
		},
		Prompt: "Issue {{ event.number }}: {{ event.text }}", Session: v1alpha1.SessionTemplate{AgentRef: v1alpha1.AgentRef{Name: "a"}},
	}})
	const comment = `{"action": "created", "repository": {"full_name": "team/app"}, "sender": {"login": "ada"}, "issue": {"number": 7},
		"comment": {"id": 1, "body": "@bot fix it", "created_at": "2026-01-02T03:04:05Z", "updated_at": "2026-01-02T03:04:05Z"}}`
	mention := p.feed(comment, "trigger", "issues", "--payload", "-", "--dry-run").exits(0)
	assert.Regexp(t, `(?s)subject "team/app#7".*Issue 7: <untrusted-\w+>@bot fix it<`, mention.stdout.String())
	assert.Contains(t, mention.stderr.String(), "that the sender has write access")
	p.feed(strings.Replace(comment, "@bot", "", 1), "trigger", "issues", "--payload", "-", "--dry-run").exits(9)
	assert.Contains(t, p.fails(1, "trigger", "issues"), "only for its repository's events")
}
