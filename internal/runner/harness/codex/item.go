package codex

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"parley.dev/parley/internal/runner/harness/driver"
)

// The types of item that are tool calls.
const (
	commandItem  = "commandExecution"
	patchItem    = "fileChange"
	mcpItem      = "mcpToolCall"
	subagentItem = "collabAgentToolCall"
)

const maxIDBytes = 256

// item is a step of a turn. Codex reports what a call did, and keeps the model's own arguments only for MCP.
type item struct {
	ID      string   `json:"id"`
	Type    string   `json:"type"`
	Status  string   `json:"status"`
	Text    string   `json:"text"`
	Summary []string `json:"summary"`

	Command  string `json:"command"`
	Output   string `json:"aggregatedOutput"`
	ExitCode int    `json:"exitCode"`

	Changes []struct {
		Path string `json:"path"`
		Kind struct {
			Type string `json:"type"`
		} `json:"kind"`
	} `json:"changes"`

	Server    string          `json:"server"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	Error     problem         `json:"error"`
	Result    struct {
		Content []struct {
			Type string `json:"type"`
			Text string `json:"text"`
		} `json:"content"`
	} `json:"result"`

	Prompt    string   `json:"prompt"`
	Receivers []string `json:"receiverThreadIds"`
	Agents    map[string]struct {
		Status  string `json:"status"`
		Message string `json:"message"`
	} `json:"agentsStates"`
}

type change struct {
	Path string `json:"path"`
	Kind string `json:"kind"`
}

// input is the input of any call that is not an MCP call.
type input struct {
	Command string   `json:"command,omitempty"`
	Changes []change `json:"changes,omitempty"`
	Prompt  string   `json:"prompt,omitempty"`
	Agents  []string `json:"agents,omitempty"`
}

func (in input) encode() json.RawMessage {
	data, _ := json.Marshal(in) // it is all strings
	return data
}

func (it *item) changes() (changes []change) {
	for _, c := range it.Changes {
		changes = append(changes, change{c.Path, c.Kind.Type})
	}
	return changes
}

var capital = regexp.MustCompile(`[A-Z]`)

// snakeCase returns one of the protocol's names as the model knows it.
func snakeCase(name string) string { return strings.ToLower(capital.ReplaceAllString(name, "_$0")) }

// call returns nil if the item is not a tool call.
func (it *item) call(servers []driver.Server) *driver.Call {
	if it.ID == "" || len(it.ID) > maxIDBytes {
		return nil
	}
	call := &driver.Call{ID: it.ID}
	switch {
	case it.Type == commandItem:
		call.Name, call.Native, call.Input = "bash", "exec_command", input{Command: script(it.Command)}.encode()
	case it.Type == patchItem:
		call.Name, call.Native, call.Input = "write_file", "apply_patch", input{Changes: it.changes()}.encode()
		if slices.ContainsFunc(it.changes(), func(c change) bool { return c.Kind != "add" }) {
			call.Name = "edit_file"
		}
	case it.Type == subagentItem && it.Tool != "":
		call.Native, call.Input = snakeCase(it.Tool), input{Prompt: it.Prompt, Agents: it.Receivers}.encode()
	case it.Type == mcpItem && it.Tool != "":
		call.Native, call.Input = it.Tool, json.RawMessage("{}")
		if bytes.HasPrefix(it.Arguments, []byte("{")) {
			call.Input = it.Arguments
		}
		for _, server := range servers {
			if name := server.Tools[it.Tool]; server.Name == it.Server && name != "" {
				call.Name, call.Native = name, "mcp__"+it.Server+"__"+it.Tool
			}
		}
	default:
		return nil
	}
	call.Name = cmp.Or(call.Name, call.Native)
	return call
}

func (it *item) result() *driver.Result {
	var lines []string
	if it.Output != "" {
		lines = append(lines, it.Output)
	}
	if it.ExitCode != 0 {
		lines = append(lines, fmt.Sprintf("[exit status %d]", it.ExitCode))
	}
	for _, c := range it.changes() {
		lines = append(lines, c.Kind+" "+c.Path)
	}
	for _, block := range it.Result.Content {
		if block.Type != "text" {
			block.Text = "[" + block.Type + "]"
		}
		lines = append(lines, block.Text)
	}
	for _, id := range slices.Sorted(maps.Keys(it.Agents)) {
		lines = append(lines, id+": "+cmp.Or(it.Agents[id].Message, snakeCase(it.Agents[id].Status)))
	}
	if it.Error.Message != "" {
		lines = append(lines, it.Error.Message)
	}
	for i := range max(len(lines)-1, 0) {
		lines[i] = strings.TrimSuffix(lines[i], "\n")
	}
	return &driver.Result{ID: it.ID, Output: strings.Join(lines, "\n"), IsError: it.Status != "completed"}
}
