package scenario

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
)

// Trigger is one AgentTrigger of a test.
type Trigger struct {
	*Case
	Name string
}

// Trigger creates a trigger.
func (c *Case) Trigger(name string, spec v1alpha1.AgentTriggerSpec) *Trigger {
	c.T.Helper()
	c.Create(&v1alpha1.AgentTrigger{ObjectMeta: c.Meta(name), Spec: spec})
	return &Trigger{Case: c, Name: name}
}

// GrantSecret creates a Secret as SetKey does, and lets the trigger program read it.
func (c *Case) GrantSecret(name, value string) *v1alpha1.KeyRef {
	c.T.Helper()
	c.SetKey(name, value)
	role := c.Meta("parley-triggers-secret-" + name)
	c.Create(&rbacv1.Role{ObjectMeta: role, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"secrets"}, ResourceNames: []string{name}, Verbs: []string{"get"}},
	}})
	c.Create(&rbacv1.RoleBinding{
		ObjectMeta: role, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: role.Name},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: "parley-system", Name: "parley-triggers"}},
	})
	return &v1alpha1.KeyRef{Name: name, Key: "key"}
}

// Get reads the trigger.
func (t *Trigger) Get() *v1alpha1.AgentTrigger {
	t.T.Helper()
	trigger := &v1alpha1.AgentTrigger{}
	require.True(t.T, t.Exists(t.Name, trigger), "the trigger is gone")
	return trigger
}

// Edit changes the spec.
func (t *Trigger) Edit(change func(*v1alpha1.AgentTriggerSpec)) {
	t.T.Helper()
	require.NoError(t.T, Update(t.Case, t.Name, func(trigger *v1alpha1.AgentTrigger) { change(&trigger.Spec) }))
}

// Await waits for a status that describes the present spec and meets a condition.
func (t *Trigger) Await(what string, holds func(*v1alpha1.AgentTriggerStatus) bool) *v1alpha1.AgentTriggerStatus {
	t.T.Helper()
	var trigger *v1alpha1.AgentTrigger
	t.Until(what, func() bool {
		trigger = t.Get()
		return trigger.Status.ObservedGeneration == trigger.Generation && holds(&trigger.Status)
	})
	return &trigger.Status
}

// AwaitCondition waits for a condition to have a reason, and returns it.
func (t *Trigger) AwaitCondition(conditionType, reason string) (condition *metav1.Condition) {
	t.T.Helper()
	t.Await(conditionType+" to have the reason "+reason, func(status *v1alpha1.AgentTriggerStatus) bool {
		condition = meta.FindStatusCondition(status.Conditions, conditionType)
		return condition != nil && condition.Reason == reason
	})
	return condition
}

// AwaitWarning waits for an Event about the trigger, and returns its message.
func (t *Trigger) AwaitWarning(reason string) string {
	t.T.Helper()
	event := (&Session{Case: t.Case, Name: t.Name}).AwaitEvent(reason)
	require.Equal(t.T, corev1.EventTypeWarning, event.Type)
	return event.Message
}

// Runs returns the trigger's runs.
func (t *Trigger) Runs() []v1alpha1.AgentTriggerRun {
	t.T.Helper()
	var runs v1alpha1.AgentTriggerRunList
	require.NoError(t.T,
		t.Client.List(t.T.Context(), &runs, client.InNamespace(t.Namespace), client.MatchingFields{"spec.trigger.name": t.Name}))
	return runs.Items
}

// AwaitRun waits for a run to be in a phase, with that reason if one is given. It fails if the run ends otherwise.
func (t *Trigger) AwaitRun(name string, phase v1alpha1.RunPhase, reason ...string) (run *v1alpha1.AgentTriggerRun) {
	t.T.Helper()
	t.Until("run "+name+" to be "+string(phase), func() bool {
		run = &v1alpha1.AgentTriggerRun{}
		require.True(t.T, t.Exists(name, run), "the run is gone")
		reached := run.Status.Phase == phase && (len(reason) == 0 || slices.Contains(reason, run.Status.Reason))
		require.True(t.T, reached || !run.Status.Phase.Finished(), "run %s ended as %+v", name, run.Status.RunOutcome)
		return reached
	})
	return run
}

// Delivery is the answer to a delivery.
type Delivery struct {
	Code                         int
	Header                       http.Header
	Result, Run, Reason, Message string
}

// Deliver sends a body with a bearer token to a trigger's URL.
func (c *Case) Deliver(url, token, body string) (delivery Delivery, err error) {
	request, err := http.NewRequestWithContext(c.T.Context(), http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return delivery, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return delivery, err
	}
	defer response.Body.Close()
	delivery.Code, delivery.Header = response.StatusCode, response.Header
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return delivery, err
	}
	return delivery, json.Unmarshal(answer, &delivery)
}
