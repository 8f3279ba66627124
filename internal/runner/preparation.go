package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"parley.dev/parley/internal/latest"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner/git"
)

const (
	// The waits between two attempts to prepare a binding.
	firstRetry, lastRetry = 2 * time.Second, time.Minute
	resetTimeout          = 5 * time.Second
)

// preparation is the task that makes the sandbox and the workspace ready for one binding. It tries until it succeeds
// or its setup has used up its attempts. It comes before the commit, so that a switch which cannot be made is no switch.
type preparation struct {
	*task
	identity  link.Identity
	revision  string
	startedAt time.Time
	// wanted is true if the present step has asked for it. abandoned is true once a step has not.
	wanted, abandoned bool

	// problem is why the last attempt failed. It is, or wraps, a *link.Problem.
	problem latest.Value[error]
	// progress says how far a checkout or a setup is.
	progress latest.Value[*link.Problem]
	// setupFailures counts those of the setup's present command. Only the task uses it.
	setupFailures int
	// result is set when the task ends with no error.
	result *binding
}

// prepared returns the desired binding if it is ready to be committed, and otherwise sees that it will be.
func (r *Runner) prepared(desired *link.Desired) (*binding, error) {
	want := desired.Binding
	if p := r.preparation; p != nil && (p.abandoned || !p.identity.Equal(&want.Identity) || p.revision != desired.Revision) {
		r.abandonPreparation()
		if r.preparation != nil {
			return nil, nil
		}
	}
	if r.preparation == nil {
		p := &preparation{identity: want.Identity, revision: desired.Revision, startedAt: time.Now()}
		p.task = r.tasks.start(func(ctx context.Context) error { return r.prepare(ctx, p, want) })
		r.preparation = p
	}
	p := r.preparation
	p.wanted = true
	if p.ended() {
		return p.result, nil
	}
	problem, _ := p.problem.Get()
	if failure, ok := errors.AsType[*setupFailure](problem); ok {
		return nil, failure.forStatus(want)
	}
	return nil, problem
}

// reviewPreparation ends each step. A preparation goes on only for as long as every step asks for it, so
// that it never holds the sandbox against a turn.
func (r *Runner) reviewPreparation() {
	switch p := r.preparation; {
	case p == nil:
	case p.wanted:
		p.wanted = false
	default:
		r.abandonPreparation()
		if r.preparation == nil {
			// This step may have held a turn back for it.
			r.tasks.wake()
		}
	}
}

// abandonPreparation forgets the preparation if it has ended, and otherwise asks it to stop.
func (r *Runner) abandonPreparation() {
	p := r.preparation
	p.abandoned = true
	p.stop()
	if p.ended() {
		r.release(p.result)
		r.preparation = nil
	}
}

// progress returns nil unless a binding is being prepared.
func (r *Runner) progress() *link.Problem {
	if r.awaited != nil {
		return r.awaited.progress
	}
	p := r.preparation
	if p == nil {
		return nil
	}
	if progress, _ := p.progress.Get(); progress != nil && !p.abandoned {
		return progress
	}
	return link.Problemf(link.Preparing, "The runner is preparing agent %q.", p.identity.Agent)
}

func (r *Runner) prepare(ctx context.Context, p *preparation, want *link.Binding) (err error) {
	for wait := firstRetry; ; wait = min(wait*3/2, lastRetry) {
		p.result, err = r.attempt(ctx, p, want)
		_, failed := errors.AsType[*link.Problem](err)
		if !failed || ctx.Err() != nil {
			return err
		}
		r.closeNetwork()
		p.problem.Set(err)
		r.tasks.wake()
		retry := time.After(wait)
		if failure, ok := errors.AsType[*setupFailure](err); ok && failure.final {
			retry = nil
		}
		select {
		case <-retry:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// attempt fails with a *link.Problem, unless the context ends. It stops the last agent's processes as late
// as it can, so that only a setup's failure ends them.
func (r *Runner) attempt(ctx context.Context, p *preparation, want *link.Binding) (*binding, error) {
	if want.Workspace {
		// The manager can see why a container does not start, and says so.
		if err := r.Sandbox.Await(ctx); err != nil {
			return nil, err
		}
		if err := r.confineFor(ctx, want); err != nil {
			return nil, err
		}
	}
	if err := r.locateHarness(ctx, want); err != nil {
		return nil, err
	}
	if r.needsCheckout(want) {
		if err := r.checkOut(ctx, p, want); err != nil {
			return nil, link.Problemf(link.CloneFailed, "Agent %q: %v", want.Identity.Agent, err)
		}
	}
	if want.Git != nil {
		ctx, cancel := context.WithTimeout(ctx, resetTimeout)
		defer cancel()
		// Each agent has a home of its own. Without this, git tells the model what to set.
		if git.SetIdentity(ctx, r.Sandbox, want.Identity.Agent) != nil {
			slog.Warn("git has no default identity", "agent", want.Identity.Agent) // the error quotes the sandbox's output
		}
	}
	next, err := r.assemble(want)
	if err != nil {
		return nil, link.Problemf(link.ContainerFailed, "The runner cannot run agent %q: %v.", want.Identity.Agent, err)
	}
	err = r.resetSandbox(ctx, want)
	if err == nil && want.Workspace {
		err = r.setConfined(ctx, want.Network.Confined())
	}
	if err == nil {
		err = r.setUp(ctx, p, next)
	}
	if err != nil {
		next.close()
		return nil, err
	}
	return next, nil
}

// resetSandbox stops the processes that another agent, or an interrupted setup, left.
func (r *Runner) resetSandbox(ctx context.Context, want *link.Binding) error {
	var owner string
	switch last := r.committed(); {
	case !want.Workspace || ctx.Err() != nil:
		return ctx.Err()
	case last != nil && last.UID != want.Identity.UID:
		owner = fmt.Sprintf("agent %q", last.Agent)
	case r.interruptedSetups() > 0:
		owner = "an interrupted setup"
	default:
		return nil
	}
	if r.stopProcesses(ctx) != nil {
		return link.Problemf(link.ContainerFailed,
			"The processes that %s left in the sandbox could not be stopped. Delete the session's pod.", owner)
	}
	return nil
}

func (r *Runner) stopProcesses(ctx context.Context) error {
	reply, err := r.Sandbox.Do(ctx, sandbox.Request{Op: sandbox.OpReset, Timeout: resetTimeout}, func(string) {})
	if err == nil && reply.IsError {
		return errors.New("some of the sandbox's processes did not stop")
	}
	return err
}
