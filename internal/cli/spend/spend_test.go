package spend

import (
	"encoding/csv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
)

func record(day, user, cost string) v1alpha1.AgentUsage {
	return v1alpha1.AgentUsage{
		Day: day, Spender: v1alpha1.Spender{User: user}, Usage: v1alpha1.Usage{ModelCalls: 1, TotalTokens: 5, Cost: cost},
	}
}

func TestSumsAreExactAndInOrder(t *testing.T) {
	records := []v1alpha1.AgentUsage{
		record("2026-01-01", "ada", "0.1"), record("2026-01-02", "ada", "0.2"), record("2026-01-02", "", "999999999.000000000001"),
	}
	report, err := Sum(records, ByUser, time.Time{})
	require.NoError(t, err)
	assert.Equal(t, [][]string{
		{"(unknown)", "1", "0", "0", "0", "5", "999999999.000000000001"},
		{"ada", "2", "0", "0", "0", "10", "0.3"},
		{"(total)", "3", "0", "0", "0", "15", "999999999.300000000001"},
	}, report.Table()[1:])

	report, err = Sum(records, ByDay, time.Time{})
	require.NoError(t, err)
	assert.Equal(t, "2026-01-01", report.Rows[0].Key)
}

func TestCSVKeepsANameAsText(t *testing.T) {
	const spaced = " =1"
	for name, want := range map[string]string{
		"ada": "ada", "": "", "=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@x": "'@x", spaced: "' =1", "\t=1": "'␉=1", "＝1": "'＝1",
		"007": "'007", `a",=1`: `a",=1`, "a\r\n=1": "a␍␊=1", "a;=1": "a;=1",
	} {
		report, err := Sum([]v1alpha1.AgentUsage{record("2026-01-01", name, "1.5")}, ByUser, time.Time{})
		require.NoError(t, err)
		var out strings.Builder
		require.NoError(t, report.WriteCSV(&out))
		assert.Contains(t, out.String(), "\n\"", "the name is quoted")
		rows, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
		require.NoError(t, err)
		assert.Equal(t, [][]string{{want, "1", "0", "0", "0", "5", "1.5"}}, rows[1:])
	}
}

func TestABudgetPerUserShowsTheCallersOwnAccount(t *testing.T) {
	budget := v1alpha1.AgentBudget{Spec: v1alpha1.AgentBudgetSpec{Per: v1alpha1.PerUser, Cost: "10"}}
	budget.Status.ResetsAt = new(metav1.Now())
	budget.Status.Accounts = []v1alpha1.BudgetAccount{{Name: "ada", Spent: v1alpha1.Amount{Cost: "4"}, Left: v1alpha1.Amount{Cost: "6"}}}
	shownTo := func(user string) []string {
		return AllowanceTable(Allowances([]v1alpha1.AgentBudget{budget}, user))[1][3:9]
	}
	assert.Equal(t, []string{"ada", "(all)", "cost", "10", "4", "6"}, shownTo("ada"))
	assert.Equal(t, []string{"bob", "(all)", "cost", "10", "0", "10"}, shownTo("bob"))
	budget.Status.Accounts = make([]v1alpha1.BudgetAccount, v1alpha1.MaxBudgetAccounts)
	assert.Equal(t, []string{"bob", "(all)", "cost", "10", "", ""}, shownTo("bob"))
}
