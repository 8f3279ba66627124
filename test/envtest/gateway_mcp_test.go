package envtest

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/gateway"
	"parley.dev/parley/internal/gateway/exchange"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

func TestMCPGivesEachUserTheirOwnAgentsAndSessions(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", asksFirst)
	c.Agent("b.c", scenario.NoWorkspace)
	c.MustKubectl("", "annotate", "agent", "a", "kubernetes.io/description=Fixes builds.")
	c.Grant("parley-admin", "ada")
	c.Grant("parley-user", "bob")
	c.Grant("parley-viewer", "eve")
	c.MustKubectl(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: one},
		rules: [{apiGroups: [parley.dev], resources: [agents], resourceNames: [b.c, gone], verbs: [get, use]}]}`, "create", "-f", "-")
	c.MustKubectl("", "create", "rolebinding", "one", "--role=one", "--user=eve", "--user=kim")
	ada, bob, eve := mcpAs(c, "ada", ""), mcpAs(c, "bob", mcpHandshakeVersion), mcpAs(c, "eve", "")

	listed, err := ada.client.ListTools(c.Context(), nil)
	require.NoError(t, err)
	assert.Equal(t, "private", listed.CacheScope)
	assert.Contains(t, listed.Tools[0].Description, "Fixes builds.")
	assert.Equal(t, []string{"ask_a", "ask_b_c", "cancel_task", "get_result"}, bob.tools())
	c.Until("the role to take effect", func() bool { return len(eve.tools()) > 2 })
	assert.Equal(t, []string{"ask_b_c", "cancel_task", "get_result"}, eve.tools())
	assert.Equal(t, eve.tools(), mcpAs(c, "kim", "").tools(), "kim may not list Agents")
	_, err = eve.try(c.Context(), "ask_a", `{"prompt":"Go."}`)
	require.ErrorContains(t, err, "unknown tool")
	eve.refuses("ask_b_c", `{"prompt":"Go."}`, "right to post turns")

	first := ada.finish("ask_a", `{"prompt":"Plan the layoffs."}`)
	s, answer := ada.session(first), first.Get("answer").Str
	assert.Contains(t, answer, "You said: Plan the layoffs.")
	assert.Equal(t, fmt.Sprintf("status: completed\nsession_id: %s\nturn_id: %s\n\n%s", s.Name, first.Get("turn_id"), answer), first.text)
	spec := s.Get().Spec
	assert.Equal(t, "ada ada 24h0m0s", fmt.Sprint(spec.Owner, " ", spec.MemoryScope, " ", spec.TTLAfterIdle.Duration))
	inSession := func(prompt string) string { return fmt.Sprintf(`{"session_id":%q,"prompt":%q}`, s.Name, prompt) }

	bob.refuses("ask_a", inSession("What was said?"), "no session")
	bob.refuses("get_result", first.ids(), "no session")
	bob.refuses("cancel_task", first.ids(), "no session")
	ada.refuses("ask_b_c", inSession("Go."), "continue it with ask_a")
	ada.refuses("get_result", fmt.Sprintf(`{"session_id":%q,"turn_id":"never"}`, s.Name), "never")
	c.Session("other", "a", scenario.Suspend(true))
	ada.refuses("ask_a", `{"session_id":"other","prompt":"Go."}`, "begun over MCP")

	// Ada may approve, and her model still cannot.
	waiting := ada.finish("ask_a", inSession("run: echo ran"))
	assert.Equal(t, "awaiting_approval", waiting.Get("status").Str, waiting.text)
	assert.False(t, waiting.isError)
	pending := pendingCall(s, waiting.Get("turn_id").Str)
	assert.NotContains(t, waiting.text+waiting.Raw, pending.ID)
	require.NoError(t, s.Handle().Approve(c.Context(), pending.ID, ""))
	assert.Equal(t, `["completed","ran\n"]`, ada.finish("get_result", waiting.ids()).picks("status,answer"))
	assert.Contains(t, c.AwaitRequest("a", 2).Lines(), "user: Plan the layoffs.")
	assert.Equal(t, 7*24*time.Hour, s.Get().Spec.TTLAfterIdle.Duration)

	c.Script("a", model.Reply{Status: http.StatusBadRequest, Body: `{"error":{"message":"no such model"}}`})
	failed := ada.finish("ask_a", inSession("Fail."))
	assert.True(t, failed.isError)
	assert.Equal(t, `["failed","ProviderError"]`, failed.picks("status,stop_reason"))
	assert.Contains(t, failed.text, "no such model")
	assert.NotContains(t, c.MustKubectl("", "get", "agentsession", s.Name, "-o", "yaml"), "layoffs")
}

func TestAnMCPTaskOutlastsItsCallUnlessThatIsCancelled(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	c.Grant("parley-user", "ada")
	ada, older := mcpAs(c, "ada", ""), mcpAs(c, "ada", mcpHandshakeVersion)

	// Each client has a gateway of its own, so a task is also found through another replica.
	c.Script("a", c.Held("Slow"))
	const slow = `{"prompt":"Take long.","request_id":"r","wait_seconds":240}`
	ada.abandon("ask_a", slow, "Take long.")
	running := older.accepted("ask_a", `{"prompt":"Take long.","request_id":"r","wait_seconds":0}`)
	assert.Contains(t, []string{"working", "queued"}, running.Get("status").Str, running.text)
	s := ada.session(running)
	inSession := func(prompt string) string {
		return fmt.Sprintf(`{"session_id":%q,"prompt":%q,"wait_seconds":240}`, s.Name, prompt)
	}
	fetched := older.start(c.Context(), "get_result", running.ids())
	older.awaitProgress(s.Name + ": working")
	c.Release("Slow")
	assert.Equal(t, running.ids(), older.read(fetched()).ids())
	assert.Equal(t, `["completed","Slow"]`, ada.finish("get_result", running.ids()).picks("status,answer"))
	assert.Equal(t, running.ids(), ada.finish("ask_a", slow).ids())
	assert.Equal(t, []string{"Take long."}, c.Prompts("a"))

	for i, caller := range []mcpCaller{ada, older} {
		prompt := fmt.Sprint("Never mind ", i)
		c.Script("a", c.Held(prompt))
		caller.abandon("ask_a", inSession(prompt), prompt)
		s.Await("the turn to be cancelled", func(got *status) bool {
			return len(got.Turns) == i+2 && got.Turns[i+1].Phase == v1alpha1.TurnCancelled
		})
	}

	// A gateway that stops gives the ids of a task, which goes on.
	callers, err := gateway.SharedToken(c.As("ada"), "token")
	require.NoError(t, err)
	handler, err := gateway.New(gateway.Options{Callers: callers, Namespace: c.Namespace})
	require.NoError(t, err)
	life, stop := context.WithCancelCause(c.Context())
	stopping := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler.ServeHTTP(w, r.WithContext(life))
	}))
	t.Cleanup(stopping.Close)
	last := connectMCP(c, stopping.URL, "token", "")
	c.Script("a", c.Held("Cut"))
	answer := last.start(c.Context(), "ask_a", inSession("Outlive the gateway."))
	last.awaitProgress(s.Name + ": working")
	stop(&exchange.Error{Message: "the gateway is stopping"})
	cut := last.read(answer())
	assert.Equal(t, "working", cut.Get("status").Str, cut.text)
	stopped := ada.call("cancel_task", cut.ids())
	assert.False(t, stopped.isError, stopped.text)
	reread := ada.finish("get_result", cut.ids())
	assert.True(t, reread.isError)
	assert.Equal(t, `["cancelled","Cancelled"]`, reread.picks("status,stop_reason"))
}

func TestASharedGatewaysMCPSessionHasNoOwnerAndAStallIsAToolError(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	c.Agent("keyless", scenario.NoWorkspace, scenario.KeyFrom("missing"))
	url, token := c.SharedGatewayAs("")
	m := connectMCP(c, url, token, "")
	done := m.finish("ask_a", `{"prompt":"Go."}`)
	assert.Equal(t, "completed", done.Get("status").Str, done.text)
	spec := m.session(done).Get().Spec
	assert.Empty(t, spec.Owner+spec.MemoryScope)
	assert.Empty(t, spec.Turns)

	stalled := m.finish("ask_keyless", `{"prompt":"Go."}`)
	assert.True(t, stalled.isError)
	assert.Contains(t, stalled.text, v1alpha1.ReasonKeyMissing)
}

func TestAgentsCallEachOtherOverMCPToABoundedDepth(t *testing.T) {
	c := suite.Parallel(t)
	c.Grant("parley-user", "robot")
	url, token := c.GatewayAs("robot")
	c.SetKey("gateway", "Bearer "+token)
	for from, to := range map[string]string{"a": "b", "b": "a"} {
		c.Agent(from, scenario.NoWorkspace, fields(t, fmt.Sprintf(
			"tools: {mcpServers: [{name: team, url: '%s/mcp', headers: [{name: Authorization, secretRef: {name: gateway, key: key}}]}]}", url)))
		// Each turn of the cycle hands the task on, and then repeats the tool's result.
		for depth := range 4 {
			require.NoError(t, c.Model.Add(c.Context(), model.Script{
				Model: c.Provider(from).Model, Contains: fmt.Sprint("Level ", depth),
				Replies: []model.Reply{using("mcp__team__ask_"+to, fmt.Sprintf(`{"prompt":"Level %d","wait_seconds":240}`, depth+1))},
			}))
		}
	}
	root := c.Session("root", "a")
	turn := root.Completed(root.Send("Level 0"))
	assert.Empty(t, turn.Warnings)
	assert.Contains(t, turn.Output, "only 3 deep")
	chain := regexp.MustCompile(`status: completed\nsession_id: (\S+)\nturn_id: (\S+)`).FindAllStringSubmatch(turn.Output, -1)
	require.Len(t, chain, 3, turn.Output)
	sessions, err := c.Parley("").Sessions(c.Context())
	require.NoError(t, err)
	assert.Len(t, sessions.Items, 4)
	child := (&scenario.Session{Case: c, Name: chain[0][1]}).Get()
	assert.Equal(t, "robot", child.Spec.Owner)
	assert.Empty(t, child.Spec.MemoryScope)

	c.Script("a", using("mcp__team__ask_b", fmt.Sprintf(`{"session_id":%q,"prompt":"Go on.","wait_seconds":240}`, child.Name)))
	assert.Contains(t, root.Answer("Continue it."), "You said: Go on.")
	// The token is the same, but another session began this one.
	c.Script("a", using("mcp__team__get_result", fmt.Sprintf(`{"session_id":%q,"turn_id":%q}`, chain[1][1], chain[1][2])))
	assert.Contains(t, root.Answer("Read another's."), "no session")
}

func TestTheTypeScriptMCPClientGetsAnAnswerAndCancelsATask(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	c.Script("a", model.Reply{Text: "Hi."}, c.Held("Never"))
	url, token := c.Gateway()
	installed, err := filepath.Abs("../../bin/mcp-reference")
	require.NoError(t, err)
	var output growing
	node := exec.CommandContext(c.Context(), installed+"/node", "node/mcp-client.mjs", installed, url+"/mcp", token)
	node.Stdout, node.Stderr = &output, &output
	input, err := node.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, node.Start(), "run hack/mcp-reference.sh")

	c.Until("the client to cancel or fail", func() bool { return strings.Contains(output.String(), "Error") })
	match := regexp.MustCompile(`^Hi\.\nTurn (\S+) of session (\S+): working\n`).FindStringSubmatch(output.String())
	require.NotNil(t, match, output.String())
	(&scenario.Session{Case: c, Name: match[2]}).AwaitTurn(match[1], v1alpha1.TurnCancelled)
	require.NoError(t, input.Close())
	require.NoError(t, node.Wait(), output.String())
}
