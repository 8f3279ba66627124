package native

import (
	"context"
	"fmt"
	"sync"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/compaction"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/model/provider"
)

// density is how many bytes make a token for each provider, from the provider's last token count.
type density struct {
	mu sync.Mutex
	of map[string]float64
}

// learn ignores a small request, in which a server's own additions would outweigh the text.
func (d *density) learn(providerName string, bytes int, usage conversation.Usage) {
	if usage.Estimated || bytes < 4096 {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.of == nil {
		d.of = map[string]float64{}
	}
	d.of[providerName] = compaction.Calibrate(bytes, usage.Input)
}

func (d *density) model(p *link.Provider) compaction.Model {
	d.mu.Lock()
	defer d.mu.Unlock()
	return compaction.Model{Window: p.ContextWindow, MaxOutput: int(p.MaxOutputTokens), BytesPerToken: d.of[p.Name]}
}

func sizeOf(request *provider.Request) int {
	size := len(request.Instructions) + compaction.Size(request.Messages)
	for _, spec := range request.Tools {
		size += len(spec.Name) + len(spec.Description) + len(spec.Schema)
	}
	return size
}

func (l *loop) budget(to *link.Provider) compaction.Budget {
	request := l.request(to)
	request.Messages = nil
	target := l.target(to)
	budget := compaction.NewBudget(l.Reduce, target.Model, sizeOf(&request), l.History().Turns)
	budget.Weigh = func(messages []conversation.Message) []conversation.Message { return l.Media.Weigh(messages, target) }
	return budget
}

// weigh returns the size that a request will have with its attachments.
func (l *loop) weigh(request provider.Request, to *link.Provider) int {
	request.Messages = l.Media.Weigh(request.Messages, l.target(to))
	return sizeOf(&request)
}

// activeBudget is that of the provider which the next call goes to.
func (l *loop) activeBudget() compaction.Budget {
	var active int
	l.Journal.View(func(state *journal.State) { active = state.Chain.Active })
	return l.budget(l.Chain.Clients[active].Effective())
}

func (l *loop) Shrink(ctx context.Context, to *link.Provider) (bool, error) {
	l.trialFor = to.Name
	// The window itself may have just been learned, and then the provider's client has warned of it.
	if reduced, err := l.FitOnTrial(ctx, l.Turn, l.budget(to)); reduced || err != nil {
		return reduced, err
	}
	// Such a window may have no room for an attachment that was sent.
	if l.weigh(l.request(to), to) < l.sent {
		return true, nil
	}
	budget, helps := l.budget(to).Halved(l.History().View)
	if !helps {
		return l.dropLargest(to)
	}
	reduced, err := l.FitOnTrial(ctx, l.Turn, budget)
	if err != nil {
		return false, err
	}
	if !reduced {
		return l.dropLargest(to)
	}
	return true, l.Record(&journal.Warning{Message: fmt.Sprintf("The request overflowed the context window of provider %q, "+
		"so the model's view was shortened. Set the provider's contextWindow to avoid the failed request.", to.Name)})
}

// undoTrial restores the view from before the reductions that were tried for another provider.
func (l *loop) undoTrial(to *link.Provider) error {
	if l.trialFor == to.Name {
		return nil
	}
	return l.Journal.Update(func(state *journal.State) []journal.Event {
		return l.For(state.Turn(l.Name).ThreadOf(l.Thread).UndoingTrial()...)
	})
}
