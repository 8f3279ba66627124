package conversation

import "encoding/json"

// ModelSettings is what one turn asks of its model calls. It mirrors the API's type, and its JSON is part of the journal's format.
type ModelSettings struct {
	MaxOutputTokens  int64    `json:"maxOutputTokens,omitempty"`
	Temperature      *float64 `json:"temperature,omitempty"`
	TopP             *float64 `json:"topP,omitempty"`
	FrequencyPenalty *float64 `json:"frequencyPenalty,omitempty"`
	PresencePenalty  *float64 `json:"presencePenalty,omitempty"`
	Seed             *int64   `json:"seed,omitempty"`
}

// IsZero reports whether nothing is set.
func (s ModelSettings) IsZero() bool { return s == ModelSettings{} }

// Digest adds the settings to a turn's PromptDigest. With no settings, it returns that unchanged.
func (s ModelSettings) Digest(promptDigest string) string {
	if s.IsZero() || promptDigest == "" {
		return promptDigest
	}
	encoded, _ := json.Marshal(s) // the numbers came from JSON
	return PromptDigest(promptDigest, encoded)
}
