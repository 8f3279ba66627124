package client

import (
	"context"
	"net/http"
	"time"

	"parley.dev/parley/api/v1alpha1"
)

// Usage returns the ledger's records of the namespace, oldest day first, from the UTC day that since is in.
// The zero time returns them all. It leaves out each record's sources, which only the manager needs.
func (c *Client) Usage(ctx context.Context, since time.Time) (records []v1alpha1.AgentUsage, err error) {
	var selector string
	if since.After(time.Unix(0, 0)) {
		selector = v1alpha1.LabelDay + ">" + since.UTC().AddDate(0, 0, -1).Format(v1alpha1.LabelDayLayout)
	}
	for next, more := "", true; more; more = next != "" {
		request := c.request(http.MethodGet, "agentusages").Param("labelSelector", selector).Param("limit", "500").Param("continue", next)
		page, err := into[v1alpha1.AgentUsageList](ctx, request, "AgentUsageList")
		if err != nil {
			return nil, err
		}
		for _, record := range page.Items {
			record.Sources, record.ManagedFields = nil, nil
			records = append(records, record)
		}
		next = page.Continue
	}
	return records, nil
}

// Budgets lists the AgentBudgets.
func (c *Client) Budgets(ctx context.Context) (*v1alpha1.AgentBudgetList, error) {
	return into[v1alpha1.AgentBudgetList](ctx, c.request(http.MethodGet, "agentbudgets"), "AgentBudgetList")
}
