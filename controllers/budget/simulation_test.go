package budget

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/ledger"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
)

const (
	sessionCount = 4
	tokenCap     = 4000
	largestCall  = 40
)

// simulated is a session, with a runner that makes one call at a time.
type simulated struct {
	stored *v1alpha1.AgentSession
	// unobserved are the versions that the manager's watch has yet to deliver.
	unobserved []*v1alpha1.AgentSession
	journal    link.Summary
	request    *link.GrantRequest
	grant      link.Grant
	calling    bool
}

// world runs the real ledger, broker and reconciler in any order.
type world struct {
	t        *testing.T
	random   *rand.Rand
	now      time.Time
	faulty   bool
	store    *store
	manager  *reconciler
	sessions []*simulated
	serial   int
	// spent is the model's own count. lost counts the sessions that were deleted unheard.
	spent, lost, refusals int64
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), now: time.Date(2030, 3, 10, 23, 55, 0, 0, time.UTC), faulty: true}
	w.store = &store{w: w, version: 1, records: map[string]*v1alpha1.AgentUsage{}, budget: &v1alpha1.AgentBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "b", UID: "b", ResourceVersion: "1", Generation: 1},
		Spec:       v1alpha1.AgentBudgetSpec{Period: v1alpha1.PeriodMonth, TimeZone: "UTC", Per: v1alpha1.PerNamespace, Tokens: tokenCap},
	}}
	for range sessionCount {
		w.sessions = append(w.sessions, w.newSession())
	}
	w.replaceManager()
	return w
}

func (w *world) faultOnceIn(n int) bool { return w.faulty && w.random.IntN(n) == 0 }

func (w *world) newID() string {
	w.serial++
	return fmt.Sprint("id", w.serial)
}

func (w *world) newSession() *simulated {
	id := w.newID()
	stored := &v1alpha1.AgentSession{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: id, UID: types.UID(id)}}
	stored.Status.PodName = id
	return &simulated{stored: stored, unobserved: []*v1alpha1.AgentSession{stored}}
}

func (w *world) replaceManager() {
	now, synced := func() time.Time { return w.now }, make(chan struct{})
	close(synced)
	w.store.writtenAt = map[string]time.Time{}
	w.manager = &reconciler{
		client: w.store, ledger: ledger.New(w.store, w.store, now), broker: newBroker(w.store, now), now: now, synced: synced,
		known: map[types.NamespacedName]*known{},
	}
	for _, s := range w.sessions {
		s.unobserved = nil
		w.manager.ledger.Observe(s.stored, false)
	}
}

func (w *world) stepRunner(s *simulated) {
	spent := s.journal.Usage.Amount()
	answered := s.request != nil && s.grant.Request == s.request.ID
	switch {
	case s.calling:
		used := conversation.Usage{Input: 1 + w.random.Int64N(largestCall), ModelCalls: 1}
		w.spent, s.calling = w.spent+used.Input, false
		s.journal.Seq++
		s.journal.Usage.Add(used)
		s.journal.Measures = append(s.journal.Measures,
			link.Measure{Seq: s.journal.Seq, Kind: link.OfCall, Agent: "a", By: s.request.User, Time: w.now, Usage: used})
		if w.random.IntN(4) == 0 {
			s.request = nil
		}
	case s.request == nil:
		s.request = &link.GrantRequest{ID: w.newID(), Agent: "a", User: []string{"", "ann"}[w.random.IntN(2)]}
	case answered && s.grant.Refusal != "":
		s.request = nil
		w.refusals++
	case answered && spent.Tokens < s.grant.Ceiling.Tokens:
		s.request, s.calling = &link.GrantRequest{ID: s.request.ID, Agent: "a", User: s.request.User}, true
	default:
		shortfall := &link.Shortfall{Spent: spent, LastCall: amount{Tokens: largestCall / 2}}
		s.request = &link.GrantRequest{ID: s.request.ID, Agent: "a", User: s.request.User, Shortfall: shortfall}
	}
}

func (w *world) exchange(s *simulated, observed *link.Observed) {
	budgets, err := w.manager.broker.Exchange(w.t.Context(), client.ObjectKeyFromObject(s.stored), s.stored.UID, observed)
	require.NoError(w.t, err)
	s.grant = budgets[0].Grant
}

func (w *world) reconcileSession(s *simulated) {
	w.exchange(s, &link.Observed{GrantRequest: s.request, Journal: &s.journal})
	if w.faultOnceIn(5) {
		return
	}
	next := s.stored.DeepCopy()
	status := &next.Status
	status.RecentUsage = ledger.Accrue(status.RecentUsage, link.MeasuresAfter(s.journal.Measures, status.JournalSequence), w.now)
	status.JournalSequence, status.Usage = s.journal.Seq, new(v1alpha1.Usage(s.journal.Usage.Public()))
	status.RecentUsage = w.manager.ledger.Unfinished(next)
	s.stored, s.unobserved = next, append(s.unobserved, next)
}

