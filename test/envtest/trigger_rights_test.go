package envtest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
	"parley.dev/parley/test/scenario"
)

const triggerProgram = "system:serviceaccount:parley-system:parley-triggers"

// grantTriggerWriting lets a user write triggers, use the Agent "a" and get the Secret "mine".
func grantTriggerWriting(c *scenario.Case, user string, verbsOnSessions ...string) {
	group := []string{"parley.dev"}
	c.Create(&rbacv1.Role{ObjectMeta: c.Meta(user), Rules: []rbacv1.PolicyRule{
		{APIGroups: group, Resources: []string{"agenttriggers", "agenttriggerruns"}, Verbs: []string{"create", "patch", "delete"}},
		{APIGroups: group, Resources: []string{"agentsessions"}, Verbs: verbsOnSessions},
		{APIGroups: group, Resources: []string{"agents"}, ResourceNames: []string{"a"}, Verbs: []string{"use"}},
		{APIGroups: []string{""}, Resources: []string{"secrets"}, ResourceNames: []string{"mine"}, Verbs: []string{"get"}},
	}})
	c.MustKubectl("", "create", "rolebinding", user, "--role="+user, "--user="+user)
	c.Until("the role to take effect", func() bool { return may(c, user, c.Namespace, "use parley.dev/agents a") })
}

func mergePatch(t *testing.T, fields string) client.Patch {
	patch, err := yaml.YAMLToJSON([]byte("{" + fields + "}"))
	require.NoError(t, err)
	return client.RawPatch(types.MergePatchType, patch)
}

func TestWritingATriggerTakesTheRightsToDoItsWorkByHand(t *testing.T) {
	c := suite.Parallel(t)
	grantTriggerWriting(c, "alice", "create")
	grantTriggerWriting(c, "bob", "create")
	grantTriggerWriting(c, "carol", "get")
	c.Grant("parley-user", "dave")
	c.Grant("parley-admin", "root")
	session := func(fields string) string { return "session: {agentRef: {name: a}, " + fields + "}" }
	for _, a := range []attempt{
		{"alice", session(""), ""},
		{"dave", session(""), "cannot create"},
		{"carol", session(""), `"create" on agentsessions`},
		{"alice", "session: {agentRef: {name: b}}", `may not use Agent "b"`},
		{"alice", session("owner: alice, memoryScope: alice/nightly"), ""},
		{"bob", session("owner: alice"), "must be your own user name"},
		{"root", session("owner: alice"), "must be your own user name"},
		{"", session("owner: alice"), ""},
		{"bob", session("memoryScope: alice"), "may not use the memory scope"},
		{"root", session("memoryScope: alice"), ""},
	} {
		a.check(t, kubeClientOf(c, a.who).Create(c.Context(), object(c, "AgentTrigger", "new", a.write), client.DryRunAll))
	}

	shared := object(c, "AgentTrigger", "shared", "session: {agentRef: {name: b}}")
	private := object(c, "AgentTrigger", "private", session("owner: alice"))
	c.Create(shared)
	c.Create(private)
	const privateTo = `private to "alice"`
	for trigger, attempts := range map[client.Object][]attempt{
		shared: {
			{"bob", "spec: {prompt: Other.}", "may not use Agent"},
			{"bob", "spec: {suspend: true, prompt: Other.}", "may not use Agent"},
			{"bob", "spec: {suspend: true}", ""},
			{"bob", "metadata: {labels: {a: b}}", ""},
		},
		private: {
			{"alice", "spec: {prompt: Other.}", ""},
			{"bob", "spec: {session: {owner: bob}}", privateTo},
			{"bob", "metadata: {labels: {a: b}}", privateTo},
			{"root", "spec: {suspend: true}", ""},
			{"root", "spec: {prompt: Other.}", "must be your own user name"},
			{garbageCollector, "metadata: {finalizers: null}", ""},
		},
	} {
		for _, a := range attempts {
			a.check(t, kubeClientOf(c, a.who).Patch(c.Context(), trigger.DeepCopyObject().(client.Object), mergePatch(t, a.write), client.DryRunAll))
		}
	}
	for _, a := range []attempt{{"bob", "", privateTo}, {"alice", "", ""}, {"root", "", ""}, {namespaceController, "", ""}} {
		a.check(t, kubeClientOf(c, a.who).Delete(c.Context(), private, client.DryRunAll))
	}
}

