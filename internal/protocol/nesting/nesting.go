// Package nesting is what a runner and the gateway tell each other when one Agent calls another over MCP.
//
// The gateway writes a task's depth into the name of its turn, and that turn's runner sends it with each call. So the count
// holds across namespaces and gateways, and no model can change it.
package nesting

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"
)

const (
	// ClientName is the name that a runner gives itself as an MCP client.
	ClientName = "parley"
	// MetaKey is the member of a tool call's _meta that holds the Caller.
	MetaKey = "parley.dev/caller"
	// MaxDepth is how many tasks may be nested, each handed over by the one before.
	MaxDepth = 3
)

// Caller is the turn that makes a tool call.
type Caller struct {
	// Session is a digest, because every MCP server gets it, and only needs to tell sessions apart.
	Session string `json:"session"`
	// Depth is 0 for a turn that did not come over MCP.
	Depth int `json:"depth"`
}

var taskName = regexp.MustCompile(`^mcp([1-9])-[0-9a-f]{32}$`)

// TurnName names the turn of a task. id has 32 hex digits.
func TurnName(depth int, id string) string { return fmt.Sprintf("mcp%d-%s", depth, id) }

// CallerOf describes a turn of a session.
func CallerOf(sessionUID, turn string) Caller {
	caller := Caller{Session: fmt.Sprintf("%.16x", sha256.Sum256([]byte(MetaKey+sessionUID)))}
	if match := taskName.FindStringSubmatch(turn); match != nil {
		caller.Depth, _ = strconv.Atoi(match[1]) // it is a digit
	}
	return caller
}
