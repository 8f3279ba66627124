package provider

import (
	"math/bits"
	"strconv"
	"strings"

	"parley.dev/parley/internal/protocol/link"
)

// The Messages API demands a bound on output tokens. Newer models think within it, so the default is large.
const (
	streamedOutputTokens = 64000
	// wholeOutputTokens is smaller, because a reply that is not streamed must arrive within staleTimeout.
	wholeOutputTokens = 16000
	// The default is lowered to minOutputTokens for a model that writes no more, but only to
	// minOutputTokensForInput to make room for the input. Past that the input has to shrink.
	minOutputTokens         = 1024
	minOutputTokensForInput = 4096
)

// Options are the settings that a request is encoded with. They start as configured, and change
// when the server refuses one by name.
type Options struct {
	API             link.API
	Model           string
	Stream          bool
	StreamUsage     bool
	MaxOutputTokens int64
	// DefaultOutputTokens stands in for MaxOutputTokens where the API demands a bound.
	DefaultOutputTokens int64
	// MaxCompletionTokens is true for a server that wants that name in place of max_tokens.
	MaxCompletionTokens bool
	Temperature         *float64
	ReasoningEffort     string
	// Only a turn sets these.
	TopP, FrequencyPenalty, PresencePenalty *float64
	Seed                                    *int64
	// Include is false for a Responses server that refuses to return encrypted reasoning.
	Include bool
	// CacheMarkers is true for a model that caches only what cache_control marks, until its server refuses that.
	CacheMarkers bool
	// FillReasoning and FillSignatures are true for a Chat Completions server that demands its own
	// reasoning state even on messages that another provider wrote, as DeepSeek and Gemini do.
	FillReasoning, FillSignatures bool
	// NoEffort and NoSummary are true for a model that refuses those settings in a relayed request.
	NoEffort, NoSummary bool
	// ReasoningOff is true once the effort has been set to none, in place of a move to the Responses API.
	ReasoningOff bool
	// TextResults is true for a Responses server that takes only text as a tool's output, as llama.cpp and Ollama do.
	TextResults bool
	// RefusedSchema is the last output schema that the server would not take. Each takes only some.
	RefusedSchema string
}

func optionsOf(config *link.Provider) Options {
	o := Options{
		API: config.API, Model: config.Model, Stream: config.Stream, StreamUsage: config.Stream, MaxOutputTokens: config.MaxOutputTokens,
		Temperature: config.Temperature, ReasoningEffort: config.ReasoningEffort, Include: true, DefaultOutputTokens: wholeOutputTokens,
		// Gateways such as OpenRouter and LiteLLM pass the markers on to Claude from any API.
		CacheMarkers: config.API == link.Messages || strings.Contains(strings.ToLower(config.Model), "claude"),
	}
	if config.Stream {
		o.DefaultOutputTokens = streamedOutputTokens
	}
	if config.ContextWindow > 0 {
		o.DefaultOutputTokens = min(o.DefaultOutputTokens, int64(config.ContextWindow+1)/2)
	}
	return o
}

// adapt changes the option that a refusal names, and reports whether there was one. Each changes at
// most once, so a caller that retries on true comes to an end.
func (o *Options) adapt(refusal *Error, warn func(format string, args ...any)) bool {
	switch chat := o.API == link.ChatCompletions; {
	case chat && o.StreamUsage && refusal.names("stream_options"):
		o.StreamUsage = false
	case chat && !o.MaxCompletionTokens && (o.MaxOutputTokens > 0 || refusal.names("max_completion_tokens")) &&
		refusal.names("max_tokens") && refusal.names("max_completion_tokens", "unsupported", "not supported"):
		o.MaxCompletionTokens = true
	case chat && !o.FillReasoning && refusal.names("reasoning_content") && refusal.names("missing", "passed back"):
		o.FillReasoning = true
	case chat && !o.FillSignatures && refusal.names("missing a thought_signature"):
		o.FillSignatures = true
	case o.Temperature != nil && refusal.names("temperature"):
		o.Temperature = nil
		warn("The provider refused temperature, so it is no longer sent: %s", refusal.Message)
	case o.ReasoningEffort != "" && refusal.names("effort", "output_config", "adaptive", "support thinking"):
		o.ReasoningEffort = ""
		warn("The provider refused reasoningEffort, so it is no longer sent: %s", refusal.Message)
	case o.Include && o.API == link.Responses &&
		(refusal.param == "include" || refusal.names("'include'", `"include"`, "encrypted content is not supported")):
		o.Include = false
	// On Chat Completions a marker turns its message's content into a list, which some servers refuse.
	case o.CacheMarkers && (refusal.names("cache_control") || chat && refusal.names("content") && refusal.names("string")):
		o.CacheMarkers = false
	default:
		return false
	}
	return true
}

// lowerDefaultOutput takes the default bound one step down, if the refusal blames it. An older model
// writes fewer tokens, and many servers want the input and the bound together to fit the window.
func (o *Options) lowerDefaultOutput(refusal *Error) bool {
	bound, least := o.DefaultOutputTokens, int64(minOutputTokensForInput)
	if refusal.Class == BadRequest {
		least = minOutputTokens
	}
	if o.API != link.Messages || o.MaxOutputTokens > 0 || bound <= least || refusal.Class != BadRequest && refusal.Class != ContextOverflow {
		return false
	}
	if !refusal.mentions("max_tokens", "max_new_tokens", "max_completion_tokens",
		"maxoutputtokens", "maximum tokens", strconv.FormatInt(bound, 10)) {
		return false
	}
	// Models' limits are 32,000 and 16,000 or more, and then powers of two.
	o.DefaultOutputTokens = bound / 2
	if bound <= wholeOutputTokens {
		o.DefaultOutputTokens = 1 << (bits.Len64(uint64(bound-1)) - 1)
	}
	return true
}
