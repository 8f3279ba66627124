package spend

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"parley.dev/parley/api/v1alpha1"
)

// Allowance is one cap of a budget: the namespace's, the caller's or an Agent's.
type Allowance struct {
	Budget string                `json:"budget"`
	Period v1alpha1.BudgetPeriod `json:"period"`
	Per    v1alpha1.BudgetScope  `json:"per"`
	// Account is the user or the Agent that has this cap. Agents are those that the budget is limited to.
	Account string          `json:"account,omitempty"`
	Agents  []string        `json:"agents,omitempty"`
	Cap     v1alpha1.Amount `json:"cap"`
	// Spent and Left are empty if the budget's status does not tell.
	Spent    v1alpha1.Amount `json:"spent,omitzero"`
	Left     v1alpha1.Amount `json:"left,omitzero"`
	ResetsAt time.Time       `json:"resetsAt,omitzero"`
	// Problem says why the budget is not Ready.
	Problem string `json:"problem,omitempty"`
}

// Allowances returns the caps that apply to a user's turns.
func Allowances(budgets []v1alpha1.AgentBudget, user string) []Allowance {
	allowances := []Allowance{}
	for i := range budgets {
		budget := &budgets[i]
		allowance := Allowance{
			Budget: budget.Name, Period: budget.Spec.Period, Per: budget.Spec.Per, Agents: budget.Spec.Agents, Cap: capOf(&budget.Spec),
		}
		if resetsAt := budget.Status.ResetsAt; resetsAt != nil {
			allowance.ResetsAt = resetsAt.UTC()
		}
		if meta.IsStatusConditionFalse(budget.Status.Conditions, v1alpha1.ConditionReady) {
			allowance.Problem = meta.FindStatusCondition(budget.Status.Conditions, v1alpha1.ConditionReady).Message
		}
		for _, account := range accountsOf(budget, user) {
			allowance.Account, allowance.Spent, allowance.Left = account.Name, account.Spent, account.Left
			allowances = append(allowances, allowance)
		}
	}
	return allowances
}

func capOf(spec *v1alpha1.AgentBudgetSpec) v1alpha1.Amount {
	amount := v1alpha1.Amount{Cost: spec.Cost}
	if spec.Tokens > 0 {
		amount.Tokens = &spec.Tokens
	}
	return amount
}

// accountsOf returns at least one account, so that a budget is shown before anything has been spent under it.
func accountsOf(budget *v1alpha1.AgentBudget, user string) []v1alpha1.BudgetAccount {
	status := &budget.Status
	if budget.Spec.Per == v1alpha1.PerAgent && len(status.Accounts) > 0 {
		return status.Accounts
	}
	if budget.Spec.Per != v1alpha1.PerUser {
		return []v1alpha1.BudgetAccount{{Spent: status.Spent, Left: status.Left}}
	}
	if at := slices.IndexFunc(status.Accounts, func(account v1alpha1.BudgetAccount) bool { return account.Name == user }); at >= 0 {
		return status.Accounts[at : at+1]
	}
	// A full list may have left the user out.
	if status.ResetsAt == nil || len(status.Accounts) >= v1alpha1.MaxBudgetAccounts {
		return []v1alpha1.BudgetAccount{{Name: user}}
	}
	return []v1alpha1.BudgetAccount{{Name: user, Spent: v1alpha1.Amount{Cost: "0", Tokens: new(int64(0))}, Left: capOf(&budget.Spec)}}
}

// AllowanceTable returns a header, and a row for each cap on cost or on tokens. It is empty if there is no allowance.
func AllowanceTable(allowances []Allowance) [][]string {
	if len(allowances) == 0 {
		return nil
	}
	rows := [][]string{{"BUDGET", "PERIOD", "PER", "ACCOUNT", "AGENTS", "UNIT", "CAP", "SPENT", "LEFT", "RESETS"}}
	for i := range allowances {
		a := &allowances[i]
		resets := a.Problem
		if resets == "" && !a.ResetsAt.IsZero() {
			resets = a.ResetsAt.Format(time.RFC3339)
		}
		add := func(unit, limit, spent, left string) {
			if limit != "" {
				agents := cmp.Or(strings.Join(a.Agents, ","), "(all)")
				rows = append(rows, []string{a.Budget, string(a.Period), string(a.Per), a.Account, agents, unit, limit, spent, left, resets})
			}
		}
		add("cost", a.Cap.Cost, a.Spent.Cost, a.Left.Cost)
		add("tokens", tokens(a.Cap), tokens(a.Spent), tokens(a.Left))
	}
	return rows
}

func tokens(amount v1alpha1.Amount) string {
	if amount.Tokens == nil {
		return ""
	}
	return strconv.FormatInt(*amount.Tokens, 10)
}
