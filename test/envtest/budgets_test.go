package envtest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

// tokensPerCall is what the scripted model reports.
const tokensPerCall = 15

// costsOnePerToken makes a cost easy to read.
func costsOnePerToken(agent *agentSpec) {
	agent.Providers[0].Price = &v1alpha1.Price{InputPerMillion: "1000000", OutputPerMillion: "1000000"}
}

func awaitBudget(c *scenario.Case, what string, holds func(*v1alpha1.AgentBudgetStatus) bool) {
	c.T.Helper()
	c.Until(what, func() bool {
		var budget v1alpha1.AgentBudget
		return c.Exists("b", &budget) && budget.Status.ObservedGeneration == budget.Generation && holds(&budget.Status)
	})
}

// setBudget creates or replaces the budget b, and waits for the manager to see it.
func setBudget(c *scenario.Case, spec v1alpha1.AgentBudgetSpec) {
	c.T.Helper()
	if c.Exists("b", &v1alpha1.AgentBudget{}) {
		require.NoError(c.T, scenario.Update(c, "b", func(budget *v1alpha1.AgentBudget) { budget.Spec = spec }))
	} else {
		c.Create(&v1alpha1.AgentBudget{ObjectMeta: c.Meta("b"), Spec: spec})
	}
	awaitBudget(c, "the budget's status", func(*v1alpha1.AgentBudgetStatus) bool { return true })
}

// awaitLedger waits until the ledger has a number of calls, and returns them by user.
func awaitLedger(c *scenario.Case, calls int) (byUser map[string]int) {
	c.T.Helper()
	c.Until(fmt.Sprintf("%d calls in the ledger", calls), func() bool {
		records, err := c.Parley("").Usage(c.Context(), time.Now().Add(-time.Hour))
		require.NoError(c.T, err)
		total := 0
		byUser = map[string]int{}
		for _, record := range records {
			total += int(record.Usage.ModelCalls)
			byUser[record.User] += int(record.Usage.ModelCalls)
		}
		return total >= calls
	})
	return byUser
}

func TestTheLedgerCountsDeletedSessionsAndNoInheritedCalls(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	_, err := c.Parley("").Run(c.Context(), "a", "Hello.")
	require.NoError(t, err)

	ann := c.Grant("parley-user", "ann")
	c.Private("original", "a", "ann")
	_, err = ann.Session("original").Ask(c.Context(), "One.")
	require.NoError(t, err)
	fork, err := ann.Session("original").Fork(c.Context(), parley.ImportOptions{})
	require.NoError(t, err)
	_, err = fork.Ask(c.Context(), "Two.")
	require.NoError(t, err)

	bob := c.Grant("parley-user", "bob")
	cut := c.Private("cut", "a", "bob")
	c.Script("a", c.Held("Never finished."))
	_, err = bob.Session("cut").Send(c.Context(), v1alpha1.Turn{Prompt: "Go on."})
	require.NoError(t, err)
	c.AwaitRequest("a", 4)
	require.NoError(t, bob.Session(cut.Name).Delete(c.Context()))

	old := c.Session("old", "a", func(spec *sessionSpec) { spec.Storage.RetentionPolicy = v1alpha1.RetentionRetain })
	old.Answer("Three.")
	claim := old.Get().Status.ClaimName
	c.Delete(old.Get())
	heir := c.Session("heir", "a", scenario.Turn("own", "Four."), func(spec *sessionSpec) { spec.Storage.ExistingClaimName = claim })
	heir.Completed("own")
	assert.EqualValues(t, 2, heir.Get().Status.Usage.ModelCalls)

	caller, err := c.Parley("").WhoAmI(c.Context())
	require.NoError(t, err)
	assert.Equal(t, map[string]int{caller: 1, "ann": 2, "bob": 1, "": 2}, awaitLedger(c, 6))
	assert.Regexp(t, `^NAME +DAY +USER +AGENT +MODEL +CALLS +TOKENS +COST\n(?s:.*) ann +a +\S+ +2 +30 +0\n`,
		c.MustKubectl("", "get", "agentusages"))
	later, err := c.Parley("").Usage(c.Context(), time.Now().Add(25*time.Hour))
	require.NoError(t, err)
	assert.Empty(t, later)

	setBudget(c, v1alpha1.AgentBudgetSpec{Tokens: 100, Per: v1alpha1.PerUser})
	p := withPlugin(c)
	table := p.ok("usage", "--by", "user", "--since", "7d", "--as", "ann")
	assert.Regexp(t, `^USER +CALLS +INPUT +CACHED +OUTPUT +TOKENS +COST\n(?s:.*)ann +2 +20 +0 +10 +30 +0\n(?s:.*)\(total\) +6 `, table)
	assert.Regexp(t, `\nb +Month +User +ann +\(all\) +tokens +100 +30 +70 +\d{4}-`, table)
	assert.Contains(t, p.ok("usage", "-o", "csv"), "\n\"ann\",2,20,0,10,30,0\n")
	byAgent := gjson.Parse(p.ok("usage", "--by", "agent", "-o", "json"))
	assert.JSONEq(t, `["a",6,"b"]`, byAgent.Get("[rows.0.key,total.modelCalls,budgets.0.budget]").Raw)
	assert.Contains(t, p.fails(2, "usage", "--since", "12h"), "the ledger counts whole days")
}

