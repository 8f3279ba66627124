// Package chat speaks OpenAI's Chat Completions, as the many servers that copy it do.
package chat

import (
	"context"
	"net/http"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/shared"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/model/openaisdk"
	"parley.dev/parley/internal/runner/model/provider"
)

// unsigned is what Gemini takes in place of a signature, on a call that another model made.
const unsigned = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

// Wire implements provider.Wire.
type Wire struct{}

// Path implements provider.Wire.
func (Wire) Path() string { return "chat/completions" }

// Authorize implements provider.Wire.
func (Wire) Authorize(header http.Header, key string) { provider.Bearer(header, key) }

// Send implements provider.Wire.
func (Wire) Send(ctx context.Context, to provider.Endpoint, request provider.Request, options provider.Options) (*http.Response, error) {
	params, err := encode(&request, &options)
	if err != nil {
		return nil, err
	}
	var response *http.Response
	service := openai.NewChatCompletionService(openaisdk.Service(to)...)
	_, err = service.New(ctx, params, openaisdk.Unread(&response, options.Stream)...)
	return response, err
}

func encode(request *provider.Request, options *provider.Options) (openai.ChatCompletionNewParams, error) {
	params := openai.ChatCompletionNewParams{Model: options.Model, ReasoningEffort: shared.ReasoningEffort(options.ReasoningEffort)}
	if request.Instructions != "" {
		params.Messages = append(params.Messages, openai.SystemMessage(request.Instructions))
	}
	// A tool's message takes only text.
	for _, message := range provider.FilesAfterResults(request.Messages) {
		params.Messages = append(params.Messages, encodeMessage(&message, request.Parts(&message), options))
	}
	if options.CacheMarkers {
		markCache(params.Messages)
	}
	for _, tool := range request.Tools {
		parameters, err := provider.Parameters(tool)
		if err != nil {
			return params, err
		}
		function := shared.FunctionDefinitionParam{Name: tool.Name, Parameters: openaisdk.Object(parameters)}
		if tool.Description != "" {
			function.Description = openai.String(tool.Description)
		}
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(function))
	}
	// vLLM, Ollama and others force every reply into the format, which leaves no way to call a tool.
	if request.OutputSchema != nil && (len(request.Tools) == 0 || request.MustAnswer) {
		params.ResponseFormat.OfJSONSchema = &shared.ResponseFormatJSONSchemaParam{
			JSONSchema: shared.ResponseFormatJSONSchemaJSONSchemaParam{Name: "output", Schema: request.OutputSchema},
		}
	}
	params.Temperature, params.TopP = openaisdk.Optional(options.Temperature), openaisdk.Optional(options.TopP)
	params.FrequencyPenalty = openaisdk.Optional(options.FrequencyPenalty)
	params.PresencePenalty = openaisdk.Optional(options.PresencePenalty)
	params.Seed = openaisdk.Optional(options.Seed)
	switch {
	case options.MaxOutputTokens == 0:
	case options.MaxCompletionTokens:
		params.MaxCompletionTokens = openai.Int(options.MaxOutputTokens)
	default:
		params.MaxTokens = openai.Int(options.MaxOutputTokens)
	}
	if options.StreamUsage {
		params.StreamOptions.IncludeUsage = openai.Bool(true)
	}
	return params, nil
}

func encodeMessage(message *conversation.Message, parts []provider.Part, options *provider.Options) openai.ChatCompletionMessageParamUnion {
	switch message.Role {
	case conversation.Tool:
		return openai.ToolMessage(message.Text, message.CallID)
	case conversation.Assistant:
		return openai.ChatCompletionMessageParamUnion{OfAssistant: encodeReply(message, options)}
	default:
		return encodePrompt(message.Text, parts)
	}
}

func encodePrompt(text string, parts []provider.Part) openai.ChatCompletionMessageParamUnion {
	if len(parts) == 0 {
		return openai.UserMessage(text)
	}
	var content []openai.ChatCompletionContentPartUnionParam
	for _, part := range parts {
		if part.IsPDF() {
			file := openai.ChatCompletionContentPartFileFileParam{Filename: openai.String(part.Name), FileData: openai.String(part.URL())}
			content = append(content, openai.FileContentPart(file))
		} else {
			content = append(content, openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: part.URL()}))
		}
	}
	return openai.UserMessage(append(content, openai.TextContentPart(text)))
}

func encodeReply(message *conversation.Message, options *provider.Options) *openai.ChatCompletionAssistantMessageParam {
	reply := &openai.ChatCompletionAssistantMessageParam{}
	text := message.Text
	// Models that think between their calls, such as MiniMax's, need that back to carry on.
	if message.Opaque.ReasoningField == provider.InContent && len(message.Calls) > 0 {
		text = provider.WithThinking(message.Reasoning, text)
	}
	if text != "" {
		reply.Content.OfString = openai.String(text)
	}
	for i, call := range message.Calls {
		sent := &openai.ChatCompletionMessageFunctionToolCallParam{
			ID: call.ID, Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Name, Arguments: call.Arguments},
		}
		if call.Extra == nil && options.FillSignatures && i == 0 {
			call.Extra = []byte(unsigned)
		}
		if call.Extra != nil {
			sent.SetExtraFields(openaisdk.Object(provider.Members{"extra_content": call.Extra}))
		}
		reply.ToolCalls = append(reply.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{OfFunction: sent})
	}
	reply.SetExtraFields(openaisdk.Object(reasoningOf(message, options)))
	return reply
}

// reasoningOf returns the vendor's fields that give a server its reasoning back.
func reasoningOf(message *conversation.Message, options *provider.Options) provider.Members {
	fields := provider.Members{}
	switch field := message.Opaque.ReasoningField; {
	case field == "reasoning":
		provider.Set(fields, field, message.Reasoning)
	case field == "reasoning_content":
		provider.Set(fields, "reasoning_content", message.Reasoning)
	case options.FillReasoning:
		provider.Set(fields, "reasoning_content", "")
	}
	if len(message.Opaque.Items) > 0 {
		provider.Set(fields, "reasoning_details", message.Opaque.Items)
	}
	return fields
}
