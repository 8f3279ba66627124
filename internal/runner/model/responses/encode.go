// Package responses speaks OpenAI's Responses API. It stores nothing with the provider: every request
// carries the whole history, with the reasoning in encrypted form.
package responses

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/openai/openai-go/v3/packages/param"
	sdk "github.com/openai/openai-go/v3/responses"
	"github.com/openai/openai-go/v3/shared"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/model/openaisdk"
	"parley.dev/parley/internal/runner/model/provider"
)

// notStrict is sent with every schema. The default would make every optional property required.
var notStrict = param.NewOpt(false)

// Wire implements provider.Wire.
type Wire struct{}

// Path implements provider.Wire.
func (Wire) Path() string { return "responses" }

// Authorize implements provider.Wire.
func (Wire) Authorize(header http.Header, key string) { provider.Bearer(header, key) }

// Send implements provider.Wire.
func (Wire) Send(ctx context.Context, to provider.Endpoint, request provider.Request, options provider.Options) (*http.Response, error) {
	params, err := encode(&request, &options)
	if err != nil {
		return nil, err
	}
	var response *http.Response
	service := sdk.NewResponseService(openaisdk.Service(to)...)
	_, err = service.New(ctx, params, openaisdk.Unread(&response, options.Stream)...)
	return response, err
}

func encode(request *provider.Request, options *provider.Options) (sdk.ResponseNewParams, error) {
	params := sdk.ResponseNewParams{Model: options.Model, Store: param.NewOpt(false)}
	params.Reasoning.Effort = shared.ReasoningEffort(options.ReasoningEffort)
	if request.Instructions != "" {
		params.Instructions = param.NewOpt(request.Instructions)
	}
	history := request.Messages
	if options.TextResults {
		history = provider.FilesAfterResults(history)
	}
	for i := range history {
		params.Input.OfInputItemList = appendItems(params.Input.OfInputItemList, &history[i], request.Parts(&history[i]))
	}
	for _, tool := range request.Tools {
		parameters, err := provider.Parameters(tool)
		if err != nil {
			return params, err
		}
		function := &sdk.FunctionToolParam{Name: tool.Name, Parameters: openaisdk.Object(parameters), Strict: notStrict}
		if tool.Description != "" {
			function.Description = param.NewOpt(tool.Description)
		}
		params.Tools = append(params.Tools, sdk.ToolUnionParam{OfFunction: function})
	}
	if request.OutputSchema != nil {
		var schema provider.Members
		if err := json.Unmarshal(request.OutputSchema, &schema); err != nil {
			return params, fmt.Errorf("reading the output schema: %w", err)
		}
		params.Text.Format.OfJSONSchema = &sdk.ResponseFormatTextJSONSchemaConfigParam{
			Name: "output", Schema: openaisdk.Object(schema), Strict: notStrict,
		}
	}
	params.Temperature, params.TopP = openaisdk.Optional(options.Temperature), openaisdk.Optional(options.TopP)
	if options.MaxOutputTokens > 0 {
		params.MaxOutputTokens = param.NewOpt(options.MaxOutputTokens)
	}
	if options.Include {
		params.Include = []sdk.ResponseIncludable{sdk.ResponseIncludableReasoningEncryptedContent}
	}
	if options.CacheMarkers {
		// This API has no place for a marker on a message. OpenRouter takes one for the whole request.
		params.SetExtraFields(openaisdk.Object(provider.CacheMarker()))
	}
	return params, nil
}

func appendItems(items sdk.ResponseInputParam, message *conversation.Message, parts []provider.Part) sdk.ResponseInputParam {
	if message.Role == conversation.Tool {
		result := &sdk.ResponseInputItemFunctionCallOutputParam{CallID: param.NewOpt(message.CallID)}
		result.Output = outputOf(message.Text, parts)
		return append(items, sdk.ResponseInputItemUnionParam{OfFunctionCallOutput: result})
	}
	for _, reasoning := range message.Opaque.Items {
		items = append(items, param.Override[sdk.ResponseInputItemUnionParam](reasoning))
	}
	for phase, text := range message.Phased() {
		said := &sdk.EasyInputMessageParam{
			Type: sdk.EasyInputMessageTypeMessage, Role: sdk.EasyInputMessageRole(message.Role), Phase: sdk.EasyInputMessagePhase(phase),
		}
		said.Content = contentOf(text, parts)
		items = append(items, sdk.ResponseInputItemUnionParam{OfMessage: said})
	}
	for _, call := range message.Calls {
		items = append(items, sdk.ResponseInputItemParamOfFunctionCall(call.Arguments, call.ID, call.Name))
	}
	return items
}

func contentOf(text string, parts []provider.Part) sdk.EasyInputMessageContentUnionParam {
	if len(parts) == 0 {
		return sdk.EasyInputMessageContentUnionParam{OfString: param.NewOpt(text)}
	}
	list := make(sdk.ResponseInputMessageContentListParam, len(parts))
	for i, part := range parts {
		if url := param.NewOpt(part.URL()); part.IsPDF() {
			list[i].OfInputFile = &sdk.ResponseInputFileParam{Filename: param.NewOpt(part.Name), FileData: url}
		} else {
			list[i].OfInputImage = &sdk.ResponseInputImageParam{ImageURL: url, Detail: sdk.ResponseInputImageDetailAuto}
		}
	}
	return sdk.EasyInputMessageContentUnionParam{OfInputItemContentList: append(list, sdk.ResponseInputContentParamOfInputText(text))}
}

func outputOf(text string, parts []provider.Part) sdk.ResponseInputItemFunctionCallOutputOutputUnionParam {
	if len(parts) == 0 {
		return sdk.ResponseInputItemFunctionCallOutputOutputUnionParam{OfString: param.NewOpt(text)}
	}
	list := sdk.ResponseFunctionCallOutputItemListParam{{OfInputText: &sdk.ResponseInputTextContentParam{Text: text}}}
	for _, part := range parts {
		var item sdk.ResponseFunctionCallOutputItemUnionParam
		if url := param.NewOpt(part.URL()); part.IsPDF() {
			item.OfInputFile = &sdk.ResponseInputFileContentParam{Filename: param.NewOpt(part.Name), FileData: url}
		} else {
			item.OfInputImage = &sdk.ResponseInputImageContentParam{ImageURL: url, Detail: sdk.ResponseInputImageContentDetailAuto}
		}
		list = append(list, item)
	}
	return sdk.ResponseInputItemFunctionCallOutputOutputUnionParam{OfResponseFunctionCallOutputItemArray: list}
}
