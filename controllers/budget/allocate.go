package budget

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/ledger"
	"parley.dev/parley/internal/protocol/link"
)

// A grant is for callsPerGrant calls like the last one, or for a thousandth of the cap if that is more.
var (
	callsPerGrant = decimal.NewFromInt(8)
	half          = decimal.New(5, -1)
)

// report is what a session's runner last said.
type report struct {
	name string
	// request is nil if the runner holds no grant. usage is its journal's total at that moment.
	request *link.GrantRequest
	usage   amount
	// waitingSince orders the requests that have a shortfall. lostAt is zero while the link is up.
	waitingSince, lostAt time.Time
}

func (r *report) connected() bool { return r != nil && r.lostAt.IsZero() }

func spenderOf(request *link.GrantRequest) v1alpha1.Spender {
	return v1alpha1.Spender{User: request.User, Agent: request.Agent}
}

// account is the state of one cap.
type account struct {
	// spent includes the grants that cannot be settled now. held is the rest of what is granted and not spent.
	spent, held amount
	// runners counts those that hold a grant or wait for one.
	runners int64
}

// allocation divides a budget among runners. It is pure: it reads only its fields, and changes none of the first five.
type allocation struct {
	budget   *v1alpha1.AgentBudget
	period   period
	now      time.Time
	snapshot ledger.Snapshot
	reports  map[types.UID]*report

	limits   []limit
	accounts map[string]*account
	grants   []v1alpha1.BudgetGrant
}

// allocate settles the stored grants and makes new ones. It returns each runner's answer, which holds once the grants are stored.
func (a *allocation) allocate() map[types.UID]link.Grant {
	spec := &a.budget.Spec
	a.limits, a.accounts = limitsOf(spec), map[string]*account{}
	for spender, spent := range a.snapshot.Spent {
		if spec.Covers(spender.Agent) && !spent.IsZero() {
			total := a.account(spender)
			total.spent = total.spent.Plus(spent)
		}
	}
	for _, grant := range a.budget.Status.Grants {
		if !grant.GrantedAt.Time.Before(a.period.start) && spec.Covers(grant.Agent) {
			a.settle(grant)
		}
	}

	asking := slices.DeleteFunc(slices.Collect(maps.Keys(a.reports)), func(uid types.UID) bool {
		r := a.reports[uid]
		return !r.connected() || r.request == nil || !spec.Covers(r.request.Agent)
	})
	slices.SortFunc(asking, func(x, y types.UID) int {
		return cmp.Or(a.reports[x].waitingSince.Compare(a.reports[y].waitingSince), cmp.Compare(x, y))
	})
	for _, uid := range asking {
		a.account(spenderOf(a.reports[uid].request)).runners++
	}
	answers := map[types.UID]link.Grant{}
	for _, uid := range asking {
		answers[uid] = a.answer(uid, a.reports[uid].request)
	}
	return answers
}

func (a *allocation) account(spender v1alpha1.Spender) *account {
	name := accountOf(&a.budget.Spec, spender)
	if a.accounts[name] == nil {
		a.accounts[name] = &account{}
	}
	return a.accounts[name]
}

// find returns the place of a session's grant for a spender, or -1.
func (a *allocation) find(uid types.UID, spender v1alpha1.Spender) int {
	return slices.IndexFunc(a.grants, func(grant v1alpha1.BudgetGrant) bool { return grant.SessionUID == uid && grant.Spender == spender })
}

// settle counts a stored grant, and keeps it unless it was given back and the records have all that was spent.
func (a *allocation) settle(grant v1alpha1.BudgetGrant) {
	total := a.account(grant.Spender)
	session, known := a.snapshot.Sessions[grant.SessionUID]
	if !known {
		a.writeOff(grant)
		return
	}
	r := a.reports[grant.SessionUID]
	if grant.Request != "" && r != nil && (r.request == nil || r.request.ID != grant.Request) {
		grant.Request, grant.Ceiling = "", ledger.FormatAmount(r.usage)
	}
	held := ledger.ParseAmount(grant.Ceiling).Beyond(session.Usage)
	if session.Running || r.connected() {
		total.held = total.held.Plus(held)
	} else {
		total.spent = total.spent.Plus(held)
	}
	unsettled := held.Plus(session.Unrecorded[grant.Spender])
	grant.Unsettled = ledger.FormatAmount(unsettled)
	if grant.Request != "" || !unsettled.IsZero() {
		a.grants = append(a.grants, grant)
	}
}

