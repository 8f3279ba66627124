package envtest

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
)

func withSessionDefaults(agent *v1alpha1.AgentSpec) {
	agent.Limits.Session.Storage = new(resource.MustParse("4Gi"))
	agent.SessionDefaults = v1alpha1.SessionDefaults{
		Storage:     v1alpha1.DefaultStorage{Size: new(resource.MustParse("2Gi"))},
		IdleTimeout: &metav1.Duration{Duration: time.Hour}, TTLAfterIdle: &metav1.Duration{Duration: 24 * time.Hour},
	}
}

// settingsOf gives a session's storage size, idle timeout, TTL and label "team".
func settingsOf(c *scenario.Case, name string) string {
	session := (&scenario.Session{Case: c, Name: name}).Get()
	ttl := "never"
	if session.Spec.TTLAfterIdle != nil {
		ttl = session.Spec.TTLAfterIdle.Duration.String()
	}
	return fmt.Sprintf("%s %s %s [%s]", session.Spec.Storage.Size, session.Spec.IdleTimeout.Duration, ttl, session.Labels["team"])
}

func TestThePluginGivesSessionsTheirSettingsAndListsThem(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a", scenario.NoWorkspace, withSessionDefaults, scenario.Warm(1), func(agent *v1alpha1.AgentSpec) {
		agent.WarmPool.Storage.Size = new(resource.MustParse("2048Mi"))
	})
	warm := p.AwaitPool("a", 1)[0]
	p.ok("run", "a", "Hello.", "--name", "plain")
	assert.Equal(t, "2Gi 1h0m0s 24h0m0s []", settingsOf(p.Case, "plain"))
	assert.Equal(t, warm.UID, p.sessionNamed("plain").Pod().UID)

	p.ok("fork", "plain", "--name", "fork", "--storage-size", "3Gi", "--ttl", "never", "--label", "team=x,tier=y")
	assert.Equal(t, "3Gi 1h0m0s never [x]", settingsOf(p.Case, "fork"))
	assert.Contains(t, p.fails(1, "run", "a", "Hello.", "--storage-size", "5Gi"), `limits.session.storage of agent "a" is 4Gi`)

	p.Session("waiting", "absent").AwaitStall(v1alpha1.ReasonAgentNotFound)
	assert.Regexp(t,
		`^NAME .* STALLED\nfork +a .*\nplain +a +\w+ +Done +1 +15 +0 +\w+ +\w+ +-\nwaiting +absent +Pending .* AgentNotFound: .+\n$`,
		p.ok("list"))
	assert.Regexp(t, `^NAMESPACE .* AGE +OWNER\n`+p.Namespace+` +fork .*\n$`, p.ok("list", "-A", "-l", "team=x,tier=y"))
	listed := printedAs[v1alpha1.AgentSessionList](t, p.ok("list", "--agent", "absent", "-o", "json"))
	require.Len(t, listed.Items, 1)
	assert.Equal(t, []string{"AgentSession", "waiting"}, []string{listed.Items[0].Kind, listed.Items[0].Name})
	assert.Contains(t, p.fails(0, "list", "--agent", "a,b=c"), "No sessions found")
}

func TestEveryRouteThatCreatesASessionTakesTheAgentsDefaults(t *testing.T) {
	g := withREST(suite.Parallel(t))
	g.Agent("a", scenario.NoWorkspace, withSessionDefaults)
	g.Agent("b", scenario.NoWorkspace)
	const settings = "storage_size,idle_timeout,ttl_after_idle,labels"
	create := func(body string) string {
		return g.gives(http.StatusCreated, "POST /v1/sessions", body).picks(settings)
	}
	assert.JSONEq(t, `["2Gi","1h0m0s","24h0m0s"]`, create(`{"agent_id":"a"}`))
	assert.JSONEq(t, `["3Gi","2m0s",{"team":"x"}]`,
		create(`{"agent_id":"a","storage_size":"3Gi","idle_timeout":"2m","ttl_after_idle":"never","labels":{"team":"x"}}`))

	g.gives(http.StatusOK, "POST /v1/chat/completions", `{"model":"a","messages":[{"role":"user","content":"Hello."}]}`)
	chat := g.MustKubectl("", "get", "as", "-l", "parley.dev/origin", "-o", "jsonpath={.items[0].metadata.name}")
	assert.Equal(t, "2Gi 1h0m0s 24h0m0s []", settingsOf(g.Case, chat))

	// A conversation is created in the name of the first Agent, and must take nothing from it.
	for agent, want := range map[string]string{"a": "2Gi 1h0m0s 24h0m0s []", "b": "1Gi 5m0s 168h0m0s []"} {
		id := g.gives(http.StatusOK, "POST /v1/conversations", `{}`).Get("id").Str
		for range 2 {
			g.gives(http.StatusOK, "POST /v1/responses", fmt.Sprintf(`{"model":%q,"conversation":%q,"input":"Hello."}`, agent, id))
			assert.Equal(t, want, settingsOf(g.Case, id))
		}
	}
}

func TestACallerWhoMayNotReadTheAgentGetsTheSchemasDefaults(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace, withSessionDefaults)
	c.MustKubectl(`---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: narrow}, rules: [
  {apiGroups: [parley.dev], resources: [agents], verbs: [use]}, {apiGroups: [parley.dev], resources: [agentsessions], verbs: [create]}]}`,
		"create", "-f", "-")
	c.MustKubectl("", "create", "rolebinding", "narrow", "--role=narrow", "--user=narrow")
	c.Until("the role to take effect", func() bool { return may(c, "narrow", c.Namespace, "use parley.dev/agents a") })
	_, err := c.Parley("narrow").Create(c.Context(), &v1alpha1.AgentSession{
		ObjectMeta: c.Meta("s"), Spec: v1alpha1.AgentSessionSpec{AgentRef: v1alpha1.AgentRef{Name: "a"}, Suspend: true},
	})
	require.NoError(t, err)
	assert.Equal(t, "1Gi 15m0s never []", settingsOf(c, "s"))
}
