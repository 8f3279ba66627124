package envtest

import (
	"fmt"
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
)

const hookToken = "a-token-of-enough-characters"

// hook is a trigger with a webhook, whose events are made by hookEvent.
type hook struct {
	*scenario.Trigger
	url string
}

func hookSpec(token *v1alpha1.KeyRef) v1alpha1.AgentTriggerSpec {
	return v1alpha1.AgentTriggerSpec{
		Webhook: &v1alpha1.TriggerWebhook{TokenSecretRef: token, ID: "body.id", Subject: "body.subject", Filter: `body.id != "noise"`},
		Prompt:  "Handle {{ body.text }}", Session: v1alpha1.SessionTemplate{AgentRef: v1alpha1.AgentRef{Name: "a"}},
	}
}

// newHook creates the Agent "a" too, and returns when the trigger is ready.
func newHook(c *scenario.Case, changes ...func(*v1alpha1.AgentTriggerSpec)) hook {
	c.T.Helper()
	c.Agent("a", scenario.NoWorkspace)
	spec := hookSpec(c.GrantSecret("token", hookToken))
	for _, change := range changes {
		change(&spec)
	}
	trigger := c.Trigger("hook", spec)
	ready := v1alpha1.ReasonValid
	if spec.Suspend {
		ready = v1alpha1.ReasonSuspended
	}
	trigger.AwaitCondition(v1alpha1.ConditionReady, ready)
	return hook{trigger, trigger.Get().Status.URL}
}

func hookEvent(id, subject string) string {
	return fmt.Sprintf(`{"id": %q, "subject": %q, "text": "event-%s."}`, id, subject, id)
}

func (h hook) deliver(body string) scenario.Delivery {
	h.T.Helper()
	delivery, err := h.Deliver(h.url, hookToken, body)
	require.NoError(h.T, err)
	return delivery
}

// accept delivers a new event, and returns its run's name.
func (h hook) accept(id, subject string) string {
	h.T.Helper()
	delivery := h.deliver(hookEvent(id, subject))
	require.Equal(h.T, http.StatusAccepted, delivery.Code, delivery.Message)
	return delivery.Run
}

// succeed delivers a new event, and returns its run when that has succeeded.
func (h hook) succeed(id, subject string) *v1alpha1.AgentTriggerRun {
	h.T.Helper()
	return h.AwaitRun(h.accept(id, subject), v1alpha1.RunSucceeded)
}

var eventInPrompt = regexp.MustCompile(`event-(\w+)\.`)

// asked returns the id of the event in each request to the model, in order.
func (h hook) asked() (ids []string) {
	for _, prompt := range h.Prompts("a") {
		ids = append(ids, eventInPrompt.FindStringSubmatch(prompt)[1])
	}
	return ids
}

func sessionOfRun(c *scenario.Case, run *v1alpha1.AgentTriggerRun) *scenario.Session {
	return &scenario.Session{Case: c, Name: run.Status.Session}
}

// editRun stands in for the passing of time.
func editRun(c *scenario.Case, name string, change func(*v1alpha1.AgentTriggerRunStatus)) {
	c.T.Helper()
	require.NoError(c.T, scenario.Update(c, name, func(run *v1alpha1.AgentTriggerRun) { change(&run.Status) }))
}

// withoutTheUsualTriggers keeps the cluster's own trigger program out of a test that starts its own.
func withoutTheUsualTriggers(t *testing.T) *scenario.Case {
	c := suite.Alone(t)
	c.AwaitLiveAPI()
	cluster.Triggers.Restart("-namespaces=default")
	t.Cleanup(func() { cluster.Triggers.Restart() })
	return c
}
