package runner

import (
	"fmt"

	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/allowance"
	"parley.dev/parley/internal/runner/journal"
)

func (r *Runner) newAllowance() *allowance.Allowance {
	return &allowance.Allowance{Desired: r.Desired, Changed: r.tasks.wake, Waiting: func(budget string) {
		alert := &journal.Alert{Reason: "BudgetWait", Message: fmt.Sprintf(
			"A model call waits for a share of AgentBudget %q. Other turns hold what is left of it, or the manager is away.", budget)}
		_ = r.journal.Append(journal.For("", alert)...) // the call meets the same fault
	}}
}

// beginSpending charges the model calls that follow as the ledger will: to the author of the last turn that started.
func (r *Runner) beginSpending() {
	r.journal.View(func(state *journal.State) {
		r.allowance.Begin(r.activity.Author(), r.binding.Identity.Agent, state.Usage)
	})
}

// grantRequest must be read before the journal, whose usage then has all that was spent of a grant that is given back.
func (r *Runner) grantRequest() *link.GrantRequest {
	if r.active == nil && r.flush == nil {
		r.allowance.End()
	}
	return r.allowance.Request()
}
