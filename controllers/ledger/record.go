package ledger

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/protocol/conversation"
)

const day = 24 * time.Hour

// recordKey is what one AgentUsage is about.
type recordKey struct {
	day string
	v1alpha1.Spender
	model string
}

func keyOfEntry(entry *v1alpha1.RecentUsage) recordKey {
	return recordKey{entry.Start.UTC().Format(time.DateOnly), entry.Spender, entry.Model}
}

func keyOfRecord(record *v1alpha1.AgentUsage) recordKey {
	return recordKey{record.Day, record.Spender, record.Model}
}

// name begins with the day, so that a list is in order of age.
func (k recordKey) name() string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", k.User, k.Agent, k.model))
	return fmt.Sprintf("%s-%x", k.day, digest[:10])
}

func (k recordKey) midnight() time.Time {
	midnight, _ := time.Parse(time.DateOnly, k.day) // a day that is no date is older than any period
	return midnight
}

func (k recordKey) blank(namespace string) *v1alpha1.AgentUsage {
	labels := map[string]string{
		v1alpha1.LabelManagedBy: v1alpha1.ManagedByParley, v1alpha1.LabelDay: k.midnight().Format(v1alpha1.LabelDayLayout),
	}
	return &v1alpha1.AgentUsage{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: k.name(), Labels: labels},
		Day:        k.day, Spender: k.Spender, Model: k.model, Usage: v1alpha1.Usage{Cost: "0"},
	}
}

// sourceID identifies an entry of a session's status. No two entries ever have the same.
type sourceID struct {
	session types.UID
	entry   int64
}

func idOf(source *v1alpha1.UsageSource) sourceID { return sourceID{source.SessionUID, source.ID} }

// update is a change to one record. Applying it again changes nothing.
type update struct {
	entries map[sourceID]v1alpha1.RecentUsage
	// expired are the sources to remove. unused are further ones that may go early to make room.
	expired, unused map[sourceID]bool
}

// apply reports whether it changed the record. It leaves out entries for which the record has no room.
func (u *update) apply(record *v1alpha1.AgentUsage) (changed bool) {
	before := len(record.Sources)
	crowded := before+len(u.entries) > v1alpha1.MaxUsageSources
	record.Sources = slices.DeleteFunc(record.Sources, func(source v1alpha1.UsageSource) bool {
		return u.expired[idOf(&source)] || crowded && u.unused[idOf(&source)]
	})
	changed = len(record.Sources) < before

	index := map[sourceID]int{}
	for i := range record.Sources {
		index[idOf(&record.Sources[i])] = i
	}
	for id, entry := range u.entries {
		at, known := index[id]
		if !known && len(record.Sources) >= v1alpha1.MaxUsageSources {
			continue
		} else if !known {
			at = len(record.Sources)
			record.Sources = append(record.Sources, v1alpha1.UsageSource{SessionUID: id.session, ID: id.entry})
		}
		if source := &record.Sources[at]; ahead(entry.Usage, source.Usage) {
			record.Usage = advance(record.Usage, source.Usage, entry.Usage)
			addToQuarter(record, entry.Start.Time, amountOf(entry.Usage).Beyond(amountOf(source.Usage)))
			source.Usage, changed = entry.Usage, true
		}
	}
	return changed
}

func addToQuarter(record *v1alpha1.AgentUsage, start time.Time, more conversation.Amount) {
	index := int32(start.Sub(start.Truncate(day)) / quarter)
	at, found := slices.BinarySearchFunc(record.Quarters, index, func(q v1alpha1.UsageQuarter, index int32) int {
		return cmp.Compare(q.Index, index)
	})
	if !found {
		record.Quarters = slices.Insert(record.Quarters, at, v1alpha1.UsageQuarter{Index: index})
	}
	record.Quarters[at].Amount = FormatAmount(ParseAmount(record.Quarters[at].Amount).Plus(more))
}

// spentSince returns the part of a record from the start of a quarter on.
func spentSince(record *v1alpha1.AgentUsage, since time.Time) (sum conversation.Amount) {
	midnight := keyOfRecord(record).midnight()
	for _, q := range record.Quarters {
		if !midnight.Add(time.Duration(q.Index) * quarter).Before(since) {
			sum = sum.Plus(ParseAmount(q.Amount))
		}
	}
	return sum
}
