package ledger

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
)

// MinDays is how many days of records are always kept. A month's budget needs 31, and its time zone and today one each.
const MinDays = 33

// Retention bounds the ledger of each namespace.
type Retention struct {
	// Days is how long a record is kept, and Records how many are. Neither removes one of the last MinDays.
	Days, Records int
}

// dated is a record's name, and the value of its LabelDay.
type dated struct{ day, name string }

// excess returns those of a namespace's records that must go. It sorts them. A day goes whole or not at all.
func (r Retention) excess(records []dated, now time.Time) []dated {
	byDay := func(x, y dated) int { return strings.Compare(x.day, y.day) }
	slices.SortFunc(records, byDay)
	firstOfLast := func(days int) int {
		at, _ := slices.BinarySearchFunc(records, dated{day: now.UTC().AddDate(0, 0, 1-days).Format(v1alpha1.LabelDayLayout)}, byDay)
		return at
	}
	count := max(firstOfLast(r.Days), len(records)-r.Records)
	for count > 0 && count < len(records) && records[count].day == records[count-1].day {
		count++
	}
	return records[:min(count, firstOfLast(MinDays))]
}

// Sweep deletes the records that are past the retention, in one namespace or, for "", in all.
func (l *Ledger) Sweep(ctx context.Context, namespace string, retention Retention) error {
	found := map[string][]dated{}
	for next, more := "", true; more; more = next != "" {
		var page metav1.PartialObjectMetadataList
		page.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("AgentUsageList"))
		err := l.live.List(ctx, &page, client.InNamespace(namespace), client.HasLabels{v1alpha1.LabelDay},
			client.Limit(pageSize), client.Continue(next))
		if err != nil {
			return fmt.Errorf("listing the AgentUsages: %w", err)
		}
		for _, record := range page.Items {
			found[record.Namespace] = append(found[record.Namespace], dated{record.Labels[v1alpha1.LabelDay], record.Name})
		}
		next = page.Continue
	}
	for namespace, all := range found {
		for _, old := range retention.excess(all, l.now()) {
			record := &v1alpha1.AgentUsage{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: old.name}}
			if err := l.writer.Delete(ctx, record); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("deleting AgentUsage %s/%s: %w", namespace, old.name, err)
			}
		}
	}
	return nil
}
