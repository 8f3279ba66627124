package codex

import (
	"encoding/json"

	"parley.dev/parley/internal/runner/harness/driver"
)

// Only one request is open at a time, so its kind is its id.
const (
	initializeID = "initialize"
	threadID     = "thread"
	turnID       = "turn"
)

// unwanted lists the notifications that repeat, piece by piece, what the endpoint or a whole item says.
var unwanted = []string{
	"item/agentMessage/delta", "item/reasoning/summaryTextDelta", "item/reasoning/summaryPartAdded", "item/reasoning/textDelta",
	"item/commandExecution/outputDelta", "item/fileChange/outputDelta", "item/fileChange/patchUpdated", "turn/diff/updated",
	"thread/tokenUsage/updated", "thread/status/changed", "thread/readState/changed", "account/rateLimits/updated",
}

// message is a response, a request or a notification from the server.
type message struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params params          `json:"params"`
	Error  *problem        `json:"error"`
	Result struct {
		Thread struct {
			ID string `json:"id"`
		} `json:"thread"`
	} `json:"result"`
}

type params struct {
	ThreadID string `json:"threadId"`
	TurnID   string `json:"turnId"`
	Item     item   `json:"item"`
	Turn     struct {
		ID     string  `json:"id"`
		Status string  `json:"status"`
		Error  problem `json:"error"`
	} `json:"turn"`
	// A notice has one of these.
	Message string `json:"message"`
	Summary string `json:"summary"`
}

type problem struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func line[T any](value T) []byte {
	data, _ := json.Marshal(value) // every value here can be encoded
	return append(data, '\n')
}

func request[T any](id, method string, params T) []byte {
	return line(struct {
		ID     string `json:"id"`
		Method string `json:"method"`
		Params T      `json:"params"`
	}{id, method, params})
}

func initialize() []byte {
	var p struct {
		Client struct {
			Name    string `json:"name"`
			Version string `json:"version"`
		} `json:"clientInfo"`
		Capabilities struct {
			OptOut []string `json:"optOutNotificationMethods"`
		} `json:"capabilities"`
	}
	p.Client.Name, p.Client.Version, p.Capabilities.OptOut = "parley", "1", unwanted
	return request(initializeID, "initialize", p)
}

// openThread starts or resumes the main thread. A stored thread overrides config.toml on these settings, and only the
// request overrides the thread.
func openThread(run *driver.Run) []byte {
	p := struct {
		ThreadID       string `json:"threadId,omitempty"`
		ExcludeTurns   bool   `json:"excludeTurns,omitempty"`
		Model          string `json:"model"`
		ModelProvider  string `json:"modelProvider"`
		Cwd            string `json:"cwd"`
		ApprovalPolicy string `json:"approvalPolicy"`
		Sandbox        string `json:"sandbox"`
	}{Model: run.Model, ModelProvider: "parley", Cwd: run.Workspace, ApprovalPolicy: "never", Sandbox: "read-only"}
	// The sandbox of Codex needs user namespaces, so in a pod it can only refuse. That is its job in a
	// run with no shell, where it stops apply_patch, the one tool that cannot be taken away.
	if hasShell(run) {
		p.Sandbox = "danger-full-access"
	}
	if run.Gated {
		p.Model = unknownModel
	}
	method := "thread/start"
	if run.Resume != "" {
		method, p.ThreadID, p.ExcludeTurns = "thread/resume", run.Resume, true
	}
	return append([]byte(`{"method":"initialized"}`+"\n"), request(threadID, method, p)...)
}

func startTurn(thread, prompt string) []byte {
	type input struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	return request(turnID, "turn/start", struct {
		ThreadID string  `json:"threadId"`
		Input    []input `json:"input"`
	}{thread, []input{{"text", prompt}}})
}

// decline answers a request of the server's, which would otherwise wait for a person.
func decline(id json.RawMessage) []byte {
	const methodNotFound = -32601
	return line(struct {
		ID    json.RawMessage `json:"id"`
		Error problem         `json:"error"`
	}{id, problem{methodNotFound, "Nobody is there to answer."}})
}
