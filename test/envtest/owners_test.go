package envtest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
)

const (
	garbageCollector    = "system:serviceaccount:kube-system:generic-garbage-collector"
	namespaceController = "system:serviceaccount:kube-system:namespace-controller"
)

// kubeClientOf returns a client for "USER" or "USER in GROUP".
func kubeClientOf(c *scenario.Case, who string) client.Client {
	user, group, inGroup := strings.Cut(who, " in ")
	config := c.As(user)
	if inGroup {
		config.Impersonate.Groups = []string{group}
	}
	kube, err := client.New(config, client.Options{Scheme: c.Client.Scheme(), Mapper: c.Client.RESTMapper()})
	require.NoError(c.T, err)
	return kube
}

// attempt is a write by a user, and a part of the message with which it is refused, or "" if it is admitted.
type attempt struct{ who, write, refusal string }

func (a attempt) check(t *testing.T, err error) {
	t.Helper()
	if a.refusal == "" {
		assert.NoError(t, err, "%.40s: %s", a.who, a.write)
	} else {
		assert.ErrorContains(t, err, a.refusal, "%.40s: %s", a.who, a.write)
	}
}

// tryPatches makes a dry run of each write, which is a merge patch in YAML.
func tryPatches(c *scenario.Case, t *testing.T, session string, attempts ...attempt) {
	t.Helper()
	for _, a := range attempts {
		patch, err := yaml.YAMLToJSON([]byte("{" + a.write + "}"))
		require.NoError(t, err)
		target := &v1alpha1.AgentSession{ObjectMeta: c.Meta(session)}
		a.check(t, kubeClientOf(c, a.who).Patch(c.Context(), target, client.RawPatch(types.MergePatchType, patch), client.DryRunAll))
	}
}

// tryCreating makes a dry run of each write, which is the fields of a spec.
func tryCreating(c *scenario.Case, t *testing.T, attempts ...attempt) {
	t.Helper()
	for _, a := range attempts {
		a.check(t,
			kubeClientOf(c, a.who).Create(c.Context(), object(c, "AgentSession", "new", "agentRef: {name: a}, "+a.write), client.DryRunAll))
	}
}

func sharedWith(names ...string) func(*sessionSpec) {
	return func(spec *sessionSpec) { spec.SharedWith = names }
}

func TestOnlyMembersChangeOrDeleteAPrivateSession(t *testing.T) {
	c := suite.Parallel(t)
	for user, role := range map[string]string{"alice": "user", "bob": "user", "carol": "user", "ada": "approver", "root": "admin"} {
		c.Grant("parley-"+role, user)
	}
	// Only someone who may delete sessions gets as far as the policy with an ownerReference.
	c.Grant("parley-user", "ada")
	tryCreating(c, t,
		attempt{"alice", "owner: alice", ""},
		attempt{"bob", "owner: alice", "must be your own user name"},
		attempt{"root", "owner: alice", "must be your own user name"},
		attempt{"bob", "owner: 'system:serviceaccount:a:b'", "must be your own user name"},
		attempt{"", "owner: alice", ""},
		attempt{"", "owner: 'system:serviceaccount:a:b'", ""},
	)

	c.Agent("a", scenario.NoWorkspace)
	s := c.Private("s", "a", "alice", sharedWith("carol", "team"))
	s.Edit(func(spec *sessionSpec) {
		spec.Approvals = []v1alpha1.Approval{{ID: "old", Decision: v1alpha1.DecisionDeny, By: ownUserName(c)}}
	})
	others := fmt.Sprintf("{id: old, decision: Deny, by: %q}", ownUserName(c))
	decision := "approvals: [" + others + ", {id: new, decision: Allow, by: ada}]"
	const (
		private  = "is private to"
		suspend  = "spec: {suspend: true}"
		reshare  = "spec: {sharedWith: [carol, team, bob]}"
		adoption = "metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: gone, uid: gone}]}"
	)
	tryPatches(c, t, "s",
		attempt{"alice", suspend, ""}, attempt{"carol", suspend, ""}, attempt{"bob in team", suspend, ""}, attempt{"root", suspend, ""},
		attempt{"bob", suspend, private}, attempt{"ada", suspend, private}, attempt{garbageCollector, suspend, private},
		attempt{"bob", "spec: {turns: [{name: one, cancel: true}]}", private},
		attempt{"bob", "metadata: {labels: {a: b}}", private},
		attempt{"bob", "spec: {approvals: null}", private},
		attempt{"bob", "", ""},
		attempt{"alice", reshare, ""}, attempt{"root", reshare, ""},
		attempt{"carol", reshare, "only the owner"}, attempt{"bob", reshare, private},
		attempt{"ada", "spec: {" + decision + "}", ""},
		attempt{"ada", "spec: {approvals: null}", private},
		attempt{"ada", "spec: {closed: true, " + decision + "}", private},
		attempt{"ada", "spec: {sharedWith: null, " + decision + "}", private},
		attempt{"ada", adoption + ", spec: {" + decision + "}", private},
		attempt{"ada", "metadata: {finalizers: [example.com/hold]}", private},
		attempt{garbageCollector, adoption, ""},
	)
	c.MustKubectl("", "patch", "agentsession", "s", "--as=ada", "--type=merge", "-p", "spec: {"+decision+"}")
	tryPatches(c, t, "s", attempt{"ada", "spec: {approvals: [" + others + "]}", ""})

	target := &v1alpha1.AgentSession{ObjectMeta: c.Meta("s")}
	for _, a := range []attempt{
		{"alice", "", ""}, {"bob in team", "", ""}, {"root", "", ""}, {garbageCollector, "", ""}, {"bob", "", private},
	} {
		a.check(t, kubeClientOf(c, a.who).Delete(c.Context(), target, client.DryRunAll))
	}
	c.MustKubectl("", "create", "role", "sweeper", "--verb=deletecollection", "--resource=agentsessions")
	c.MustKubectl("", "create", "rolebinding", "sweeper", "--role=sweeper", "--user=bob")
	c.Until("the role to take effect", func() bool { return may(c, "bob", c.Namespace, "deletecollection parley.dev/agentsessions") })
	require.ErrorContains(t, kubeClientOf(c, "bob").DeleteAllOf(c.Context(), target, client.InNamespace(c.Namespace)), private)
	require.NoError(t, kubeClientOf(c, namespaceController).DeleteAllOf(c.Context(), target, client.InNamespace(c.Namespace)))
	assert.False(t, c.Exists("s", target))

	c.Private("brief", "a", "alice", func(spec *sessionSpec) { spec.TTLAfterIdle = &metav1.Duration{Duration: time.Second} })
	c.Until("the TTL to delete the session", func() bool { return !c.Exists("brief", target) })
}

