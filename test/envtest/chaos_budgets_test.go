package envtest

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
)

// costPerCall is the output that the scripted model reports.
const costPerCall = 5

// costsOnePerOutputToken keeps a call that is cut short, whose input is estimated from its size, from costing more than a whole one.
func costsOnePerOutputToken(agent *agentSpec) {
	agent.Providers[0].Price = &v1alpha1.Price{InputPerMillion: "0", OutputPerMillion: "1000000"}
}

// chaosBudgets has the budget b, which the capped sessions use up during the kills, and a roomy one for each owner.
type chaosBudgets struct {
	*scenario.Case
	sessions, capped []*chaosSession
	spec             v1alpha1.AgentBudgetSpec
	cap              int64
}

func newChaosBudgets(c *scenario.Case, sessions []*chaosSession) *chaosBudgets {
	// The capped sessions make 12 calls before the first kill, and about one for each kill.
	b := &chaosBudgets{Case: c, sessions: sessions, cap: int64(12+*kills/3) * costPerCall}
	// A reset would refill the budget, so it is in a zone where the month has three hours left.
	b.spec = v1alpha1.AgentBudgetSpec{Cost: fmt.Sprint(b.cap), TimeZone: "UTC"}
	if now := time.Now().UTC(); now.Add(3*time.Hour).Month() != now.Month() {
		b.spec.TimeZone = "Asia/Tokyo"
	}
	roomy := v1alpha1.AgentBudgetSpec{Per: v1alpha1.PerUser, Tokens: 1e12, TimeZone: b.spec.TimeZone}
	for _, s := range sessions {
		if s.capped {
			b.capped, b.spec.Agents = append(b.capped, s), append(b.spec.Agents, s.Name, s.Name+"-other")
		}
		if s.owner != "" {
			roomy.Agents = append(roomy.Agents, s.Name, s.Name+"-other")
		}
	}
	c.Create(&v1alpha1.AgentBudget{ObjectMeta: c.Meta("roomy"), Spec: roomy})
	setBudget(c, b.spec)
	return b
}

// spend is a sum of usage.
type spend struct{ calls, tokens, cost int64 }

func (b *chaosBudgets) plus(sum spend, usage v1alpha1.Usage) spend {
	cost, err := strconv.ParseInt(usage.Cost, 10, 64)
	require.NoError(b.T, err)
	return spend{sum.calls + usage.ModelCalls, sum.tokens + usage.TotalTokens, sum.cost + cost}
}

// journalled adds up the turns in the sessions' journals.
func (b *chaosBudgets) journalled(sessions ...*chaosSession) (sum spend) {
	for _, s := range sessions {
		for _, result := range s.results() {
			sum = b.plus(sum, v1alpha1.Usage(result.Usage))
		}
	}
	return sum
}

// auditCap spends what the kills have left of the budget, and checks the overshoot. It then lifts the cap.
func (b *chaosBudgets) auditCap(random *rand.Rand) {
	b.Until("the budget to be spent", func() bool {
		spent := b.journalled(b.capped...).cost >= b.cap
		runRound(b.capped, random)
		return spent
	})
	for _, s := range b.capped {
		assert.Equal(b.T, v1alpha1.StopBudgetExceeded, s.finished[fmt.Sprint("t", s.sent-1)].StopReason, s.Name)
	}
	spent := b.journalled(b.capped...).cost
	b.T.Logf("a budget of %d allowed %d", b.cap, spent)
	assert.Less(b.T, spent, b.cap+int64(len(b.capped))*costPerCall)
	b.spec.Cost = "1000000"
	setBudget(b.Case, b.spec)
}

// auditLedger holds the ledger and both budgets against the journals, and those against the model's own record.
func (b *chaosBudgets) auditLedger() (calls int64) {
	want := map[string]spend{}
	for _, s := range b.sessions {
		own, sum := b.journalled(s), want[s.owner]
		want[s.owner], calls = spend{sum.calls + own.calls, sum.tokens + own.tokens, sum.cost + own.cost}, calls+own.calls
		assert.GreaterOrEqual(b.T, own.calls, int64(len(cluster.Scripted.Requests(s.Provider(s.Name).Model))), "%s missed a call", s.Name)
	}
	awaitLedger(b.Case, int(calls))
	records, err := b.Parley("").Usage(b.Context(), time.Time{})
	require.NoError(b.T, err)
	got := map[string]spend{}
	for _, record := range records {
		got[record.User] = b.plus(got[record.User], record.Usage)
	}
	assert.Equal(b.T, want, got)

	capped := fmt.Sprint(b.journalled(b.capped...).cost)
	awaitBudget(b.Case, "every grant to be settled", func(status *v1alpha1.AgentBudgetStatus) bool {
		return len(status.Grants) == 0 && status.Spent.Cost == capped
	})
	var roomy v1alpha1.AgentBudget
	b.Until("each owner's grants to be settled", func() bool { return b.Exists("roomy", &roomy) && len(roomy.Status.Grants) == 0 })
	require.Len(b.T, roomy.Status.Accounts, 2)
	for _, account := range roomy.Status.Accounts {
		assert.Equal(b.T, want[account.Name].tokens, *account.Spent.Tokens, account.Name)
	}
	return calls
}
