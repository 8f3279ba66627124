package preflight

import (
	"cmp"
	"slices"
	"strings"

	"parley.dev/parley/internal/plugin"
	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/protocol/link"
)

// inventory is what is known of a binding's tools before any MCP server has answered.
type inventory struct {
	binding *link.Binding
	// complete is true when every plugin of the binding has been read.
	complete bool
	aliases  []plugin.Alias
	// fromPlugins names the aliases and the virtual tools.
	fromPlugins []string
	servers     []server
}

type server struct {
	name, prefix string
	// listed has the full names of the only tools that the server may offer. It is empty if it may offer any.
	listed []string
}

func newInventory(b *link.Binding, manifests []*plugin.Manifest) *inventory {
	tools := &inventory{binding: b, complete: len(manifests) == len(b.Toolkit.Plugins)}
	for _, m := range manifests {
		tools.aliases = append(tools.aliases, m.ToolAliases...)
		for _, alias := range m.ToolAliases {
			tools.fromPlugins = append(tools.fromPlugins, alias.Name)
		}
		for _, virtual := range m.VirtualTools {
			tools.fromPlugins = append(tools.fromPlugins, virtual.Name)
		}
	}
	for _, config := range b.Toolkit.MCP {
		s := server{name: config.Name, prefix: catalog.MCPPrefix(config.Name)}
		for _, remote := range config.Tools {
			s.listed = append(s.listed, catalog.MCPToolName(config.Name, remote))
		}
		tools.servers = append(tools.servers, s)
	}
	return tools
}

// builtIn names the built-in tools that the binding has.
func (t *inventory) builtIn() (names []string) {
	if t.binding.Workspace {
		names = catalog.WorkspaceTools()
	}
	if t.binding.Memory != nil {
		names = append(names, catalog.ToolMemory)
	}
	if t.binding.Delegation != nil {
		names = append(names, catalog.ToolDelegate)
	}
	if git := t.binding.Git; git != nil && git.Forge != nil {
		names = append(names, catalog.ToolPostComment)
		if git.Push {
			names = append(names, catalog.ToolOpenPullRequest)
		}
	}
	if len(t.binding.Toolkit.Skills) > 0 {
		names = append(names, catalog.ToolLoadSkill)
	}
	return names
}

// aliasTargets names the tools that an alias may lead to, besides those of the plugins that were read. A base tool that a
// server or an unread plugin could supply is taken to exist.
func (t *inventory) aliasTargets() []string {
	names := t.builtIn()
	// Any more aliases are refused, whatever they lead to.
	for _, alias := range t.aliases[:min(len(t.aliases), plugin.MaxTools)] {
		unread := !t.complete && !slices.Contains(t.fromPlugins, alias.BaseTool)
		if unread || t.serverOf(alias.BaseTool) != nil {
			names = append(names, alias.BaseTool)
		}
	}
	return names
}

// names includes the built-in tools that the binding lacks, since a rule against one of those is no mistake.
func (t *inventory) names() []string { return append(catalog.BuiltInTools(), t.fromPlugins...) }

func (t *inventory) knows(name string) bool {
	ofCaller := name == catalog.CallerTools || strings.HasPrefix(name, catalog.CallerPrefix)
	return slices.Contains(t.names(), name) || t.serverOf(name) != nil || ofCaller
}

// Taken reports whether a binding has a tool of some name, or an MCP server that may offer one. manifests is as for Check.
func Taken(b *link.Binding, manifests []*plugin.Manifest) func(name string) bool {
	tools := newInventory(b, manifests)
	own := append(tools.builtIn(), tools.fromPlugins...)
	return func(name string) bool { return slices.Contains(own, name) || tools.serverOf(name) != nil }
}

func (t *inventory) serverOf(name string) *server {
	for i := range t.servers {
		if strings.HasPrefix(name, t.servers[i].prefix) {
			return &t.servers[i]
		}
	}
	return nil
}

func (t *inventory) notFound(r rule) *link.Problem {
	// The mistake may be in the name of the server.
	_, remote, qualified := strings.Cut(strings.TrimPrefix(r.tool, "mcp__"), "__")
	candidates := t.names()
	for _, s := range t.servers {
		candidates = append(candidates, s.listed...)
		if qualified {
			candidates = append(candidates, s.prefix+remote)
		}
	}
	return link.Problemf(link.ToolNotFound, "%s has %q, and there is no such tool. %sBesides those of its MCP servers, the tools are: %s",
		r.place, r.tool, suggest(r.tool, candidates), strings.Join(t.names(), ", "))
}

// notListed returns a problem if a rule names a tool that the Agent does not take from its server.
func (t *inventory) notListed(r rule) *link.Problem {
	s := cmp.Or(t.serverOf(r.tool), &server{})
	if len(s.listed) == 0 || slices.Contains(s.listed, r.tool) || slices.Contains(t.fromPlugins, r.tool) {
		return nil
	}
	return link.Problemf(link.ToolNotFound, "%s has %q, which is not among the tools that the Agent lists for MCP server %q. %sThey are: %s",
		r.place, r.tool, s.name, suggest(r.tool, s.listed), strings.Join(s.listed, ", "))
}

func suggest(name string, candidates []string) string {
	if nearest := plugin.Nearest(name, candidates); nearest != "" {
		return "Did you mean " + nearest + "? "
	}
	return ""
}
