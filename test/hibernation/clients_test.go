package hibernation

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
	"parley.dev/parley/test/scenario"
)

func TestAWaitReadsFromTheBucketWhatStatusHasDropped(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	s := c.Session("s", "a", scenario.Turn("one", "run: echo kept | tee note"))
	s.Completed("one")
	before := s.Hibernate()
	require.Empty(t, before.Turn("one").Output)

	result, err := s.Handle().Turn("one").Wait(c.Context())
	require.NoError(t, err)
	assert.Equal(t, "kept\n", result.Output)
	require.Len(t, result.Files, 1)
	assert.Contains(t, result.Files[0].Diff, "+kept")
	assert.Equal(t, before.Hibernation, s.Get().Status.Hibernation)
}

func TestASendEndsAsSoonAsItsWakeStalls(t *testing.T) {
	c := suite.Parallel(t)
	s := hibernated(c)
	for _, key := range snapshotKeys(c, s.Get()) {
		require.NoError(t, objects.Delete(c.Context(), key))
	}
	patient := c.Parley("")
	patient.StallPatience = time.Hour
	_, err := patient.Session("s").Send(c.Context(), v1alpha1.Turn{Name: "next", Prompt: "Go."})
	var stall *parley.StalledError
	require.ErrorAs(t, err, &stall)
	assert.Equal(t, v1alpha1.ReasonSnapshotLost, stall.Reason)
}

// gatewayOf returns a function that makes a request which must succeed. One with a body is a POST.
func gatewayOf(c *scenario.Case) func(path, body string) string {
	url, token := c.Gateway()
	return func(path, body string) string {
		c.T.Helper()
		method := http.MethodGet
		if body != "" {
			method = http.MethodPost
		}
		request, err := http.NewRequestWithContext(c.Context(), method, url+"/v1/"+path, strings.NewReader(body))
		require.NoError(c.T, err)
		request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
		response, err := http.DefaultClient.Do(request)
		require.NoError(c.T, err)
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		require.NoError(c.T, err)
		require.Less(c.T, response.StatusCode, http.StatusMultipleChoices, string(answer))
		return string(answer)
	}
}

// leftToHibernate waits for a session that goes to the bucket with no change of its spec.
func leftToHibernate(s *scenario.Session) *v1alpha1.HibernationStatus {
	s.T.Helper()
	s.ForgetReaders()
	return s.AwaitHibernation(v1alpha1.HibernationHibernated).Hibernation
}

func TestTheGatewayShowsAHibernatedSessionAndItsWake(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	api := gatewayOf(c)
	api("sessions", `{"id": "s", "agent_id": "a", "idle_timeout": "1s", "hibernate_after": "0s"}`)
	s := &scenario.Session{Case: c, Name: "s"}
	_, err := s.Handle().Post(c.Context(), v1alpha1.Turn{Name: "one", Prompt: "Hello."})
	require.NoError(t, err)
	before := leftToHibernate(s)

	assert.Contains(t, api("sessions/s", ""), `"hibernated":true`)
	for _, route := range []string{"turns/one", "events", "transcript"} {
		assert.Contains(t, api("sessions/s/"+route, ""), "You said: Hello.", route)
	}
	api("sessions/s/approvals", "")
	assert.Equal(t, before, s.Get().Status.Hibernation)

	listed := make(chan error, 1)
	held := holdAt(s, "GET", volume, func() {
		go func() {
			_, err := s.Handle().ListFiles(c.Context(), "")
			listed <- err
		}()
	})
	c.Until("the progress", func() bool { return strings.Contains(api("sessions/s", ""), `"waking":"Restoring`) })
	held.End()
	assert.NoError(t, <-listed)
}

type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

