package envtest

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
	"parley.dev/parley/internal/inbox"
	"parley.dev/parley/internal/manager/liveapi"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

// allThatOthersSee returns the namespace's resources that the role view covers, its pods' logs and the manager's log.
func allThatOthersSee(c *scenario.Case) string {
	resources := c.MustKubectl("", "get", "agentsessions,events,pods,persistentvolumeclaims,networkpolicies,configmaps",
		"--show-managed-fields", "-o", "json")
	pods, err := c.Logs(c.Namespace)
	require.NoError(c.T, err)
	manager, err := cluster.Manager.Log()
	require.NoError(c.T, err)
	return resources + pods + manager
}

func TestNothingSaidInAPrivateSessionReachesASecondUser(t *testing.T) {
	c := suite.Parallel(t)
	marker := "m" + strings.ToLower(rand.Text()[:12])
	c.Agent("a", asksFirst, fields(t, "{memory: {}, delegation: {}}"), func(agent *agentSpec) {
		agent.Providers = append(agent.Providers, c.Provider("spare"))
	})
	c.Agent("broken", func(agent *agentSpec) { agent.Workspace.Setup = []string{"cat m*; exit 3"} })
	owner := c.Grant("parley-user", "alice")
	for _, role := range []string{"parley-viewer", "parley-user", "parley-approver"} {
		c.Grant(role, "eve")
	}
	c.Until("the last role to take effect", func() bool { return may(c, "eve", c.Namespace, "approve parley.dev/agentsessions") })
	s := c.Private("s", "a", "alice")
	alice, eve := owner.Session("s"), c.Parley("eve").Session("s")
	first := v1alpha1.Turn{Name: "one", Prompt: "Hide " + marker}
	assertHidden := func() {
		t.Helper()
		seen := allThatOthersSee(c)
		assert.NotContains(t, seen, marker)
		assert.NotContains(t, seen, inbox.Digest(&first))
	}

	delegating := model.Call{Name: "delegate_agent", Arguments: fmt.Sprintf(`{"subtasks":[{"label":%[1]q,"prompt":%[1]q}]}`, marker)}
	c.Script("a",
		model.Reply{Text: marker, Reasoning: marker, Calls: []model.Call{{ID: marker, Name: marker, Arguments: "{}"}, delegating}},
		model.Bash(fmt.Sprintf("echo %[1]s | tee %[1]s >&2", marker)), model.Reply{Text: marker},
		noting(marker), model.Bash("echo "+marker), model.Reply{Text: marker, Cut: true}, model.Reply{Text: marker})
	turn, err := alice.Send(c.Context(), first)
	require.NoError(t, err)
	var last string
	for _, decision := range []string{"Allow", "Allow", "Deny"} {
		last = s.Await("the next call", func(status *v1alpha1.AgentSessionStatus) bool {
			return len(status.PendingApprovals) > 0 && status.PendingApprovals[0].ID != last
		}).PendingApprovals[0].ID
		calls, err := eve.PendingCalls(c.Context())
		require.NoError(t, err)
		require.Len(t, calls, 1)
		assert.Contains(t, calls[0].Input, marker)
		assertHidden()
		code, answer := post(s, "eve", "approvals", fmt.Sprintf(`{"id":%q,"decision":%q,"reason":%q}`, calls[0].ID, decision, marker))
		require.Equal(t, http.StatusOK, code, answer)
	}
	result, err := turn.Wait(c.Context())
	require.NoError(t, err)
	assert.Contains(t, result.Output, marker)
	assert.Equal(t, marker, result.Files[0].Path)
	assert.Equal(t, "alice", storeOf(s).Annotations[v1alpha1.AnnotationOwner])

	quoting := model.Reply{Status: http.StatusInternalServerError, Body: fmt.Sprintf(`{"error":{"message":%q}}`, marker)}
	c.Script("a", quoting)
	c.Script("spare", quoting)
	_, err = alice.Ask(c.Context(), marker)
	require.ErrorContains(t, err, marker)
	s.AwaitCondition(v1alpha1.ConditionProviderAvailable, metav1.ConditionFalse, v1alpha1.ReasonChainExhausted)
	s.AwaitEvent("TurnFailed")
	assertHidden()

	s.Edit(scenario.SwitchTo("broken"))
	s.AwaitStall(v1alpha1.ReasonSetupFailed)
	owner.StallPatience = 0
	_, err = alice.Ask(c.Context(), "Go on.")
	require.ErrorAs(t, err, new(*parley.StalledError))
	assert.ErrorContains(t, err, marker)
	assertHidden()

	memories, err := c.Parley("eve").Memories(c.Context())
	require.NoError(t, err)
	assert.Empty(t, memories)
	assert.False(t, may(c, "eve", c.Namespace, "get parley.dev/agentmemories"))
}

// The routes come from the server's own table, so a new one fails here unless it refuses everyone but members.
func TestEveryRouteOfAPrivateSessionRefusesASecondUser(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	c.Grant("parley-user", "alice")
	s := c.Private("s", "a", "alice", scenario.Suspend(true))
	c.Create(&rbacv1.Role{ObjectMeta: c.Meta("every-route"), Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{live.Group}, Resources: []string{"*"}, Verbs: []string{"*"}},
	}})
	c.MustKubectl("", "create", "rolebinding", "every-route", "--role=every-route", "--user=bob", "--user=ada")
	c.Grant("parley-user", "bob")
	c.Grant("parley-approver", "ada")
	notRefused := map[string][]string{
		"bob": {"POST turns/digest-key"},
		"ada": {"GET approvals", "POST approvals", "POST turns/digest-key"},
	}

	wildcard := regexp.MustCompile(`\{.*\}`)
	for user, want := range notRefused {
		var got []string
		for _, route := range liveapi.SessionRoutes() {
			method, path, _ := strings.Cut(wildcard.ReplaceAllString(route, "a"), " ")
			code, answer := c.Fetch(c.Request(method, s.LivePath(path), nil), user)
			if code != http.StatusForbidden || !strings.Contains(answer, "is private to") {
				got = append(got, route)
			}
		}
		assert.Equal(t, want, got, user)
	}
}

func TestWithdrawingAShareEndsAnOpenStream(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	c.Grant("parley-user", "alice")
	c.Grant("parley-admin", "root")
	bob := c.Grant("parley-user", "bob").Session("s")
	s := c.Private("s", "a", "alice", sharedWith("bob"))
	result, err := bob.Ask(c.Context(), "Hello.")
	require.NoError(t, err)
	assert.Equal(t, "bob", result.By)
	stream := c.Open(c.Request(http.MethodGet, s.LivePath("log?follow=true"), nil), "bob")
	defer stream.Body.Close()
	require.Equal(t, http.StatusOK, stream.StatusCode)

	s.Edit(sharedWith())
	events, err := io.ReadAll(stream.Body)
	require.NoError(t, err)
	assert.Regexp(t, `event: error\ndata: .*is private to.*403`, string(events))
	_, err = bob.PendingCalls(c.Context())
	assert.ErrorContains(t, err, "is private to")
	_, err = c.Parley("root").Session("s").Summary(c.Context())
	assert.NoError(t, err)
}
