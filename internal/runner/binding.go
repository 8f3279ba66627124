package runner

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/git"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/memory/webhook"
	"parley.dev/parley/internal/runner/model/chain"
	"parley.dev/parley/internal/runner/model/provider"
	"parley.dev/parley/internal/runner/netproxy"
	"parley.dev/parley/internal/runner/secrets"
	"parley.dev/parley/internal/runner/tools/toolkit"
)

// bind checks a binding and, if it is new, has it prepared and commits it. It reports whether turns can
// run on it now.
func (r *Runner) bind(desired *link.Desired) (bool, error) {
	want := desired.Binding
	checked, err := false, r.check(want, desired.Memory.WebhookOf(want.Identity.Agent))
	if err == nil {
		checked, err = r.checkPluginSchemas(want)
	}
	if err != nil {
		r.closeNetwork()
		return false, link.Problemf(reasonFor(err), "Agent %q: %s.", want.Identity.Agent, strings.TrimSuffix(err.Error(), "."))
	}
	if err := r.checkHarness(want); err != nil {
		r.closeNetwork()
		return false, err
	}
	if !checked {
		return false, nil
	}
	if r.binding != nil && r.binding.Identity.Equal(&want.Identity) && !r.needsCheckout(want) && !r.needsSetup(want) {
		// A preparation that was given up may still be stopping the sandbox's processes.
		if r.preparation != nil {
			return false, nil
		}
		err := r.restoreNetwork()
		return err == nil, err
	}
	next, err := r.prepared(desired)
	if next == nil {
		return false, err
	}
	if err := r.commit(want); err != nil {
		return false, err
	}
	r.release(r.binding)
	r.binding, r.preparation = next, nil
	next.enforceNetwork()
	r.publishEnvironment()
	return true, nil
}

// publishEnvironment only logs a failure, because turns do not need what kubectl parley shell reads.
func (r *Runner) publishEnvironment() {
	if !r.binding.Workspace {
		return
	}
	if err := r.Sandbox.PublishEnvironment(r.binding.Identity.Agent, r.binding.env); err != nil {
		slog.Warn("shells cannot get the agent's environment", "cause", err)
	}
}

// release closes a binding in a task, because its MCP servers may be slow to take their leave.
func (r *Runner) release(b *binding) {
	if b == nil {
		return
	}
	r.tasks.start(func(context.Context) error {
		b.close()
		return nil
	})
}

// check reads all that a binding has mounted.
func (r *Runner) check(want *link.Binding, hook *link.Webhook) error {
	if want.Workspace && r.Sandbox == nil {
		return errors.New("it has a workspace, and this pod has no sandbox; delete the session's pod")
	}
	for i := range want.Providers {
		if err := provider.Check(&want.Providers[i], r.Keys); err != nil {
			return err
		}
	}
	if hook != nil && hook.URL != "" {
		if err := webhook.Check(*hook, r.Keys); err != nil {
			return err
		}
	}
	if want.Git != nil {
		if err := git.Check(want.Git, r.Keys); err != nil {
			return err
		}
	}
	if err := netproxy.Check(&want.Network, r.Keys); err != nil {
		return err
	}
	return toolkit.Check(want, r.mounts())
}

func reasonFor(err error) string {
	if problem, ok := errors.AsType[*link.Problem](err); ok {
		return problem.Reason
	}
	mount, mounted := errors.AsType[*secrets.KeyError](err)
	switch {
	case mounted && mount.Missing:
		return link.KeyMissing
	case mounted:
		return link.KeyInvalid
	}
	return link.ContainerFailed
}

// commit records a binding unless the journal has it already, as after a restart, which keeps the
// breaker and the cooldowns.
func (r *Runner) commit(want *link.Binding) error {
	if r.committed().Equal(&want.Identity) {
		return nil
	}
	identity := want.Identity
	identity.Workspace = want.Workspace
	return r.journal.Append(journal.For("", &journal.Bound{
		Identity: identity, Chain: chain.NewState(want.Providers, want.BreakerThreshold),
	})...)
}

// committed returns the journal's binding, or nil.
func (r *Runner) committed() (identity *link.Identity) {
	r.journal.View(func(state *journal.State) { identity = state.Binding })
	return identity
}
