// Package ledger keeps the AgentUsages, and tells budgets what has been spent.
//
// A model call is counted once at each of two steps:
//
//   - The write that moves a session's status.journalSequence past the call adds it to an entry of status.recentUsage.
//   - The write that adds an entry to a record also stores, as a source of that record, how much of the entry it now includes.
//
// Either write can be repeated by any manager. The ledger reads only stored statuses, until a session is deleted.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/keymutex"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/latest"
	"parley.dev/parley/internal/protocol/link"
)

// +kubebuilder:rbac:groups=parley.dev,resources=agentusages,verbs=get;list;create;update;delete

// Ledger is the one writer of AgentUsages in a manager. It caches none of them.
type Ledger struct {
	// Changed is called with a namespace in which a Snapshot would differ.
	Changed latest.Listeners[string]
	// Recorded is called with a session that has no pod, and may now drop entries.
	Recorded latest.Listeners[types.NamespacedName]

	writer client.Writer
	live   client.Reader
	now    func() time.Time
	// access orders the reads and writes of a namespace's records, so that no older version is learned after a newer.
	access keymutex.KeyMutex

	mu    sync.Mutex
	books map[string]*book
}

// New returns a ledger that knows no session yet.
func New(writer client.Writer, live client.Reader, now func() time.Time) *Ledger {
	return &Ledger{writer: writer, live: live, now: now, access: keymutex.NewHashed(64), books: map[string]*book{}}
}

func (l *Ledger) book(namespace string) *book {
	if l.books[namespace] == nil {
		l.books[namespace] = newBook()
	}
	return l.books[namespace]
}

// Observe takes in a session as it is stored or, if it is gone, as it last was. The ledger keeps its entries, which must not change.
func (l *Ledger) Observe(stored *v1alpha1.AgentSession, gone bool) {
	status := &stored.Status
	next := &session{
		name: stored.Name, sequence: status.JournalSequence, usage: amountOf(ptr.Deref(status.Usage, v1alpha1.Usage{})),
		entries: status.RecentUsage, deleted: gone || stored.DeletionTimestamp != nil,
		hasPod: status.PodName != "" && !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionStalled),
	}
	l.mu.Lock()
	b := l.book(stored.Namespace)
	// The runner of a deleted session may have said more than its status does.
	if last := b.sessions[stored.UID]; last != nil && last.deleted && last.sequence >= next.sequence {
		next = last
	}
	if gone {
		next.goneAt = l.now()
	}
	b.put(stored.UID, next)
	l.mu.Unlock()
	l.Changed.Call(stored.Namespace)
}

// Append takes in a report from the runner of a deleted session. It returns false if the deletion has yet to be observed.
func (l *Ledger) Append(namespace string, uid types.UID, summary *link.Summary) bool {
	defer l.Changed.Call(namespace)
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.book(namespace).sessions[uid]
	if s == nil || !s.deleted {
		return false
	}
	if summary.Seq > s.sequence {
		s.entries = Accrue(s.entries, link.MeasuresAfter(summary.Measures, s.sequence), l.now())
		s.sequence, s.usage = summary.Seq, summary.Usage.Amount()
	}
	return true
}

// Flush writes the records of a namespace that are due. It reports whether there may be more to do later.
func (l *Ledger) Flush(ctx context.Context, namespace string) (more bool, err error) {
	defer l.lock(namespace)()
	l.mu.Lock()
	b := l.book(namespace)
	due, more := b.plan(l.now())
	if len(b.sessions)+len(b.sources)+len(b.attempted)+len(b.periods) == 0 {
		delete(l.books, namespace)
	}
	l.mu.Unlock()

	for key, u := range due {
		record, wrote, failure := l.write(ctx, namespace, key, u)
		var resting []types.NamespacedName
		l.mu.Lock()
		if wrote || failure != nil || len(record.Sources) >= v1alpha1.MaxUsageSources {
			b.attempted[key] = l.now()
		}
		if failure == nil {
			b.learn(record)
			resting = b.resting(namespace, u)
		}
		l.mu.Unlock()
		if failure != nil {
			failures.Inc()
			err = errors.Join(err, fmt.Errorf("writing AgentUsage %s/%s: %w", namespace, key.name(), failure))
		}
		for _, session := range resting {
			l.Recorded.Call(session)
		}
	}
	if len(due) > 0 {
		l.Changed.Call(namespace)
	}
	return more, err
}

// resting returns the sessions of an update that nothing else would wake.
func (b *book) resting(namespace string, u *update) (sessions []types.NamespacedName) {
	for id := range u.entries {
		if s := b.sessions[id.session]; s != nil && !s.hasPod && !s.deleted {
			sessions = append(sessions, types.NamespacedName{Namespace: namespace, Name: s.name})
		}
	}
	return sessions
}

func (l *Ledger) lock(namespace string) (unlock func()) {
	l.access.LockKey(namespace)
	return func() { _ = l.access.UnlockKey(namespace) } // it has no error to return
}

// write returns the record as it is stored afterwards.
func (l *Ledger) write(ctx context.Context, namespace string, key recordKey, u *update) (_ *v1alpha1.AgentUsage, wrote bool, err error) {
	record := &v1alpha1.AgentUsage{}
	err = l.live.Get(ctx, types.NamespacedName{Namespace: namespace, Name: key.name()}, record)
	if apierrors.IsNotFound(err) {
		record, err = key.blank(namespace), nil
	}
	if err != nil || !u.apply(record) {
		return record, false, err
	}
	if record.ResourceVersion != "" {
		return record, true, l.writer.Update(ctx, record)
	}
	err = l.writer.Create(ctx, record)
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) || namespaceMissing(err) {
		// The ledger goes with its namespace, so there is nothing left to retry.
		err = nil
	}
	return record, true, err
}

func namespaceMissing(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == "namespaces"
}