func (w *world) watch(s *simulated) {
	for _, version := range s.unobserved {
		w.manager.ledger.Observe(version, false)
	}
	s.unobserved = nil
}

func (w *world) deleteSession(at int, heard bool) {
	s := w.sessions[at]
	if s.calling {
		w.stepRunner(s)
	}
	w.watch(s)
	w.manager.ledger.Observe(s.stored, true)
	if heard {
		require.True(w.t, w.manager.ledger.Append("team", s.stored.UID, &s.journal))
		w.exchange(s, &link.Observed{Journal: &s.journal})
	} else {
		w.lost++
	}
	w.exchange(s, nil)
	w.sessions[at] = w.newSession()
}

func (w *world) tolerate(err error) {
	if err != nil {
		require.ErrorIs(w.t, err, errInjected)
	}
}

func (w *world) flush() {
	_, err := w.manager.ledger.Flush(w.t.Context(), "team")
	w.tolerate(err)
}

func (w *world) reconcileBudget() {
	_, err := w.manager.Reconcile(w.t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(w.store.budget)})
	w.tolerate(err)
}

// run spends the budget. kill and remove are the faults that take a manager and a session.
func (w *world) run(kill func(), remove func(at int)) {
	for steps := 0; w.refusals < 2*sessionCount; steps++ {
		require.Less(w.t, steps, 100_000, "the turns neither spend nor end")
		at := w.random.IntN(sessionCount)
		switch s, roll := w.sessions[at], w.random.IntN(200); {
		case roll < 90:
			w.stepRunner(s)
		case roll < 130:
			w.reconcileSession(s)
		case roll < 160:
			w.watch(s)
		case roll < 180:
			w.reconcileBudget()
		case roll < 188:
			w.flush()
		case roll < 196:
			w.now = w.now.Add(time.Duration(w.random.IntN(20)) * time.Second)
		case roll < 198:
			kill()
		default:
			remove(at)
		}
	}
}

// rest ends every turn, and lets the manager finish. It returns the ledger's total.
func (w *world) rest() (recorded int64) {
	w.faulty = false
	for range 5 {
		for _, s := range w.sessions {
			if s.calling {
				w.stepRunner(s)
			}
			s.request = nil
			w.reconcileSession(s)
			w.watch(s)
		}
		w.reconcileBudget()
		w.flush()
		w.now = w.now.Add(15 * time.Minute)
	}
	for _, record := range w.store.records {
		recorded += record.Usage.TotalTokens
	}
	return recorded
}

func TestNoOrderOfStepsAndKillsMiscountsOrOverspends(t *testing.T) {
	for seed := range uint64(20) {
		w := newWorld(t, seed)
		w.run(w.replaceManager, func(int) {})
		assert.Equal(t, w.rest(), w.spent, "seed %d", seed)
		assert.GreaterOrEqual(t, w.spent, int64(tokenCap), "seed %d", seed)
		assert.LessOrEqual(t, w.spent, int64(tokenCap+sessionCount*largestCall), "seed %d", seed)
		assert.Equal(t, w.spent, *w.store.budget.Status.Spent.Tokens, "seed %d", seed)
		assert.Empty(t, w.store.budget.Status.Grants, "seed %d", seed)
	}
}

func TestDeletedSessionsCountAndLeaveNothingBehind(t *testing.T) {
	for seed := range uint64(20) {
		w := newWorld(t, seed)
		w.run(func() {}, func(at int) { w.deleteSession(at, true) })
		assert.Equal(t, w.rest(), w.spent, "seed %d", seed)
		assert.LessOrEqual(t, w.spent, int64(tokenCap+sessionCount*largestCall), "seed %d", seed)
		for _, record := range w.store.records {
			assert.Empty(t, record.Sources, "seed %d", seed)
		}
		version := w.store.version
		w.rest()
		assert.Equal(t, version, w.store.version, "seed %d: a write at rest", seed)
	}
}

func TestGrantsThatAreLostWithSessionsAndManagersCountWhole(t *testing.T) {
	for seed := range uint64(20) {
		w := newWorld(t, seed)
		w.run(w.replaceManager, func(at int) {
			w.deleteSession(at, false)
			if w.random.IntN(2) == 0 {
				w.replaceManager()
			}
		})
		assert.LessOrEqual(t, w.rest(), w.spent, "seed %d", seed)
		assert.GreaterOrEqual(t, *w.store.budget.Status.Spent.Tokens, w.spent-w.lost*largestCall, "seed %d", seed)
		assert.LessOrEqual(t, w.spent, tokenCap+(sessionCount+w.lost)*largestCall, "seed %d", seed)
	}
}
