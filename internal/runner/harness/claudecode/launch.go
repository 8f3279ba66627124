// Package claudecode drives Claude Code: its command line, and its stream-json output.
package claudecode

import (
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"parley.dev/parley/internal/runner/harness/driver"
)

const (
	instructionsFile = "instructions.md"
	serversFile      = "mcp.json"
	// globalFile is the CLI's own. It will not start if that is corrupt, and a resume needs nothing from it.
	globalFile = ".claude.json"

	// settings stop the CLI from deleting old sessions, and stop WebFetch from asking Anthropic about each host.
	settings = `{"disableAllHooks":true,"cleanupPeriodDays":36500,"skipWebFetchPreflight":true}`
)

// Driver implements driver.Driver.
type Driver struct{}

// Traits implements driver.Driver. The CLI may not read CLAUDE.md itself: it would follow each @path in it,
// whatever its tools are.
func (Driver) Traits() driver.Traits {
	return driver.Traits{InstructionFiles: []string{"CLAUDE.md", ".claude/CLAUDE.md"}, Borrows: []string{"list_dir"}}
}

// Launch implements driver.Driver. Each value is joined to its flag, so that none can be read as another flag.
func (Driver) Launch(run *driver.Run) (*driver.Launch, error) {
	servers, err := serversConfig(run.Servers)
	if err != nil {
		return nil, fmt.Errorf("describing the MCP servers: %w", err)
	}
	args := []string{
		"--print", "--output-format=stream-json", "--verbose", "--model=" + run.Model,
		// No settings, hooks, agents, skills or servers come from the workspace, or from a home that was imported.
		"--setting-sources=", "--settings=" + settings, "--disable-slash-commands",
		"--strict-mcp-config", "--mcp-config=" + path.Join(run.State, serversFile),
		// With a snapshot, a resumed session would keep its first instructions.
		"--append-system-prompt-file=" + path.Join(run.State, instructionsFile), "--system-prompt-snapshot=off",
	}
	args = append(args, permissions(run)...)
	if run.Attachments != "" {
		args = append(args, "--add-dir="+run.Attachments, "--disallowedTools=Edit(/"+run.Attachments+"/**)")
	}
	if run.Resume != "" {
		args = append(args, "--resume="+run.Resume)
	}
	return &driver.Launch{
		Args: args, Env: environment(run),
		Files: map[string]string{instructionsFile: run.Instructions, serversFile: servers, globalFile: "{}"},
	}, nil
}

func permissions(run *driver.Run) []string {
	tools := offered(run)
	if run.Unrestricted && !run.ReadOnly {
		if !run.Confined {
			return []string{"--permission-prompts=none", "--permission-mode=bypassPermissions", "--tools=" + allTools}
		}
		tools = strings.Split(allTools, ",")
	}
	// A rule for a file tool would allow it on every path, so those are left to the mode.
	var allowed []string
	for _, tool := range tools {
		if tool == shell || tool == "WebFetch" || tool == "Agent" {
			allowed = append(allowed, tool)
		}
	}
	for _, server := range run.Servers {
		allowed = append(allowed, serverPrefix(server.Name)+"*")
	}
	// Without --restricted, the file tools may write to the memory folders in State.
	return []string{
		"--permission-prompts=none", "--permission-mode=acceptEdits", "--restricted",
		"--tools=" + strings.Join(tools, ","), "--allowedTools=" + strings.Join(allowed, ","),
	}
}

func serversConfig(servers []driver.Server) (string, error) {
	type entry struct {
		Type    string            `json:"type"`
		URL     string            `json:"url"`
		Headers map[string]string `json:"headers"`
		// AlwaysLoad holds back the first model request until the server is connected.
		AlwaysLoad bool `json:"alwaysLoad"`
	}
	entries := map[string]entry{}
	for _, server := range servers {
		entries[serverName(server.Name)] = entry{"http", server.URL, map[string]string{"Authorization": "Bearer ${" + serverToken + "}"}, true}
	}
	config, err := json.Marshal(map[string]map[string]entry{"mcpServers": entries})
	return string(config), err
}
