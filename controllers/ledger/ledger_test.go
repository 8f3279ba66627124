package ledger

import (
	"fmt"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
)

var noon = time.Date(2030, 3, 10, 12, 0, 0, 0, time.UTC)

func call(seq int64, by string, at time.Time) link.Measure {
	return link.Measure{
		Seq: seq, Kind: link.OfCall, Agent: "a", Model: "m", By: by, Time: at,
		Usage: conversation.Usage{Input: 10, Output: 5, ModelCalls: 1, Cost: decimal.New(1, -1)},
	}
}

func describe(entries []v1alpha1.RecentUsage) (lines []string) {
	for _, e := range entries {
		lines = append(lines, fmt.Sprint(e.ID, " ", e.Start.UTC().Format("15:04 "), e.User, " ", e.Usage.TotalTokens, " ", e.Usage.Cost))
	}
	return lines
}

func TestCallsAddUpByQuarterAndAuthor(t *testing.T) {
	first := Accrue(nil, []link.Measure{call(1, "ann", noon)}, noon)
	entries := Accrue(first, []link.Measure{
		call(2, "bob", noon), call(3, "ann", noon.Add(14*time.Minute)), call(4, "ann", noon.Add(15*time.Minute)),
		{Seq: 5, Kind: link.OfCall, Outcome: "RateLimited"}, {Seq: 6, Kind: link.OfTurn}, call(7, "", time.Time{}),
	}, noon.Add(time.Hour))
	assert.Equal(t, []string{"1 12:00 ann 30 0.2", "2 12:00 bob 15 0.1", "4 12:15 ann 15 0.1", "7 13:00  15 0.1"}, describe(entries))
	assert.Equal(t, []string{"1 12:00 ann 15 0.1"}, describe(first))
}

func TestAFullStatusLosesNoCall(t *testing.T) {
	var calls []link.Measure
	for i := range 200 {
		calls = append(calls, call(int64(i+1), []string{"ann", "bob"}[i%2], noon.Add(time.Duration(i)*quarter)))
	}
	entries, byUser := Accrue(nil, calls, noon), map[string]int64{}
	for _, entry := range entries {
		byUser[entry.User] += entry.Usage.ModelCalls
	}
	assert.Len(t, entries, v1alpha1.MaxRecentUsage)
	assert.Equal(t, map[string]int64{"ann": 100, "bob": 100}, byUser)
}

func updateOf(uid types.UID, entries []v1alpha1.RecentUsage) *update {
	u := &update{entries: map[sourceID]v1alpha1.RecentUsage{}}
	for _, entry := range entries {
		u.entries[sourceID{uid, entry.ID}] = entry
	}
	return u
}

func TestARecordTakesOnlyWhatIsNewOfAnEntry(t *testing.T) {
	early := Accrue(nil, []link.Measure{call(1, "ann", noon)}, noon)
	late := Accrue(early, []link.Measure{call(2, "ann", noon), call(3, "ann", noon.Add(6*time.Hour+30*time.Minute))}, noon)
	record := keyOfEntry(&early[0]).blank("team")
	assert.True(t, updateOf("s", early).apply(record))
	assert.True(t, updateOf("s", late).apply(record))
	assert.False(t, updateOf("s", late).apply(record))
	assert.False(t, updateOf("s", early).apply(record))
	assert.Equal(t, v1alpha1.Usage{InputTokens: 30, OutputTokens: 15, TotalTokens: 45, ModelCalls: 3, Cost: "0.3"}, record.Usage)

	midnightInIndia := noon.Add(6*time.Hour + 30*time.Minute)
	assert.EqualValues(t, 15, spentSince(record, midnightInIndia).Tokens)
	assert.Zero(t, spentSince(record, midnightInIndia.Add(quarter)).Tokens)
}

func TestAFullRecordMakesAnEntryWaitForAnUnusedSource(t *testing.T) {
	entries := Accrue(nil, []link.Measure{call(1, "ann", noon)}, noon)
	record := keyOfEntry(&entries[0]).blank("team")
	for i := range v1alpha1.MaxUsageSources {
		record.Sources = append(record.Sources, v1alpha1.UsageSource{SessionUID: "other", ID: int64(i)})
	}
	u := updateOf("s", entries)
	assert.False(t, u.apply(record))
	u.unused = map[sourceID]bool{{"other", 7}: true}
	assert.True(t, u.apply(record))
	assert.Len(t, record.Sources, v1alpha1.MaxUsageSources)
	assert.EqualValues(t, 1, record.Usage.ModelCalls)
}

func TestRetentionRemovesWholeDaysAndNeverThoseThatABudgetNeeds(t *testing.T) {
	kept := func(retention Retention) int {
		var records []dated
		for age := range 100 {
			day := noon.AddDate(0, 0, -age).Format(v1alpha1.LabelDayLayout)
			records = append(records, dated{day, "a"}, dated{day, "b"})
		}
		excess := retention.excess(records, noon)
		for _, old := range excess {
			require.Less(t, old.day, records[len(excess)].day)
		}
		return len(records) - len(excess)
	}
	assert.Equal(t, 200, kept(Retention{Days: 100, Records: 200}))
	assert.Equal(t, 80, kept(Retention{Days: 40, Records: 200}))
	assert.Equal(t, 100, kept(Retention{Days: 400, Records: 101}))
	assert.Equal(t, 2*MinDays, kept(Retention{Days: 400, Records: 1}))
}
