package telemetry

import (
	"testing"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
)

func TestABudgetsGaugeFollowsItsSpendAndGoesWithIt(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	budget := &v1alpha1.AgentBudget{ObjectMeta: c.Meta("b"), Spec: v1alpha1.AgentBudgetSpec{Tokens: 75}}
	c.Create(budget)
	s := c.Session("s", "a")
	for range 4 {
		s.Answer("Fifteen tokens.")
	}
	awaitSums(c, cluster.Manager, sums{"parley_budget_used_ratio": 0.8})
	c.Delete(budget)
	awaitSums(c, cluster.Manager, sums{"parley_budget_used_ratio": 0})
}
