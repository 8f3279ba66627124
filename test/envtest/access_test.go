package envtest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
)

// may asks the API server about a request of the form "VERB GROUP/RESOURCE[/SUBRESOURCE] [NAME]".
func may(c *scenario.Case, user, namespace, request string) bool {
	words := append(strings.Fields(request), "")
	path := append(strings.Split(words[1], "/"), "")
	review := &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: &authorizationv1.ResourceAttributes{
			Namespace: namespace, Verb: words[0], Group: path[0], Resource: path[1], Subresource: path[2], Name: words[2],
		}}}
	require.NoError(c.T, c.Client.Create(c.T.Context(), review))
	return review.Status.Allowed
}

func TestTheManagerCanReadNoUserSecretAndEditNoSpec(t *testing.T) {
	c := suite.Parallel(t)
	const manager = "system:serviceaccount:parley-system:parley-manager"
	for _, request := range []string{
		"get /secrets keys", "list /secrets", "watch /secrets", "create /secrets", "get /configmaps a", "create /pods/exec", "get /pods/log",
		"create /serviceaccounts/token", "patch parley.dev/agentsessions", "update parley.dev/agentsessions", "update parley.dev/agents",
		"delete parley.dev/agentmemories",
	} {
		assert.False(t, may(c, manager, c.Namespace, request), request)
	}
	assert.False(t, may(c, manager, "parley-system", "get /secrets other"))
	assert.True(t, may(c, manager, "parley-system", "get /secrets parley-link-ca"))
}

func TestEachRoleGrantsWhatItsNameSays(t *testing.T) {
	c := suite.Parallel(t)
	roles := []string{"viewer", "user", "admin"}
	for _, role := range roles {
		c.MustKubectl("", "create", "rolebinding", role, "--clusterrole=parley-"+role, "--user="+role)
	}
	c.Until("the roles to take effect", func() bool { return may(c, "admin", c.Namespace, "get parley.dev/agents") })
	for request, from := range map[string]int{
		"list parley.dev/agentsessions": 0, "get parley.dev/agents": 0, "list parley.dev/agentbudgets": 0, "list parley.dev/agentusages": 0,
		"list live.parley.dev/memories": 1, "list parley.dev/agentmemories": 2, "use parley.dev/memoryscopes a": 2,
		"administer parley.dev/agentsessions": 2, "create parley.dev/agentbudgets": 2, "update parley.dev/agentusages": 3,
		"create parley.dev/agentsessions": 1, "patch parley.dev/agentsessions": 1, "use parley.dev/agents a": 1,
		"update parley.dev/agents": 2, "create parley.dev/agents": 2,
		"create parley.dev/agentmemories": 2, "patch parley.dev/agentmemories": 2, "delete parley.dev/agentmemories": 2,
		"patch parley.dev/agentsessions/status": 3, "get /secrets keys": 3, "create /pods/exec": 3,
	} {
		for rank, role := range roles {
			assert.Equal(t, rank >= from, may(c, role, c.Namespace, request), "%s: %s", role, request)
		}
	}
}

func TestUseGuardsCreatingAndSwitching(t *testing.T) {
	c := suite.Parallel(t)
	c.MustKubectl(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: limited}
rules:
- {apiGroups: [parley.dev], resources: [agentsessions], verbs: ["*"]}
- {apiGroups: [parley.dev], resources: [agents], resourceNames: [cheap], verbs: [use]}
`, "apply", "-f", "-")
	c.MustKubectl("", "create", "rolebinding", "limited", "--role=limited", "--user=limited")
	c.Until("the role to take effect", func() bool { return may(c, "limited", c.Namespace, "use parley.dev/agents cheap") })
	const manifest = "{apiVersion: parley.dev/v1alpha1, kind: AgentSession, metadata: {name: s}, spec: {agentRef: {name: %s}}}"
	create := func(agent string) (string, error) {
		return c.Kubectl("---\n"+fmt.Sprintf(manifest, agent), "--as=limited", "create", "-f", "-")
	}
	patch := func(spec string) (string, error) {
		return c.Kubectl("", "--as=limited", "patch", "agentsession", "s", "--type=merge", "-p", `{"spec":`+spec+`}`)
	}

	output, err := create("costly")
	require.Error(t, err)
	assert.Contains(t, output, `limited may not use Agent "costly"`)
	output, err = create("cheap")
	require.NoError(t, err, output)
	output, err = patch(`{"agentRef":{"name":"costly"}}`)
	require.Error(t, err)
	assert.Contains(t, output, `may not use Agent "costly"`)

	(&scenario.Session{Case: c, Name: "s"}).Edit(scenario.SwitchTo("costly"))
	output, err = patch(`{"suspend":true}`)
	assert.NoError(t, err, "a change that binds nothing takes no use: %s", output)
}

func TestTheManagerCanBeLimitedToSomeNamespaces(t *testing.T) {
	served, other := suite.Alone(t), suite.Alone(t)
	binding := served.MustKubectl("", "get", "clusterrolebinding", "parley-manager", "-o", "yaml")
	served.MustKubectl("", "create", "rolebinding", "parley-manager",
		"--clusterrole=parley-manager", "--serviceaccount=parley-system:parley-manager")
	served.MustKubectl("", "delete", "clusterrolebinding", "parley-manager")
	cluster.Manager.Restart("-namespaces=" + served.Namespace)
	restore := func() {
		_, _ = served.Kubectl(binding, "create", "-f", "-") // the second time, it exists
		cluster.Manager.Restart()
	}
	defer restore()

	other.Agent("a", scenario.NoWorkspace)
	ignored := other.Session("s", "a", scenario.Turn("one", "Go."))
	served.Agent("a", scenario.NoWorkspace)
	served.Session("s", "a").Answer("Go.")
	assert.Equal(t, v1alpha1.AgentSessionStatus{}, ignored.Get().Status)

	restore()
	ignored.Completed("one")
}

func TestTheLocalClusterGivesNoRealModelAShell(t *testing.T) {
	c := suite.Parallel(t)
	const unscripted = "providers: [{name: p, model: m, baseURL: 'http://models.invalid/v1'}]"
	assert.ErrorContains(t, c.Client.Create(t.Context(), object(c, "Agent", "with", unscripted+", workspace: {}")), "ALLOW_HOST_SHELL=1")
	assert.NoError(t, c.Client.Create(t.Context(), object(c, "Agent", "without", unscripted)))
}
