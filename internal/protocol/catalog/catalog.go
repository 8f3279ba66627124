// Package catalog says what each harness can do, and what tools are called. The manager, the runner, the plugin and
// the docs all go by it.
package catalog

import "slices"

// The values of an Agent's harness.type.
const (
	Native     = "Native"
	ClaudeCode = "ClaudeCode"
	Codex      = "Codex"
	OpenCode   = "OpenCode"
)

// Harness is one program that runs turns, and its capabilities.
type Harness struct {
	Type string
	// Binary is what the sandbox's image must have, and Version the one that Parley is tested with. Both
	// are empty for Native.
	Binary, Version string
	// APIs are the wire APIs that it speaks, and Permissions the modes that it can keep to.
	APIs, Permissions []string
	// Approvals covers tools.alwaysAsk, and ToolFilter tools.allowed, tools.disabled and a plugin's blockedTools.
	Approvals, ToolFilter bool
	// PluginTools covers a plugin's virtual tools, and PluginHooks its aliases, its tool hooks and
	// workspace.discoverPlugins.
	PluginTools, PluginHooks                                  bool
	MCP, Skills, StructuredOutput, Resume, Memory, Delegation bool
}

// All returns the harnesses.
func All() []Harness {
	permissions := []string{"ReadOnly", "Ask", "Edit", "Full"}
	external := func(kind, binary, version, api string) Harness {
		return Harness{
			Type: kind, Binary: binary, Version: version, APIs: []string{api}, Permissions: permissions, Approvals: true, ToolFilter: true,
			PluginTools: true, MCP: true, Skills: true, StructuredOutput: true, Resume: true, Memory: true,
		}
	}
	return []Harness{
		{
			Type: Native, APIs: []string{"ChatCompletions", "Responses", "Messages"}, Permissions: permissions,
			Approvals: true, ToolFilter: true, PluginTools: true, PluginHooks: true,
			MCP: true, Skills: true, StructuredOutput: true, Resume: true, Memory: true, Delegation: true,
		},
		external(ClaudeCode, "claude", "2.1.358", "Messages"),
		external(Codex, "codex", "0.177.3", "Responses"),
		external(OpenCode, "opencode", "1.19.5", "ChatCompletions"),
	}
}

// Find returns the harness of a type. The empty type is Native.
func Find(kind string) (Harness, bool) {
	all := All()
	at := slices.IndexFunc(all, func(h Harness) bool { return h.Type == kind })
	return all[max(at, 0)], at >= 0 || kind == ""
}
