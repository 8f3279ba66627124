package sandbox

const (
	// StdioSocketName is the socket for programs that outlive a call. The sandbox keeps one spare
	// connection waiting on it, and each program uses one up.
	StdioSocketName = "stdio.sock"
	// MaxEmissionBytes is how much output one Emission carries.
	MaxEmissionBytes = 32 << 10
)

// Spawn is the runner's only message on a stdio connection. Once the sandbox has answered, all that
// the runner writes is the program's standard input.
type Spawn struct {
	Command []string `json:"command"`
	Agent   string   `json:"agent"`
	// InWorkspace starts a CLI harness there, and not in the agent's home. The last one is stopped first. Then the paths in
	// Remove are removed from its Place's State, and Files are written there.
	InWorkspace bool              `json:"inWorkspace,omitempty"`
	Remove      []string          `json:"remove,omitempty"`
	Files       map[string]string `json:"files,omitempty"`
	Env         []string          `json:"env,omitempty"`
	// Unconfined gives the program all of the pod's network.
	Unconfined bool `json:"unconfined,omitempty"`
	// Input, if it is set, is the whole of its standard input.
	Input *string `json:"input,omitempty"`
}

// Emission is a message from the sandbox about a program. An empty one says only that it is running.
type Emission struct {
	Stdout []byte `json:"stdout,omitempty"`
	Stderr []byte `json:"stderr,omitempty"`
	// End says why the program ended or never began.
	End string `json:"end,omitempty"`
}
