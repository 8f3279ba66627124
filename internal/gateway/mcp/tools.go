package mcp

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/clip"
)

const (
	askPrefix  = "ask_"
	resultTool = "get_result"
	cancelTool = "cancel_task"

	// maxToolName is the limit of most model providers.
	maxToolName = 64
	// annotationDescription is Kubernetes' own annotation for what an object is for.
	annotationDescription = "kubernetes.io/description"
	maxDescriptionBytes   = 1 << 10

	instructions = "Each " + askPrefix + " tool hands a task to an agent that runs in a Kubernetes cluster. " +
		"The agent sees neither this conversation nor your files, so put all that it needs in the prompt. " +
		"If a result's status is not final, follow what it says. Do not send the task again as a new one: it would run twice."
)

type askInput struct {
	Prompt      string `json:"prompt" jsonschema:"The task, with all that the agent needs to know."`
	SessionID   string `json:"session_id,omitempty" jsonschema:"From an earlier result, to continue with its history and files."`
	RequestID   string `json:"request_id,omitempty" jsonschema:"A new random string. The same call with the same one runs only once."`
	WaitSeconds *int   `json:"wait_seconds,omitempty"`
}

type taskID struct {
	SessionID string `json:"session_id" jsonschema:"From the result of the call that began the task."`
	TurnID    string `json:"turn_id" jsonschema:"From the same result."`
}

type resultInput struct {
	taskID
	WaitSeconds *int `json:"wait_seconds,omitempty"`
}

var (
	askSchema    = sync.OnceValue(schemaWithWait[askInput])
	resultSchema = sync.OnceValue(schemaWithWait[resultInput])
)

// schemaWithWait gives wait_seconds a single type, because some providers refuse a list of types.
func schemaWithWait[Input askInput | resultInput]() *jsonschema.Schema {
	schema, err := jsonschema.For[Input](nil)
	utilruntime.Must(err)
	schema.Properties["wait_seconds"] = &jsonschema.Schema{
		Type: "integer", Minimum: new(0.0), Maximum: new(maxWait.Seconds()),
		Description: fmt.Sprintf("How long to wait for the answer, by default %.0f. The task goes on after that.", defaultWait.Seconds()),
	}
	return schema
}

func (c *caller) addTools(server *sdk.Server, agents []v1alpha1.Agent) {
	for i := range agents {
		agent := &agents[i]
		sdk.AddTool(server, &sdk.Tool{
			Name: toolName(agent.Name), Title: "Ask " + agent.Name, Description: describe(agent), InputSchema: askSchema(),
		}, handler(c, func(call *call, input askInput) (*result, error) { return call.ask(agent, input) }))
	}
	sdk.AddTool(server, &sdk.Tool{
		Name: resultTool, Title: "Get a task's result", InputSchema: resultSchema(),
		Description: "Waits for a task that an agent was given earlier, and returns its answer or how far it has come. It runs nothing again.",
		Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true},
	}, handler(c, (*call).getResult))
	sdk.AddTool(server, &sdk.Tool{
		Name: cancelTool, Title: "Cancel a task",
		Description: "Stops a task that an agent was given earlier. What it has done stays done, and its session can be continued.",
		Annotations: &sdk.ToolAnnotations{IdempotentHint: true},
	}, handler(c, (*call).cancelTask))
}

// toolName depends on no other Agent. An Agent's name has no underscore and no two dots in a row, so no two get the same.
func toolName(agent string) string {
	name := askPrefix + strings.ReplaceAll(agent, ".", "_")
	if len(name) <= maxToolName {
		return name
	}
	suffix := fmt.Sprintf("__%.8x", sha256.Sum256([]byte(agent)))
	return name[:maxToolName-len(suffix)] + suffix
}

// describe leaves out the Agent's instructions, which are written for another model.
func describe(agent *v1alpha1.Agent) string {
	text := fmt.Sprintf("Hands a task to the agent %q, and returns its answer.", agent.Name)
	if agent.Spec.Workspace != nil {
		text += " It works in a workspace of its own."
	}
	return strings.TrimSpace(text + " " + clip.Ellipsis(agent.Annotations[annotationDescription], maxDescriptionBytes))
}
