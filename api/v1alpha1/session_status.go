package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// AgentSessionStatus is a bounded view of a session. The journal on its volume holds the whole.
// Only the manager writes it, and always whole, so its fields need no owners of their own.
// +structType=atomic
type AgentSessionStatus struct {
	// observedGeneration is the generation of the spec that this status describes.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740991
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// phase sums up the conditions. A sleeping session is Idle, with no podName.
	// +optional
	Phase SessionPhase `json:"phase,omitempty"`

	// conditions are Ready, Stalled, AgentBound, ProviderAvailable, StorageAvailable, Idle and Succeeded.
	// Unconfined is present only while a runner of an earlier release leaves the sandbox's network open.
	// Hibernated is present only while the session is in the bucket, or is due to be there and is not.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// podName is the session's pod, while it has one.
	// +optional
	PodName ObjectName `json:"podName,omitempty"`

	// asleepSince is when the session gave up its pod. storage.hibernateAfter counts from it.
	// +optional
	AsleepSince *metav1.Time `json:"asleepSince,omitempty"`

	// hibernation says how far the session is on its way to the bucket, or back.
	// +optional
	Hibernation *HibernationStatus `json:"hibernation,omitempty"`

	// claimName is the session's PersistentVolumeClaim. A hibernated session has none, and wakes onto one of another name.
	// +optional
	ClaimName ObjectName `json:"claimName,omitempty"`

	// storageSize is the size that the claim asks for, once it is bound.
	// +optional
	// +kubebuilder:validation:MaxLength=32
	StorageSize string `json:"storageSize,omitempty"`

	// retentionPolicy is what would become of the claim or the snapshot if the session were deleted now.
	// +optional
	RetentionPolicy RetentionPolicy `json:"retentionPolicy,omitempty"`

	// journalID identifies the session's history. If a pod reports a different id, the session stalls.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	JournalID string `json:"journalID,omitempty"`

	// journalSequence is the number of the last journal event that this status reflects. If a pod reports a
	// shorter journal, the session stalls.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740991
	JournalSequence int64 `json:"journalSequence,omitempty"`

	// agent is the Agent that the session is bound to. It changes only when a switch has succeeded.
	// +optional
	Agent *BoundAgent `json:"agent,omitempty"`

	// workspace is where the workspace's checkout was last brought to, if it has one.
	// +optional
	Workspace *WorkspaceStatus `json:"workspace,omitempty"`

	// memory is the session's AgentMemory, and the writes that are still pending.
	// +optional
	Memory *MemoryStatus `json:"memory,omitempty"`

	// provider is the provider in use.
	// +optional
	Provider *ActiveProvider `json:"provider,omitempty"`

	// providers is the state of each provider, in the order of fallback.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	Providers []ProviderStatus `json:"providers,omitempty"`

	// breaker is the state of the stale-call breaker.
	// +optional
	Breaker *BreakerStatus `json:"breaker,omitempty"`

	// pendingApprovals lists the tool calls that wait for a decision in spec.approvals.
	// +optional
	// +listType=map
	// +listMapKey=id
	// +kubebuilder:validation:MaxItems=16
	PendingApprovals []PendingApproval `json:"pendingApprovals,omitempty"`

	// usage is what the conversation has spent in all, which limits.session bounds. For a fork or an import
	// it includes what the original had spent. The ledger and budgets count only the session's own calls.
	// +optional
	Usage *Usage `json:"usage,omitempty"`

	// recentUsage is the session's own spend on its way to the ledger. An entry goes some time after its
	// AgentUsage includes it.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	RecentUsage []RecentUsage `json:"recentUsage,omitempty"`

	// turnCount is how many turns the session has accepted in all.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740991
	TurnCount int64 `json:"turnCount"`

	// lastActivityAt is when a turn was last accepted, finished or asked for approval. idleTimeout and
	// ttlAfterIdle count from it.
	// +optional
	LastActivityAt *metav1.Time `json:"lastActivityAt,omitempty"`

	// turns lists, oldest first, each accepted turn that is in the spec or unfinished, and the ten latest
	// others. It keeps 16 KiB of one output and 64 KiB of all text, favouring the newest. A hibernated session keeps no text.
	// +optional
	// ---
	// Status has one writer. As a map, every field of every turn would be in managedFields, which doubles
	// the object and the API server's work on each write.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	Turns []TurnStatus `json:"turns,omitempty"`
}

