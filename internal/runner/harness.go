package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/harness"
	"parley.dev/parley/internal/runner/harness/external"
	"parley.dev/parley/internal/runner/harness/native"
	"parley.dev/parley/internal/runner/sandboxclient"
	"parley.dev/parley/internal/runner/tools/toolkit"
)

func (r *Runner) newHarness(want *link.Binding, fitter harness.Fitter, source *toolkit.Source, env []string) harness.Harness {
	if want.Harness == nil {
		return &native.Harness{Source: source, Chain: fitter.Caller.Chain, Fitter: fitter, Delegation: want.Delegation}
	}
	kind, _ := catalog.Find(want.Harness.Type)
	source.InstructionFiles = r.Drivers[kind.Type].Traits().InstructionFiles
	return &external.Harness{
		Harness: kind, Fitter: fitter, Driver: r.Drivers[kind.Type], Options: want.Harness.Options, LeftOut: want.Harness.LeftOut,
		Agent: want.Identity.Agent, Source: source, Chain: fitter.Caller.Chain, Sandbox: r.Sandbox, Attachments: r.Attachments, Env: env,
	}
}

// checkHarness holds the plugins, which only the pod can read, to what the harness can do.
func (r *Runner) checkHarness(want *link.Binding) error {
	if want.Harness == nil {
		return nil
	}
	kind, known := catalog.Find(want.Harness.Type)
	unsupported := func(what string) error {
		return link.Problemf(link.CapabilityUnsupported, "Agent %q: the harness %s %s.", want.Identity.Agent, want.Harness.Type, what)
	}
	if !known || r.Drivers[kind.Type] == nil {
		return unsupported("is not known to this runner; upgrade Parley")
	}
	manifests, _ := toolkit.Manifests(&want.Toolkit, r.mounts()) // check has read them
	for _, m := range manifests {
		if !kind.PluginHooks && len(m.ToolAliases)+len(m.ToolHooks) > 0 {
			return unsupported(fmt.Sprintf("has no tool aliases or tool hooks, which plugin %q has. Remove them, or use the Native harness", m.Name))
		}
	}
	return nil
}

// locateHarness makes sure that the sandbox's image has the harness's program.
func (r *Runner) locateHarness(ctx context.Context, want *link.Binding) error {
	if want.Harness == nil {
		return nil
	}
	kind, _ := catalog.Find(want.Harness.Type)
	// Any other fault is the sandbox's, and a turn waits for that.
	if _, err := r.Sandbox.Locate(ctx, want.Identity.Agent, kind.Binary); !errors.Is(err, sandboxclient.ErrNoProgram) {
		return nil
	}
	return link.Problemf(link.HarnessInstallFailed, "Agent %q: the harness %s needs the program %q on the PATH of the sandbox's image, %s. "+
		"Set workspace.image to one that has it; make harness-images builds one.", want.Identity.Agent,
		kind.Type, kind.Binary, cmp.Or(want.Harness.Image, "which is the default one"))
}