func TestATriggerNamesOnlySecretsThatItsWriterMayGet(t *testing.T) {
	c := suite.Parallel(t)
	grantTriggerWriting(c, "alice", "create")
	const (
		ref    = "SecretRef: {name: mine, key: k}"
		notify = "schedule: null, notify: {url: 'http://127.0.0.1:1', signing" + ref + "}, "
		forge  = notify + "forge: {type: GitHub, url: 'http://127.0.0.1:1/a/b', webhook" + ref + ", ca" + ref + ", "
	)
	specs := []string{
		notify + "webhook: {signing" + ref + "}", notify + "webhook: {token" + ref + "}",
		forge + "token" + ref + "}", forge + "app: {id: 1, privateKey" + ref + "}}",
	}
	create := func(spec string) error {
		return kubeClientOf(c, "alice").Create(c.Context(), object(c, "AgentTrigger", "new", spec), client.DryRunAll)
	}
	for _, spec := range specs {
		require.NoError(t, create(spec))
		parts := strings.Split(spec, "mine")
		for i := 1; i < len(parts); i++ {
			other := strings.Join(parts[:i], "mine") + "other" + strings.Join(parts[i:], "mine")
			assert.ErrorContains(t, create(other), `may not get the Secret "other"`, other)
		}
	}
	var fields []string
	walkSchemas(c, func(path string, _ *apiextensions.JSONSchemaProps) {
		if field, ok := strings.CutPrefix(path, "AgentTrigger.spec."); ok && strings.HasSuffix(field, "SecretRef") {
			fields = append(fields, field)
		}
	})
	assert.ElementsMatch(t, []string{
		"notify.signingSecretRef", "webhook.signingSecretRef", "webhook.tokenSecretRef",
		"forge.webhookSecretRef", "forge.caSecretRef", "forge.tokenSecretRef", "forge.app.privateKeySecretRef",
	}, fields, "a new Secret needs its check in the policy, and its case above")
}

func TestAPersonMayOnlyAskForARun(t *testing.T) {
	c := suite.Parallel(t)
	grantTriggerWriting(c, "alice", "create")
	c.Grant("parley-admin", "root")
	create := func(who, name, spec, phase string) error {
		run := object(c, "AgentTriggerRun", name, "trigger: {name: t, uid: u}, "+spec)
		if phase != "" {
			run.Object["status"] = map[string]any{"phase": phase}
		}
		return kubeClientOf(c, who).Create(c.Context(), run, client.DryRunAll)
	}
	const manual, only = "t-manual-abcde", "takes only spec.trigger and spec.manual"
	assert.NoError(t, create("root", manual, "manual: {by: root}", ""))
	assert.NoError(t, create(triggerProgram, "t-event", "event: e, work: AAAA", "Waiting"))
	assert.ErrorContains(t, create("alice", manual, "manual: {by: alice}", ""), `the verb "run"`)
	assert.ErrorContains(t, create("root", manual, "manual: {by: alice}", ""), only)
	assert.ErrorContains(t, create("root", "t-event", "manual: {by: root}", ""), only)
	assert.ErrorContains(t, create("root", manual, "manual: {by: root}, work: AAAA", ""), only)
	assert.ErrorContains(t, create("root", manual, "manual: {by: root}", "Succeeded"), only)

	run := object(c, "AgentTriggerRun", "t-event", "trigger: {name: t, uid: u}")
	c.Create(run)
	for _, a := range []attempt{
		{"alice", "status: {phase: Succeeded}", "only the trigger program"},
		{"alice", "spec: {work: AAAA}", "only the trigger program"},
		{triggerProgram, "status: {phase: Succeeded}", ""},
	} {
		a.check(t, kubeClientOf(c, a.who).Patch(c.Context(), run.DeepCopy(), mergePatch(t, a.write), client.DryRunAll))
	}
}

