// Package codex drives OpenAI's Codex CLI, through the JSON-RPC protocol of codex app-server.
package codex

import (
	"slices"
	"strings"

	"parley.dev/parley/internal/runner/harness/driver"
)

const (
	tokenVariable = "PARLEY_ENDPOINT_TOKEN"
	// unknownModel gets plain function tools; the endpoint picks the real model. For models that it knows, Codex has a patch
	// tool that writes anywhere, or one tool that runs a script, whose calls the gate would not see.
	unknownModel = "parley"
)

// Driver is Codex.
type Driver struct{}

// Traits implements driver.Driver. Codex reads and writes with its shell, which a restricted run may lack.
func (Driver) Traits() driver.Traits {
	return driver.Traits{Borrows: []string{"read_file", "list_dir", "glob_search", "grep_search", "write_file", "edit_file"}, NoFilter: true}
}

func hasShell(run *driver.Run) bool {
	return run.Unrestricted || run.Gated && slices.Contains(run.Tools, "bash")
}

// Launch implements driver.Driver. The server speaks only on its standard streams.
func (Driver) Launch(run *driver.Run) (*driver.Launch, error) {
	return &driver.Launch{
		Args:   []string{"app-server", "--strict-config", "--listen=stdio://"},
		Remove: []string{"rules"},
		Env:    []string{"CODEX_HOME=" + run.State, tokenVariable + "=" + run.Token, "NO_COLOR=1"},
		Files: map[string]string{
			"config.toml": config(run),
			// Codex tells a resumed session of a change to this file, but not of one to developer_instructions.
			"AGENTS.override.md": strings.ToValidUTF8(run.Instructions, "\uFFFD"),
			// An earlier run's commands may have written these, which Codex reads as it starts.
			"AGENTS.md": "",
			".env":      "",
		},
	}, nil
}
