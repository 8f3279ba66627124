package opencode

import (
	"cmp"
	"encoding/json"
	"math"
	"net/url"
	"path"
	"strings"

	"parley.dev/parley/internal/runner/harness/driver"
)

const (
	// configVariable holds the whole configuration, so that the token is in no file.
	configVariable = "OPENCODE_CONFIG_CONTENT"

	providerKey = "parley"
	modelKey    = "model"

	// longestTimeout is the most that a JavaScript timer takes, in milliseconds: about 25 days.
	longestTimeout = math.MaxInt32
	// usualReplyRoom is OpenCode's default, in tokens.
	usualReplyRoom = 32000
)

// config is OpenCode's. A switch that is never set is there to be sent as false.
type config struct {
	// EnabledProviders is empty until the plugin fills it, so no model is called without the plugin's guard.
	EnabledProviders []string             `json:"enabled_providers"`
	Model            string               `json:"model"`
	Provider         map[string]provider  `json:"provider"`
	Plugin           []pluginEntry        `json:"plugin"`
	Instructions     []string             `json:"instructions"`
	Permission       map[string]string    `json:"permission"`
	Agent            map[string]agent     `json:"agent"`
	MCP              map[string]mcpServer `json:"mcp"`
	Snapshot         bool                 `json:"snapshot"`
	Formatter        bool                 `json:"formatter"`
	LSP              bool                 `json:"lsp"`
	Experimental     experimental         `json:"experimental"`
}

type experimental struct {
	ContinueLoopOnDeny bool `json:"continue_loop_on_deny"`
}

type provider struct {
	NPM     string           `json:"npm"`
	Options providerOptions  `json:"options"`
	Models  map[string]model `json:"models"`
}

type providerOptions struct {
	BaseURL       string `json:"baseURL"`
	APIKey        string `json:"apiKey"`
	Timeout       bool   `json:"timeout"`
	HeaderTimeout bool   `json:"headerTimeout"`
	ChunkTimeout  bool   `json:"chunkTimeout"`
}

type model struct {
	ID    string `json:"id"`
	Limit limit  `json:"limit"`
	// Modalities lets images and PDFs through. The endpoint deals with a provider that refuses them.
	Modalities modalities `json:"modalities"`
}

type modalities struct {
	Input  []string `json:"input"`
	Output []string `json:"output"`
}

type limit struct {
	Context int `json:"context"`
	Output  int `json:"output"`
}

type agent struct {
	// Steps is 1 for any limit, which the runner keeps: see driver.Traits.StepNotice.
	Steps   int32 `json:"steps,omitempty"`
	Disable bool  `json:"disable,omitempty"`
}

type mcpServer struct {
	Type    string            `json:"type"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
	OAuth   bool              `json:"oauth"`
	Timeout int               `json:"timeout"`
}

// pluginEntry is plugin.js and the options that it is given.
type pluginEntry struct {
	url     string
	options pluginOptions
}

type pluginOptions struct {
	Workspace string `json:"workspace"`
	// Session is empty for a new one.
	Session string `json:"session,omitempty"`
	// Tools are the built-in tools of Parley's that a restricted run may use.
	Restricted bool     `json:"restricted"`
	Tools      []string `json:"tools"`
	// Confined keeps the file tools inside the workspace, but for reads in the folder Attachments.
	Confined    bool   `json:"confined"`
	Attachments string `json:"attachments,omitempty"`
	// Hidden names the variables that are OpenCode's, and not for its commands.
	Hidden          []string `json:"hidden"`
	MaxOutputTokens int      `json:"maxOutputTokens,omitempty"`
}

// MarshalJSON writes the pair that OpenCode takes.
func (p pluginEntry) MarshalJSON() ([]byte, error) {
	location, err := json.Marshal(p.url)
	if err != nil {
		return nil, err
	}
	options, err := json.Marshal(p.options)
	if err != nil {
		return nil, err
	}
	return json.Marshal([]json.RawMessage{location, options})
}

func configure(run *driver.Run, env []string) *config {
	options := pluginOptions{
		Workspace: run.Workspace, Session: run.Resume, Restricted: restricted(run), Tools: granted(run),
		Confined: restricted(run) || run.Confined, Attachments: run.Attachments,
		Hidden: []string{configVariable}, MaxOutputTokens: run.MaxOutputTokens,
	}
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		options.Hidden = append(options.Hidden, name)
	}
	servers := map[string]mcpServer{}
	for _, server := range run.Servers {
		servers[serverKey(server.Name)] = mcpServer{
			Type: "remote", URL: server.URL, Headers: map[string]string{"Authorization": "Bearer " + run.Token}, Timeout: longestTimeout,
		}
	}
	return &config{
		EnabledProviders: []string{},
		Model:            providerKey + "/" + modelKey,
		Provider: map[string]provider{providerKey: {
			NPM:     "@ai-sdk/openai-compatible",
			Options: providerOptions{BaseURL: run.Endpoint + "/v1", APIKey: run.Token},
			Models: map[string]model{modelKey: {
				ID: modelID(run), Limit: limit{Context: run.ContextWindow, Output: replyRoom(run)},
				Modalities: modalities{Input: []string{"text", "image", "pdf"}, Output: []string{"text"}},
			}},
		}},
		Plugin:       []pluginEntry{{(&url.URL{Scheme: "file", Path: path.Join(run.State, pluginFile)}).String(), options}},
		Instructions: []string{path.Join(run.State, instructionsFile)},
		Permission:   permissions(run),
		Agent:        map[string]agent{"build": {Steps: min(run.Options.MaxSteps, 1)}, "title": {Disable: true}},
		MCP:          servers,
		Experimental: experimental{ContinueLoopOnDeny: true},
	}
}

// encode escapes the two forms that OpenCode would replace with a variable or a file. They can only be in strings.
func (c *config) encode() (string, error) {
	content, err := json.Marshal(c)
	return strings.NewReplacer("{env:", `\u007benv:`, "{file:", `\u007bfile:`).Replace(string(content)), err
}

// modelID picks OpenCode's system prompt and tools; the endpoint picks the model. A GPT would get one tool
// that creates, edits, moves and deletes, which no filter can divide.
func modelID(run *driver.Run) string {
	if (restricted(run) || run.Gated) && strings.Contains(run.Model, "gpt") {
		return modelKey
	}
	return run.Model
}

// replyRoom is how much of the window OpenCode keeps free. With none left over it would compact at every step.
func replyRoom(run *driver.Run) int {
	if run.ContextWindow == 0 {
		return cmp.Or(run.MaxOutputTokens, usualReplyRoom)
	}
	return min(cmp.Or(run.MaxOutputTokens, min(usualReplyRoom, run.ContextWindow/4)), run.ContextWindow/2)
}
