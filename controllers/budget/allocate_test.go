package budget

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/ledger"
	"parley.dev/parley/internal/protocol/link"
)

func TestAPeriodBeginsAtMidnightInItsTimeZone(t *testing.T) {
	for _, c := range []struct{ period, zone, now, start, end string }{
		{"Day", "Asia/Kathmandu", "2030-03-10T18:15:00Z", "2030-03-11T00:00:00+05:45", "2030-03-12T00:00:00+05:45"},
		{"Week", "UTC", "2030-03-10T23:59:59Z", "2030-03-04T00:00:00Z", "2030-03-11T00:00:00Z"},
		{"Week", "UTC", "2030-01-01T00:00:00Z", "2029-12-31T00:00:00Z", "2030-01-07T00:00:00Z"},
		{"Month", "America/New_York", "2024-04-01T03:00:00Z", "2024-03-01T00:00:00-05:00", "2024-04-01T00:00:00-04:00"},
		{"Day", "America/Santiago", "2024-09-08T03:30:00Z", "2024-09-07T00:00:00-04:00", "2024-09-08T01:00:00-03:00"},
	} {
		now, err := time.Parse(time.RFC3339, c.now)
		require.NoError(t, err)
		p, err := periodAt(&v1alpha1.AgentBudgetSpec{Period: v1alpha1.BudgetPeriod(c.period), TimeZone: c.zone}, now)
		require.NoError(t, err)
		assert.Equal(t, []string{c.start, c.end}, []string{p.start.Format(time.RFC3339), p.end.Format(time.RFC3339)})
	}
	for _, zone := range []string{"Mars/Olympus", "Local", "../UTC"} {
		_, err := periodAt(&v1alpha1.AgentBudgetSpec{TimeZone: zone}, time.Now())
		assert.Error(t, err, zone)
	}
}

func tokens(n int64) amount { return amount{Tokens: n} }

// allocationOf has a cap of 1,000 tokens a day.
func allocationOf(per v1alpha1.BudgetScope, spent map[v1alpha1.Spender]amount) *allocation {
	start := time.Date(2030, 3, 10, 0, 0, 0, 0, time.UTC)
	return &allocation{
		budget: &v1alpha1.AgentBudget{ObjectMeta: metav1.ObjectMeta{Name: "b"}, Spec: v1alpha1.AgentBudgetSpec{Per: per, Tokens: 1000}},
		period: period{start, start.AddDate(0, 0, 1)}, now: start.Add(time.Hour), reports: map[types.UID]*report{},
		snapshot: ledger.Snapshot{Spent: spent, Sessions: map[types.UID]ledger.Session{}},
	}
}

func (a *allocation) ask(uid types.UID, user string, shortfall link.Shortfall) {
	a.snapshot.Sessions[uid] = ledger.Session{Running: true}
	a.reports[uid] = &report{request: &link.GrantRequest{ID: "r", User: user, Agent: "a", Shortfall: &shortfall}}
}

func TestEachUserHasACapAndUnknownAuthorsShareOne(t *testing.T) {
	a := allocationOf(v1alpha1.PerUser, map[v1alpha1.Spender]amount{
		{Agent: "a"}: tokens(600), {Agent: "b"}: tokens(400), {User: "ann", Agent: "a"}: tokens(100), {User: "ann", Agent: "c"}: tokens(5000),
	})
	a.budget.Spec.Agents = []string{"a", "b"}
	a.ask("unknown", "", link.Shortfall{})
	a.ask("ann's", "ann", link.Shortfall{LastCall: tokens(10)})
	answers := a.allocate()
	assert.Contains(t, answers["unknown"].Refusal, `AgentBudget "b" is spent for turns with no known author`)
	assert.Contains(t, answers["unknown"].Refusal, "resets at 2030-03-11T00:00:00Z")
	assert.EqualValues(t, 80, answers["ann's"].Ceiling.Tokens)

	var rows []string
	for _, row := range a.status().Accounts {
		rows = append(rows, fmt.Sprintf("%q %d %d %q", row.Name, *row.Spent.Tokens, *row.Left.Tokens, row.Left.Cost))
	}
	assert.Equal(t, []string{`"" 1000 0 ""`, `"ann" 100 900 ""`}, rows)
}

func TestATurnWaitsWhileTheRestIsGrantedAndNotSpent(t *testing.T) {
	a := allocationOf(v1alpha1.PerNamespace, map[v1alpha1.Spender]amount{{Agent: "a"}: tokens(990)})
	a.ask("first", "", link.Shortfall{LastCall: tokens(50)})
	a.ask("second", "", link.Shortfall{LastCall: tokens(50)})
	answers := a.allocate()
	assert.EqualValues(t, 10, answers["first"].Ceiling.Tokens)
	assert.Zero(t, answers["second"])
}

func TestParallelCallsAreGrantedOnlyWhileThereIsPlenty(t *testing.T) {
	for inFlight, want := range map[int64]int64{400: 401, 600: 0} {
		a := allocationOf(v1alpha1.PerNamespace, nil)
		a.ask("s", "", link.Shortfall{InFlight: tokens(inFlight)})
		assert.Equal(t, want, a.allocate()["s"].Ceiling.Tokens)
	}
}

func TestALostGrantCountsWholeUntilItsPeriodEnds(t *testing.T) {
	a := allocationOf(v1alpha1.PerNamespace, nil)
	for uid, at := range map[types.UID]time.Time{"x": a.now, "y": a.now, "yesterday's": a.period.start.Add(-time.Second)} {
		a.budget.Status.Grants = append(a.budget.Status.Grants, v1alpha1.BudgetGrant{
			SessionUID: uid, Request: "r", GrantedAt: metav1.NewTime(at), Unsettled: ledger.FormatAmount(tokens(30)),
		})
	}
	a.allocate()
	assert.EqualValues(t, 60, *a.status().Spent.Tokens)
	assert.Len(t, a.status().Grants, 1)
}

// These zones change their clocks at or next to midnight, or by half an hour, or have an offset of odd quarters.
func TestPeriodsLeaveNoGapWhenClocksChange(t *testing.T) {
	for _, zone := range []string{
		"America/Havana", "America/Santiago", "America/Nuuk", "Atlantic/Azores", "Africa/Cairo", "Asia/Beirut", "Australia/Lord_Howe",
		"Pacific/Chatham",
	} {
		spec := &v1alpha1.AgentBudgetSpec{Period: v1alpha1.PeriodDay, TimeZone: zone}
		last, err := periodAt(spec, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
		require.NoError(t, err)
		for range 366 {
			next, err := periodAt(spec, last.end)
			require.NoError(t, err)
			require.Equal(t, last.end.String(), next.start.String(), zone)
			require.NotEqual(t, next.start.Day(), next.start.Add(-time.Second).Day(), "%s: %s", zone, next.start)
			require.Zero(t, next.start.Unix()%(15*60), "%s: %s", zone, next.start)
			last = next
		}
	}
}
