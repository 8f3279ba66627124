package budget

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/ledger"
	"parley.dev/parley/internal/protocol/link"
)

// status describes an allocation that has been made.
func (a *allocation) status() v1alpha1.AgentBudgetStatus {
	spec := &a.budget.Spec
	type ranked struct {
		name  string
		spent amount
		used  float64
	}
	var accounts []ranked
	for name, total := range a.accounts {
		entry := ranked{name: name, spent: total.spent}
		for _, l := range a.limits {
			entry.used = max(entry.used, l.used(total.spent))
		}
		if !total.spent.IsZero() {
			accounts = append(accounts, entry)
		}
	}
	slices.SortFunc(accounts, func(x, y ranked) int { return cmp.Or(cmp.Compare(y.used, x.used), cmp.Compare(x.name, y.name)) })

	status := statusWith(a.budget, metav1.ConditionTrue, v1alpha1.ReasonEnforced, "Model calls are held to the budget.", a.now)
	var most amount
	if len(accounts) > 0 {
		most = accounts[0].spent
	}
	status.Spent, status.Left = ledger.FormatAmount(most), leftOf(spec, most)
	status.ResetsAt, status.Grants = &metav1.Time{Time: a.period.end}, a.grants
	if spec.Per != v1alpha1.PerNamespace {
		for _, entry := range accounts[:min(len(accounts), v1alpha1.MaxBudgetAccounts)] {
			status.Accounts = append(status.Accounts, v1alpha1.BudgetAccount{
				Name: entry.name, Spent: ledger.FormatAmount(entry.spent), Left: leftOf(spec, entry.spent),
			})
		}
	}
	return status
}

// statusWith keeps the stored grants, and nothing else that was computed.
func statusWith(
	budget *v1alpha1.AgentBudget, ready metav1.ConditionStatus, reason, message string, now time.Time,
) v1alpha1.AgentBudgetStatus {
	status := v1alpha1.AgentBudgetStatus{
		ObservedGeneration: budget.Generation, Conditions: slices.Clone(budget.Status.Conditions), Grants: budget.Status.Grants,
	}
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: v1alpha1.ConditionReady, Status: ready, Reason: reason, Message: message, ObservedGeneration: budget.Generation,
		LastTransitionTime: metav1.NewTime(now.Truncate(time.Second)),
	})
	return status
}

// refuseAll is the outcome for a budget whose period cannot be known.
func refuseAll(budget *v1alpha1.AgentBudget, reports map[types.UID]*report, now time.Time) outcome {
	message := fmt.Sprintf("AgentBudget %q allows no model call, because its spec.timeZone, %q, is not known. "+
		"Set a name of the IANA database, such as UTC or Europe/Berlin.", budget.Name, budget.Spec.TimeZone)
	result := outcome{
		status: statusWith(budget, metav1.ConditionFalse, v1alpha1.ReasonUnknownTimeZone, message, now), answers: map[types.UID]link.Grant{},
	}
	for uid, r := range reports {
		if r.request != nil {
			result.answers[uid] = link.Grant{Request: r.request.ID, Refusal: message, Until: now.UTC().AddDate(1, 0, 0).Truncate(time.Hour)}
		}
	}
	return result
}

// urgent reports whether a status must be stored at once: it answers a new spec, or a grant was made or given back.
func urgent(stored, next *v1alpha1.AgentBudgetStatus) bool {
	same := func(x, y v1alpha1.BudgetGrant) bool {
		x.Unsettled = y.Unsettled
		return equality.Semantic.DeepEqual(x, y)
	}
	return stored.ObservedGeneration != next.ObservedGeneration || !slices.EqualFunc(stored.Grants, next.Grants, same)
}