func TestNobodyPutsATurnOrACancelInAnothersName(t *testing.T) {
	c := suite.Parallel(t)
	c.Grant("parley-user", "alice")
	c.Grant("parley-user", "bob")
	const (
		asked     = "{name: asked, prompt: Go., by: alice}"
		cancelled = "{name: cancelled, cancel: true, by: alice}"
		stopped   = "{name: stopped, cancel: true, by: alice, cancelledBy: alice}"
		author    = `the "by" of`
		canceller = `the "cancelledBy" of`
	)
	turns := func(entries ...string) string { return "spec: {turns: [" + strings.Join(entries, ", ") + "]}" }
	tryCreating(c, t, attempt{"bob", "turns: [" + asked + "]", author})
	session := object(c, "AgentSession", "s",
		fmt.Sprintf("agentRef: {name: a}, suspend: true, turns: [%s, %s, %s]", asked, cancelled, stopped))
	require.NoError(t, kubeClientOf(c, "alice").Create(c.Context(), session))

	attachment := "attachments: [{name: words, digest: 'sha256:" + strings.Repeat("0", 64) + "'}]"
	tryPatches(c, t, "s",
		attempt{"bob", turns(stopped, asked, cancelled, "{name: mine, prompt: Go., by: bob}", "{name: unknown, prompt: Go.}"), ""},
		attempt{"bob", turns("{name: asked, prompt: Go., by: alice, steer: false, cancel: true, cancelledBy: bob}"), ""},
		attempt{"bob", turns("{name: asked, prompt: Go., by: alice, cancel: true}"), ""},
		attempt{"bob", turns("{name: asked, cancel: true, by: bob}"), ""},
		attempt{"bob", turns("{name: new, prompt: Go., by: alice}"), author},
		attempt{"bob", turns("{name: asked, prompt: Go., by: carol}"), author},
		attempt{"bob", turns("{name: asked, cancel: true, by: alice}"), author},
		attempt{"bob", turns("{name: asked, prompt: Go., by: alice, agent: other}"), author},
		attempt{"bob", turns("{name: cancelled, prompt: Words., by: alice}"), author},
		attempt{"bob", turns("{name: cancelled, cancel: true, by: alice, outputSchema: {title: Words}}"), author},
		attempt{"bob", turns("{name: cancelled, cancel: true, by: alice, " + attachment + "}"), author},
		attempt{"bob", turns("{name: asked, prompt: Go., by: alice, cancel: true, cancelledBy: alice}"), canceller},
		attempt{"bob", turns("{name: new, cancel: true, cancelledBy: alice}"), canceller},
	)
}

func TestAPrivateSessionsClaimIsOnlyEverItsOwners(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace, scenario.Warm(1))
	alice := c.Grant("parley-user", "alice")
	c.Grant("parley-user", "bob")
	warm := c.AwaitPool("a", 1)[0].Name
	first := c.Private("s", "a", "alice", func(spec *sessionSpec) { spec.Storage.RetentionPolicy = v1alpha1.RetentionRetain })
	_, err := alice.Session("s").Ask(c.Context(), "A secret.")
	require.NoError(t, err)
	require.Equal(t, warm, first.Get().Status.ClaimName)
	c.Delete(first.Get())

	adopting := func(spec *sessionSpec) { spec.Storage.ExistingClaimName = warm }
	for _, other := range []*scenario.Session{c.Private("s", "a", "bob", adopting), c.Session("ownerless", "a", adopting)} {
		assert.Contains(t, other.AwaitStall(v1alpha1.ReasonClaimInUse), `a private session of "alice"`)
		assert.Empty(t, other.Get().Status.PodName)
	}
	again := c.Private("again", "a", "alice", adopting)
	again.AwaitBound()
	assert.Contains(t, again.Transcript(), "user: A secret.")
}
