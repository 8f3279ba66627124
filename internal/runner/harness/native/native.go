// Package native is Parley's own agent loop: ask the model, run the tools it calls, and ask again.
//
// The loop keeps no state of its own. Each step is chosen from the journal, so going on after a crash
// is the same code as going on after the last step.
package native

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/harness"
	"parley.dev/parley/internal/runner/harness/delegation"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/model/chain"
	"parley.dev/parley/internal/runner/tools/tool"
	"parley.dev/parley/internal/runner/tools/toolkit"
)

// Harness implements harness.Harness.
type Harness struct {
	Source *toolkit.Source
	Chain  *chain.Chain
	harness.Fitter
	// Delegation is nil for an agent that has none.
	Delegation *link.Delegation

	density density
	// warned holds each media.Omission that the user has been told of.
	warned sync.Map
}

// loop is one run of one thread: the turn's own, or a child's.
type loop struct {
	*Harness
	harness.Turn
	*toolkit.Kit

	// chain is the thread's own, because a client makes one call at a time.
	chain *chain.Chain
	// maxReplies is 0 for the turn's own thread.
	maxReplies int
	// sent is the size of the last request.
	sent int
	// sentMedia is true if it had images or PDFs, whose tokens say nothing about those of text.
	sentMedia bool
	// limitLifted is true if the next request goes without the turn's limit on output tokens.
	limitLifted bool
	// trialFor is the provider whose overflow error last reduced the view.
	trialFor string
	// warnings are those of the kit that have yet to be recorded.
	warnings []string
}

// Close implements harness.Harness.
func (h *Harness) Close() {
	h.Chain.Close()
	h.Source.Close()
}

// Run implements harness.Harness.
func (h *Harness) Run(ctx context.Context, turn harness.Turn) error {
	l := &loop{Harness: h, Turn: turn, chain: h.Chain}
	var err error
	if l.Kit, err = turn.LoadKit(ctx, h.Source); err != nil {
		return err
	}
	// The caller changes its tools only with results, and a run ends when it asks for those.
	if l.Kit, err = turn.WithCallerTools(l.Kit, new(turn.Caller())); err != nil {
		return err
	}
	if err := l.Brief(l.Plugins); err != nil {
		return err
	}
	l.warnings = l.Warnings
	return l.run(ctx)
}

func (l *loop) run(ctx context.Context) (err error) {
	for {
		if l.warnings, err = l.WarnOnce(l.warnings); err != nil {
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
		case <-l.Pausing:
			return harness.ErrPaused
		default:
		}
		if err := step(ctx); err != nil {
			return err
		}
	}
}

// next returns the thread's next step, or nil when it is done.
func (l *loop) next() (step func(context.Context) error) {
	l.Journal.View(func(state *journal.State) {
		turn := state.Turn(l.Name)
		switch thread := turn.ThreadOf(l.Thread); {
		case l.Thread == "" && turn.Group != nil:
			call := thread.Pending[0]
			step = func(ctx context.Context) error { return l.runGroup(ctx, call) }
		case l.SteeredIn(state) && l.Thread == "":
			step = func(context.Context) error { return l.TakeSteers() }
		case l.SteeredIn(state) && (!thread.Answered || thread.Cut):
			step = func(context.Context) error { return errSteered }
		case len(thread.Pending) > 0 && thread.CallerResult(thread.Pending[0].ID) != "":
			call := thread.Pending[0]
			given := thread.CallerResult(call.ID)
			step = func(context.Context) error { return l.takeResult(call, given) }
		case len(thread.Pending) > 0:
			call, made := thread.Pending[0], turn.Calls
			step = func(ctx context.Context) error { return l.runTool(ctx, call, made) }
		case !thread.Answered && l.maxReplies > 0 && thread.Replies >= l.maxReplies:
			step = func(context.Context) error {
				return conversation.Stop(conversation.MaxTurns, "It used its %d replies. Resume it to go on.", l.maxReplies)
			}
		case harness.Repeating(thread):
			step = func(context.Context) error { return l.BreakRepetition(true) }
		case !thread.Answered:
			step = l.askModel
		case thread.Cut && l.limitsAnswer(turn) && turn.OutputSchema != nil:
			step = failCutObject
		case thread.Cut && !l.limitsAnswer(turn):
			cuts := thread.Cuts
			step = func(context.Context) error { return l.AskToContinue(cuts) }
		case l.Thread == "" && turn.Caller.Required:
			step = func(context.Context) error { return l.DemandCall() }
		case l.Thread == "" && turn.OutputSchema != nil && turn.Structured == nil:
			schema, answer, repaired := turn.OutputSchema, turn.Output, turn.Repaired
			step = func(ctx context.Context) error { return l.CheckOutput(ctx, schema, answer, repaired) }
		}
	})
	return step
}

func (l *loop) runTool(ctx context.Context, call conversation.ToolCall, made int64) error {
	if err := l.Limits().Called(made); err != nil {
		return err
	}
	hooks := hookedCall{call, l.Plugins.ForCall(l.Tools.Chain(call.Name))}
	if hooks.Block != nil {
		return l.Record(hooks.blocked()...)
	}
	if admitted, err := l.Admit(l.Kit, call); !admitted {
		return err
	}
	waiting, cancel := l.UntilPaused(ctx, 0)
	defer cancel()
	if err := l.Tools.Await(waiting, call); err != nil {
		return err
	}
	if err := l.BeforeTool(waiting); err != nil {
		return err
	}
	// The session may have narrowed the gate during those waits.
	if admitted, err := l.Admit(l.Kit, call); !admitted {
		return err
	}
	if l.Delegation != nil && l.Tools.Runs(call.Name) == delegation.ToolName {
		return l.delegate(hooks)
	}
	if started, err := l.start(hooks); !started {
		return err
	}
	result := l.Tools.Run(ctx, call, func(text string) { l.Stream(&journal.ToolDelta{CallID: call.ID, Text: text}) })
	if errors.Is(context.Cause(ctx), harness.ErrPaused) && result.IsError {
		result.Output += "\nThe pod was shutting down, so the outcome is unknown: check before you repeat the call."
	}
	return l.Record(append(hooks.finished(result), l.folderInstructions(result)...)...)
}

// takeResult records a call that the caller has run. It passed the gate before, and its tool may have gone since.
func (l *loop) takeResult(call conversation.ToolCall, output string) error {
	hooks := hookedCall{call, l.Plugins.ForCall(l.Tools.Chain(call.Name))}
	return l.Record(append(hooks.started(), hooks.finished(tool.Result{Output: output})...)...)
}

// start commits the intent to run a call, unless a steer has come first. It counts the calls again as it commits, because
// children side by side share the turn's limit.
func (l *loop) start(hooks hookedCall) (started bool, err error) {
	var spent error
	err = l.Journal.Update(func(state *journal.State) []journal.Event {
		spent = l.Limits().Called(state.Turn(l.Name).Calls)
		started = spent == nil && !l.SteeredIn(state)
		if !started {
			return nil
		}
		return l.For(hooks.started()...)
	})
	return started && err == nil, cmp.Or(err, spent)
}