func TestAnMCPClientReadsAHibernatedResultAndHearsOfTheWake(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	var restoring atomic.Bool
	url, token := c.Gateway()
	transport := &sdk.StreamableClientTransport{Endpoint: url + "/mcp", HTTPClient: &http.Client{Transport: bearer(token)}}
	editor, err := sdk.NewClient(&sdk.Implementation{Name: "editor"}, &sdk.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, n *sdk.ProgressNotificationClientRequest) {
			if strings.HasPrefix(n.Params.Message, "Restoring the session from the bucket") {
				restoring.Store(true)
			}
		},
	}).Connect(c.Context(), transport, nil)
	require.NoError(t, err)
	defer editor.Close()
	call := func(tool string, arguments map[string]any) map[string]any {
		arguments["wait_seconds"] = 240
		result, err := editor.CallTool(c.Context(), &sdk.CallToolParams{Name: tool, Arguments: arguments, Meta: sdk.Meta{"progressToken": "p"}})
		if err != nil {
			return map[string]any{"error": err}
		}
		outcome, _ := result.StructuredContent.(map[string]any)
		return outcome
	}
	first := call("ask_a", map[string]any{"prompt": "run: echo kept | tee note"})
	require.Equal(t, "kept\n", first["answer"], first)
	s := &scenario.Session{Case: c, Name: first["session_id"].(string)}
	before := s.Hibernate().Hibernation
	require.Equal(t, first, call("get_result", map[string]any{"session_id": s.Name, "turn_id": first["turn_id"]}))
	assert.Equal(t, before, s.Get().Status.Hibernation)

	second := make(chan map[string]any, 1)
	held := holdAt(s, "GET", volume, func() {
		go func() { second <- call("ask_a", map[string]any{"session_id": s.Name, "prompt": "run: cat note"}) }()
	})
	c.Until("the progress", restoring.Load)
	held.End()
	assert.Equal(t, "kept\n", (<-second)["answer"])
}

func TestAOneShotResponseGivesUpItsVolumeAndKeepsItsID(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", func(agent *agentSpec) { agent.SessionDefaults.IdleTimeout = &metav1.Duration{Duration: time.Second} })
	api := gatewayOf(c)
	var first struct {
		ID           string
		Conversation struct{ ID string }
	}
	require.NoError(t, json.Unmarshal([]byte(api("responses", `{"model": "a", "input": "Name this chat.", "store": true}`)), &first))
	s := &scenario.Session{Case: c, Name: first.Conversation.ID}
	before := leftToHibernate(s)
	assert.Empty(t, s.Claims())
	assert.Contains(t, api("responses/"+first.ID, ""), "You said: Name this chat.")
	assert.Equal(t, before, s.Get().Status.Hibernation)

	api("responses", `{"input": "Another.", "previous_response_id": "`+first.ID+`"}`)
	assert.Contains(t, c.AwaitRequest("a", 2).Lines(), "user: Name this chat.")
	s.ForgetReaders()
	s.AwaitSleep()
	s.AwaitHibernation("")
	assert.Len(t, s.Claims(), 1, "a session that was continued sleeps on its volume")
}

func TestATriggersSessionHibernatesAsItsTemplateOrItsAgentSays(t *testing.T) {
	t.Parallel()
	soon, late := &metav1.Duration{}, &metav1.Duration{Duration: time.Hour}
	for name, test := range map[string]struct{ template, agent *metav1.Duration }{"template": {soon, late}, "agent": {nil, soon}} {
		t.Run(name, func(t *testing.T) {
			c := suite.Parallel(t)
			c.Agent("a", func(agent *agentSpec) { agent.SessionDefaults.Storage.HibernateAfter = test.agent })
			trigger := c.Trigger("audit", v1alpha1.AgentTriggerSpec{
				Schedule: &v1alpha1.TriggerSchedule{Cron: "0 0 29 2 *"}, Prompt: "Audit.",
				Session: v1alpha1.SessionTemplate{
					AgentRef: v1alpha1.AgentRef{Name: "a"}, IdleTimeout: &metav1.Duration{Duration: time.Second},
					Storage: v1alpha1.TemplateStorage{HibernateAfter: test.template},
				},
			})
			trigger.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonValid)
			startVerb(c, "trigger", "audit").output()
			run := trigger.AwaitRun(trigger.Runs()[0].Name, v1alpha1.RunSucceeded)
			(&scenario.Session{Case: c, Name: run.Status.Session}).AwaitHibernation(v1alpha1.HibernationHibernated)
		})
	}
}
