package toolkit

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"parley.dev/parley/internal/plugin"
	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/tools/mcp"
	"parley.dev/parley/internal/runner/tools/tool"
)

// fromServers asks them all at once, so that those which are down are waited for only once.
func (s *Source) fromServers(ctx context.Context, kit *Kit, gate tool.Gate, restricted []string) {
	offered, warnings := make([][]mcp.Tool, len(s.servers)), make([][]string, len(s.servers))
	var asking sync.WaitGroup
	for i, server := range s.servers {
		// To list a server's tools may be to start its program, so one that could offer none is not asked.
		if allowed := gate.Agent.Allowed; gate.Permits(tool.ClassExecute) && (len(allowed) == 0 || len(namesOf(s.MCP[i].Name, allowed)) > 0) {
			asking.Go(func() { offered[i], warnings[i] = server.Tools(ctx) })
		}
	}
	asking.Wait()
	kit.Warnings = append(kit.Warnings, slices.Concat(warnings...)...)
	for i, server := range s.servers {
		var tools tool.Set
		for _, remote := range offered[i] {
			// A server's own annotations of its tools are not trusted.
			spec := conversation.ToolSpec{Name: remote.Name, Description: remote.Description, Schema: remote.Schema}
			tools = append(tools, tool.Remote(spec, tool.ClassExecute, func(ctx context.Context, args json.RawMessage) tool.Result {
				return server.Call(ctx, remote.Remote, args)
			}))
		}
		kit.take(s.MCP[i].Name, tools, gate.Agent.Allowed, restricted)
	}
}

// take withholds all of a server's tools if a restriction names one that it lacks: the name may be a
// misspelling of any of them.
func (k *Kit) take(server string, tools tool.Set, allowed, restricted []string) {
	if len(tools) == 0 {
		return
	}
	for _, name := range namesOf(server, slices.Concat(restricted, allowed)) {
		if tools.Chain(name) != nil {
			continue
		}
		warning := fmt.Sprintf("The Agent has a rule for %q, and MCP server %q offers no such tool", name, server)
		withhold := slices.Contains(restricted, name)
		if withhold {
			warning += ", so none of its tools is offered"
		}
		k.Warnings = append(k.Warnings, warning+". It has: "+strings.Join(tools.Names(), ", "))
		if withhold {
			return
		}
	}
	k.Tools = append(k.Tools, tools...)
}

func namesOf(server string, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.HasPrefix(name, catalog.MCPPrefix(server)) })
}

// restricted returns the tools that the Agent or its own plugins hold back.
func restricted(policy link.ToolPolicy, manifests []*plugin.Manifest) []string {
	names := slices.Concat(policy.Disabled, policy.AlwaysAsk)
	for _, manifest := range manifests {
		if manifest.FromWorkspace {
			continue
		}
		names = append(names, manifest.BlockedTools...)
		for name, hook := range manifest.ToolHooks {
			if hook.BlockMessage != "" {
				names = append(names, name)
			}
		}
	}
	return names
}