func TestTheTriggerProgramActsOnlyInTheSessionsOfTriggers(t *testing.T) {
	c := suite.Parallel(t)
	alice := c.Grant("parley-user", "alice")
	c.Grant("parley-admin", "root")
	c.Agent("a", scenario.NoWorkspace)
	const made, notItsOwn = "trigger: {name: t, uid: u}, owner: alice, memoryScope: alice", "only the sessions of triggers"
	tryCreating(c, t,
		attempt{triggerProgram, made, ""},
		attempt{triggerProgram, made + ", storage: {existingClaimName: left}", "adopts no claim"},
		attempt{triggerProgram, made + ", storage: {existingSnapshot: " + someUID + "}", "adopts no claim or snapshot"},
		attempt{"alice", made, "only the trigger program"},
		attempt{"root", "trigger: {name: t, uid: u}", "only the trigger program"},
		attempt{triggerProgram, "owner: alice", "denied request"},
	)
	c.Create(object(c, "AgentSession", "other", "agentRef: {name: a}, suspend: true"))
	tryPatches(c, t, "other", attempt{triggerProgram, "spec: {suspend: false}", notItsOwn})
	other := &v1alpha1.AgentSession{ObjectMeta: c.Meta("other")}
	assert.ErrorContains(t, kubeClientOf(c, triggerProgram).Delete(c.Context(), other), notItsOwn)
	program := c.Parley(triggerProgram)
	_, err := program.Session("other").Post(c.Context(), v1alpha1.Turn{Name: "one", Prompt: "Hello."})
	assert.ErrorContains(t, err, notItsOwn)
	_, err = program.Session("other").Turn("one").Result(c.Context())
	assert.ErrorContains(t, err, notItsOwn)
	token := "{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: parley-triggers-token, " +
		"namespace: parley-system, annotations: {kubernetes.io/service-account.name: parley-manager}}}"
	secret := object(c, "Secret", "", "")
	require.NoError(t, yaml.Unmarshal([]byte(token), &secret.Object))
	assert.ErrorContains(t, kubeClientOf(c, triggerProgram).Create(c.Context(), secret, client.DryRunAll), "of the type Opaque")

	session := object(c, "AgentSession", "s", "agentRef: {name: a}, "+made)
	c.Create(session)
	author := v1alpha1.TriggerAuthor("t")
	cancel := fmt.Sprintf("spec: {turns: [{name: x, cancel: true, cancelledBy: %q}]}", author)
	tryPatches(c, t, "s", attempt{triggerProgram, cancel, ""}, attempt{"alice", cancel, "must be your own user name"})

	_, err = alice.Session("s").Post(c.Context(), v1alpha1.Turn{Name: "forged", Prompt: "Hello.", By: author})
	assert.ErrorIs(t, err, parley.ErrForbidden)
	_, err = program.Session("s").Post(c.Context(), v1alpha1.Turn{Name: "forged", Prompt: "Hello.", By: "alice"})
	assert.ErrorIs(t, err, parley.ErrForbidden)
	turn, err := program.Session("s").Post(c.Context(), v1alpha1.Turn{Name: "one", Prompt: "Hello.", By: author})
	require.NoError(t, err)
	result, err := turn.Wait(c.Context())
	require.NoError(t, err)
	assert.Equal(t, author, result.By)

	fork, err := alice.Session("s").Fork(c.Context(), parley.ImportOptions{})
	require.NoError(t, err)
	_, err = program.Session(fork.Name()).Turn("one").Result(c.Context())
	assert.ErrorIs(t, err, parley.ErrForbidden)
	assert.NoError(t, kubeClientOf(c, triggerProgram).Delete(c.Context(), session))
}
