package session

import (
	"slices"

	"parley.dev/parley/internal/protocol/link"
)

// budgetsFor returns those that cover the agent that the runner has, or the one that it is about to take.
func budgetsFor(seen observation, binding *link.Binding) []link.Budget {
	bound := seen.session.Status.Agent
	return slices.DeleteFunc(slices.Clone(seen.budgets), func(budget link.Budget) bool {
		return (bound == nil || !budget.Covers(bound.Name)) && (binding == nil || !budget.Covers(binding.Identity.Agent))
	})
}
