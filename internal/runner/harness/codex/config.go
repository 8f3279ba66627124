package codex

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"parley.dev/parley/internal/runner/harness/driver"
)

const (
	// longTimeout is longer than any turn, because the runner enforces the real deadlines.
	longTimeout = 30 * 24 * time.Hour
	// wholeResult is more tokens than the runner lets a tool return, so that Codex cuts nothing from a skill.
	wholeResult = 250_000
)

// baseConfig is the part of config.toml that is the same for every run. Parley supplies the workspace's AGENTS.md and the
// skills itself, and a login shell would lose the sandbox's PATH.
const baseConfig = `web_search = "disabled"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.exporter = "none"
otel.trace_exporter = "none"
otel.metrics_exporter = "none"
history.persistence = "none"
project_doc_max_bytes = 0
project_root_markers = []
skills.bundled.enabled = false
skills.include_instructions = false
tools.experimental_request_user_input.enabled = false
allow_login_shell = false
shell_environment_policy.exclude = ["` + tokenVariable + `"]
`

var (
	neverUsed = []string{
		// These call other hosts, or need an account or a desktop.
		"apps", "plugins", "remote_plugin", "tool_suggest", "skill_mcp_dependency_install", "image_generation",
		"api_key_model_discovery", "model_catalog_lookup", "daemon_auto_start", "daemon_updates", "browser_use", "computer_use",
		// These run code that the model did not ask for. A snapshot also writes the environment to disk.
		"hooks", "shell_snapshot",
		// These make requests of their own, or select a more expensive tier than the prices that Parley counts.
		"goals", "memories", "unbounded_connection_retries", "fast_mode",
	}
	// ungatedOnly is for a run that nothing restricts. Any other has Parley's read_file for images.
	ungatedOnly = []string{"view_image", "sleep_tool"}
)

// config returns config.toml.
func config(run *driver.Run) string {
	var t toml
	t.WriteString(baseConfig)
	t.text("projects."+quote(run.Workspace)+".trust_level", "untrusted")
	t.off(neverUsed)
	if !hasShell(run) {
		t.off([]string{"shell_tool"})
	}
	if !run.Unrestricted || run.Gated {
		t.off(ungatedOnly)
	}
	if run.Gated {
		// They would tell a model that has Parley's write tools that it may only read.
		t.set("include_permissions_instructions", "false")
	}
	if !run.Unrestricted {
		t.set("agents.enabled", "false")
	}
	// A resumed session keeps the value that it began with.
	if summary := run.Options.ReasoningSummary; summary != "" {
		t.text("model_reasoning_summary", summary)
	}
	if window := run.ContextWindow; window > 0 {
		t.number("model_context_window", int64(window))
		// Codex knows no limit on output, so it must compact while a reply still fits.
		t.number("model_auto_compact_token_limit", int64(max(min(window-window/10, window-run.MaxOutputTokens), window/2)))
	}

	t.table("model_providers.parley")
	t.text("name", "Parley")
	t.text("base_url", run.Endpoint+"/v1")
	t.text("env_key", tokenVariable)
	t.text("wire_api", "responses")
	t.number("request_max_retries", 0)
	t.number("stream_max_retries", 0)
	t.number("stream_idle_timeout_ms", longTimeout.Milliseconds())

	for _, server := range run.Servers {
		t.server(server)
	}
	return t.String()
}

type toml struct{ strings.Builder }

func (t *toml) server(server driver.Server) {
	t.table("mcp_servers." + quote(server.Name))
	t.text("url", server.URL)
	t.text("bearer_token_env_var", tokenVariable)
	t.set("required", "true")
	t.text("default_tools_approval_mode", "approve")
	// Otherwise a model that Codex knows has to search for the tools, or call them from a script.
	t.set("omit_tools_from", `["deferred", "code_mode"]`)
	t.number("startup_timeout_sec", int64(longTimeout.Seconds()))
	t.number("tool_timeout_sec", int64(longTimeout.Seconds()))
	for _, name := range slices.Sorted(maps.Keys(server.Tools)) {
		t.number("tools."+quote(name)+".output_token_limit", wholeResult)
	}
}

func (t *toml) off(features []string) {
	for _, feature := range features {
		t.set("features."+feature, "false")
	}
}

func (t *toml) table(name string)              { t.WriteString("\n[" + name + "]\n") }
func (t *toml) set(key, value string)          { t.WriteString(key + " = " + value + "\n") }
func (t *toml) text(key, value string)         { t.set(key, quote(value)) }
func (t *toml) number(key string, value int64) { t.set(key, fmt.Sprint(value)) }

// quote returns a TOML string, which lacks some of Go's escapes.
func quote(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r < ' ' || r == 0x7f || r == '"' || r == '\\' {
			fmt.Fprintf(&b, `\u%04X`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return `"` + b.String() + `"`
}
