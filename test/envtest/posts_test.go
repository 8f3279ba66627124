package envtest

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

func post(s *scenario.Session, user, route, body string) (code int, answer string) {
	s.T.Helper()
	return s.Fetch(s.Request(http.MethodPost, s.LivePath(route), strings.NewReader(body)), user)
}

func TestAPostedTurnRunsOnceAndIsInStatusWhenItIsAccepted(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	alice := c.Grant("parley-user", "alice")
	s := c.Private("s", "a", "alice")
	c.Script("a", c.Held("Held."))
	turn := v1alpha1.Turn{Name: "one", Prompt: "A secret."}
	inParallel(t, 4, func(int) error {
		_, err := alice.Session("s").Send(c.Context(), turn)
		return err
	})

	got := s.Get()
	assert.Empty(t, got.Spec.Turns)
	assert.True(t, meta.IsStatusConditionFalse(got.Status.Conditions, v1alpha1.ConditionIdle))
	assert.Equal(t, "alice", got.Status.Turn("one").By)
	c.Release("Held.")
	result, err := alice.Session("s").Turn("one").Wait(c.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"A secret.", "Held.", "alice"}, []string{result.Prompt, result.Output, result.By})

	_, err = alice.Session("s").Send(c.Context(), turn)
	require.NoError(t, err)
	_, err = alice.Session("s").Send(c.Context(), v1alpha1.Turn{Name: "one", Prompt: "Another."})
	require.ErrorIs(t, err, parley.ErrNameReused)
	assert.Equal(t, []string{"A secret."}, c.Prompts("a"))

	c.Script("a", model.Reply{Status: http.StatusBadRequest})
	_, err = alice.Session("s").Ask(c.Context(), "Fail.")
	require.ErrorAs(t, err, new(*parley.TurnError))
	s.AwaitCondition(v1alpha1.ConditionSucceeded, metav1.ConditionFalse, string(v1alpha1.StopProviderError))
}

func TestAPostRunsOnTheAgentThatWasJustChosenAndWakesItsSession(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	c.Agent("b", scenario.NoWorkspace)
	s := c.Session("s", "a", idleAfterASecond)
	s.AwaitBound()
	s.AwaitSleep()
	for i := range 10 {
		agent := []string{"b", "a"}[i%2]
		s.Edit(scenario.SwitchTo(agent))
		turn, err := s.Handle().Post(c.Context(), v1alpha1.Turn{Prompt: "Who?"})
		require.NoError(t, err)
		assert.Equal(t, agent, s.Completed(turn.Name()).Agent)
	}

	s.Edit(scenario.Suspend(true))
	_, err := s.Handle().Post(c.Context(), v1alpha1.Turn{Prompt: "Late."})
	require.ErrorIs(t, err, parley.ErrSuspended)
	s.Edit(func(spec *sessionSpec) { spec.Closed = true })
	_, err = s.Handle().Post(c.Context(), v1alpha1.Turn{Prompt: "Late."})
	require.ErrorIs(t, err, parley.ErrClosed)
	assert.Len(t, c.Prompts("a"), 5)
}

func TestAPostKeepsASessionThatIsFallingAsleepToExpire(t *testing.T) {
	c := suite.Parallel(t)
	remembering(c, "a", "flushMinTurns: 1")
	alice := c.Grant("parley-user", "alice").Session("s")
	onFlush(c, "a", c.Held("Flushing."))
	s := c.Private("s", "a", "alice")
	_, err := alice.Ask(c.Context(), "First.")
	require.NoError(t, err)
	s.Edit(func(spec *sessionSpec) { spec.TTLAfterIdle = duration(time.Second) })
	c.AwaitRequest("a", 2)

	result, err := alice.Ask(c.Context(), "Just in time.")
	require.NoError(t, err)
	assert.True(t, result.Completed())
}

func TestASlowStartDoesNotCountAsIdleTimeAgainstAFirstPost(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", func(agent *agentSpec) { agent.Workspace.Setup = []string{"sleep 5"} })
	c.Grant("parley-user", "alice")
	c.Script("a", c.Held("Working."))
	s := c.Private("s", "a", "alice", scenario.Turn("one", "Go."), func(spec *sessionSpec) {
		spec.Storage.Type, spec.IdleTimeout, spec.TTLAfterIdle = v1alpha1.StorageEphemeral, duration(3*time.Second), duration(3*time.Second)
	})
	s.AwaitTurn("one", v1alpha1.TurnRunning)
}

