package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"unicode/utf8"

	"parley.dev/parley/internal/protocol/frame"
	"parley.dev/parley/internal/structured"
)

// Why a parameter cannot be honoured.
const (
	agentsChoice = "the Agent's providers decide how its model is called"
	agentsLimits = "the Agent's limits bound a turn"
	agentsTools  = "an agent has its own tools, and takes a caller's only as functions in tools"
	onlyText     = "an agent takes text, images and files, and gives only text"
)

var (
	commonRules = rules{
		"top_logprobs": only(onlyText, "0"),
		"moderation":   only("nothing here moderates"),

		"prompt_cache_key": {}, "prompt_cache_retention": {}, "prompt_cache_options": {}, "service_tier": {},
	}
	responseRules = rules{
		"max_tool_calls":     only(agentsLimits),
		"include":            only(onlyText, "[]", `["reasoning.encrypted_content"]`),
		"image":              only(onlyText),
		"access_programs":    only(agentsChoice),
		"background_options": only(agentsLimits),
		"prompt":             only("there are no stored prompts"),
		"context_management": only("the Agent's context settings decide when it compacts", "[]"),

		"truncation": {}, "reasoning": {},
	}
	chatRules = rules{
		"n":                  only("a turn has one answer", "1"),
		"logprobs":           only(onlyText, "false"),
		"modalities":         only(onlyText, `["text"]`),
		"audio":              only(onlyText),
		"functions":          only(agentsTools, "[]"),
		"function_call":      only(agentsTools, `"auto"`, `"none"`),
		"web_search_options": only(agentsTools),

		"prediction": {}, "store": {}, "metadata": {}, "logit_bias": {}, "stop": {}, "reasoning_effort": {},
	}
	verbosityRules = rules{"verbosity": {}}
	streamRules    = rules{"include_obfuscation": {}}
	// Every answer is checked against its schema, so all are strict.
	schemaRules = rules{"name": {}, "strict": {}}
)

// readUser returns who the caller acts for, if it says.
func readUser(body *object) string {
	return cmp.Or(take[string](body, "safety_identifier"), take[string](body, "user"))
}

// readMetadata has OpenAI's limits.
func readMetadata(body *object) map[string]string {
	metadata := take[map[string]string](body, "metadata")
	for key, value := range metadata {
		if len(metadata) > 16 || utf8.RuneCountInString(key) > 64 || utf8.RuneCountInString(value) > 512 {
			body.refuse("invalid_value", "metadata", "may have 16 entries, with keys of 64 characters and values of 512")
		}
	}
	if metadata == nil {
		return map[string]string{}
	}
	return metadata
}

// readFormat returns the turn's output schema, or nil for plain text. One API has the schema's members
// beside the type and the other a level down, so details says where they are.
func readFormat(format *object, details func() *object) json.RawMessage {
	defer format.finish()
	switch kind := take[string](format, "type"); kind {
	case "", "text":
	case "json_object":
		return json.RawMessage(`{"type":"object"}`)
	case "json_schema":
		return readSchema(details())
	default:
		format.refuse("unsupported_value", "type", "can be text, json_object or json_schema, and not %.40q", kind)
	}
	return nil
}

func readSchema(details *object) json.RawMessage {
	details.require("schema")
	schema, description := take[map[string]json.RawMessage](details, "schema"), take[string](details, "description")
	details.finish(schemaRules)
	clear(details.members)
	if schema == nil {
		return nil
	}
	// The model is shown the schema, and nothing beside it.
	if description != "" && schema["description"] == nil {
		schema["description"], _ = json.Marshal(description) // a string always has a JSON form
	}
	var encoded bytes.Buffer
	_ = frame.Write(&encoded, schema) // it has just been read from JSON
	if _, err := structured.Compile(encoded.Bytes()); err != nil {
		details.refuse("invalid_json_schema", "schema", "cannot be used: %v", err)
	}
	return encoded.Bytes()
}
