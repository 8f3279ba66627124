package live

import (
	"encoding/json"
	"time"
)

// The limits of a caller's tools and of their results.
const (
	// MaxCallerFunctions and MaxCallerToolsBytes bound one CallerTools. The bytes are those of its texts and schemas.
	MaxCallerFunctions  = 512
	MaxCallerToolsBytes = 1 << 20
	// MaxCallerResultBytes is the limit of one result's output.
	MaxCallerResultBytes = 1 << 20
)

// CallerTools are tools that the sender of a turn runs itself. They come with a posted turn, as its member callerTools.
type CallerTools struct {
	Functions []Function `json:"functions,omitempty"`
	// Required makes the model call one of the functions before it answers.
	Required bool `json:"required,omitempty"`
	// OneAtATime gives the caller the calls of one reply singly.
	OneAtATime bool `json:"oneAtATime,omitempty"`
	// Instructions are the caller's own. A turn's are those that its prompt has already given the model. If results come
	// with others, the model is told to follow those for the rest of the turn.
	Instructions string `json:"instructions,omitempty"`
}

// Function describes one of a caller's tools to the model.
type Function struct {
	// Name has up to 64 letters, digits, underscores and hyphens.
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Parameters is the JSON Schema of the arguments. The caller checks a call against it, and Parley does not.
	Parameters json.RawMessage `json:"parameters,omitempty"`
}

// CallerWait is a turn's wait for the results of calls to its caller's tools.
type CallerWait struct {
	Calls []ToolCall `json:"calls"`
	// Deadline is when the turn ends if it has no results.
	Deadline time.Time `json:"deadline"`
}

// CallerResults answers all the calls of one CallerWait.
type CallerResults struct {
	Results []CallerResult `json:"results"`
	// Tools, if it is set, replaces the turn's. OutputSchema then replaces the turn's too, even if it is empty.
	Tools        *CallerTools    `json:"tools,omitempty"`
	OutputSchema json.RawMessage `json:"outputSchema,omitempty"`
}

// CallerResult is what one call returned.
type CallerResult struct {
	CallID string `json:"callID"`
	Output string `json:"output"`
}
