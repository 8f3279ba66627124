package native

import (
	"fmt"

	"parley.dev/parley/internal/conversation"
	"parley.dev/parley/internal/journal"
	"parley.dev/parley/internal/provider"
	"parley.dev/parley/internal/provider/chain"
)

// The loop is the session that a model call is made for.
var _ chain.Session = (*loop)(nil)

func (l *loop) Request() (provider.Request, error) {
	request := provider.Request{Instructions: l.Instructions, Tools: l.Tools.Offered(l.Gate()).Specs()}
	var spent conversation.Usage
	l.Journal.View(func(state *journal.State) {
		turn := state.Turn(l.Name)
		request.Messages, request.OutputSchema, request.MustAnswer, spent = state.History, turn.OutputSchema, turn.Repaired, state.Usage
	})
	switch limits := l.Limits(); {
	case limits.Tokens > 0 && spent.Tokens() >= limits.Tokens:
		return request, conversation.Stop(conversation.BudgetExceeded,
			"The session has used %d tokens, and its budget is %d. Raise limits.session.tokens, then send a new turn.", spent.Tokens(), limits.Tokens)
	case limits.Cost != nil && spent.Cost.GreaterThanOrEqual(*limits.Cost):
		return request, conversation.Stop(conversation.BudgetExceeded,
			"The session has cost %s, and its budget is %s. Raise limits.session.cost, then send a new turn.", spent.Cost, limits.Cost)
	}
	return request, nil
}

func (l *loop) Text(delta string) { l.Journal.Stream(l.Name, &journal.TextDelta{Text: delta}) }

func (l *loop) Reasoning(delta string) {
	l.Journal.Stream(l.Name, &journal.ReasoningDelta{Text: delta})
}

func (l *loop) Warn(message string) {
	_ = l.record(&journal.Warning{Message: message}) // the failure comes back when the reply is recorded
}

func (l *loop) Discard(providerName string, spent conversation.Usage) error {
	return l.record(&journal.ReplyDiscarded{Provider: providerName, Usage: spent})
}

func (l *loop) Shrink() (shrank bool, err error) {
	err = l.Journal.Update(func(state *journal.State) []journal.Event {
		snips := state.ChooseSnips(state.Turn(l.Name))
		if shrank = len(snips) > 0; !shrank {
			return nil
		}
		return journal.For(l.Name, &journal.Snipped{Messages: snips}, &journal.Warning{
			Message: fmt.Sprintf("The request overflowed the model's context window, so %d message(s) were shortened.", len(snips)),
		})
	})
	return shrank, err
}

func (l *loop) UpdateChain(change func(chain.State) chain.State) (next chain.State, err error) {
	err = l.Journal.Update(func(state *journal.State) []journal.Event {
		if next = change(state.Chain); next.Equal(state.Chain) {
			return nil
		}
		return journal.For(l.Name, &journal.ChainChanged{Chain: next})
	})
	return next, err
}
