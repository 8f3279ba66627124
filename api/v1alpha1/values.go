package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AgentName is the name of an Agent.
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
type AgentName = string

// Name names a provider, a plugin or a turn: up to 63 letters, digits, '-', '_' and '.', starting
// and ending with a letter or a digit.
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
type Name = string

// ObjectName is the name of a Kubernetes object that Parley does not create.
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
type ObjectName = string

// UserName is a name by which the API server knows a user, as kubectl auth whoami shows it.
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=512
type UserName = string

// Decimal is an exact, non-negative number in a string, such as "1.25".
// +kubebuilder:validation:MaxLength=22
// +kubebuilder:validation:Pattern=`^[0-9]{1,9}(\.[0-9]{1,12})?$`
type Decimal = string

// KeyRef names one key of a Secret or a ConfigMap in the Agent's namespace.
type KeyRef struct {
	// name is the name of the object.
	// +required
	Name ObjectName `json:"name"`

	// key is the entry of its data.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$`
	Key string `json:"key"`
}

// Limits bounds what a turn and a session may spend. Where an Agent and a session both set a limit,
// the lower one holds.
type Limits struct {
	// turn bounds each turn.
	// +optional
	Turn TurnLimits `json:"turn,omitzero"`

	// session bounds the session over its whole life.
	// +optional
	Session SessionLimits `json:"session,omitzero"`
}

// TurnLimits bounds one turn.
type TurnLimits struct {
	// toolCalls is how many tool calls a turn may make. Asking for one more ends it with MaxToolCalls.
	// An Agent that does not set it allows 200.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100000
	ToolCalls int32 `json:"toolCalls,omitempty"`

	// timeout is how long a turn may run before it ends with Timeout. Time spent queued, suspended,
	// awaiting approval or without a pod does not count. An Agent that does not set it allows 1h.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$') && duration(self) >= duration('1s') && duration(self) <= duration('720h')",message="must be a duration from 1s to 720h, in the units ms, s, m and h (a day is 24h)"
	Timeout *metav1.Duration `json:"timeout,omitempty"`
}

// SessionLimits bounds a session.
type SessionLimits struct {
	// tokens is the budget of input and output tokens. It is checked before every model call. If it is used
	// up, the turn ends with BudgetExceeded.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000000000000
	Tokens int64 `json:"tokens,omitempty"`

	// cost is the budget in the currency of the providers' prices, checked as tokens is. Every provider
	// in use must have a price.
	// +optional
	Cost Decimal `json:"cost,omitempty"`

	// storage is the largest storage.size that a session may ask for.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=24
	// +kubebuilder:validation:XValidation:rule="string(self).matches('^[0-9]{1,18}([.][0-9]{1,6})?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$') && !quantity(string(self)).isLessThan(quantity('16Mi')) && !quantity(string(self)).isGreaterThan(quantity('64Ti'))",message="must be a size from 16Mi to 64Ti, such as 10Gi"
	Storage *resource.Quantity `json:"storage,omitempty"`
}

// Resources is what a container asks for and may use. An amount that is not set keeps its default.
type Resources struct {
	// requests is what the scheduler sets aside.
	// +optional
	Requests ResourceAmounts `json:"requests,omitzero"`

	// limits is the most that the container may use.
	// +optional
	Limits ResourceAmounts `json:"limits,omitzero"`
}

// ResourceAmounts is an amount of each resource.
type ResourceAmounts struct {
	// cpu is in cores, such as 500m or 2.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=24
	// +kubebuilder:validation:XValidation:rule="string(self).matches('^[0-9]{1,18}([.][0-9]{1,6})?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$')",message="must be a quantity such as 500m, 2 or 1Gi"
	CPU *resource.Quantity `json:"cpu,omitempty"`

	// memory is in bytes, such as 512Mi.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=24
	// +kubebuilder:validation:XValidation:rule="string(self).matches('^[0-9]{1,18}([.][0-9]{1,6})?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$')",message="must be a quantity such as 500m, 2 or 1Gi"
	Memory *resource.Quantity `json:"memory,omitempty"`

	// ephemeral-storage is space on the node's own disk, in bytes.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=24
	// +kubebuilder:validation:XValidation:rule="string(self).matches('^[0-9]{1,18}([.][0-9]{1,6})?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$')",message="must be a quantity such as 500m, 2 or 1Gi"
	EphemeralStorage *resource.Quantity `json:"ephemeral-storage,omitempty"`
}
