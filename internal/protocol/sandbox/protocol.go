// Package sandbox is what the runner and the sandbox say to each other.
//
// The runner listens, in a folder that the sandbox cannot write to, and trusts nothing that it reads.
package sandbox

import (
	"encoding/json"
	"time"
)

const (
	// SocketName is the socket that the runner puts in the shared folder.
	SocketName = "sandbox.sock"
	// BinaryName is the sandbox's program, which the runner puts there too.
	BinaryName = "parley-sandbox"

	// AgentsFile is the name of a folder's instructions.
	AgentsFile = "AGENTS.md"

	// MaxOutputBytes is how much of a tool's output reaches the model: half from each end.
	MaxOutputBytes = 32 << 10
	// MaxStreamBytes is how much of a tool's output is streamed to the journal as it runs.
	MaxStreamBytes = 256 << 10

	// DefaultTimeout is how long a call may run unless it says otherwise.
	DefaultTimeout = 10 * time.Minute
	// MaxTimeout is the most that it may say.
	MaxTimeout = 6 * time.Hour
)

// Op is what a Request asks for.
type Op string

// The values of Op.
const (
	// OpCall runs a tool.
	OpCall Op = "call"
	// OpCancel stops the call with the same ID, which then answers with what it has.
	OpCancel Op = "cancel"
	// OpReset kills every process that tools have started.
	OpReset Op = "reset"
	// OpBeginTurn records the workspace as the baseline of a turn.
	OpBeginTurn Op = "beginTurn"
	// OpChanges asks how the workspace differs from that baseline. Each change is a reply of its own.
	OpChanges Op = "changes"
	// OpLocate asks for the Place of the program that Tool names.
	OpLocate Op = "locate"
	// OpConfigure writes Files in the State of the program that Tool names.
	OpConfigure Op = "configure"
	// OpConfine kills any unconfined process. It fails, with the reason, if the sandbox cannot confine.
	OpConfine Op = "confine"
)

// Request is a message from the runner.
type Request struct {
	ID   uint64          `json:"id"`
	Op   Op              `json:"op"`
	Tool string          `json:"tool,omitempty"`
	Args json.RawMessage `json:"args,omitempty"`
	// Agent names the folder under the homes that is HOME for the call.
	Agent   string        `json:"agent,omitempty"`
	Timeout time.Duration `json:"timeout,omitempty"`
	// Env holds NAME=VALUE entries for a bash call. They override the sandbox's own, and later ones earlier.
	Env []string `json:"env,omitempty"`
	// Unconfined gives a command all of the pod's network.
	Unconfined bool `json:"unconfined,omitempty"`
	// Turn is for OpBeginTurn and OpChanges.
	Turn string `json:"turn,omitempty"`
	// Author is for OpBeginTurn: the user whom git credits until OpChanges. It is empty if the turn's author is not known.
	Author string `json:"author,omitempty"`
	// Files is for OpConfigure.
	Files map[string]string `json:"files,omitempty"`
}

// Reply is a message from the sandbox: a piece of a call's output or, with Done, its result.
type Reply struct {
	ID      uint64 `json:"id"`
	Output  string `json:"output,omitempty"`
	Done    bool   `json:"done,omitempty"`
	IsError bool   `json:"isError,omitempty"`
	// Data is a piece of the image or the PDF that read_file was asked for.
	Data []byte `json:"data,omitempty"`
	// AgentsFile is the path of the nearest AGENTS.md in a folder that the call worked in or below. The workspace's own does not count.
	AgentsFile string `json:"agentsFile,omitempty"`
	// Change is a piece of the answer to OpChanges, and Truncated is on its result.
	Change    *Change `json:"change,omitempty"`
	Truncated bool    `json:"truncated,omitempty"`
}
