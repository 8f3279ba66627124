package rest

import (
	"cmp"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway/exchange"
)

// defaultUsageDays includes today.
const defaultUsageDays = 30

// What one user spent with one agent and one model on one day.
type usageRecord struct {
	// The date in UTC.
	// +kubebuilder:validation:Format=date
	Day string `json:"day"`
	// The author of the turns, or "" for those with no known author.
	User    string `json:"user"`
	AgentID string `json:"agent_id"`
	Model   string `json:"model"`
	Usage   usage  `json:"usage"`
}

func listUsage(w http.ResponseWriter, r *http.Request, c *client.Client) (err error) {
	since := time.Now().UTC().AddDate(0, 0, 1-defaultUsageDays)
	if text := r.URL.Query().Get("since"); text != "" {
		if since, err = time.Parse(time.DateOnly, text); err != nil {
			return exchange.Invalid("since", "since must be a date such as 2026-01-31, not %.40q", text)
		}
	}
	records, err := c.Usage(r.Context(), since)
	if err != nil {
		return err
	}
	return exchange.Reply(w, http.StatusOK, list[usageRecord]{each(records, func(u *v1alpha1.AgentUsage) usageRecord {
		return usageRecord{Day: u.Day, User: u.User, AgentID: u.Agent, Model: u.Model, Usage: usageOf(&u.Usage)}
	})})
}

// An AgentBudget, and what has been spent of it in its present period.
type budget struct {
	ID       string                `json:"id"`
	Period   v1alpha1.BudgetPeriod `json:"period"`
	TimeZone string                `json:"time_zone"`
	Per      v1alpha1.BudgetScope  `json:"per"`
	// The budget covers only these agents. Without any, it covers all.
	Agents []string `json:"agents,omitempty"`
	Limit  amount   `json:"limit"`
	Spent  amount   `json:"spent"`
	Left   amount   `json:"left"`
	// For a budget per User or per Agent, the 100 that have used most of their limit, in that order. The budget's own
	// spent and left are then those of the first.
	Accounts []account    `json:"accounts,omitempty"`
	ResetsAt *metav1.Time `json:"resets_at,omitempty"`
	// Why the budget's spec cannot be used.
	Problem string `json:"problem,omitempty"`
}

// A cost and a number of tokens. A limit, and what is left of it, has only those that the budget caps.
type amount struct {
	Cost   cost   `json:"cost,omitempty"`
	Tokens *int64 `json:"tokens,omitempty"`
}

type account struct {
	// A user or an agent, or "" for the turns with no known author.
	Name  string `json:"name"`
	Spent amount `json:"spent"`
	Left  amount `json:"left"`
}

func budgetOf(b *v1alpha1.AgentBudget) budget {
	spec, status := &b.Spec, &b.Status
	document := budget{
		ID: b.Name, Period: spec.Period, TimeZone: spec.TimeZone, Per: spec.Per, Agents: spec.Agents,
		Limit: amount{Cost: spec.Cost}, Spent: amount(status.Spent), Left: amount(status.Left), ResetsAt: status.ResetsAt,
		Accounts: each(status.Accounts, func(a *v1alpha1.BudgetAccount) account { return account{a.Name, amount(a.Spent), amount(a.Left)} }),
	}
	if spec.Tokens > 0 {
		document.Limit.Tokens = &spec.Tokens
	}
	if ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Status == metav1.ConditionFalse {
		document.Problem = cmp.Or(ready.Message, ready.Reason)
	}
	return document
}

func listBudgets(w http.ResponseWriter, r *http.Request, c *client.Client) error {
	budgets, err := c.Budgets(r.Context())
	if err != nil {
		return err
	}
	return exchange.Reply(w, http.StatusOK, list[budget]{each(budgets.Items, budgetOf)})
}