func TestABadPostIsRefusedWithItsCause(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	c.Grant("parley-user", "alice")
	c.Grant("parley-viewer", "viewer")
	s := c.Session("s", "a")
	const good = `{"name":"a","prompt":"Hello."}`
	for _, bad := range []struct{ route, body, want string }{
		{"turns", `{"prompt":"Hello."}`, "422 .*needs a name"},
		{"turns", `{"name":"a/b","prompt":"Hello."}`, "422 .*is no name"},
		{"turns", `{"name":"a","prompt":" "}`, "422 .*prompt is empty"},
		{"turns", `{"name":"a","prompt":"\ud83d"}`, "400 .*surrogate"},
		{"turns", `{"name":"a","Prompt":"Hello."}`, "400 .*unknown field"},
		{"turns", `{"name":"a","prompt":"Hello.","cancel":true}`, "422 .*spec.turns"},
		{"turns", `{"name":"a","prompt":"Hello.","by":"bob"}`, "403 .*your own user name"},
		{"turns", `{"name":"a","prompt":"Hello.","outputSchema":[]}`, "422 .*not a JSON object"},
		{"turns", fmt.Sprintf(`{"name":"a","prompt":%q}`, strings.Repeat("x", 300<<10)), "422 .*limit is 262144"},
		{"turns", good + strings.Repeat(" ", 4<<20), "413 .*4 MiB"},
		{"turns?ifUID=another", good, "404 .*was deleted"},
		{"turns?ifGeneration=9", good, "412 "},
		{"turns?ifTurnCount=9", good, "412 "},
	} {
		code, answer := post(s, "alice", bad.route, bad.body)
		assert.Regexp(t, "^"+bad.want, fmt.Sprint(code, " ", answer))
	}
	code, _ := post(s, "viewer", "turns", good)
	assert.Equal(t, http.StatusForbidden, code)
	assert.Zero(t, s.Get().Status.TurnCount)
}

func TestAPostedTurnCanBeCancelledAndAwaitedAsSoonAsTheLogShowsIt(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	c.Script("a", c.Held("Never done"), c.Held("Never done"), c.Held("Never done"))
	s := c.Session("s", "a")
	s.AwaitBound()
	session := s.Handle()
	post := func(n int) {
		_, _ = session.Post(c.Context(), v1alpha1.Turn{Name: fmt.Sprint("t", n), Prompt: "Hello."}) // the log shows the outcome
	}
	go post(0)
	cancelled := 0
	for event, err := range session.Log(c.Context(), parley.LogOptions{Follow: true}) {
		require.NoError(t, err)
		if event.Type != live.TurnAccepted {
			continue
		}
		outcome := make(chan *live.Turn, 1)
		go func() {
			result, _ := session.Turn(event.Turn).Wait(c.Context()) // a cancelled turn comes with an error
			outcome <- result
		}()
		require.NoError(t, session.Turn(event.Turn).Cancel(c.Context()))
		result := <-outcome
		require.NotNil(t, result)
		assert.EqualValues(t, v1alpha1.StopCancelled, result.StopReason)
		cancelled++
		if cancelled == 3 {
			break
		}
		go post(cancelled)
	}
	assert.Equal(t, 3, cancelled)
}

func TestAPostIsHeldUntilAManagerIsBack(t *testing.T) {
	c := suite.Alone(t)
	c.Agent("a", scenario.NoWorkspace)
	s := c.Session("s", "a")
	s.AwaitBound()
	cluster.Manager.Kill()
	turn, err := s.Handle().Post(c.Context(), v1alpha1.Turn{Prompt: "Hello."})
	require.NoError(t, err)

	s.Completed(turn.Name())
	assert.Equal(t, []string{"Hello."}, c.Prompts("a"))
}

func TestAPostGivesUpOnASessionThatStaysStalled(t *testing.T) {
	c := suite.Parallel(t)
	c.Session("s", "absent")
	client := c.Parley("")
	client.StallPatience = 0
	_, err := client.Session("s").Post(c.Context(), v1alpha1.Turn{Name: "one", Prompt: "Hello."})

	var stalled *parley.StalledError
	require.ErrorAs(t, err, &stalled)
	assert.Equal(t, v1alpha1.ReasonAgentNotFound, stalled.Reason)
}
