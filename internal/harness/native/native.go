// Package native is Parley's own agent loop: ask the model, run the tools it calls, and ask again.
//
// The loop keeps no state of its own. Each step is chosen from the journal, so going on after a crash
// is the same code as going on after the last step.
package native

import (
	"cmp"
	"context"
	"errors"
	"time"

	"parley.dev/parley/internal/conversation"
	"parley.dev/parley/internal/harness"
	"parley.dev/parley/internal/journal"
	"parley.dev/parley/internal/provider/chain"
	"parley.dev/parley/internal/toolkit"
)

const (
	// maxContinuations is how often in a row the model is asked to go on with an answer that was cut.
	maxContinuations = 3
	// pauseGrace is how long a pause waits for a model's reply, which is paid for, before it gives it up.
	pauseGrace = 10 * time.Second
)

// Harness implements harness.Harness.
type Harness struct {
	Source *toolkit.Source
	Chain  *chain.Chain
}

// loop is one run of one turn.
type loop struct {
	*Harness
	harness.Turn
	*toolkit.Kit
}

// Close implements harness.Harness.
func (h *Harness) Close() {
	h.Chain.Close()
	h.Source.Close()
}

// Run implements harness.Harness.
func (h *Harness) Run(ctx context.Context, turn harness.Turn) error {
	l := &loop{Harness: h, Turn: turn}
	var err error
	if l.Kit, err = h.Source.Load(ctx, turn.Gate()); err != nil || ctx.Err() != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if err := l.brief(); err != nil {
		return err
	}
	for {
		if err := l.warn(); err != nil {
			return err
		}
		step := l.next()
		if step == nil {
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		select {
		case <-turn.Pausing:
			return harness.ErrPaused
		default:
		}
		if err := step(ctx); err != nil {
			return err
		}
	}
}

// next returns the turn's next step, or nil when it is done.
func (l *loop) next() (step func(context.Context) error) {
	l.Journal.View(func(state *journal.State) {
		switch turn := state.Turn(l.Name); {
		case len(turn.Pending) > 0:
			call, made := turn.Pending[0], turn.Results
			step = func(ctx context.Context) error { return l.runTool(ctx, call, made) }
		case !turn.Answered:
			step = l.askModel
		case turn.Cut:
			cuts := turn.Cuts
			step = func(context.Context) error { return l.askToContinue(cuts) }
		case turn.OutputSchema != nil && turn.Structured == nil:
			schema, answer, repaired := turn.OutputSchema, turn.Output, turn.Repaired
			step = func(ctx context.Context) error { return l.checkOutput(ctx, schema, answer, repaired) }
		}
	})
	return step
}

func (l *loop) record(bodies ...journal.Body) error {
	return l.Journal.Append(journal.For(l.Name, bodies...)...)
}

func (l *loop) runTool(ctx context.Context, call conversation.ToolCall, made int64) error {
	if limit := l.Limits().ToolCalls; limit > 0 && made >= limit {
		return conversation.Stop(conversation.MaxToolCalls,
			"The turn used its %d tool calls and the model asked for another. Send a new turn to go on, or raise limits.turn.toolCalls.", limit)
	}
	hooks := hooked{call, l.Plugins.ForCall(l.Tools.Chain(call.Name))}
	if hooks.Block != nil {
		return l.record(hooks.blocked()...)
	}
	if admitted, err := l.Admit(l.Tools, call); !admitted {
		return err
	}
	waiting, cancel := l.untilPaused(ctx, 0)
	defer cancel()
	if err := l.Tools.Await(waiting, call); err != nil {
		return err
	}
	if err := l.BeforeTool(waiting); err != nil {
		return err
	}
	// The session may have narrowed the gate during those waits.
	if admitted, err := l.Admit(l.Tools, call); !admitted {
		return err
	}
	if err := l.record(hooks.started()...); err != nil {
		return err
	}
	result := l.Tools.Run(ctx, call, func(text string) { l.Journal.Stream(l.Name, &journal.ToolDelta{CallID: call.ID, Text: text}) })
	if errors.Is(context.Cause(ctx), harness.ErrPaused) && result.IsError {
		result.Output += "\nThe pod was shutting down, so the outcome is unknown: check before you repeat the call."
	}
	return l.record(hooks.finished(result)...)
}

func (l *loop) askModel(ctx context.Context) error {
	ctx, cancel := l.untilPaused(ctx, pauseGrace)
	defer cancel()
	answer, err := l.Chain.Call(ctx, l)
	if answer.Provider == "" {
		return err
	}
	var outcome journal.Body = &journal.Replied{Provider: answer.Provider, Message: answer.Message, Usage: answer.Usage, Cut: answer.Cut || err != nil}
	// A turn that ends keeps its partial text. One that goes on repeats the call.
	if _, ends := errors.AsType[*conversation.StopError](err); err != nil && (!ends || answer.Message.Text == "") {
		outcome = &journal.ReplyDiscarded{Provider: answer.Provider, Usage: answer.Usage}
	}
	return cmp.Or(l.record(outcome), err)
}

func (l *loop) askToContinue(cuts int) error {
	if cuts > maxContinuations {
		return conversation.Stop(conversation.ProviderError,
			"The answer is incomplete: it reached the limit on output tokens %d times in a row. Raise the provider's maxOutputTokens, or ask for less.", cuts)
	}
	return l.record(
		&journal.Warning{Message: "The answer was cut off at the limit on output tokens, so the model was asked to continue it."},
		&journal.Guidance{Text: "Your answer was cut off at the limit on output tokens. Continue exactly where it stopped, and repeat nothing."},
	)
}

// untilPaused returns a context that also ends, with ErrPaused, some time after a pause is asked for.
func (l *loop) untilPaused(ctx context.Context, grace time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-l.Pausing:
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(grace):
			cancel(harness.ErrPaused)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
