package sandbox

// The sandbox container's folders.
const (
	SharedDir    = "/parley/shared"
	WorkspaceDir = "/workspace"
	HomesDir     = "/parley/home"
	// AttachmentsDir is the same folder in both containers. Only the runner can write to it.
	AttachmentsDir = "/attachments"
)

const (
	// ShellFlag has the sandbox's program run its arguments, or with none a shell, in the agent's environment.
	ShellFlag = "shell"
	// EnvironmentName is the file in the shared folder that holds an Environment, once the runner has bound an agent.
	EnvironmentName = "environment.json"
)

// Environment is what the runner adds to each call of bash. Its fields are those of a Request.
type Environment struct {
	Agent      string   `json:"agent"`
	Env        []string `json:"env,omitempty"`
	Unconfined bool     `json:"unconfined,omitempty"`
}

// ProxyAddressName is the file in the shared folder that holds the IP:port of the runner's HTTP proxy, on loopback.
const ProxyAddressName = "proxy.address"
