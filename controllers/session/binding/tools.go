package binding

import (
	"slices"
	"strings"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/link"
	"parley.dev/parley/internal/tool"
)

func policy(agent *v1alpha1.AgentSpec) tool.Policy {
	return tool.Policy{
		Permissions: tool.Permissions(agent.Permissions), Allowed: agent.Tools.Allowed, Disabled: agent.Tools.Disabled, AlwaysAsk: agent.Tools.AlwaysAsk,
	}
}

// checkTools refuses a name that is no tool's, because a misspelt rule would leave the real tool free.
func checkTools(agent *v1alpha1.Agent) *link.Problem {
	tools, known := agent.Spec.Tools, tool.BuiltIn()
	for _, list := range []struct {
		field string
		names []string
	}{{"allowed", tools.Allowed}, {"disabled", tools.Disabled}, {"alwaysAsk", tools.AlwaysAsk}} {
		if at := slices.IndexFunc(list.names, func(name string) bool { return !slices.Contains(known, name) }); at >= 0 {
			return link.Problemf(v1alpha1.ReasonToolNotFound,
				"Agent %q has %q in tools.%s, and there is no such tool. The tools are: %s.", agent.Name, list.names[at], list.field, strings.Join(known, ", "))
		}
	}
	return nil
}
