package provider

import (
	"cmp"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
)

// sampling describes one of a turn's sampling settings.
type sampling struct {
	// name is the API's, and words are what servers call it in a refusal.
	name  string
	words []string
	// chatOnly is true if the other wire APIs lack it.
	chatOnly bool
	// remove clears the setting, and reports whether it was set.
	remove func(*conversation.ModelSettings) bool
}

// samplings has temperature after topP, because some models take either and refuse both.
var samplings = []sampling{
	{"topP", []string{"top_p", "top-p"}, false, func(s *conversation.ModelSettings) bool { return unset(&s.TopP) }},
	{"temperature", []string{"temperature"}, false, func(s *conversation.ModelSettings) bool { return unset(&s.Temperature) }},
	{"frequencyPenalty", []string{"frequency"}, true, func(s *conversation.ModelSettings) bool { return unset(&s.FrequencyPenalty) }},
	{"presencePenalty", []string{"presence"}, true, func(s *conversation.ModelSettings) bool { return unset(&s.PresencePenalty) }},
	{"seed", []string{"seed"}, true, func(s *conversation.ModelSettings) bool { return unset(&s.Seed) }},
}

func unset[T any](setting **T) (wasSet bool) {
	wasSet, *setting = *setting != nil, nil
	return wasSet
}

// sentSettings returns those of the turn's settings that the request now carries.
func (n *negotiation) sentSettings() conversation.ModelSettings {
	sent := n.settings
	if n.client.Temperature != nil {
		sent.Temperature = nil
	}
	if n.request.EstimateLimit || sent.MaxOutputTokens >= cmp.Or(n.options.MaxOutputTokens, n.options.DefaultOutputTokens) {
		sent.MaxOutputTokens = 0
	}
	for _, setting := range samplings {
		if setting.chatOnly && n.options.API != link.ChatCompletions {
			setting.remove(&sent)
		}
	}
	return sent
}

// ignoredSettings leaves out the limit, which holds whether or not it is sent.
func (n *negotiation) ignoredSettings() (names []string) {
	asked, sent := n.request.Settings, n.sentSettings()
	for _, setting := range samplings {
		if setting.remove(&asked) && !setting.remove(&sent) {
			names = append(names, setting.name)
		}
	}
	return names
}

// dropNamedSampling leaves out a setting of the turn's that a refusal names. The client does not remember that, because the
// next turn's value may be one that the server takes.
func (n *negotiation) dropNamedSampling(refusal *Error) bool {
	sent := n.sentSettings()
	for _, setting := range samplings {
		if refusal.names(setting.words...) && setting.remove(&sent) {
			return setting.remove(&n.settings)
		}
	}
	return false
}

// dropLimit stops sending the turn's limit to a server that finds it too small or too large. Without it, a request
// to the Messages API would ask for more, so an overflow there is left to lowerDefaultOutput.
func (n *negotiation) dropLimit(refusal *Error) bool {
	blamed := refusal.names("max_tokens", "max_output_tokens", "max_completion_tokens", "max_new_tokens", "maxoutputtokens") ||
		refusal.Class == ContextOverflow && n.options.API != link.Messages
	if !blamed || n.sentSettings().MaxOutputTokens == 0 {
		return false
	}
	n.settings.MaxOutputTokens = 0
	return true
}

// dropSettings is the last resort for a refusal that names nothing.
func (n *negotiation) dropSettings(refusal *Error) bool {
	if refusal.Class != BadRequest || n.sentSettings().IsZero() {
		return false
	}
	n.settings = conversation.ModelSettings{}
	return true
}

// with returns the options of a request that has these settings of a turn.
func (o Options) with(sent conversation.ModelSettings) Options {
	o.MaxOutputTokens, o.Temperature = cmp.Or(sent.MaxOutputTokens, o.MaxOutputTokens), cmp.Or(o.Temperature, sent.Temperature)
	o.TopP, o.FrequencyPenalty, o.PresencePenalty, o.Seed = sent.TopP, sent.FrequencyPenalty, sent.PresencePenalty, sent.Seed
	return o
}

// textLimit holds a reply's text to a limit that the server was not sent. It passes on the deltas that fit.
type textLimit struct {
	Observer
	// bytes is the limit, and seen is how much text has arrived.
	bytes, seen int
}

// estimatedLimit returns nil unless the turn has a limit that the server will not keep to.
func (n *negotiation) estimatedLimit() *textLimit {
	limit, own := n.request.Settings.MaxOutputTokens, n.options.MaxOutputTokens
	if limit == 0 || n.sentSettings().MaxOutputTokens > 0 || own > 0 && own <= limit {
		return nil
	}
	return &textLimit{Observer: n.observer, bytes: int(limit) * charsPerToken}
}

// Text implements Observer.
func (l *textLimit) Text(delta string) {
	if fits := clip.Head(delta, l.bytes-l.seen); fits != "" {
		l.Observer.Text(fits)
	}
	l.seen += len(delta)
}

// apply cuts an answer. A reply with tool calls stays whole, because its provider may need it back as it was.
func (l *textLimit) apply(reply *Reply) {
	if message := &reply.Message; len(message.Calls) == 0 && len(message.Text) > l.bytes {
		message.Text, message.Opaque, reply.Cut = clip.Head(message.Text, l.bytes), conversation.Opaque{}, true
	}
}
