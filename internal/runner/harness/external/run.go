package external

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner/harness"
	"parley.dev/parley/internal/runner/harness/dialect"
	"parley.dev/parley/internal/runner/harness/driver"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/sandboxclient"
	"parley.dev/parley/internal/runner/tools/tool"
	"parley.dev/parley/internal/runner/tools/toolkit"
)

// maxFailureBytes leaves room in a turn's message for the end of standard error.
const maxFailureBytes = 1024

// run is one prompt to the CLI, and its work on that.
type run struct {
	*Harness
	harness.Turn
	kit   *toolkit.Kit
	known journal.HarnessState
	// functions are those of the caller's that the kit has.
	functions []live.Function
	// restarted is true once the turn has left a session that outgrew the window.
	restarted *bool

	// mode and tools are the permissions that the CLI was started with, and what they allow.
	mode  link.Permissions
	tools tool.Set
	// gated is true if each call is journaled and judged before the CLI is given it.
	gated     bool
	described *driver.Run
	dialect   dialect.Dialect
	threads   threads
	// parking is true once the run is to end for a call that waits, a pause or a failure. woundDown is true once the main
	// conversation has been ended without the model, for one of those or for a steer.
	parking, woundDown atomic.Bool
	// failure ends the turn, once the CLI has ended its run.
	failure atomic.Pointer[conversation.StopError]
	// stop ends the run, with its outcome.
	stop     context.CancelCauseFunc
	endpoint endpoint
	record   recorder
	// asked is true once the CLI has sent a model request, and calls counts those that it was sent back.
	asked atomic.Bool
	calls atomic.Int64
	// summaries counts the auxiliary requests, which is how a CLI compacts.
	summaries atomic.Int64
}

func (r *run) do(ctx context.Context, prompt prompt) error {
	if r.PauseAsked() {
		return harness.ErrPaused
	}
	gate := r.Gate()
	r.tools = slices.DeleteFunc(r.kit.Tools.Offered(gate), func(t *tool.Tool) bool { return r.kit.Blocks(t.Spec.Name) })
	r.mode = gate.Mode()
	var main *thread
	r.Journal.View(func(state *journal.State) {
		turn := state.Turn(r.Name)
		main = heldOver(state, turn)
		r.calls.Store(turn.Calls + int64(len(turn.Pending)))
	})
	r.threads.byID, r.dialect = map[string]*thread{"": main}, dialect.For(r.Chain.Clients[0].API)
	r.gated = len(main.held.Calls) > 0 || r.needsGate(gate)
	r.record = recorder{
		Turn: r.Turn, known: r.known, promptedThrough: prompt.before, provisional: prompt.steers, gated: r.gated, budget: spareBytes,
	}
	// A call that is held has been paid for.
	if err := r.Affordable(); err != nil && len(main.held.Calls) == 0 {
		return err
	}
	place, err := r.prepare(ctx)
	if err != nil {
		return err
	}
	ctx, r.stop = context.WithCancelCause(ctx)
	defer r.stop(nil)
	mux := http.NewServeMux()
	r.described = r.describe(place, r.bridge(mux))
	p, reused, err := r.acquire(ctx, place, prompt.text)
	if err != nil {
		return r.conclude(prompt, cmp.Or(context.Cause(ctx), err), "")
	}
	r.serve(ctx, p.port, mux)
	end := r.execute(ctx, p, prompt.text)
	cause := context.Cause(ctx)
	r.stop(nil)
	r.endpoint.close()
	if reused && end != "" && !r.asked.Load() && (cause == nil || errors.Is(cause, errSandboxLost)) {
		// The process broke while it was idle, which says nothing about its session or this turn.
		return r.conclude(prompt, errRestart, end)
	}
	p.session, p.turn = r.record.known.Session, r.Name
	err = r.conclude(prompt, cause, end)
	if err != nil {
		p.close()
	}
	return err
}

// needsGate reports whether a call may need a decision that the CLI cannot make.
func (r *run) needsGate(gate tool.Gate) bool {
	_, unrestricted := r.builtIn()
	return r.mode == link.Ask || len(gate.Agent.AlwaysAsk) > 0 || r.tools.AnyJournaled() || len(r.functions) > 0 ||
		r.Driver.Traits().NoFilter && !unrestricted && r.mode != link.ReadOnly
}

// prepare has the sandbox record the workspace, since the CLI may change it before it says so.
func (r *run) prepare(ctx context.Context) (*sandbox.Place, error) {
	ctx, cancel := r.UntilPaused(ctx, 0)
	defer cancel()
	if err := r.kit.Tools.Await(ctx, conversation.ToolCall{Name: sandbox.ToolBash}); err != nil {
		return nil, err
	}
	place, err := r.Sandbox.Locate(ctx, r.Agent, r.Binary)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	if err := r.BeforeTool(ctx); err != nil {
		return nil, err
	}
	return place, r.Record(r.record.checkpoint())
}

// describe leaves out what only a process has: its endpoint, and the session that it starts on.
func (r *run) describe(place *sandbox.Place, servers []driver.Server) *driver.Run {
	primary := r.Chain.Clients[0]
	run := &driver.Run{
		State: place.State, Workspace: place.Workspace, Model: primary.Model,
		Instructions: strings.TrimSpace(r.kit.Instructions + "\n\n" + r.memoryInstructions()),
		ReadOnly:     r.mode == link.ReadOnly, Servers: servers, Options: r.Options,
		Gated: r.gated, Confined: r.mode == link.Ask, Attachments: r.Attachments.Dir,
		ContextWindow: primary.ContextWindow, MaxOutputTokens: int(primary.MaxOutputTokens),
	}
	// The CLI cannot be told of a fallback in mid-run, so it keeps to the smallest window.
	for _, client := range r.Chain.Clients {
		if window := client.Effective().ContextWindow; window > 0 && (run.ContextWindow == 0 || window < run.ContextWindow) {
			run.ContextWindow = window
		}
	}
	run.Tools, run.Unrestricted = r.builtIn()
	return run
}

// builtIn returns the file and shell tools that the run may use, and whether nothing restricts it.
func (r *run) builtIn() (names []string, unrestricted bool) {
	names = slices.DeleteFunc(r.tools.Names(), func(name string) bool { return !slices.Contains(catalog.WorkspaceTools(), name) })
	return names, len(names) == len(catalog.WorkspaceTools()) && len(r.Gate().Agent.Allowed) == 0
}

// execute has the process work on a prompt. Unless the process stays up, it waits for its end, and says how it ended.
func (r *run) execute(ctx context.Context, p *process, prompt string) string {
	defer context.AfterFunc(ctx, p.stop)()
	staysUp := p.work(prompt, func(event driver.Event) (done bool) {
		// A CLI that is being stopped gets an empty reply, which it may take for the end of its work.
		if event.Done && ctx.Err() != nil {
			return false
		}
		if err := r.record.take(event, ctx.Err() != nil); err != nil {
			r.stop(err)
		}
		return r.record.done
	}, r.woundDown.Load)
	if staysUp {
		return ""
	}
	if !r.record.done && errors.Is(p.end, sandboxclient.ErrStopped) {
		r.stop(errSandboxLost)
	}
	return p.describeEnd()
}
