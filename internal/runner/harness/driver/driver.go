// Package driver is what Parley must know of one coding agent's CLI: how to start it, and how to read
// what it prints. A driver is pure; package external runs the program.
package driver

import (
	"encoding/json"
	"net/http"

	"parley.dev/parley/internal/protocol/link"
)

// Driver is one CLI.
type Driver interface {
	// Launch returns how to start the program.
	Launch(*Run) (*Launch, error)
	// NewReader returns a reader of one process's standard output. If that is a Resident, the process serves run after run.
	// Any other process takes one prompt as its standard input, and then exits.
	NewReader(*Run) Reader
	Traits() Traits
	// Origin reads the header of a model request. hasTools is false if the request offers none of the run's tools.
	Origin(header http.Header, hasTools bool) Origin
	// Classify says what a call would do. The name and the input are the model's own.
	Classify(run *Run, name string, input Input) Action
	// Result returns a call's output, given what the CLI told the model of it.
	Result(name, told string) (output string, failed bool)
}

// Traits say what Parley does on behalf of a CLI.
type Traits struct {
	// InstructionFiles are the workspace's files, besides AGENTS.md, that users expect this CLI to follow.
	InstructionFiles []string
	// Borrows names the built-in tools for which the CLI has no equivalent in a restricted run. It gets Parley's, over
	// MCP.
	Borrows []string
	// NoFilter is true if the CLI cannot keep to a part of the tools that change things, so that the runner must.
	NoFilter bool
	// PlaceholderTool names the CLI's own tool that does nothing, if it would drop the input of a call to an unknown one.
	PlaceholderTool string
	// StepNotice begins the message that tells the model to stop using tools. With Options.MaxSteps the CLI ends each request with
	// it, and the runner takes it out until that step: the CLI cannot count, because it gets one reply in several parts.
	StepNotice string
	// ReportsWireIDs is true if each Result in the output has a WireID, and says more than the model is told.
	ReportsWireIDs bool
}

// Run is one start of a CLI, in the workspace.
type Run struct {
	// State and Workspace are absolute paths in the sandbox. State is the CLI's own folder in the agent's home. Everything
	// that a resume needs must be in it, because an export includes no other folder of the home.
	State, Workspace string
	// Endpoint is the runner's, as http://127.0.0.1:PORT with no /v1. Token is its bearer token.
	Endpoint, Token string
	// Model is the primary's. ContextWindow and MaxOutputTokens are 0 if they are not set.
	Model                          string
	ContextWindow, MaxOutputTokens int
	// Instructions are added to the CLI's own. They hold the workspace's AGENTS.md, and may be megabytes long.
	Instructions string
	// Resume is the CLI's id of the session to go on with, or empty for a new one.
	Resume string
	// Unrestricted gives the CLI all of its own tools. Otherwise it gets only those that stand for Tools,
	// which are names of Parley's file and shell tools, and ReadOnly says that nothing may be changed.
	Unrestricted, ReadOnly bool
	Tools                  []string
	// Gated is true if the runner decides on each call before the CLI is given it.
	Gated bool
	// Confined keeps the file tools inside the workspace, even in a run that is Unrestricted.
	Confined bool
	// Attachments is the folder of the session's attachments, which the CLI must be able to read in every mode.
	Attachments string
	// Servers are MCP servers in the runner, over streamable HTTP with the same token. The runner has
	// already decided on their tools, so the CLI must run them without asking, in every mode.
	Servers []Server
	Options link.HarnessOptions
}

// Server is one MCP server.
type Server struct {
	Name, URL string
	// Tools maps each tool's name on the server to its name in Parley.
	Tools map[string]string
}

// Launch is a command line and what it needs.
type Launch struct {
	// Args follow the program's name. Env holds NAME=VALUE entries, which override the sandbox's own.
	Args, Env []string
	// Files are written before each run, by their paths below State. A CLI may read them again at any time, and the last
	// run's commands may have changed them.
	Files map[string]string
	// Remove names the paths below State that are removed before the start.
	Remove []string
}

// Reader turns lines into events. It must take any bytes: the CLI shares a sandbox with the model's commands.
type Reader interface {
	// Line takes one line without its end, and must not keep it.
	Line([]byte) []Event
}

// Resident is the Reader of a CLI that stays up between runs. It is also given the lines that come between them.
type Resident interface {
	Reader
	// Prompt begins a run, and returns what to write to standard input. The run ends with an event that has Done or Failure.
	Prompt(text string) []byte
	// Activity is asked between runs.
	Activity() Activity
}

// Activity is what a CLI does outside a run.
type Activity int

const (
	// Idle means that nothing is lost if the CLI is stopped.
	Idle Activity = iota
	// Hosting means that a command which the model left running would end with the CLI.
	Hosting
	// Working means that a conversation goes on, such as a subagent's. It must not reach the next run.
	Working
)

// Event is one item of a CLI's output. One of its fields is set. The output of a CLI's own subagents produces no events.
type Event struct {
	// Session is the id to resume with. It may come more than once.
	Session string
	// Text and Reasoning are whole blocks of a reply.
	Text, Reasoning string
	// A Call comes before its Result, even if the CLI reports both at once.
	Call    *Call
	Result  *Result
	Warning string
	// Done says that the CLI has finished the turn, and Failure why it gave up.
	Done    bool
	Failure string
	// Send is to be written to a Resident's standard input.
	Send []byte
}

// Call is a tool call.
type Call struct {
	// ID pairs the call with its result. It may come again once that has arrived.
	ID string
	// Name is that of Parley's tool for the same job, or else Native, which is the CLI's own.
	Name, Native string
	// Input is a JSON object, as the CLI gives it.
	Input json.RawMessage
}

// Result is what a call returned.
type Result struct {
	ID, Output string
	IsError    bool
	// WireID is the id that the model gave the call.
	WireID string
}
