// Package external runs turns on a coding agent's CLI, in the sandbox.
//
// Each run of the CLI gets an endpoint of its own on loopback, which holds the keys, the chain and the
// limits. It also decides when the CLI gets each call of a reply, which is how approvals and steering work. What the
// CLI prints is trusted for no decision.
//
// A run is one prompt and the CLI's work on it. A CLI that can stay up serves the next run with the same process, if that
// run would start it in the same way.
package external

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/attachment"
	"parley.dev/parley/internal/runner/compaction"
	"parley.dev/parley/internal/runner/harness"
	"parley.dev/parley/internal/runner/harness/driver"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/model/chain"
	"parley.dev/parley/internal/runner/sandboxclient"
	"parley.dev/parley/internal/runner/tools/toolkit"
)

// A turn fails when its sandbox has stopped so often under the CLI, or before the CLI could start.
const maxSandboxLosses, maxFailedStarts = 3, 10

// errRestart ends a run that is to be started again, from the journal as it then is.
var errRestart = errors.New("the CLI is started again")

// errSandboxLost ends a run whose CLI had started when its sandbox stopped.
var errSandboxLost = fmt.Errorf("%w under the CLI", sandboxclient.ErrStopped)

// Harness implements harness.Harness.
type Harness struct {
	catalog.Harness
	harness.Fitter
	Driver      driver.Driver
	Options     link.HarnessOptions
	Agent       string
	Source      *toolkit.Source
	Chain       *chain.Chain
	Sandbox     *sandboxclient.Client
	Attachments *attachment.Store
	// Env is added to the CLI's environment.
	Env []string
	// LeftOut names the Agent's providers that speak another API. The binding's first turn warns of them.
	LeftOut []string

	chains chainPool
	// process is that of the last run. It may have ended.
	process *process
	// stepsTaken counts the model's replies in the main conversation of the turn countedTurn.
	countedTurn string
	stepsTaken  atomic.Int32
}

// Close implements harness.Harness.
func (h *Harness) Close() {
	h.process.close()
	h.chains.close()
	h.Source.Close()
}

// Run implements harness.Harness.
func (h *Harness) Run(ctx context.Context, turn harness.Turn) error {
	kit, err := turn.LoadKit(ctx, h.Source)
	if err != nil {
		return err
	}
	if h.countedTurn != turn.Name {
		h.countedTurn = turn.Name
		h.stepsTaken.Store(0)
	}
	if len(h.LeftOut) > 0 {
		kit.Warnings = append(kit.Warnings,
			fmt.Sprintf("%s speaks only the %s API, so these providers are not used: %s.", h.Type, h.APIs[0], strings.Join(h.LeftOut, ", ")))
		h.LeftOut = nil
	}
	if err := turn.Brief(kit.Plugins); err != nil {
		return err
	}
	whole, err := turn.WithCallerTools(kit, new(turn.Caller()))
	if err != nil {
		return err
	}
	if _, err := turn.WarnOnce(whole.Warnings); err != nil {
		return err
	}
	// A runner that died while the turn was parked may have left a subagent's call without its result.
	if err := (&recorder{Turn: turn}).settle(true, false); err != nil {
		return err
	}
	if held, _ := holding(turn); !held {
		if err := h.fit(ctx, turn); err != nil {
			return err
		}
	}
	err = h.work(ctx, turn, kit, h.model().Room()/2)
	if _, awaiting := holding(turn); awaiting && errors.Is(err, harness.ErrPaused) {
		return harness.ErrParked
	}
	return err
}

// holding reports whether the turn has calls that no CLI has been given, and whether one of them waits for a decision or the caller.
func holding(turn harness.Turn) (held, awaiting bool) {
	turn.Journal.View(func(state *journal.State) {
		t := state.Turn(turn.Name)
		held, awaiting = len(t.Pending) > 0, t.Waits()
	})
	return held, awaiting
}

func (h *Harness) model() compaction.Model {
	primary := h.Chain.Clients[0].Effective()
	return compaction.Model{Window: primary.ContextWindow, MaxOutput: int(primary.MaxOutputTokens)}
}

// fit bounds only what is kept to be carried over. The CLI has a context of its own.
func (h *Harness) fit(ctx context.Context, turn harness.Turn) error {
	_, err := h.Fit(ctx, turn, compaction.NewBudget(h.Reduce, h.model(), 0, turn.History().Turns))
	return err
}

// oversized leaves a wide margin, because reducing the view in a turn costs a restart of the CLI.
func oversized(view compaction.View) bool {
	return compaction.Size(view.Messages) > 4*compaction.MaxViewBytes
}

// work takes each step from the journal. room is the bytes of history that a prompt may carry.
func (h *Harness) work(ctx context.Context, turn harness.Turn, kit *toolkit.Kit, room int) (err error) {
	restarted, losses, failedStarts := false, 0, 0
	for ctx.Err() == nil {
		var known journal.HarnessState
		var schema json.RawMessage
		var answer string
		var repaired, repeating bool
		var cuts int
		var caller journal.Caller
		turn.Journal.View(func(state *journal.State) {
			t := state.Turn(turn.Name)
			known, answer, repaired = state.Harness(h.Agent, h.Type), t.Output, t.Repaired
			if t.Structured == nil {
				schema = t.OutputSchema
			}
			repeating, caller = harness.Repeating(&t.Thread), t.Caller
			if t.Answered {
				cuts = t.Cuts
			}
		})
		view := turn.History().View
		held, awaiting := holding(turn)
		switch {
		case awaiting:
			return harness.ErrParked
		// The CLI is first given the held calls as refused, so that the model sees each with its result.
		case !held && turn.Steered():
			err = turn.TakeSteers()
		case repeating:
			err = turn.BreakRepetition(false)
		case !held && oversized(view):
			err = h.fit(ctx, turn)
		case held || slices.ContainsFunc(view.Messages, func(m conversation.Message) bool { return !m.Summary && m.Seq > known.Through }):
			if known.Session == "" {
				known.Through = 0
			}
			r := &run{Harness: h, Turn: turn, functions: caller.Functions, known: known, restarted: &restarted}
			if r.kit, err = turn.WithCallerTools(kit, &caller); err != nil {
				return err
			}
			err = r.do(ctx, h.promptFor(view, known.Through, room))
		case cuts > 0:
			err = turn.AskToContinue(cuts)
		case caller.Required:
			err = turn.DemandCall()
		case schema != nil:
			err = turn.CheckOutput(ctx, schema, answer, repaired)
		default:
			return nil
		}
		switch {
		// A pod that is removed may stop its sandbox first, and the turn must still be there to pause.
		case errors.Is(err, errSandboxLost):
			losses++
			if losses == maxSandboxLosses {
				return conversation.Stop(conversation.RuntimeError,
					"The sandbox keeps stopping under %s. See the sandbox container in kubectl describe pod; "+
						"if it ran out of memory, raise the Agent's workspace.resources.", h.Type)
			}
		case errors.Is(err, sandboxclient.ErrStopped):
			// The next run can meet the same sandbox while it is still closing its sockets. That is not a further loss.
			failedStarts++
			if failedStarts == maxFailedStarts {
				return err
			}
		case err != nil && !errors.Is(err, errRestart):
			return err
		}
	}
	return context.Cause(ctx)
}
