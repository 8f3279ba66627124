package allowance

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/latest"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/model/provider"
)

type rig struct {
	*Allowance
	t        *testing.T
	waitedOn []string
}

// newRig has begun a turn at a usage of 100 tokens.
func newRig(t *testing.T, budgets ...link.Budget) *rig {
	r := &rig{t: t}
	r.Allowance = &Allowance{
		Desired: new(latest.Value[*link.Desired]), Changed: func() {}, Waiting: func(budget string) { r.waitedOn = append(r.waitedOn, budget) },
	}
	r.Desired.Set(&link.Desired{Budgets: budgets})
	r.Begin("ann", "a", conversation.Usage{Input: 100})
	return r
}

var tokenBudget = link.Budget{Name: "b", CapsTokens: true}

func (r *rig) answer(ceiling int64, refusal string) {
	budget := tokenBudget
	budget.Grant = link.Grant{
		Request: r.Request().ID, Ceiling: conversation.Amount{Tokens: ceiling}, Refusal: refusal, Until: time.Now().Add(time.Hour),
	}
	r.Desired.Set(&link.Desired{Budgets: []link.Budget{budget}})
	synctest.Wait()
}

// attempt is a call that uses 50 tokens at most. done is nil until it has been sent.
type attempt struct {
	done func(conversation.Usage)
	err  error
}

func (r *rig) call(ctx context.Context) *attempt {
	a := &attempt{}
	go func() {
		request := provider.Request{BeforeSend: func(provider.Intent) error { return nil }}
		a.done, a.err = r.Admit(ctx, &link.Provider{Name: "p", MaxOutputTokens: 10}, &request)
		if a.err == nil {
			a.err = request.BeforeSend(provider.Intent{Input: 10})
		}
	}()
	synctest.Wait()
	return a
}

func TestCallsThatNoBudgetCoversAskForNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, link.Budget{Name: "b", Agents: []string{"other"}, CapsCost: true})
		assert.NotNil(t, r.call(t.Context()).done)
		assert.NotNil(t, r.call(t.Context()).done)
		assert.Nil(t, r.Request())
	})
}

func TestARunnerThatIsCutOffSpendsItsGrantAndThenWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, tokenBudget)
		first := r.call(t.Context())
		require.Nil(t, first.done)
		r.answer(130, "")
		first.done(conversation.Usage{Input: 20})
		r.call(t.Context()).done(conversation.Usage{Input: 20})

		third := r.call(t.Context())
		time.Sleep(patience + time.Second)
		require.Nil(t, third.done)
		assert.EqualValues(t, 140, r.Request().Shortfall.Spent.Tokens)
		assert.Equal(t, []string{"b"}, r.waitedOn)
		r.answer(0, "It is spent.")
		assert.Equal(t, conversation.Stop(conversation.BudgetExceeded, "It is spent."), third.err)
	})
}

func TestACallJoinsOthersOnlyIfTheirWorstCaseIsGranted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, tokenBudget)
		first := r.call(t.Context())
		r.answer(160, "")
		require.NotNil(t, r.call(t.Context()).done)
		third := r.call(t.Context())
		require.Nil(t, third.done)
		assert.EqualValues(t, 100, r.Request().Shortfall.InFlight.Tokens)
		first.done(conversation.Usage{Input: 5})
		synctest.Wait()
		assert.NotNil(t, third.done)
		assert.Nil(t, r.Request().Shortfall)
	})
}

func TestAGrantEndsWithItsTurnItsPeriodOrAWhileUnused(t *testing.T) {
	for name, end := range map[string]func(*rig, *attempt){
		"turn":   func(r *rig, a *attempt) { a.done(conversation.Usage{}); r.Begin("ann", "a", conversation.Usage{}) },
		"period": func(_ *rig, a *attempt) { time.Sleep(time.Hour); a.done(conversation.Usage{}) },
		"unused": func(_ *rig, a *attempt) { a.done(conversation.Usage{}); time.Sleep(idleTime + time.Second) },
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, tokenBudget)
			first := r.call(t.Context())
			r.answer(1000, "")
			end(r, first)
			ctx, cancel := context.WithCancel(t.Context())
			next := r.call(ctx)
			cancel()
			synctest.Wait()
			assert.ErrorIs(t, next.err, context.Canceled, name)
		})
	}
}
