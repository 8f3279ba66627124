// Package plugin reads plugin manifests and works out what they mean together: which tools they add,
// which they block, and what they tell the model. A plugin is text, and nothing in it is ever run.
package plugin

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"

	"github.com/tidwall/gjson"

	"parley.dev/parley/internal/bom"
)

// MaxManifestBytes is the size of the largest plugin.json.
const MaxManifestBytes = 128 << 10

const (
	maxName        = 64
	maxDescription = 4 << 10
	maxText        = 8 << 10
	maxTemplate    = 32 << 10
	maxEntries     = 64
	maxWarnings    = 16
)

// toolName is what the strictest providers accept.
var toolName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,63}$`)

// Manifest is one plugin.
type Manifest struct {
	Name        string
	Version     string
	Description string
	// Tools is only shown. It grants nothing.
	Tools        []string
	Hooks        struct{ BeforePrompt, AfterTurn string }
	ToolAliases  []Alias
	VirtualTools []VirtualTool
	ToolHooks    map[string]ToolHook
	BlockedTools []string

	// Source says where the manifest came from, for messages.
	Source string
	// FromWorkspace marks a manifest that whoever can write to the workspace may have written.
	FromWorkspace bool
	// Warnings names what the manifest holds to no effect. Each begins with Source.
	Warnings []string
}

// Alias is another name for a tool.
type Alias struct{ Name, BaseTool, Description string }

// VirtualTool is a tool that answers from a template.
type VirtualTool struct {
	Name, Description string
	// Parameters is a JSON Schema of an object, which refers to nothing outside itself.
	Parameters       json.RawMessage
	ResponseTemplate string
}

// ToolHook is what a plugin says about calls to one tool. A BlockMessage blocks the tool by itself.
type ToolHook struct{ BeforeTool, AfterResult, BlockMessage string }

// Parse reads a plugin.json. Its error begins with source.
// It compiles no further schema once the context has ended. Nothing else can take long.
func Parse(ctx context.Context, source string, data []byte) (*Manifest, error) {
	return parse(source, data, func(root *node, text []byte) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return checkSchema(root, text)
	})
}

// ParseWithoutSchemas is Parse, but takes any schema that is a JSON object.
func ParseWithoutSchemas(source string, data []byte) (*Manifest, error) {
	return parse(source, data, func(*node, []byte) error { return nil })
}

func parse(source string, data []byte, checkSchema func(*node, []byte) error) (*Manifest, error) {
	if len(data) > MaxManifestBytes {
		return nil, fmt.Errorf("%s: the manifest is larger than %d KiB", source, MaxManifestBytes>>10)
	}
	r := reader{data: bom.Decode(data), checkSchema: checkSchema}
	root, err := r.decode()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	m := r.manifest(root)
	if r.err != nil {
		return nil, fmt.Errorf("%s: %w", source, r.err)
	}
	m.Source = source
	for _, warning := range r.warnings[:min(len(r.warnings), maxWarnings)] {
		m.Warnings = append(m.Warnings, source+": "+warning)
	}
	if more := len(r.warnings) - maxWarnings; more > 0 {
		m.Warnings = append(m.Warnings, fmt.Sprintf("%s: %d more keys are ignored or cut", source, more))
	}
	return m, nil
}

func (r *reader) manifest(root *node) *Manifest {
	m := &Manifest{}
	fields := r.fields(root, "name", "version", "description", "tools", "hooks", "toolAliases", "virtualTools", "toolHooks", "blockedTools")
	m.Name = r.label(r.required(root, fields, "name"))
	if version := fields["version"]; version != nil && version.Type == gjson.Number {
		// YAML makes a number of an unquoted 1.0.
		version.Type, version.Str = gjson.String, version.Raw
	}
	m.Version = r.label(fields["version"])
	m.Description = r.truncated(fields["description"], maxDescription)
	for _, entry := range r.truncatedList(fields["tools"]) {
		if entry.IsObject() {
			r.warn(entry, "%s is ignored: Parley runs no plugin's code, so tools holds only names", entry.path)
			continue
		}
		m.Tools = append(m.Tools, r.label(entry))
	}
	if hooks := fields["hooks"]; hooks != nil && !hooks.IsObject() {
		// Other programs name a file of commands here.
		r.warn(hooks, "hooks is ignored: it is %s, and Parley reads an object with beforePrompt and afterTurn", hooks.kind())
	} else {
		texts := r.fields(hooks, "beforePrompt", "afterTurn")
		m.Hooks.BeforePrompt, m.Hooks.AfterTurn = r.text(texts["beforePrompt"], maxText), r.text(texts["afterTurn"], maxText)
	}
	for _, entry := range r.list(fields["toolAliases"]) {
		m.ToolAliases = append(m.ToolAliases, r.alias(entry))
	}
	for _, entry := range r.list(fields["virtualTools"]) {
		m.VirtualTools = append(m.VirtualTools, r.virtualTool(entry))
	}
	m.ToolHooks = r.toolHooks(fields["toolHooks"])
	for _, entry := range r.list(fields["blockedTools"]) {
		m.BlockedTools = append(m.BlockedTools, r.tool(entry))
	}
	return m
}

func (r *reader) alias(n *node) Alias {
	fields := r.fields(n, "name", "baseTool", "description")
	return Alias{
		Name:        r.tool(r.required(n, fields, "name")),
		BaseTool:    r.tool(r.required(n, fields, "baseTool")),
		Description: r.truncated(fields["description"], maxDescription),
	}
}

func (r *reader) virtualTool(n *node) VirtualTool {
	fields := r.fields(n, "name", "description", "parameters", "responseTemplate")
	return VirtualTool{
		Name:             r.tool(r.required(n, fields, "name")),
		Description:      r.truncated(fields["description"], maxDescription),
		Parameters:       r.parameters(fields["parameters"]),
		ResponseTemplate: r.text(r.required(n, fields, "responseTemplate"), maxTemplate),
	}
}

func (r *reader) toolHooks(n *node) map[string]ToolHook {
	if !r.is(n, anObject) || !r.fewEnough(n) {
		return nil
	}
	hooks := map[string]ToolHook{}
	for _, entry := range n.children {
		r.checkToolName(entry, entry.key)
		if entry.Type == gjson.Null {
			continue
		}
		fields := r.fields(entry, "beforeTool", "afterResult", "blockMessage")
		hooks[entry.key] = ToolHook{
			BeforeTool:   r.text(fields["beforeTool"], maxText),
			AfterResult:  r.text(fields["afterResult"], maxText),
			BlockMessage: r.text(fields["blockMessage"], maxText),
		}
	}
	return hooks
}
