// Package allowance holds a runner's model calls to what the manager has granted it of each AgentBudget.
//
// A call may start while the usage so far, and the most that the calls in flight could add, is below every ceiling.
// So however many run in parallel, only the last to start can take the usage past a ceiling.
package allowance

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"parley.dev/parley/internal/latest"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/model/provider"
)

const (
	// idleTime is how long grants are held with no call in flight. Giving them back frees them during a long tool call,
	// and parts two runners of which each holds the last of a budget that the other waits for.
	idleTime = 30 * time.Second
	// patience is how long a call waits before that is reported.
	patience = 10 * time.Second
	// bytesPerToken is what an estimate of input assumes. No token is shorter than a byte.
	bytesPerToken = 4
	// longestReply stands for the limit on output tokens of a provider that has none.
	longestReply = 128 << 10
)

// Allowance is safe for concurrent use.
type Allowance struct {
	Desired *latest.Value[*link.Desired]
	// Changed is called when Request would give another result. It must not wait.
	Changed func()
	// Waiting is called with the budget that a call has long waited for.
	Waiting func(budget string)

	mu sync.Mutex
	// request has no ID while no budget has been asked.
	request         link.GrantRequest
	spent, lastCall conversation.Amount
	inFlight        []*call
	idle            *time.Timer
	// moved is set when a call that waits should look again.
	moved latest.Value[struct{}]
}

// call is a model call in flight. Until it is sent its size is unknown, and most is nil.
type call struct{ most *conversation.Amount }

// Begin starts a turn or a flush. No call may be in flight, so that the journal's usage is complete.
func (a *Allowance) Begin(user, agent string, usage conversation.Usage) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.release()
	a.request.User, a.request.Agent, a.spent = user, agent, usage.Amount()
}

// End gives back what is left of the grants.
func (a *Allowance) End() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.release()
}

func (a *Allowance) release() {
	a.request.ID, a.request.Shortfall = "", nil
	a.stopIdling()
}

// Request returns nil while the runner neither holds a grant nor wants one.
func (a *Allowance) Request() *link.GrantRequest {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.request.ID == "" {
		return nil
	}
	return new(a.request)
}

// Admit implements chain.Admitter. Its error is the context's cause, or a *conversation.StopError.
func (a *Allowance) Admit(ctx context.Context, to *link.Provider, request *provider.Request) (func(conversation.Usage), error) {
	var slow <-chan time.Time
	for {
		desired, asked := a.Desired.Get()
		_, moved := a.moved.Get()
		admitted, blocker, err := a.try(desired.Budgets, to)
		if err != nil {
			return nil, err
		}
		if admitted != nil {
			a.sizeOnSend(admitted, to, request)
			return func(used conversation.Usage) { a.finish(admitted, used) }, nil
		}
		if slow == nil {
			slow = time.After(patience)
			defer a.stopWaiting()
		}
		select {
		case <-asked:
		case <-moved:
		case <-slow:
			a.Waiting(blocker)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// try starts a call, or names a budget that it has to wait for.
func (a *Allowance) try(budgets []link.Budget, to *link.Provider) (admitted *call, blocker string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	shortfall, sized := link.Shortfall{Spent: a.spent, LastCall: a.lastCall}, true
	for _, other := range a.inFlight {
		sized = sized && other.most != nil
		shortfall.InFlight = shortfall.InFlight.Plus(*cmp.Or(other.most, &conversation.Amount{}))
	}
	for _, budget := range budgets {
		if !budget.Covers(a.request.Agent) {
			continue
		}
		grant := budget.Grant
		valid := a.request.ID != "" && grant.Request == a.request.ID && time.Now().Before(grant.Until)
		room := grant.Ceiling.Beyond(shortfall.Spent.Plus(shortfall.InFlight))
		switch {
		case budget.CapsCost && to.Price == nil:
			return nil, "", conversation.Stop(conversation.BudgetExceeded,
				"AgentBudget %q caps cost, and provider %q has no price, so it was not called. Set the provider's price in the Agent.",
				budget.Name, to.Name)
		case valid && grant.Refusal != "":
			return nil, "", conversation.Stop(conversation.BudgetExceeded, "%s", grant.Refusal)
		case !valid || !sized || budget.CapsCost && room.Cost.IsZero() || budget.CapsTokens && room.Tokens == 0:
			blocker = cmp.Or(blocker, budget.Name)
		}
	}
	if blocker != "" {
		a.ask(&shortfall)
		return nil, blocker, nil
	}
	admitted = &call{}
	a.inFlight = append(a.inFlight, admitted)
	a.stopIdling()
	return admitted, "", nil
}

func (a *Allowance) ask(shortfall *link.Shortfall) {
	if a.request.ID == "" {
		a.request.ID = rand.Text()[:12]
		a.startIdling()
	}
	last := a.request.Shortfall
	if last == nil || !last.Spent.Equal(shortfall.Spent) || !last.InFlight.Equal(shortfall.InFlight) {
		a.request.Shortfall = shortfall
		a.Changed()
	}
}

// stopWaiting withdraws the shortfall. Any other call that waits states it again.
func (a *Allowance) stopWaiting() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.request.Shortfall = nil
	a.moved.Set(struct{}{})
	a.Changed()
}

// sizeOnSend notes the most that a call can use, once its request has been encoded.
func (a *Allowance) sizeOnSend(c *call, to *link.Provider, request *provider.Request) {
	next := request.BeforeSend
	request.BeforeSend = func(intent provider.Intent) error {
		most := conversation.Usage{Input: intent.Input * bytesPerToken, Output: cmp.Or(to.MaxOutputTokens, longestReply)}
		if price := to.Price; price != nil {
			most.Cost = price.Most(most)
		}
		a.mu.Lock()
		c.most = new(most.Amount().Plus(*cmp.Or(c.most, &conversation.Amount{})))
		a.mu.Unlock()
		a.moved.Set(struct{}{})
		return next(intent)
	}
}

func (a *Allowance) finish(c *call, used conversation.Usage) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.inFlight = slices.DeleteFunc(a.inFlight, func(other *call) bool { return other == c })
	a.spent = a.spent.Plus(used.Amount())
	if used.Tokens() > 0 {
		a.lastCall = used.Amount()
	}
	a.startIdling()
	a.moved.Set(struct{}{})
}

func (a *Allowance) startIdling() {
	if a.request.ID == "" || len(a.inFlight) > 0 {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(idleTime, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.idle == timer {
			a.release()
			a.moved.Set(struct{}{})
			a.Changed()
		}
	})
	a.idle = timer
}

func (a *Allowance) stopIdling() {
	if a.idle != nil {
		a.idle.Stop()
		a.idle = nil
	}
}
