// Package responses speaks OpenAI's Responses API. It stores nothing with the provider: every request
// carries the whole history, with the reasoning in encrypted form.
package responses

import (
	"net/http"

	"github.com/openai/openai-go/v3/packages/param"
	sdk "github.com/openai/openai-go/v3/responses"
	"github.com/openai/openai-go/v3/shared"

	"parley.dev/parley/internal/conversation"
	"parley.dev/parley/internal/provider"
)

// Wire implements provider.Wire.
type Wire struct{}

// Path implements provider.Wire.
func (Wire) Path() string { return "/responses" }

// Authorize implements provider.Wire.
func (Wire) Authorize(header http.Header, key string) { provider.Bearer(header, key) }

// Encode implements provider.Wire.
func (Wire) Encode(request provider.Request, options provider.Options) ([]byte, error) {
	params := sdk.ResponseNewParams{Model: options.Model, Store: param.NewOpt(false)}
	if request.Instructions != "" {
		params.Instructions = param.NewOpt(request.Instructions)
	}
	for i := range request.Messages {
		params.Input.OfInputItemList = appendItems(params.Input.OfInputItemList, &request.Messages[i])
	}
	for _, tool := range request.Tools {
		parameters, err := provider.Parameters(tool)
		if err != nil {
			return nil, err
		}
		// Strict, the default here, would make every optional argument required.
		params.Tools = append(params.Tools, sdk.ToolUnionParam{OfFunction: &sdk.FunctionToolParam{
			Name: tool.Name, Description: param.NewOpt(tool.Description), Parameters: parameters, Strict: param.NewOpt(false),
		}})
	}
	if request.OutputSchema != nil {
		format := &sdk.ResponseFormatTextJSONSchemaConfigParam{Name: "output", Strict: param.NewOpt(false)}
		format.SetExtraFields(map[string]any{"schema": request.OutputSchema})
		params.Text.Format.OfJSONSchema = format
	}
	if options.Include {
		params.Include = []sdk.ResponseIncludable{sdk.ResponseIncludableReasoningEncryptedContent}
	}
	if options.Temperature != nil {
		params.Temperature = param.NewOpt(*options.Temperature)
	}
	if options.MaxOutputTokens > 0 {
		params.MaxOutputTokens = param.NewOpt(options.MaxOutputTokens)
	}
	params.Reasoning.Effort = shared.ReasoningEffort(options.ReasoningEffort)
	params.SetExtraFields(map[string]any{"stream": options.Stream})
	return params.MarshalJSON()
}

func appendItems(items sdk.ResponseInputParam, message *conversation.Message) sdk.ResponseInputParam {
	if message.Role == conversation.Tool {
		result := sdk.ResponseInputItemParamOfFunctionCallOutput(message.Text)
		result.OfFunctionCallOutput.CallID = param.NewOpt(message.CallID)
		return append(items, result)
	}
	for _, reasoning := range message.Opaque.Items {
		items = append(items, param.Override[sdk.ResponseInputItemUnionParam](reasoning))
	}
	if message.Text != "" {
		text := sdk.ResponseInputItemParamOfMessage(message.Text, sdk.EasyInputMessageRole(message.Role))
		text.OfMessage.Type = sdk.EasyInputMessageTypeMessage
		items = append(items, text)
	}
	for _, call := range message.Calls {
		items = append(items, sdk.ResponseInputItemParamOfFunctionCall(call.Arguments, call.ID, call.Name))
	}
	return items
}
