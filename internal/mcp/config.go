// Package mcp is the runner's client of MCP servers: over streamable HTTP, or over the standard
// streams of a process in the sandbox. It trusts nothing that a server sends, and whatever goes wrong
// with one costs a warning or a tool error.
package mcp

import (
	"io/fs"
	"time"

	"parley.dev/parley/internal/provider"
	"parley.dev/parley/internal/sandbox"
)

// Config describes one server. It has either a URL or a Command.
type Config struct {
	Name    string            `json:"name"`
	URL     string            `json:"url,omitempty"`
	Headers []provider.Header `json:"headers,omitempty"`
	CA      *provider.Mounted `json:"ca,omitempty"`
	Command []string          `json:"command,omitempty"`
	// Tools, unless it is empty, is the subset to offer, by the server's own names.
	Tools []string `json:"tools,omitempty"`
	// Timeout bounds one call. Its default and its limit are the shell's.
	Timeout time.Duration `json:"timeout,omitempty"`
}

// Mounts lists the keys that the server needs.
func (c *Config) Mounts() []*provider.Mounted {
	return (&provider.Config{Headers: c.Headers, CA: c.CA}).Mounts()
}

// Check returns a *provider.MountError if a key that the server needs cannot be used.
func (c *Config) Check(keys fs.FS) error {
	_, err := provider.ReadOutbound(keys, c.Headers, c.CA)
	return err
}

func (c *Config) callTimeout() time.Duration {
	if c.Timeout <= 0 {
		return sandbox.DefaultTimeout
	}
	return min(c.Timeout, sandbox.MaxTimeout)
}
