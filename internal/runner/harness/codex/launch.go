// Package codex drives OpenAI's Codex CLI.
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

// Launch implements driver.Driver.
func (Driver) Launch(run *driver.Run) (*driver.Launch, error) {
	// The sandbox of Codex needs user namespaces, so in a pod it can only refuse. That is its job in a
	// run with no shell, where it stops apply_patch, the one tool that cannot be taken away.
	sandbox := "read-only"
	if hasShell(run) {
		sandbox = "danger-full-access"
	}
	model := run.Model
	if run.Gated {
		model = unknownModel
	}
	// A stored session overrides config.toml on these, and only the command line overrides the session.
	// One that names another provider is then refused.
	args := []string{
		"exec", "--json", "--strict-config", "--skip-git-repo-check", "--ignore-rules", "--sandbox=" + sandbox,
		"--model=" + model, "--cd=" + run.Workspace, `--config=model_provider="parley"`, `--config=approval_policy="never"`,
	}
	if run.Resume != "" {
		args = append(args, "resume", "--", run.Resume)
	}
	return &driver.Launch{
		Args: append(args, "-"),
		Env:  []string{"CODEX_HOME=" + run.State, tokenVariable + "=" + run.Token},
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