// writeOff counts the grant of a session that is gone as spent. All such grants of a spender share one entry.
func (a *allocation) writeOff(grant v1alpha1.BudgetGrant) {
	total, lost := a.account(grant.Spender), ledger.ParseAmount(grant.Unsettled)
	total.spent = total.spent.Plus(lost)
	if at := a.find("", grant.Spender); at >= 0 {
		a.grants[at].Unsettled = ledger.FormatAmount(ledger.ParseAmount(a.grants[at].Unsettled).Plus(lost))
	} else if !lost.IsZero() {
		a.grants = append(a.grants, v1alpha1.BudgetGrant{Spender: grant.Spender, GrantedAt: grant.GrantedAt, Unsettled: grant.Unsettled})
	}
}

// answer returns the zero Grant for a request that has to wait.
func (a *allocation) answer(uid types.UID, request *link.GrantRequest) link.Grant {
	spender := spenderOf(request)
	answer := link.Grant{Request: request.ID, Until: a.period.end.UTC(), Refusal: a.refusal(spender)}
	if answer.Refusal != "" {
		return answer
	}
	if request.Shortfall != nil {
		a.extend(uid, request)
	}
	at := a.find(uid, spender)
	if at < 0 || a.grants[at].Request != request.ID {
		return link.Grant{}
	}
	answer.Ceiling = ledger.ParseAmount(a.grants[at].Ceiling)
	return answer
}

func (a *allocation) refusal(spender v1alpha1.Spender) string {
	spec, spent := &a.budget.Spec, a.account(spender).spent
	for _, l := range a.limits {
		if l.of(spent).GreaterThanOrEqual(l.cap) {
			return fmt.Sprintf("AgentBudget %q is spent for %s: its spec.%s is %s, and %s is used. "+
				"It resets at %s. Send a new turn after that, or have the budget raised.",
				a.budget.Name, describeAccount(spec, accountOf(spec, spender)), l.field, l.cap, l.of(spent), a.period.end.Format(time.RFC3339))
		}
	}
	return ""
}

// extend raises a request's ceiling above its shortfall, if the budget has room.
func (a *allocation) extend(uid types.UID, request *link.GrantRequest) {
	spender, shortfall := spenderOf(request), request.Shortfall
	session, known := a.snapshot.Sessions[uid]
	at := a.find(uid, spender)
	// A runner gets no more until its last call is counted. Otherwise one turn could overshoot again and again.
	if !known || !shortfall.Spent.Beyond(session.Usage).IsZero() || at < 0 && len(a.grants) >= v1alpha1.MaxBudgetGrants {
		return
	}
	var held amount
	if at >= 0 {
		held = ledger.ParseAmount(a.grants[at].Ceiling).Beyond(session.Usage)
	}
	total, more := a.account(spender), amount{}
	for _, l := range a.limits {
		missing := l.of(shortfall.Spent).Add(l.of(shortfall.InFlight)).Sub(l.of(session.Usage)).Sub(l.of(held))
		if missing.IsNegative() && l.of(held).IsPositive() {
			continue
		}
		size, ok := total.size(l, decimal.Max(missing, decimal.Zero), l.of(shortfall.LastCall))
		if !ok {
			return
		}
		l.set(&more, size)
	}
	if at < 0 {
		at, a.grants = len(a.grants), append(a.grants, v1alpha1.BudgetGrant{SessionUID: uid, Spender: spender})
	}
	grant := &a.grants[at]
	if grant.Request != request.ID {
		grant.Request, grant.GrantedAt = request.ID, metav1.NewTime(a.now.Truncate(time.Second))
	}
	total.held, held = total.held.Plus(more), held.Plus(more)
	grant.Ceiling = ledger.FormatAmount(session.Usage.Plus(held))
	grant.Unsettled = ledger.FormatAmount(held.Plus(session.Unrecorded[spender]))
}

// size returns how much to grant of one limit. inFlight is what calls in progress may use beyond the runner's ceiling.
func (t *account) size(l limit, inFlight, lastCall decimal.Decimal) (_ decimal.Decimal, ok bool) {
	free := l.cap.Sub(l.of(t.spent)).Sub(l.of(t.held))
	// A runner's share shrinks with what is free, so that little is held when others need it.
	share := free.Mul(half).DivRound(decimal.NewFromInt(t.runners), 18)
	// Calls in parallel are a convenience. They take turns when their worst case would crowd others out.
	if !free.IsPositive() || inFlight.GreaterThan(share) {
		return decimal.Zero, false
	}
	usual := decimal.Max(lastCall.Mul(callsPerGrant), l.cap.Shift(-3))
	size := decimal.Max(decimal.Min(usual, share), lastCall, decimal.New(1, -18))
	return decimal.Min(inFlight.Add(size), free), true
}
