package ledger

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/protocol/link"
)

// quarter is the ledger's unit of time. Every time zone's midnight falls on a multiple of it.
const quarter = 15 * time.Minute

// Accrue returns a session's entries with the model calls among the measures added. It changes neither argument.
// now stands for the time of a call that a runner of an earlier release reported.
func Accrue(entries []v1alpha1.RecentUsage, measures []link.Measure, now time.Time) []v1alpha1.RecentUsage {
	entries = slices.Clone(entries)
	for _, m := range measures {
		if m.Kind != link.OfCall || m.Usage.ModelCalls == 0 && m.Usage.Tokens() == 0 {
			continue
		}
		if m.Time.IsZero() {
			m.Time = now
		}
		call := v1alpha1.RecentUsage{
			ID: m.Seq, Start: metav1.NewTime(m.Time.Truncate(quarter)), Spender: v1alpha1.Spender{User: m.By, Agent: m.Agent}, Model: m.Model,
			Usage: v1alpha1.Usage(m.Usage.Public()),
		}
		if entry := entryFor(entries, &call); entry != nil {
			entry.Usage = advance(entry.Usage, v1alpha1.Usage{}, call.Usage)
		} else {
			entries = append(entries, call)
		}
	}
	return entries
}

// entryFor returns nil if the call starts an entry. In a full list it goes to the nearest match, which keeps the totals right.
func entryFor(entries []v1alpha1.RecentUsage, call *v1alpha1.RecentUsage) *v1alpha1.RecentUsage {
	full := len(entries) >= v1alpha1.MaxRecentUsage
	for i, entry := range slices.Backward(entries) {
		if entry.Spender == call.Spender && entry.Model == call.Model && (full || entry.Start.Equal(&call.Start)) {
			return &entries[i]
		}
	}
	if full {
		return &entries[len(entries)-1]
	}
	return nil
}

// Unfinished returns the entries that a session's status must keep: those that the ledger lacks a part of, and those
// that its pod may still add to.
func (l *Ledger) Unfinished(session *v1alpha1.AgentSession) (kept []v1alpha1.RecentUsage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	b := l.book(session.Namespace)
	for _, entry := range session.Status.RecentUsage {
		open := session.Status.PodName != "" && l.now().Before(entry.Start.Add(quarter))
		if open || b.lacks(session.UID, &entry) {
			kept = append(kept, entry)
		}
	}
	return kept
}
