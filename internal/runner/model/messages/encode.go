// Package messages speaks Anthropic's Messages API.
package messages

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/model/provider"
)

type request struct {
	Model        string        `json:"model"`
	MaxTokens    int64         `json:"max_tokens"`
	System       []sentBlock   `json:"system,omitempty"`
	Messages     []sentMessage `json:"messages"`
	Tools        []sentTool    `json:"tools,omitempty"`
	Temperature  *float64      `json:"temperature,omitempty"`
	TopP         *float64      `json:"top_p,omitempty"`
	Thinking     typed         `json:"thinking,omitzero"`
	OutputConfig struct {
		Effort string `json:"effort,omitempty"`
		Format typed  `json:"format,omitzero"`
	} `json:"output_config,omitzero"`
	Stream bool `json:"stream"`
}

type typed struct {
	Type   string          `json:"type"`
	Schema json.RawMessage `json:"schema,omitempty"`
}

type sentMessage struct {
	Role    string      `json:"role"`
	Content []sentBlock `json:"content"`
}

type sentBlock struct {
	Type         string          `json:"type"`
	Text         string          `json:"text,omitempty"`
	ID           string          `json:"id,omitempty"`
	Name         string          `json:"name,omitempty"`
	Input        json.RawMessage `json:"input,omitempty"`
	ToolUseID    string          `json:"tool_use_id,omitempty"`
	Content      []sentBlock     `json:"content,omitempty"`
	IsError      bool            `json:"is_error,omitempty"`
	Thinking     *string         `json:"thinking,omitempty"`
	Signature    string          `json:"signature,omitempty"`
	Data         string          `json:"data,omitempty"`
	Title        string          `json:"title,omitempty"`
	Source       source          `json:"source,omitzero"`
	CacheControl typed           `json:"cache_control,omitzero"`
}

type source struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      string `json:"data"`
}

func mediaBlocks(parts []provider.Part) (blocks []sentBlock) {
	for _, part := range parts {
		block := sentBlock{Type: "image", Source: source{"base64", part.Type, part.Data}}
		if part.IsPDF() {
			block.Type, block.Title = "document", part.Name
		}
		blocks = append(blocks, block)
	}
	return blocks
}

type sentTool struct {
	Name        string           `json:"name"`
	Description string           `json:"description,omitempty"`
	InputSchema provider.Members `json:"input_schema"`
}

// Wire implements provider.Wire.
type Wire struct{}

// Path implements provider.Wire.
func (Wire) Path() string { return "messages" }

// Authorize implements provider.Wire. The version is the one that compatible servers also take.
func (Wire) Authorize(header http.Header, key string) {
	header.Set("Anthropic-Version", "2023-06-01")
	if key != "" {
		header.Set("X-Api-Key", key)
	}
}

// Send implements provider.Wire.
func (w Wire) Send(ctx context.Context, to provider.Endpoint, asked provider.Request, options provider.Options) (*http.Response, error) {
	out := request{
		Model: options.Model, MaxTokens: cmp.Or(options.MaxOutputTokens, options.DefaultOutputTokens),
		Temperature: options.Temperature, TopP: options.TopP, Stream: options.Stream,
	}
	if asked.Instructions != "" {
		out.System = []sentBlock{{Type: "text", Text: asked.Instructions}}
	}
	if len(asked.Tools) == 0 {
		asked.Messages = provider.CallsAsText(asked.Messages)
	}
	for i := range asked.Messages {
		out.add(&asked.Messages[i], mediaBlocks(asked.Parts(&asked.Messages[i])))
	}
	for _, tool := range asked.Tools {
		parameters, err := provider.Parameters(tool)
		if err != nil {
			return nil, err
		}
		out.Tools = append(out.Tools, sentTool{tool.Name, tool.Description, parameters})
	}
	if options.ReasoningEffort != "" {
		out.Thinking.Type, out.OutputConfig.Effort = "adaptive", options.ReasoningEffort
	}
	if asked.OutputSchema != nil {
		out.OutputConfig.Format = typed{"json_schema", asked.OutputSchema}
	}
	if options.CacheMarkers {
		out.markCache()
	}
	return provider.Post(ctx, to, w.Path(), out)
}

// add joins the results of one batch into one user message, as the API demands.
func (r *request) add(message *conversation.Message, media []sentBlock) {
	role := "user"
	if message.Role == conversation.Assistant {
		role = "assistant"
	}
	if len(r.Messages) == 0 || r.Messages[len(r.Messages)-1].Role != role {
		r.Messages = append(r.Messages, sentMessage{Role: role})
	}
	blocks, text := &r.Messages[len(r.Messages)-1].Content, sentBlock{Type: "text", Text: message.Text}
	for _, item := range message.Opaque.Items {
		var thinking sentBlock
		if json.Unmarshal(item, &thinking) == nil {
			*blocks = append(*blocks, thinking)
		}
	}
	if message.Role == conversation.Tool {
		content := append([]sentBlock{text}, media...)
		*blocks = append(*blocks, sentBlock{Type: "tool_result", ToolUseID: message.CallID, Content: content, IsError: message.IsError})
	} else if message.Text != "" {
		*blocks = append(append(*blocks, media...), text)
	}
	for _, call := range message.Calls {
		*blocks = append(*blocks, sentBlock{Type: "tool_use", ID: call.ID, Name: call.Name, Input: json.RawMessage(call.Arguments)})
	}
}

// markCache marks the instructions, which sessions of one agent share, the end of this request, and
// the end of the one before it, which a large batch of calls would put out of the cache's look-back.
func (r *request) markCache() {
	marker := typed{Type: "ephemeral"}
	if len(r.System) > 0 {
		r.System[0].CacheControl = marker
	}
	for _, at := range []int{len(r.Messages) - 1, len(r.Messages) - 3} {
		if at >= 0 {
			blocks := r.Messages[at].Content
			blocks[len(blocks)-1].CacheControl = marker
		}
	}
}
