package v1alpha1

// The bounds of ModelSettings that are not small numbers.
const (
	MaxOutputTokens = 1_000_000_000
	MaxSeed         = 1<<53 - 1
)

// ModelSettings adjusts the model calls of one turn. A setting that a provider refuses is left out, and the turn goes on.
type ModelSettings struct {
	// maxOutputTokens bounds the text of each reply. An answer that reaches it ends there, and the turn completes.
	// A tool call may be longer. It cannot raise a provider's maxOutputTokens.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000000
	MaxOutputTokens int64 `json:"maxOutputTokens,omitempty"`

	// temperature is sent to the providers that have none of their own.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2
	Temperature *float64 `json:"temperature,omitempty"`

	// topP is the share of the probability mass that tokens are sampled from.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1
	TopP *float64 `json:"topP,omitempty"`

	// frequencyPenalty discourages a token by how often it has appeared. Only Chat Completions has it.
	// +optional
	// +kubebuilder:validation:Minimum=-2
	// +kubebuilder:validation:Maximum=2
	FrequencyPenalty *float64 `json:"frequencyPenalty,omitempty"`

	// presencePenalty discourages a token that has appeared. Only Chat Completions has it.
	// +optional
	// +kubebuilder:validation:Minimum=-2
	// +kubebuilder:validation:Maximum=2
	PresencePenalty *float64 `json:"presencePenalty,omitempty"`

	// seed asks for repeatable sampling. Only Chat Completions has it.
	// +optional
	// +kubebuilder:validation:Minimum=-9007199254740991
	// +kubebuilder:validation:Maximum=9007199254740991
	Seed *int64 `json:"seed,omitempty"`
}
