package openai

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"parley.dev/parley/api/v1alpha1"
)

// headerIgnored names the request's parameters that have no effect.
const headerIgnored = "Parley-Ignored"

// settings is how a request wants the model called.
type settings struct {
	v1alpha1.ModelSettings
	// params has the request's name for each field of ModelSettings that is set, by the field's JSON name.
	params map[string]string
	// ignored has the parameters that are known to have no effect.
	ignored []string
}

// readSampling takes the parameters that both APIs have. A value that asks for nothing is not sent, since a provider may refuse it.
func (s *settings) readSampling(body *object) {
	s.params = map[string]string{}
	s.Temperature = s.readNumber(body, "temperature", "temperature", 0, 2, nil)
	s.TopP = s.readNumber(body, "top_p", "topP", 0, 1, new(1.0))
}

// readChatSampling takes the parameters that only Chat Completions has.
func (s *settings) readChatSampling(body *object) {
	s.FrequencyPenalty = s.readNumber(body, "frequency_penalty", "frequencyPenalty", -2, 2, new(0.0))
	s.PresencePenalty = s.readNumber(body, "presence_penalty", "presencePenalty", -2, 2, new(0.0))
	if seed := take[*int64](body, "seed"); seed != nil {
		// The API server's numbers have 53 bits.
		s.Seed, s.params["seed"] = new(*seed%(v1alpha1.MaxSeed+1)), "seed"
	}
}

func (s *settings) readNumber(body *object, param, field string, least, most float64, neutral *float64) *float64 {
	value := take[*float64](body, param)
	if value == nil || neutral != nil && *value == *neutral {
		return nil
	}
	if *value < least || *value > most {
		body.refuse("invalid_value", param, "is %v, and must be from %v to %v", *value, least, most)
	}
	s.params[field] = param
	return value
}

// readLimit takes a limit on output tokens. Of several, the lowest holds.
func (s *settings) readLimit(body *object, param string) {
	limit := take[*int64](body, param)
	switch {
	case limit == nil:
	case *limit < 1:
		body.refuse("invalid_value", param, "is %d, and must be at least 1", *limit)
	case s.MaxOutputTokens == 0 || *limit < s.MaxOutputTokens:
		s.MaxOutputTokens, s.params["maxOutputTokens"] = min(*limit, v1alpha1.MaxOutputTokens), param
	}
}

// finish is the object's finish, and notes the hints that it has.
func (s *settings) finish(o *object, tables ...rules) {
	o.finish(tables...)
	for name := range o.members {
		if slices.ContainsFunc(tables, func(table rules) bool { rule, has := table[name]; return has && rule.why == "" }) {
			s.ignored = append(s.ignored, o.param(name))
		}
	}
}

// ignore notes that some fields of ModelSettings have no effect, and writes the header anew.
func (s *settings) ignore(w http.ResponseWriter, fields ...string) {
	for _, field := range fields {
		if param := s.params[field]; param != "" {
			s.ignored = append(s.ignored, param)
		}
	}
	slices.Sort(s.ignored)
	if s.ignored = slices.Compact(s.ignored); len(s.ignored) > 0 {
		w.Header().Set(headerIgnored, strings.Join(s.ignored, ", "))
	}
}

// ignoredBy returns the fields that have no effect with an Agent, whichever of its providers answers.
func (s *settings) ignoredBy(agent *v1alpha1.AgentSpec) (fields []string) {
	if kind := agent.Harness.Type; kind != "" && kind != v1alpha1.HarnessNative {
		return slices.Collect(maps.Keys(s.params))
	}
	if !slices.ContainsFunc(agent.Providers, func(p v1alpha1.Provider) bool { return p.Temperature == nil }) {
		fields = append(fields, "temperature")
	}
	if !slices.ContainsFunc(agent.Providers, func(p v1alpha1.Provider) bool { return p.API == v1alpha1.APIChatCompletions }) {
		fields = append(fields, "frequencyPenalty", "presencePenalty", "seed")
	}
	return fields
}

// writeHeaders says what is known of a turn before its answer begins.
func (a *turnRequest) writeHeaders(ctx context.Context, w http.ResponseWriter, r *run) {
	w.Header().Set(headerSession, r.session.Name())
	if a.restarted {
		w.Header().Set(headerHistory, "restarted")
	}
	if r.from > 0 {
		// A turn keeps the settings of its first request.
		a.settings.ignore(w, slices.Collect(maps.Keys(a.settings.params))...)
		return
	}
	a.settings.ignore(w)
	if len(a.settings.params) == 0 {
		return
	}
	// A caller who may not read the Agent learns the rest from a whole answer.
	if agent, err := a.client.Agent(ctx, r.agent); err == nil {
		a.settings.ignore(w, a.settings.ignoredBy(&agent.Spec)...)
	}
}
