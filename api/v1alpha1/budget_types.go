package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The bounds of an AgentBudget's lists.
const (
	MaxBudgetAccounts = 100
	MaxBudgetGrants   = 1024
)

// The reasons of an AgentBudget's conditions.
const (
	// ReasonEnforced is why a budget is Ready, whether or not it is spent.
	ReasonEnforced = "Enforced"
	// ReasonUnknownTimeZone is why a budget refuses every model call that it covers.
	ReasonUnknownTimeZone = "UnknownTimeZone"
)

// AgentBudget caps what the sessions of its namespace may spend in a day, a week or a month.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=agentbudgets,shortName=abudget,categories=parley
// +kubebuilder:printcolumn:name=Period,type=string,JSONPath=`.spec.period`
// +kubebuilder:printcolumn:name=Per,type=string,JSONPath=`.spec.per`
// +kubebuilder:printcolumn:name=Spent,type=string,JSONPath=`.status.spent.cost`
// +kubebuilder:printcolumn:name=Left,type=string,JSONPath=`.status.left.cost`
// +kubebuilder:printcolumn:name=Tokens-Spent,type=integer,JSONPath=`.status.spent.tokens`
// +kubebuilder:printcolumn:name=Tokens-Left,type=integer,JSONPath=`.status.left.tokens`
// +kubebuilder:printcolumn:name=Resets,type=string,JSONPath=`.status.resetsAt`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type AgentBudget struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec is the cap, and whom it applies to.
	// +required
	Spec AgentBudgetSpec `json:"spec"`

	// status is what has been spent in the present period.
	// +optional
	Status AgentBudgetStatus `json:"status,omitzero"`
}

// AgentBudgetList is a list of AgentBudgets.
// +kubebuilder:object:root=true
type AgentBudgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []AgentBudget `json:"items"`
}

// BudgetPeriod is how often a budget starts again.
// +kubebuilder:validation:Enum=Day;Week;Month
type BudgetPeriod string

// The values of BudgetPeriod.
const (
	PeriodDay   BudgetPeriod = "Day"
	PeriodWeek  BudgetPeriod = "Week"
	PeriodMonth BudgetPeriod = "Month"
)

// BudgetScope says who has a cap of their own.
// +kubebuilder:validation:Enum=Namespace;User;Agent
type BudgetScope string

// The values of BudgetScope.
const (
	PerNamespace BudgetScope = "Namespace"
	PerUser      BudgetScope = "User"
	PerAgent     BudgetScope = "Agent"
)

// AgentBudgetSpec is a cap on cost, on tokens or on both.
// +kubebuilder:validation:XValidation:rule="has(self.cost) || has(self.tokens) && self.tokens > 0",message="set cost, tokens or both"
type AgentBudgetSpec struct {
	// period is Day, Week or Month. A week begins on Monday, and a month on its first day.
	// +optional
	// +kubebuilder:default=Month
	Period BudgetPeriod `json:"period,omitempty"`

	// timeZone is where a period begins at midnight: a name of the IANA database, such as Europe/Berlin.
	// +optional
	// +kubebuilder:default=UTC
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`

	// cost is the cap in the currency of the providers' prices. A provider with no price is not called
	// under it. "0" allows no model call.
	// +optional
	Cost Decimal `json:"cost,omitempty"`

	// tokens is the cap on input and output tokens together. 0 sets none.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000000000000
	Tokens int64 `json:"tokens,omitempty"`

	// per is Namespace for one cap that all share, User for a cap for each author of turns, or Agent for a
	// cap for each Agent. Turns with no known author count together, as one user.
	// +optional
	// +kubebuilder:default=Namespace
	Per BudgetScope `json:"per,omitempty"`

	// agents limits the budget to what is spent with these Agents. Empty is all of them.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	Agents []AgentName `json:"agents,omitempty"`
}

// Covers reports whether what is spent with an Agent counts against the budget.
func (s *AgentBudgetSpec) Covers(agent string) bool {
	return len(s.Agents) == 0 || slices.Contains(s.Agents, agent)
}

// AgentBudgetStatus is the state of a budget in its present period. Only the manager writes it.
// +structType=atomic
type AgentBudgetStatus struct {
	// observedGeneration is the generation of the spec that this status describes.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740991
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions has Ready, which is false if the spec cannot be used. A budget that is spent is still Ready.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=8
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// resetsAt is when the next period begins.
	// +optional
	ResetsAt *metav1.Time `json:"resetsAt,omitempty"`

	// spent is what the period has used. For a budget per User or per Agent, it is that of the first of accounts.
	// +optional
	Spent Amount `json:"spent,omitzero"`

	// left is the cap less spent, and never below zero. It has only what the spec caps.
	// +optional
	Left Amount `json:"left,omitzero"`

	// accounts lists, for a budget per User or per Agent, the 100 that have used most of their cap, in that order.
	// The others are held to the cap all the same.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Accounts []BudgetAccount `json:"accounts,omitempty"`

	// grants are the shares of the budget that sessions may spend without asking again, or have spent and the
	// ledger does not have yet.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1024
	Grants []BudgetGrant `json:"grants,omitempty"`
}

// BudgetAccount is what one user or one Agent has spent.
type BudgetAccount struct {
	// name is the user's or the Agent's. It is empty for the turns with no known author.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Name string `json:"name,omitempty"`

	// spent is what the period has used.
	// +required
	Spent Amount `json:"spent"`

	// left is the cap less spent, and never below zero. It has only what the spec caps.
	// +required
	Left Amount `json:"left"`
}

// BudgetGrant is a share of a budget that one session's runner was given.
type BudgetGrant struct {
	// sessionUID is the session's UID. It is empty once the session is gone and the grant can never be settled.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=63
	SessionUID types.UID `json:"sessionUID,omitempty"`

	// request identifies the runner's request. It is empty once the runner has given back what it did not spend.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Request string `json:"request,omitempty"`

	Spender `json:",inline"`

	// grantedAt is when the grant was made. It ends with the period that this time is in.
	// +required
	GrantedAt metav1.Time `json:"grantedAt"`

	// ceiling is the value of the session's status.usage from which its runner starts no model call.
	// +optional
	Ceiling Amount `json:"ceiling,omitzero"`

	// unsettled is the part of the grant that the ledger does not have. It counts as spent if the session is lost.
	// +required
	Unsettled Amount `json:"unsettled"`
}
