package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// LabelDay holds an AgentUsage's day as a number, such as 20260131, which a selector can compare with > and <.
const LabelDay = "parley.dev/day"

// LabelDayLayout is the layout of LabelDay, for package time.
const LabelDayLayout = "20060102"

// The bounds of the ledger's lists.
const (
	MaxRecentUsage  = 128
	MaxUsageSources = 2048
)

// AgentUsage is one record of the ledger: what one user spent with one Agent and one model on one day.
// Only the manager writes it. It outlives the sessions that it counts.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=agentusages,shortName=ausage
// +kubebuilder:printcolumn:name=Day,type=string,JSONPath=`.day`
// +kubebuilder:printcolumn:name=User,type=string,JSONPath=`.user`
// +kubebuilder:printcolumn:name=Agent,type=string,JSONPath=`.agent`
// +kubebuilder:printcolumn:name=Model,type=string,JSONPath=`.model`
// +kubebuilder:printcolumn:name=Calls,type=integer,JSONPath=`.usage.modelCalls`
// +kubebuilder:printcolumn:name=Tokens,type=integer,JSONPath=`.usage.totalTokens`
// +kubebuilder:printcolumn:name=Cost,type=string,JSONPath=`.usage.cost`
type AgentUsage struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// day is the date in UTC, such as 2026-01-31.
	// +required
	// +kubebuilder:validation:MaxLength=10
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}$`
	Day string `json:"day"`

	Spender `json:",inline"`

	// model is the model that was called.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Model string `json:"model,omitempty"`

	// usage is the day's total. It counts model calls, and no tool calls.
	// +required
	Usage Usage `json:"usage"`

	// quarters divides the total among the quarters of an hour in which anything was spent, so that a
	// budget's period can begin at midnight in any time zone.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=96
	Quarters []UsageQuarter `json:"quarters,omitempty"`

	// sources is the manager's record of how much of each session's status.recentUsage the total includes.
	// It changes with the total, so that nothing is counted twice.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=2048
	Sources []UsageSource `json:"sources,omitempty"`
}

// AgentUsageList is a list of AgentUsages.
// +kubebuilder:object:root=true
type AgentUsageList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []AgentUsage `json:"items"`
}

// Spender is whom a model call is charged to.
type Spender struct {
	// user is the author of the turn. It is empty for turns with no known author.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	User string `json:"user,omitempty"`

	// agent is the Agent's name.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Agent string `json:"agent,omitempty"`
}

// Amount is a cost and a number of tokens.
type Amount struct {
	// cost is an exact decimal, in the currency of the providers' prices.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[0-9]+(\.[0-9]+)?$`
	Cost string `json:"cost,omitempty"`

	// tokens counts input and output together.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740991
	Tokens *int64 `json:"tokens,omitempty"`
}

// UsageQuarter is what was spent in a quarter of an hour.
type UsageQuarter struct {
	// index counts quarters of an hour from the start of the day.
	// +required
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=95
	Index int32 `json:"index"`

	Amount `json:",inline"`
}

// UsageSource is how much of one entry of a session's status.recentUsage a record includes.
type UsageSource struct {
	// sessionUID is the session's UID.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=63
	SessionUID types.UID `json:"sessionUID"`

	// id is the entry's id.
	// +required
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740991
	ID int64 `json:"id"`

	// usage is the part of the entry that is included.
	// +required
	Usage Usage `json:"usage"`
}

// RecentUsage is what a session spent for one user, Agent and model in one quarter of an hour.
type RecentUsage struct {
	// id is the number of the journal event of its first model call.
	// +required
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740991
	ID int64 `json:"id"`

	// start is when the quarter of an hour began.
	// +required
	Start metav1.Time `json:"start"`

	Spender `json:",inline"`

	// model is the model that was called.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Model string `json:"model,omitempty"`

	// usage is the sum of the model calls so far.
	// +required
	Usage Usage `json:"usage"`
}
