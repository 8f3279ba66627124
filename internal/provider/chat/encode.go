// Package chat speaks OpenAI's Chat Completions, as the many servers that copy it do.
package chat

import (
	"encoding/json"
	"net/http"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/shared"

	"parley.dev/parley/internal/conversation"
	"parley.dev/parley/internal/provider"
)

// unsigned is what Gemini takes in place of a signature, on a call that another model made.
const unsigned = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

// Wire implements provider.Wire.
type Wire struct{}

// Path implements provider.Wire.
func (Wire) Path() string { return "/chat/completions" }

// Authorize implements provider.Wire.
func (Wire) Authorize(header http.Header, key string) { provider.Bearer(header, key) }

// Encode implements provider.Wire.
func (Wire) Encode(request provider.Request, options provider.Options) ([]byte, error) {
	params := openai.ChatCompletionNewParams{Model: options.Model, ReasoningEffort: shared.ReasoningEffort(options.ReasoningEffort)}
	if request.Instructions != "" {
		params.Messages = append(params.Messages, openai.SystemMessage(request.Instructions))
	}
	for i := range request.Messages {
		params.Messages = append(params.Messages, encodeMessage(&request.Messages[i], options))
	}
	for _, tool := range request.Tools {
		parameters, err := provider.Parameters(tool)
		if err != nil {
			return nil, err
		}
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(shared.FunctionDefinitionParam{
			Name: tool.Name, Description: openai.String(tool.Description), Parameters: parameters,
		}))
	}
	// vLLM, Ollama and others force every reply into the format, which leaves no way to call a tool.
	if request.OutputSchema != nil && (len(request.Tools) == 0 || request.MustAnswer) {
		params.ResponseFormat.OfJSONSchema = &shared.ResponseFormatJSONSchemaParam{
			JSONSchema: shared.ResponseFormatJSONSchemaJSONSchemaParam{Name: "output", Schema: request.OutputSchema},
		}
	}
	if options.Temperature != nil {
		params.Temperature = openai.Float(*options.Temperature)
	}
	if options.MaxCompletionTokens {
		params.MaxCompletionTokens = openai.Int(options.MaxOutputTokens)
	} else if options.MaxOutputTokens > 0 {
		params.MaxTokens = openai.Int(options.MaxOutputTokens)
	}
	if options.StreamUsage {
		params.StreamOptions.IncludeUsage = openai.Bool(true)
	}
	params.SetExtraFields(map[string]any{"stream": options.Stream})
	return params.MarshalJSON()
}

func encodeMessage(message *conversation.Message, options provider.Options) openai.ChatCompletionMessageParamUnion {
	if message.Role == conversation.User {
		return openai.UserMessage(message.Text)
	}
	if message.Role == conversation.Tool {
		return openai.ToolMessage(message.Text, message.CallID)
	}
	assistant := &openai.ChatCompletionAssistantMessageParam{}
	if message.Text != "" {
		assistant.Content.OfString = openai.String(message.Text)
	}
	for _, call := range message.Calls {
		function := &openai.ChatCompletionMessageFunctionToolCallParam{
			ID:       call.ID,
			Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Name, Arguments: call.Arguments},
		}
		if call.Extra != nil {
			function.SetExtraFields(map[string]any{"extra_content": call.Extra})
		} else if options.FillSignatures && len(assistant.ToolCalls) == 0 {
			function.SetExtraFields(map[string]any{"extra_content": json.RawMessage(unsigned)})
		}
		assistant.ToolCalls = append(assistant.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{OfFunction: function})
	}
	vendor := map[string]any{}
	if field := message.Opaque.ReasoningField; field != "" {
		vendor[field] = message.Reasoning
	} else if options.FillReasoning {
		vendor["reasoning_content"] = ""
	}
	if len(message.Opaque.Items) > 0 {
		vendor["reasoning_details"] = message.Opaque.Items
	}
	assistant.SetExtraFields(vendor)
	return openai.ChatCompletionMessageParamUnion{OfAssistant: assistant}
}
