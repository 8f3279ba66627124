package link

import (
	"encoding/json"
	"time"
)

// Permissions is a level of trust. The values are those of the API, and the empty one sets no limit.
type Permissions string

// The values of Permissions.
const (
	ReadOnly Permissions = "ReadOnly"
	Ask      Permissions = "Ask"
	Edit     Permissions = "Edit"
	Full     Permissions = "Full"
)

// ToolPolicy is what an Agent grants.
type ToolPolicy struct {
	Permissions Permissions `json:"permissions,omitempty"`
	Allowed     []string    `json:"allowed,omitempty"`
	Disabled    []string    `json:"disabled,omitempty"`
	AlwaysAsk   []string    `json:"alwaysAsk,omitempty"`
	AutoApprove []string    `json:"autoApprove,omitempty"`
}

// Toolkit is what an Agent adds to the built-in tools.
type Toolkit struct {
	MCP     []MCPServer    `json:"mcp,omitempty"`
	Plugins []PluginSource `json:"plugins,omitempty"`
	// DiscoverPlugins also looks for manifests in the workspace.
	DiscoverPlugins bool          `json:"discoverPlugins,omitempty"`
	Skills          []SkillSource `json:"skills,omitempty"`
}

// PluginSource is a manifest, or the file that it is mounted as.
type PluginSource struct {
	Field    string          `json:"field"`
	Manifest json.RawMessage `json:"manifest,omitempty"`
	File     *Mounted        `json:"file,omitempty"`
}

// SkillSource is a ConfigMap, or a folder of the workspace.
type SkillSource struct {
	ConfigMap string `json:"configMap,omitempty"`
	Path      string `json:"path,omitempty"`
}

// MCPServer describes one server. It has either a URL or a Command.
type MCPServer struct {
	Name    string   `json:"name"`
	URL     string   `json:"url,omitempty"`
	Headers []Header `json:"headers,omitempty"`
	CA      *Mounted `json:"ca,omitempty"`
	Command []string `json:"command,omitempty"`
	// Tools, unless it is empty, is the subset to offer, by the server's own names.
	Tools []string `json:"tools,omitempty"`
	// Timeout bounds one call. Its default and its limit are the shell's.
	Timeout time.Duration `json:"timeout,omitempty"`
	HTTPProxy
}

// Mounts lists the keys that the server needs.
func (c *MCPServer) Mounts() []*Mounted {
	return mountsOf(c.Headers, c.CA, c.ProxyLogin)
}
