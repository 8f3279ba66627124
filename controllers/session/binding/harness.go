package binding

import (
	"slices"
	"strings"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/protocol/link"
)

// fitHarness gives a binding its Agent's CLI, if it has one, and only the providers that the CLI can call.
// Admission has held the Agent to its harness, so what is left to refuse is what the session asks for.
func fitHarness(b *link.Binding, agent *v1alpha1.Agent) *link.Problem {
	harness, known := catalog.Find(string(agent.Spec.Harness.Type))
	switch {
	case !known:
		return link.Problemf(v1alpha1.ReasonCapabilityUnsupported,
			"Agent %q has the harness %s, which this version of Parley lacks. Upgrade the manager, or change harness.type.",
			agent.Name, agent.Spec.Harness.Type)
	case harness.Type == catalog.Native:
		return nil
	}

	b.Harness = &link.Harness{Type: harness.Type, Options: optionsOf(agent.Spec.Harness)}
	if workspace := agent.Spec.Workspace; workspace != nil {
		b.Harness.Image = workspace.Image
	}
	foreign := func(p link.Provider) bool { return !slices.Contains(harness.APIs, string(p.API)) }
	at := slices.IndexFunc(b.Providers, foreign)
	if at < 0 {
		return nil
	}
	usable, api := slices.DeleteFunc(Providers(&agent.Spec), foreign), strings.Join(harness.APIs, " or ")
	switch {
	case len(usable) == 0:
		return link.Problemf(v1alpha1.ReasonCapabilityUnsupported,
			"The harness %s speaks only the %s API, and no provider of Agent %q does. Give it one.", harness.Type, api, agent.Name)
	case len(b.Identity.Providers) > 0:
		return link.Problemf(v1alpha1.ReasonCapabilityUnsupported,
			"The harness %s of Agent %q speaks only the %s API, and provider %q speaks %s. Set spec.providers to some of: %s.",
			harness.Type, agent.Name, api, b.Providers[at].Name, b.Providers[at].API, names(usable))
	}
	for _, p := range b.Providers {
		if foreign(p) {
			b.Harness.LeftOut = append(b.Harness.LeftOut, p.Name)
		}
	}
	b.Providers = usable
	return nil
}

func optionsOf(harness v1alpha1.Harness) (options link.HarnessOptions) {
	if o := harness.ClaudeCode; o != nil {
		options.MaxThinkingTokens = o.MaxThinkingTokens
	}
	if o := harness.Codex; o != nil {
		options.ReasoningSummary = o.ReasoningSummary
	}
	if o := harness.OpenCode; o != nil {
		options.MaxSteps = o.MaxSteps
	}
	return options
}