func TestABudgetReachesARunningTurnAndCountsWhatCameBefore(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", costsOnePerToken)
	c.Agent("unpriced", scenario.NoWorkspace)
	s := c.Session("s", "a")
	s.Answer("Before the budget.")
	held := model.Bash("true")
	held.Gate = c.Held("the call").Gate
	c.Script("a", held)
	turn := s.Send("Two calls.")
	c.AwaitRequest("a", 2)
	setBudget(c, v1alpha1.AgentBudgetSpec{Cost: "30", Per: v1alpha1.PerUser})
	// Status shows a new generation only once the runner has answered it, and so has heard of the budget too.
	s.Edit(func(spec *sessionSpec) { spec.IdleTimeout = duration(time.Hour) })
	s.AwaitTurn(turn, v1alpha1.TurnRunning)
	c.Release("the call")
	ended := s.Finished(turn)
	assert.Equal(t, v1alpha1.StopBudgetExceeded, ended.StopReason)
	assert.Regexp(t, `AgentBudget "b" is spent .* resets at \d{4}-\d\d-01T00:00:00Z`, ended.Message)
	assert.Len(t, c.Requests("a"), 2)
	awaitBudget(c, "the spend", func(b *v1alpha1.AgentBudgetStatus) bool { return b.Spent.Cost == "30" })
	assert.Regexp(t, `^NAME +PERIOD +PER +SPENT +LEFT .*RESETS.*\nb +Month +User +30 +0 +30 +\d{4}-`, c.MustKubectl("", "get", "agentbudgets"))

	c.Grant("parley-user", "ann")
	c.Private("anns", "a", "ann")
	_, err := c.Parley("ann").Session("anns").Ask(c.Context(), "I have a cap of my own.")
	require.NoError(t, err)

	setBudget(c, v1alpha1.AgentBudgetSpec{Cost: "1000"})
	s.Answer("After a raise.")
	seenAs(c, "Healthy", "held to the budget", "Current", "get", "agentbudget", "b")
	assert.Contains(t, c.Session("free", "unpriced").Ask("Hello.").Message, `provider "unpriced" has no price`)
	assert.Empty(t, c.Requests("unpriced"))

	setBudget(c, v1alpha1.AgentBudgetSpec{Cost: "1000", TimeZone: "Europe/Atlantis"})
	assert.Contains(t, s.Ask("When is midnight?").Message, `"Europe/Atlantis", is not known`)
	seenAs(c, "Degraded", "spec.timeZone", "Failed", "get", "agentbudget", "b")
}

func TestChildrenFlushesAndACLIsCallsAreHeldToABudget(t *testing.T) {
	c := suite.Parallel(t)
	remembering(c, "a", "flushMinTurns: 1", mayDelegate(t))
	c.Agent("cli", c.Harness(v1alpha1.HarnessCodex))
	setBudget(c, v1alpha1.AgentBudgetSpec{Tokens: 3 * tokensPerCall, Per: v1alpha1.PerAgent})

	cli := c.Session("cli", "cli")
	c.Script("cli", model.Bash("echo 1"), model.Bash("echo 2"), model.Bash("echo 3"))
	assert.Contains(t, cli.Ask("Go.").Message, `is spent for agent "cli"`)
	assert.Len(t, c.Requests("cli"), 3)

	s := c.Session("s", "a")
	turn := s.Finished(startDelegating(s, `{"subtasks":[{"prompt":"One."},{"prompt":"Two."},{"prompt":"Three."},{"prompt":"Four."}]}`))
	assert.Equal(t, v1alpha1.StopBudgetExceeded, turn.StopReason)
	s.Edit(scenario.Suspend(true))
	assert.Contains(t, s.AwaitEvent("MemoryFlushFailed").Message, `AgentBudget "b" is spent`)
	assert.Len(t, c.Requests("a"), 3)
	assert.Len(t, childRequests(c, ""), 2)
}

func TestFiftySessionsShareABudgetWhileManagersAreKilled(t *testing.T) {
	const sessions, affordable = 50, 300
	c := suite.Alone(t)
	c.Agent("a", scenario.NoWorkspace, costsOnePerToken)
	setBudget(c, v1alpha1.AgentBudgetSpec{Cost: fmt.Sprint(affordable * tokensPerCall)})
	// Each reply calls a tool that does not exist, so a turn goes on until the budget ends it.
	all := make([]*scenario.Session, sessions)
	for i := range all {
		var replies []model.Reply
		for n := range affordable {
			replies = append(replies, model.Reply{Calls: []model.Call{{Name: fmt.Sprint("tool", n), Arguments: "{}"}}})
		}
		name := fmt.Sprint("s", i)
		scripted(c, "a", model.Script{Contains: "<" + name + ">", Replies: replies})
		all[i] = c.Session(name, "a", func(spec *sessionSpec) { spec.Storage.Type = v1alpha1.StorageEphemeral })
	}
	for _, s := range all {
		s.AwaitBound()
	}
	inParallel(t, sessions, func(i int) error {
		all[i].Edit(scenario.Turn("spend", "<"+all[i].Name+">"))
		return nil
	})
	calls := func() int { return len(cluster.Scripted.Requests(c.Provider("a").Model)) }
	for _, mark := range []int{affordable / 4, affordable / 2, affordable * 9 / 10} {
		c.Until("the sessions to spend", func() bool { return calls() >= mark })
		c.Until("a manager to kill", cluster.Manager.Kill)
	}
	for _, s := range all {
		ended := s.Finished("spend")
		require.True(t, strings.HasPrefix(ended.Message, `AgentBudget "b" is spent`), ended.Message)
	}

	made := calls()
	t.Logf("%d calls were made where the budget had room for %d", made, affordable)
	assert.GreaterOrEqual(t, made, affordable)
	assert.LessOrEqual(t, made, affordable+sessions)
	assert.Equal(t, map[string]int{"": made}, awaitLedger(c, made))
	awaitBudget(c, "every grant to be settled", func(b *v1alpha1.AgentBudgetStatus) bool {
		return len(b.Grants) == 0 && b.Spent.Cost == fmt.Sprint(made*tokensPerCall)
	})
}
