package native

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/compaction"
	"parley.dev/parley/internal/runner/harness"
	"parley.dev/parley/internal/runner/harness/delegation"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/model/chain"
	"parley.dev/parley/internal/runner/model/provider"
)

// The loop implements chain.Session.
var _ chain.Session = (*loop)(nil)

func (l *loop) askModel(ctx context.Context) error {
	ctx, cancel := l.UntilPaused(ctx, harness.PauseGrace)
	defer cancel()
	answer, err := l.chain.Call(ctx, l)
	if answer.Provider == "" {
		return err
	}
	if !l.sentMedia {
		l.density.learn(answer.Provider, l.sent, answer.Usage)
	}
	if err == nil && l.liftLimitAfter(&answer) {
		return l.Discard(answer)
	}
	var outcome journal.Body = &journal.Replied{
		Provider: answer.Provider, Message: answer.Message, Usage: answer.Usage, Attempt: answer.Attempt, Cut: answer.Cut || err != nil,
		Ignored: answer.Ignored,
	}
	// A turn that ends keeps its partial text. One that goes on repeats the call.
	if _, ends := errors.AsType[*conversation.StopError](err); err != nil && (!ends || answer.Message.Text == "") {
		outcome = journal.Discarding(answer)
	}
	return cmp.Or(l.Record(outcome), err)
}

func (l *loop) Request(ctx context.Context, to *link.Provider) (provider.Request, error) {
	if err := l.Affordable(); err != nil {
		return provider.Request{}, err
	}
	if err := l.undoTrial(to); err != nil {
		return provider.Request{}, err
	}
	if err := l.steerAndFit(ctx, to); err != nil {
		return provider.Request{}, err
	}
	if _, whole := l.entries(to); !whole {
		l.warnOnce(fmt.Sprintf("The memory takes more than half of the context window of provider %q, so the model was not shown all of it. "+
			"Remove entries from the AgentMemory, and lower memory.maxBytes.", to.Name))
	}
	request := l.request(to)
	l.sent = l.weigh(request, to)
	if err := l.present(ctx, &request, to); err != nil {
		return provider.Request{}, err
	}
	l.sentMedia = len(request.Media) > 0
	return request, l.Affordable()
}

// steerAndFit brings the view up to date. A steer may come while a failed call waits to be tried again, or during a summary.
func (l *loop) steerAndFit(ctx context.Context, to *link.Provider) error {
	for {
		if _, err := l.Fit(ctx, l.Turn, l.budget(to)); err != nil || l.Thread != "" || !l.Steered() {
			return err
		}
		if err := l.TakeSteers(); err != nil {
			return err
		}
	}
}

// entries returns as much of the memory as fits in half of a provider's window. It uses the uncalibrated token estimate,
// so that the prompt stays the same from call to call.
func (l *loop) entries(to *link.Provider) (prompt string, whole bool) {
	prompt, room := l.Memory.Prompt(), compaction.Model{Window: to.ContextWindow, MaxOutput: int(to.MaxOutputTokens)}.Room()/2
	if to.ContextWindow == 0 || len(prompt) <= room {
		return prompt, true
	}
	return clip.Ellipsis(prompt, room), false
}

func (l *loop) warnOnce(message string) {
	var given bool
	l.Journal.View(func(state *journal.State) { given = slices.Contains(state.Turn(l.Name).Warnings, message) })
	if !given {
		l.Warn(message)
	}
}

func (l *loop) request(to *link.Provider) provider.Request {
	request := provider.Request{Instructions: l.Instructions, Tools: l.Tools.Offered(l.Gate()).Specs(), BeforeSend: l.Announce}
	if entries, _ := l.entries(to); entries != "" {
		request.Instructions = strings.TrimLeft(request.Instructions+"\n\n"+entries, "\n")
	}
	if l.Thread != "" {
		request.Instructions = strings.TrimLeft(request.Instructions+"\n\n"+delegation.Preface, "\n")
	} else if added := l.CallerInstructions(); added != "" {
		request.Instructions = strings.TrimLeft(request.Instructions+"\n\n"+added, "\n")
	}
	l.Journal.View(func(state *journal.State) {
		turn := state.Turn(l.Name)
		request.Messages = state.HistoryOf(turn, l.Thread).Messages
		if l.Thread == "" {
			request.OutputSchema, request.MustAnswer = turn.OutputSchema, turn.Repaired
			request.Settings, request.EstimateLimit = turn.ModelSettings, l.limitLifted
		}
	})
	return request
}

// Text streams only the turn's own replies, which a follower joins into its answer.
func (l *loop) Text(delta string) {
	if l.Thread == "" {
		l.Stream(&journal.TextDelta{Text: delta})
	}
}

func (l *loop) Reasoning(delta string) {
	if l.Thread == "" {
		l.Stream(&journal.ReasoningDelta{Text: delta})
	}
}

func (l *loop) Warn(message string) {
	_ = l.Record(&journal.Warning{Message: message}) // the failure comes back when the reply is recorded
}

func (l *loop) Discard(failed chain.Answer) error { return l.Record(journal.Discarding(failed)) }
