package ledger

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/protocol/conversation"
)

// pageSize is how many records one request lists.
const pageSize = 500

// Snapshot is what a namespace has spent in a period, at one moment.
type Snapshot struct {
	// Spent is what the records have, and what the sessions' entries have beyond that.
	Spent map[v1alpha1.Spender]conversation.Amount
	// Sessions has those that were asked for and are known.
	Sessions map[types.UID]Session
}

// Session is one session's part in a Snapshot.
type Session struct {
	// Usage is the journal's total, as far as Spent has followed it.
	Usage conversation.Amount
	// Unrecorded is its part of Spent that no record has yet.
	Unrecorded map[v1alpha1.Spender]conversation.Amount
	// Running is true if it exists, has a pod and is not stalled.
	Running bool
}

// Snapshot returns the spend of a budget's period. It lists the period's records once, and then follows its own writes.
func (l *Ledger) Snapshot(ctx context.Context, budget types.NamespacedName, since time.Time, sessions []types.UID) (Snapshot, error) {
	if err := l.load(ctx, budget, since); err != nil {
		return Snapshot{}, fmt.Errorf("listing the AgentUsages: %w", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	b := l.book(budget.Namespace)
	snapshot := Snapshot{Spent: map[v1alpha1.Spender]conversation.Amount{}, Sessions: map[types.UID]Session{}}
	for key, amount := range b.periods[budget.Name].spent {
		snapshot.Spent[key.Spender] = snapshot.Spent[key.Spender].Plus(amount)
	}
	for _, uid := range sessions {
		if s := b.sessions[uid]; s != nil {
			snapshot.Sessions[uid] = Session{
				Usage: s.usage, Unrecorded: map[v1alpha1.Spender]conversation.Amount{}, Running: s.hasPod && !s.deleted,
			}
		}
	}
	for uid, s := range b.active {
		for _, entry := range s.entries {
			if entry.Start.Time.Before(since) || !b.lacks(uid, &entry) {
				continue
			}
			rest := amountOf(entry.Usage).Beyond(amountOf(b.included(uid, &entry)))
			snapshot.Spent[entry.Spender] = snapshot.Spent[entry.Spender].Plus(rest)
			if asked, ok := snapshot.Sessions[uid]; ok {
				asked.Unrecorded[entry.Spender] = asked.Unrecorded[entry.Spender].Plus(rest)
			}
		}
	}
	return snapshot, nil
}

// Forget frees what Snapshot keeps for a budget.
func (l *Ledger) Forget(budget types.NamespacedName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.book(budget.Namespace).periods, budget.Name)
}

func (l *Ledger) load(ctx context.Context, budget types.NamespacedName, since time.Time) error {
	l.mu.Lock()
	loaded := l.book(budget.Namespace).periods[budget.Name]
	l.mu.Unlock()
	if loaded != nil && loaded.since.Equal(since) {
		return nil
	}
	days, err := labels.Parse(v1alpha1.LabelDay + ">" + since.UTC().Add(-day).Format(v1alpha1.LabelDayLayout))
	if err != nil {
		return err
	}
	defer l.lock(budget.Namespace)()
	l.mu.Lock()
	b := l.book(budget.Namespace)
	b.periods[budget.Name] = &period{since: since, spent: map[recordKey]conversation.Amount{}}
	l.mu.Unlock()
	for next, more := "", true; more; more = next != "" {
		var page v1alpha1.AgentUsageList
		options := &client.ListOptions{Namespace: budget.Namespace, LabelSelector: days, Limit: pageSize, Continue: next}
		if err := l.live.List(ctx, &page, options); err != nil {
			l.Forget(budget)
			return err
		}
		l.mu.Lock()
		for i := range page.Items {
			b.learn(&page.Items[i])
		}
		l.mu.Unlock()
		next = page.Continue
	}
	return nil
}
