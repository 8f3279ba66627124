// Package messages speaks Anthropic's Messages API.
package messages

import (
	"cmp"
	"encoding/json"
	"net/http"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/packages/param"

	"parley.dev/parley/internal/conversation"
	"parley.dev/parley/internal/provider"
)

// defaultMaxTokens is sent when no bound is configured, because the API demands one.
const defaultMaxTokens = 8192

// Wire implements provider.Wire.
type Wire struct{}

// Path implements provider.Wire.
func (Wire) Path() string { return "/messages" }

// Authorize implements provider.Wire. The version is the one that compatible servers also take.
func (Wire) Authorize(header http.Header, key string) {
	header.Set("Anthropic-Version", "2023-06-01")
	if key != "" {
		header.Set("X-Api-Key", key)
	}
}

// Encode implements provider.Wire.
func (Wire) Encode(request provider.Request, options provider.Options) ([]byte, error) {
	params := anthropic.MessageNewParams{Model: options.Model, MaxTokens: cmp.Or(options.MaxOutputTokens, defaultMaxTokens)}
	if request.Instructions != "" {
		params.System = []anthropic.TextBlockParam{{Text: request.Instructions}}
	}
	if len(request.Tools) == 0 {
		request.Messages = provider.CallsAsText(request.Messages)
	}
	for i := range request.Messages {
		params.Messages = appendMessage(params.Messages, &request.Messages[i])
	}
	for _, tool := range request.Tools {
		parameters, err := provider.Parameters(tool)
		if err != nil {
			return nil, err
		}
		params.Tools = append(params.Tools, anthropic.ToolUnionParam{OfTool: &anthropic.ToolParam{
			Name: tool.Name, Description: anthropic.String(tool.Description),
			InputSchema: param.Override[anthropic.ToolInputSchemaParam](parameters),
		}})
	}
	if options.Temperature != nil {
		params.Temperature = anthropic.Float(*options.Temperature)
	}
	if options.ReasoningEffort != "" {
		params.Thinking.OfAdaptive = &anthropic.ThinkingConfigAdaptiveParam{}
		params.OutputConfig.Effort = anthropic.OutputConfigEffort(options.ReasoningEffort)
	}
	if request.OutputSchema != nil {
		params.OutputConfig.Format.SetExtraFields(map[string]any{"schema": request.OutputSchema})
	}
	if options.CacheMarkers {
		markCache(&params)
	}
	params.SetExtraFields(map[string]any{"stream": options.Stream})
	return params.MarshalJSON()
}

// appendMessage joins the results of one batch into one user message, as the API demands.
func appendMessage(list []anthropic.MessageParam, message *conversation.Message) []anthropic.MessageParam {
	role := anthropic.MessageParamRoleUser
	if message.Role == conversation.Assistant {
		role = anthropic.MessageParamRoleAssistant
	}
	if len(list) == 0 || list[len(list)-1].Role != role {
		list = append(list, anthropic.MessageParam{Role: role})
	}
	blocks := &list[len(list)-1].Content
	for _, thinking := range message.Opaque.Items {
		*blocks = append(*blocks, param.Override[anthropic.ContentBlockParamUnion](thinking))
	}
	if message.Role == conversation.Tool {
		*blocks = append(*blocks, anthropic.NewToolResultBlock(message.CallID, message.Text, message.IsError))
	} else if message.Text != "" {
		*blocks = append(*blocks, anthropic.NewTextBlock(message.Text))
	}
	for _, call := range message.Calls {
		*blocks = append(*blocks, anthropic.NewToolUseBlock(call.ID, json.RawMessage(call.Arguments), call.Name))
	}
	return list
}

// markCache marks the instructions, which sessions of one agent share, the end of this request, and
// the end of the one before it, which a large batch of calls would put out of the cache's look-back.
func markCache(params *anthropic.MessageNewParams) {
	marker := anthropic.NewCacheControlEphemeralParam()
	if len(params.System) > 0 {
		params.System[0].CacheControl = marker
	}
	for _, at := range []int{len(params.Messages) - 1, len(params.Messages) - 3} {
		if at >= 0 {
			blocks := params.Messages[at].Content
			*blocks[len(blocks)-1].GetCacheControl() = marker
		}
	}
}
