package telemetry

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
	"parley.dev/parley/test/localcluster"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

func TestTurnsTokensAndCostAreCountedForTheProviderThatHadThem(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace, providers(c, "first", "second"))
	c.Script("first", model.Reply{Text: "One.", Usage: &model.Usage{Input: 100, Cached: 60, Output: 7}}, throttled)
	c.Script("second", model.Reply{Text: "Two."}, throttled)
	s := c.Session("s", "a")
	s.Answer("One.")
	s.Answer("Two.")
	require.Equal(t, v1alpha1.StopProviderError, s.Ask("Three.").StopReason)

	awaitSums(c, cluster.Manager, sums{
		"parley_turns_total agent=a stop_reason=Done":               2,
		"parley_turns_total agent=a stop_reason=ProviderError":      1,
		"parley_turn_duration_seconds_count":                        3,
		"parley_model_calls_total outcome=OK":                       2,
		"parley_model_calls_total provider=first outcome=RateLimit": 1,
		"parley_time_to_first_token_seconds_count provider=first":   1,
		"parley_fallbacks_total provider=first":                     1,
		"parley_fallbacks_total provider=second":                    0,
		"parley_tokens_total provider=first type=input":             40,
		"parley_tokens_total provider=first type=cache_read":        60,
		"parley_tokens_total provider=first type=output":            7,
		"parley_cost_total model=" + c.Provider("first").Model:      114,
		"parley_cost_total provider=second":                         20,
		"parley_tokens_total":                                       float64(s.Get().Status.Usage.TotalTokens),
	})
}

func TestGaugesFollowTheSessions(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("asks", func(a *agentSpec) { a.Permissions = v1alpha1.PermissionsAsk })
	c.Agent("hangs", scenario.NoWorkspace, func(a *agentSpec) { a.Breaker.Threshold, a.Providers[0].StaleTimeout = new(int32(1)), second })
	c.Script("hangs", c.Held("never"))
	asking, hung, lost := c.Session("asking", "asks", scenario.Turn("one", "run: true")), c.Session("hung",
		"hangs", scenario.Turn("one", "Go.")), c.Session("lost", "absent")
	awaitSums(c, cluster.Manager, sums{
		"parley_sessions": 3, "parley_sessions_awake": 2,
		"parley_sessions agent=asks phase=AwaitingApproval": 1, "parley_approvals_waiting agent=asks": 1,
		"parley_sessions agent=hangs phase=Idle": 1, "parley_breakers_open agent=hangs": 1,
		"parley_sessions agent= phase=Pending": 1, "parley_sessions_stalled agent= reason=AgentNotFound": 1,
	})

	// With no pod, it is the manager that ends the turn.
	asking.Edit(func(spec *sessionSpec) { spec.IdleTimeout = second })
	c.Until("the pod to go", func() bool { return len(asking.Pods()) == 0 })
	asking.Edit(closing)
	hung.Edit(closing)
	c.Delete(lost.Get())
	awaitSums(c, cluster.Manager, sums{
		"parley_sessions": 2, "parley_sessions phase=Closed": 2,
		"parley_turns_total agent=asks stop_reason=Cancelled": 1, "parley_turns_total": 2,
		"parley_sessions_awake": 0, "parley_approvals_waiting": 0, "parley_breakers_open": 0, "parley_sessions_stalled": 0,
	})
}

func TestMoreSessionsMakeNoMoreSeries(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace, providers(c, "a"))
	seriesWith := func(first, last int) (series []string) {
		for i := first; i <= last; i++ {
			c.Session(fmt.Sprint("runs-", i), "a", scenario.Turn(fmt.Sprint("turn-", i), "Go."))
			c.Session(fmt.Sprint("lost-", i), fmt.Sprint("absent-", i))
		}
		awaitSums(c, cluster.Manager, sums{
			"parley_turns_total": float64(last), "parley_sessions_stalled": float64(last), "parley_sessions phase=Idle": float64(last),
		})
		for _, sample := range scrape(c, cluster.Manager).where("namespace=" + c.Namespace) {
			series = append(series, sample.Metric.String())
		}
		return series
	}
	assert.ElementsMatch(t, seriesWith(1, 1), seriesWith(2, 6))
}

