package native

import (
	"context"
	"fmt"

	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/model/media"
	"parley.dev/parley/internal/runner/model/provider"
)

func (l *loop) target(to *link.Provider) media.Target {
	return media.Target{API: to.API, Model: l.density.model(to)}
}

// present adds the attachments to a request, and warns of those that the model is not shown. Those of earlier turns are warned
// of once for each binding, because a switch or a fallback may be what hides them.
func (l *loop) present(ctx context.Context, request *provider.Request, to *link.Provider) error {
	omissions, err := l.Media.Present(ctx, request, l.target(to))
	for _, omission := range omissions {
		if _, warned := l.warned.LoadOrStore(omission, true); !warned {
			l.warnOnce(omission.Warning)
		}
	}
	return err
}

// dropLargest gives up one attachment of the request itself, and reports whether there was one. The history was not the cause
// of the overflow, so its trial reductions are undone.
func (l *loop) dropLargest(to *link.Provider) (bool, error) {
	step, largest := l.budget(to).DropLargest(l.History().View)
	if step == nil {
		return false, nil
	}
	return true, l.Journal.Update(func(state *journal.State) []journal.Event {
		turn := state.Turn(l.Name)
		dropping := state.HistoryOf(turn, l.Thread).Snipping(step)
		dropping.Trial = true
		warning := fmt.Sprintf("The model was not shown %s (%s), because the request was too large for provider %q with it.",
			largest.Name, largest.Facts(), to.Name)
		return l.For(append(turn.ThreadOf(l.Thread).UndoingTrial(), dropping, &journal.Warning{Message: warning})...)
	})
}
