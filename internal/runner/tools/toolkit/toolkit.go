package toolkit

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"parley.dev/parley/internal/plugin"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/protocol/nesting"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner/attachment"
	"parley.dev/parley/internal/runner/sandboxclient"
	"parley.dev/parley/internal/runner/tools/mcp"
	"parley.dev/parley/internal/runner/tools/skill"
	"parley.dev/parley/internal/runner/tools/tool"
)

const commonToolLimit = 128

// Kit is the tools, plugins and instructions that an agent has for one turn.
type Kit struct {
	Instructions string
	Tools        tool.Set
	Plugins      *plugin.Set
	// Warnings describe what could not be loaded. None of them stops the turn.
	Warnings []string

	// workspace is nil for an agent that has none.
	workspace fs.FS
}

// Source is what one binding makes its kits from.
type Source struct {
	link.Toolkit
	Mounts
	Instructions string
	// Network tells the model what its commands can reach. It is empty under the default rules.
	Network string
	BuiltIn tool.Set
	// Attachments stores the images and PDFs that MCP tools return.
	Attachments *attachment.Store
	// Caller describes the running turn to MCP servers.
	Caller func() nesting.Caller
	// Workspace opens the workspace for as long as the context lasts. It is nil if there is none.
	Workspace func(context.Context) fs.FS
	// InstructionFiles are read from the workspace as AGENTS.md is, and after it.
	InstructionFiles []string

	servers []*mcp.Server
}

// Connect prepares the MCP servers. None is reached before the first Load. Those that run in the sandbox get env.
func (s *Source) Connect(box *sandboxclient.Client, agent string, env ...string) {
	for _, config := range s.MCP {
		server := mcp.New(config, s.Keys, box, s.Attachments, agent, env...)
		server.Caller = s.Caller
		s.servers = append(s.servers, server)
	}
}

// Close ends the connections to the MCP servers, and their processes.
func (s *Source) Close() {
	for _, server := range s.servers {
		server.Close()
	}
}

// Load reads everything as it is now, and waits for the sandbox if that is away.
// The kit works for as long as the context lasts.
func (s *Source) Load(ctx context.Context, gate tool.Gate) (*Kit, error) {
	files, err := ReadPlugins(&s.Toolkit, s.Mounts)
	if err != nil {
		return nil, err
	}
	manifests, err := files.Parse(ctx)
	if err != nil {
		return nil, err
	}
	skills, err := mountedSkills(&s.Toolkit, s.Mounts)
	if err != nil {
		return nil, err
	}
	kit := &Kit{Instructions: s.Instructions, Tools: slices.Clone(s.BuiltIn)}
	kit.instruct(s.Network)
	if s.Workspace != nil {
		kit.workspace = s.Workspace(ctx)
		read, err := s.awaitWorkspace(ctx, kit.workspace, skills)
		if err != nil {
			return nil, err
		}
		kit.instruct(strings.Join(read.instructions, "\n\n"))
		kit.Warnings, skills, manifests = read.warnings, read.skills, append(manifests, read.manifests...)
	}
	for _, loaded := range skills {
		kit.Warnings = append(kit.Warnings, loaded.Warnings...)
	}
	if len(skills) > 0 {
		// A skill may be in the workspace, which is read through the sandbox.
		kit.Tools = append(kit.Tools, skills.tool().WaitsWith(s.BuiltIn, sandbox.ToolReadFile))
		kit.instruct(skill.Catalog(skills))
	}
	s.fromServers(ctx, kit, gate, restricted(gate.Agent, manifests))
	kit.plugIn(manifests)
	if n := len(kit.Tools.Offered(gate)); n > commonToolLimit {
		kit.Warnings = append(kit.Warnings,
			fmt.Sprintf("The model is offered %d tools, and some providers take only %d. Choose some with a server's tools.", n, commonToolLimit))
	}
	return kit, nil
}

// Blocks reports whether one of the Agent's own plugins blocks a tool, or might.
func (s *Source) Blocks(name string) bool {
	manifests, err := Manifests(&s.Toolkit, s.Mounts)
	return err != nil || slices.Contains(restricted(link.ToolPolicy{}, manifests), name)
}

// Blocks reports whether a plugin blocks one of the kit's tools.
func (k *Kit) Blocks(name string) bool { return k.Plugins.ForCall(k.Tools.Chain(name)).Block != nil }

func (k *Kit) instruct(text string) {
	if text != "" {
		k.Instructions = strings.TrimLeft(k.Instructions+"\n\n"+text, "\n")
	}
}

func warnings(what string, causes []error) (texts []string) {
	for _, cause := range causes {
		if cause != nil {
			texts = append(texts, fmt.Sprintf("%s: %v", what, cause))
		}
	}
	return texts
}

func (k *Kit) plugIn(manifests []*plugin.Manifest) {
	var refusals []error
	k.Plugins, refusals = plugin.Compose(manifests, k.Tools.Names())
	k.Warnings = append(k.Warnings, warnings("A part of a plugin was left out", refusals)...)
	for _, manifest := range manifests {
		k.Warnings = append(k.Warnings, manifest.Warnings...)
	}
	k.Warnings = append(k.Warnings, k.Plugins.Warnings()...)
	for _, virtual := range k.Plugins.VirtualTools() {
		spec := conversation.ToolSpec{Name: virtual.Name, Description: virtual.Description, Schema: virtual.Parameters}
		k.Tools = append(k.Tools, tool.Local(spec, tool.ClassRead, func(_ context.Context, args json.RawMessage) tool.Result {
			return tool.Result{Output: virtual.Answer(args), Plugin: virtual.Plugin}
		}).AlsoTakes(virtual.Placeholders()))
	}
	for _, alias := range k.Plugins.Aliases() {
		k.Tools = append(k.Tools, k.Tools.Alias(alias.Chain, alias.Description))
	}
}