// Turn returns the entry of the named turn, or nil if status does not list it.
func (s *AgentSessionStatus) Turn(name string) *TurnStatus {
	for i := range s.Turns {
		if s.Turns[i].Name == name {
			return &s.Turns[i]
		}
	}
	return nil
}

// SessionPhase sums up a session.
// +kubebuilder:validation:Enum=Pending;Running;AwaitingApproval;AwaitingCaller;Idle;Suspended;Closed
type SessionPhase string

// The values of SessionPhase.
const (
	SessionPending          SessionPhase = "Pending"
	SessionRunning          SessionPhase = "Running"
	SessionAwaitingApproval SessionPhase = "AwaitingApproval"
	SessionAwaitingCaller   SessionPhase = "AwaitingCaller"
	SessionIdle             SessionPhase = "Idle"
	SessionSuspended        SessionPhase = "Suspended"
	SessionClosed           SessionPhase = "Closed"
)

// BoundAgent identifies the version of an Agent that a session is bound to.
type BoundAgent struct {
	// name is the Agent's name.
	// +required
	Name Name `json:"name"`

	// uid is the Agent's UID.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=63
	UID types.UID `json:"uid"`

	// generation is the generation of the Agent's spec. A sleeping session takes a newer one on waking.
	// +required
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740991
	Generation int64 `json:"generation"`

	// providers is the session's spec.providers as it was bound.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Providers []Name `json:"providers,omitempty"`

	// workspace is true when the agent has one, so that the session's files can be read.
	// +optional
	Workspace bool `json:"workspace,omitempty"`
}

// ActiveProvider is the provider that the next model call goes to.
type ActiveProvider struct {
	// name is the provider's name.
	// +required
	Name Name `json:"name"`

	// model is its model.
	// +required
	// +kubebuilder:validation:MaxLength=256
	Model string `json:"model"`

	// fallback is true when it is not the primary.
	// +required
	Fallback bool `json:"fallback"`
}

// ProviderStatus is the state of one provider.
type ProviderStatus struct {
	// name is the provider's name.
	// +required
	Name Name `json:"name"`

	// lastError is how its last call failed. A call that succeeds clears it.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	LastError string `json:"lastError,omitempty"`

	// cooldownUntil is the time until which the provider is skipped, as long as another can answer.
	// +optional
	CooldownUntil *metav1.Time `json:"cooldownUntil,omitempty"`
}

// BreakerState is Closed while calls go through, and Open while they are refused.
// +kubebuilder:validation:Enum=Closed;Open
type BreakerState string

// The values of BreakerState.
const (
	BreakerClosed BreakerState = "Closed"
	BreakerOpen   BreakerState = "Open"
)

// BreakerStatus is the state of the stale-call breaker.
type BreakerStatus struct {
	// state is Open while model calls are refused.
	// +required
	State BreakerState `json:"state"`

	// staleStreak is how many calls in a row made no progress.
	// +required
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	StaleStreak int32 `json:"staleStreak"`

	// threshold is the streak that opens the breaker; 0 means that it never opens.
	// +required
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	Threshold int32 `json:"threshold"`

	// lastReset is the last value of spec.breakerReset that took effect.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	LastReset string `json:"lastReset,omitempty"`
}

// Usage is what a turn or a session has spent.
type Usage struct {
	// inputTokens counts all input, cached or not.
	// +required
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740991
	InputTokens int64 `json:"inputTokens"`

	// cachedInputTokens is the part of inputTokens that was read from a provider's cache.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740991
	CachedInputTokens int64 `json:"cachedInputTokens,omitempty"`

	// outputTokens counts all output, reasoning included.
	// +required
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740991
	OutputTokens int64 `json:"outputTokens"`

	// totalTokens is inputTokens plus outputTokens.
	// +required
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740991
	TotalTokens int64 `json:"totalTokens"`

	// modelCalls counts the calls that a model answered, wholly or in part.
	// +required
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740991
	ModelCalls int64 `json:"modelCalls"`

	// toolCalls counts the tool calls that were started.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740991
	ToolCalls int64 `json:"toolCalls,omitempty"`

	// cost is the exact decimal cost of the calls to providers that have a price.
	// +required
	// +kubebuilder:validation:MaxLength=64
	Cost string `json:"cost"`

	// estimated is true when a provider reported no usage for some call, whose tokens were then
	// estimated from its size.
	// +optional
	Estimated bool `json:"estimated,omitempty"`
}
