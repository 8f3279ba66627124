package budget

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/latest"
	"parley.dev/parley/internal/protocol/link"
)

// reportRetention is how long the last report of a runner that has gone is kept, for the grants that it gave back.
const reportRetention = 5 * time.Minute

// Broker passes requests from the session controller to the budget controller, and grants back. Neither waits for the other.
type Broker struct {
	// Answered is called with a session whose grants have changed.
	Answered latest.Listeners[types.NamespacedName]
	// asked is called with a namespace in which a request has changed.
	asked latest.Listeners[string]

	cache client.Reader
	now   func() time.Time

	mu sync.Mutex
	// reports is by namespace. A report is replaced, and never changed.
	reports map[string]map[types.UID]*report
	// answers is by the UID of a budget, and then of a session.
	answers map[types.UID]map[types.UID]link.Grant
}

func newBroker(cache client.Reader, now func() time.Time) *Broker {
	return &Broker{cache: cache, now: now, reports: map[string]map[types.UID]*report{}, answers: map[types.UID]map[types.UID]link.Grant{}}
}

// Exchange takes in the latest report of a session's runner, which is nil if there is no link to one.
// It returns the namespace's budgets in order of name, each with its answer to that runner.
func (b *Broker) Exchange(
	ctx context.Context, session types.NamespacedName, uid types.UID, observed *link.Observed,
) ([]link.Budget, error) {
	var list v1alpha1.AgentBudgetList
	if err := b.cache.List(ctx, &list, client.InNamespace(session.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing the AgentBudgets: %w", err)
	}
	b.mu.Lock()
	if len(list.Items) == 0 {
		delete(b.reports, session.Namespace)
		b.mu.Unlock()
		return nil, nil
	}
	changed := b.note(session, uid, observed)
	var budgets []link.Budget
	for i := range list.Items {
		budget := &list.Items[i]
		budgets = append(budgets, link.Budget{
			Name: budget.Name, Agents: budget.Spec.Agents, CapsCost: budget.Spec.Cost != "", CapsTokens: budget.Spec.Tokens > 0,
			Grant: b.answers[budget.UID][uid],
		})
	}
	b.mu.Unlock()
	if changed {
		b.asked.Call(session.Namespace)
	}
	slices.SortFunc(budgets, func(x, y link.Budget) int { return strings.Compare(x.Name, y.Name) })
	return budgets, nil
}

// note reports whether the budgets must look again.
func (b *Broker) note(session types.NamespacedName, uid types.UID, observed *link.Observed) bool {
	last := b.reports[session.Namespace][uid]
	var next report
	switch {
	case observed != nil && observed.Journal != nil:
		next = report{name: session.Name, request: observed.GrantRequest, usage: observed.Journal.Usage.Amount(), waitingSince: b.now()}
		if last != nil && last.request != nil && last.request.Shortfall != nil {
			next.waitingSince = last.waitingSince
		}
	case last.connected():
		next = *last
		next.lostAt = b.now()
	default:
		return false
	}
	if b.reports[session.Namespace] == nil {
		b.reports[session.Namespace] = map[types.UID]*report{}
	}
	b.reports[session.Namespace][uid] = &next
	return last == nil || last.connected() != next.connected() || !reflect.DeepEqual(last.request, next.request)
}

func (b *Broker) reportsOf(namespace string) map[types.UID]*report {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.reports[namespace], func(_ types.UID, r *report) bool {
		return !r.connected() && b.now().Sub(r.lostAt) > reportRetention
	})
	return maps.Clone(b.reports[namespace])
}

// publish replaces a budget's answers, or removes them for nil.
func (b *Broker) publish(namespace string, budget types.UID, answers map[types.UID]link.Grant) {
	var changed []string
	b.mu.Lock()
	for uid, r := range b.reports[namespace] {
		if !reflect.DeepEqual(b.answers[budget][uid], answers[uid]) {
			changed = append(changed, r.name)
		}
	}
	delete(b.answers, budget)
	if answers != nil {
		b.answers[budget] = answers
	}
	b.mu.Unlock()
	for _, name := range changed {
		b.Answered.Call(types.NamespacedName{Namespace: namespace, Name: name})
	}
}
