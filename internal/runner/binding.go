package runner

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	"parley.dev/parley/internal/harness"
	"parley.dev/parley/internal/harness/native"
	"parley.dev/parley/internal/journal"
	"parley.dev/parley/internal/link"
	"parley.dev/parley/internal/provider"
	"parley.dev/parley/internal/provider/chain"
	"parley.dev/parley/internal/provider/wires"
	"parley.dev/parley/internal/sandbox"
	"parley.dev/parley/internal/tool"
)

const resetTimeout = 5 * time.Second

// binding is a committed binding, with all that the runner holds for it.
type binding struct {
	*link.Binding
	harness harness.Harness
}

// bind checks a binding and, if it is new, commits it. It reports whether turns can run on it now.
// Until the commit, nothing that the journal or the old binding holds has changed.
func (r *Runner) bind(ctx context.Context, want *link.Binding) (bool, error) {
	for i := range want.Providers {
		if err := want.Providers[i].Check(r.Keys); err != nil {
			reason := link.KeyInvalid
			if mount, ok := errors.AsType[*provider.MountError](err); ok && mount.Missing {
				reason = link.KeyMissing
			}
			return false, link.Problemf(reason, "Agent %q: %v.", want.Identity.Agent, err)
		}
	}
	if r.binding != nil && r.binding.Identity.Equal(&want.Identity) {
		return true, nil
	}
	if want.Workspace && r.Sandbox != nil {
		// The manager can see why a container does not start, and says so.
		if connected, _ := r.Sandbox.Connected(); !connected {
			return false, nil
		}
	}
	next, err := r.assemble(want)
	if err != nil {
		return false, link.Problemf(link.ContainerFailed, "The runner cannot run agent %q: %v.", want.Identity.Agent, err)
	}
	if err := r.commit(ctx, want); err != nil {
		return false, err
	}
	if r.binding != nil {
		r.binding.harness.Close()
	}
	r.binding = &binding{Binding: want, harness: next}
	return true, nil
}

func (r *Runner) assemble(want *link.Binding) (_ harness.Harness, err error) {
	switch {
	case len(want.Providers) == 0:
		return nil, errors.New("it has no provider")
	case want.Workspace && r.Sandbox == nil:
		return nil, errors.New("it has a workspace, and this pod has no sandbox; delete the session's pod")
	}
	h := &native.Harness{Instructions: want.Instructions, Chain: &chain.Chain{Jitter: rand.Float64}}
	for _, config := range want.Providers {
		client, err := wires.NewClient(config, r.Keys)
		if err != nil {
			return nil, err
		}
		h.Chain.Clients = append(h.Chain.Clients, client)
	}
	if want.Workspace {
		h.Tools, err = tool.Workspace(r.Sandbox, want.Identity.Agent)
	}
	return h, err
}

// commit records a binding unless the journal has it already, as after a restart, which keeps the
// breaker and the cooldowns.
func (r *Runner) commit(ctx context.Context, want *link.Binding) error {
	var last *journal.Identity
	r.journal.View(func(state *journal.State) { last = state.Binding })
	if last.Equal(&want.Identity) {
		return nil
	}
	if want.Workspace && last != nil && last.UID != want.Identity.UID {
		reply, err := r.Sandbox.Do(ctx, sandbox.Request{Op: sandbox.OpReset, Timeout: resetTimeout}, func(string) {})
		if err != nil || reply.IsError {
			return link.Problemf(link.ContainerFailed,
				"The processes that agent %q left in the sandbox could not be stopped. Delete the session's pod.", last.Agent)
		}
	}
	slog.Info("binding", "agent", want.Identity.Agent, "generation", want.Identity.Generation)
	return r.journal.Append(journal.For("", &journal.Bound{Identity: want.Identity, Chain: chain.NewState(want.Providers, want.BreakerThreshold)})...)
}