func TestACrashAForkAndAnAdoptedVolumeCountNothingTwice(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace, providers(c, "a"))
	s := c.Session("s", "a", func(spec *sessionSpec) { spec.Storage.RetentionPolicy = v1alpha1.RetentionRetain })
	s.Answer("One.")
	killRunner(s)
	s.Answer("Two.")
	awaitSums(c, cluster.Manager, plainTurns(2))

	_, err := s.Handle().Fork(c.Context(), parley.ImportOptions{Name: "fork"})
	require.NoError(t, err)
	fork := &scenario.Session{Case: c, Name: "fork"}
	fork.Edit(scenario.Turn("three", "Three."))
	fork.Completed("three")
	awaitSums(c, cluster.Manager, plainTurns(3))

	claim := s.Get().Status.ClaimName
	c.Delete(s.Get())
	heir := c.Session("heir", "a", scenario.Turn("four", "Four."), func(spec *sessionSpec) { spec.Storage.ExistingClaimName = claim })
	heir.Completed("four")
	require.EqualValues(t, 3, heir.Get().Status.TurnCount)
	awaitSums(c, cluster.Manager, plainTurns(4))
	for session, turn := range map[*scenario.Session]string{fork: "three", heir: "four"} {
		awaitTrace(session, turn, plainTrace)
		assert.Len(t, collector.of(session), 2)
	}
}

func TestWhatHappenedWhileTheManagerWasAwayIsCountedOnce(t *testing.T) {
	const turns = 30
	c := alone(t)
	c.Agent("a", scenario.NoWorkspace, providers(c, "a"))
	c.Script("a", c.Held("Wait."))
	s := c.Session("s", "a", func(spec *sessionSpec) {
		for i := range turns {
			scenario.Turn(fmt.Sprint("queued-", i), "Go.")(spec)
		}
	})
	s.AwaitTurn(fmt.Sprint("queued-", turns-1), v1alpha1.TurnQueued)
	sleepAway()
	s.Edit(func(spec *sessionSpec) { spec.Turns = nil })
	c.Release("Wait.")
	c.AwaitRequest("a", turns)

	restartAsUsual()
	awaitSums(c, cluster.Manager, plainTurns(turns))
	assert.Less(t, len(s.AwaitPhase(v1alpha1.SessionIdle).Turns), turns)
	c.Until("every trace", func() bool { return len(collector.of(s)) == 2*turns })

	restartAsUsual()
	awaitTrace(s, s.Ask("Once more.").Name, plainTrace)
	awaitSums(c, cluster.Manager, plainTurns(1))
	assert.Len(t, collector.of(s), 2*(turns+1))
}

func TestOnlyTheLeaderCountsAndItsSuccessorGoesOnFromThere(t *testing.T) {
	c := alone(t)
	sleepAway()
	leads := func(m *localcluster.Program) bool { return scrape(c, m).sum("parley_leader") == 1 }
	leader, stopLeader := cluster.Replica(t.Context())
	defer stopLeader()
	c.Until("a leader", func() bool { return leads(leader) })
	standby, stopStandby := cluster.Replica(t.Context())
	defer stopStandby()

	c.Agent("a", scenario.NoWorkspace, providers(c, "a"))
	c.Script("a", model.Reply{Text: "One."}, c.Held("Two."))
	s := c.Session("s", "a")
	s.Answer("One.")
	s.AwaitTurn(s.Send("Two."), v1alpha1.TurnRunning)
	awaitSums(c, leader, plainTurns(1))
	c.Until("the standby's counters", func() bool { return len(scrape(c, standby).where("namespace="+c.Namespace)) > 0 })
	for _, sample := range scrape(c, standby).where("namespace=" + c.Namespace) {
		assert.Regexp(t, "_total$", sample.Metric["__name__"])
		assert.Zero(t, sample.Value, sample)
	}
	assert.False(t, leads(standby))

	stopLeader()
	c.Release("Two.")
	s.Completed("turn-2")
	awaitSums(c, standby, plainTurns(1))
	awaitSums(c, standby, sums{"parley_sessions phase=Idle": 1})
}
