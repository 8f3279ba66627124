package agent

import (
	"cmp"
	"context"
	"strings"
	"time"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/binding"
	"parley.dev/parley/internal/plugin"
	"parley.dev/parley/internal/preflight"
	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/protocol/link"
)

// pluginBudget is how long the manager reads one Agent's inline plugins. Ordinary ones take milliseconds, but a schema's
// patterns can be written to compile slowly.
const pluginBudget = 2 * time.Second

// specCheck is what the manager can tell from an Agent alone.
type specCheck struct {
	problem *link.Problem
	// timedOut is true if some inline plugins were left for a pod to check.
	timedOut bool
}

func checkSpec(ctx context.Context, agent *v1alpha1.Agent) specCheck {
	// A session that asks for nothing can be refused only for its Agent's sake.
	b, problem := binding.Resolve(agent, &v1alpha1.AgentSession{}, nil)
	if problem != nil {
		return specCheck{problem: problem}
	}
	manifests, timedOut, problem := inlinePlugins(ctx, b)
	if problem == nil {
		problem = cmp.Or(checkHarness(b), checkGit(b), checkPod(&agent.Spec), preflight.Check(b, manifests), preflight.Lint(b, manifests))
	}
	if problem != nil && !strings.ContainsAny(problem.Message[len(problem.Message)-1:], ".?") {
		problem.Message += "."
	}
	return specCheck{problem, timedOut}
}

func inlinePlugins(ctx context.Context, b *link.Binding) (manifests []*plugin.Manifest, timedOut bool, _ *link.Problem) {
	ctx, cancel := context.WithTimeout(ctx, pluginBudget)
	defer cancel()
	for _, source := range b.Toolkit.Plugins {
		if source.File != nil {
			continue
		}
		switch manifest, err := plugin.Parse(ctx, source.Field, source.Manifest); {
		case err == nil:
			manifests = append(manifests, manifest)
		case ctx.Err() != nil:
			return manifests, true, nil
		default:
			return nil, false, preflight.PluginInvalid(err)
		}
	}
	return manifests, false, nil
}

func checkHarness(b *link.Binding) *link.Problem {
	if b.Harness == nil || b.Harness.Image != "" {
		return nil
	}
	harness, _ := catalog.Find(b.Harness.Type)
	return link.Problemf(v1alpha1.ReasonHarnessInstallFailed,
		"The harness %s needs the program %q, which the default image lacks. Set workspace.image to an image that has it.",
		harness.Type, harness.Binary)
}

func checkGit(b *link.Binding) *link.Problem {
	if b.Git == nil {
		return nil
	}
	if _, err := preflight.GitRemote(b.Git); err != nil {
		return link.Problemf(v1alpha1.ReasonCloneFailed, "%v", err)
	}
	return nil
}
