package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// AgentSession is one conversation. Every command to it is a change of its spec, or a post to the live API.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=as;asess,categories=parley
// +kubebuilder:selectablefield:JSONPath=`.spec.agentRef.name`
// +kubebuilder:selectablefield:JSONPath=`.spec.owner`
// +kubebuilder:selectablefield:JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Agent,type=string,JSONPath=`.status.agent.name`
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Provider,type=string,JSONPath=`.status.provider.name`
// +kubebuilder:printcolumn:name=Breaker,type=string,JSONPath=`.status.breaker.state`
// +kubebuilder:printcolumn:name=Turns,type=integer,JSONPath=`.status.turnCount`
// +kubebuilder:printcolumn:name=Tokens,type=integer,JSONPath=`.status.usage.totalTokens`
// +kubebuilder:printcolumn:name=Last-Turn,type=string,JSONPath=`.status.turns[-1:].stopReason`
// +kubebuilder:printcolumn:name=Hibernation,type=string,JSONPath=`.status.hibernation.state`
// +kubebuilder:printcolumn:name=Owner,type=string,JSONPath=`.spec.owner`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Cost,type=string,priority=1,JSONPath=`.status.usage.cost`
// +kubebuilder:printcolumn:name=Pod,type=string,priority=1,JSONPath=`.status.podName`
// +kubebuilder:printcolumn:name=Reason,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name may have at most 63 characters"
// +kubebuilder:validation:XValidation:rule="!oldSelf.?status.?journalID.hasValue() || (has(self.spec.storage.storageClassName) ? has(oldSelf.spec.storage.storageClassName) && self.spec.storage.storageClassName == oldSelf.spec.storage.storageClassName : !has(oldSelf.spec.storage.storageClassName))",message="storage.storageClassName cannot change once the session has a journal"
// +kubebuilder:validation:XValidation:rule="!oldSelf.?status.?storageSize.hasValue() || !quantity(string(self.spec.storage.size)).isLessThan(quantity(string(oldSelf.spec.storage.size))) || !quantity(string(self.spec.storage.size)).isLessThan(quantity(oldSelf.status.storageSize))",message="a volume cannot shrink: storage.size must be at least status.storageSize"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.spec.approvals) || !has(oldSelf.status) || !has(oldSelf.status.pendingApprovals) || oldSelf.status.pendingApprovals.all(p, !oldSelf.spec.approvals.exists(a, a.id == p.id) || has(self.spec.approvals) && self.spec.approvals.exists(a, a.id == p.id))",message="a decision cannot be removed while status.pendingApprovals lists its id"
type AgentSession struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec is what the session is asked to do. The manager never edits it.
	// +required
	Spec AgentSessionSpec `json:"spec"`

	// status is a bounded view of the session's journal and pod.
	// +optional
	Status AgentSessionStatus `json:"status,omitzero"`
}

// AgentSessionList is a list of AgentSessions.
// +kubebuilder:object:root=true
type AgentSessionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []AgentSession `json:"items"`
}

// AgentSessionSpec is what a session is asked to do.
//
// +kubebuilder:validation:XValidation:rule="!oldSelf.?closed.orValue(false) || self.?closed.orValue(false)",message="a closed session cannot be opened again",fieldPath=".closed"
// +kubebuilder:validation:XValidation:rule="!self.?suspend.orValue(false) || self.?storage.?type.orValue('Persistent') != 'Ephemeral'",message="an Ephemeral session cannot be suspended: its history would go with its pod",fieldPath=".suspend"
// +kubebuilder:validation:XValidation:rule="has(self.owner) ? has(oldSelf.owner) && self.owner == oldSelf.owner : !has(oldSelf.owner)",message="a session's owner cannot be set, changed or removed after its creation: fork the session",fieldPath=".owner"
// +kubebuilder:validation:XValidation:rule="has(self.trigger) ? has(oldSelf.trigger) && self.trigger == oldSelf.trigger : !has(oldSelf.trigger)",message="a session's trigger cannot be set, changed or removed after its creation",fieldPath=".trigger"
// +kubebuilder:validation:XValidation:rule="has(self.owner) || !has(self.sharedWith)",message="a session with no owner belongs to its whole namespace, so it takes no sharedWith",fieldPath=".sharedWith"
// +kubebuilder:validation:XValidation:rule="!has(self.owner) || !has(self.turns) || self.turns.all(t, !has(t.prompt) && !has(t.outputSchema) && !has(t.attachments))",message="others can read a private session's spec, so it takes no prompt: post the turn to the live API, as kubectl parley send does",fieldPath=".turns"
// +kubebuilder:validation:XValidation:rule="!has(self.owner) || !has(self.approvals) || self.approvals.all(a, !has(a.reason))",message="others can read a private session's spec, so a decision there takes no reason: post it to the live API, as kubectl parley approve does",fieldPath=".approvals"
type AgentSessionSpec struct {
	// agentRef names the Agent, in the session's namespace. Change it to switch agent: a running turn
	// finishes on the old one, and the history and the files stay.
	// +required
	AgentRef AgentRef `json:"agentRef"`

	// owner makes the session private. It must be the creator's own user name, and cannot be changed. Only the owner,
	// those in sharedWith and holders of the verb "administer" may read what is said, or change or delete the session.
	// Its turns are posted to the live API. Unset, the session belongs to its namespace.
	// +optional
	Owner UserName `json:"owner,omitempty"`

	// sharedWith names the users and the groups who may do with a private session all that its owner may, except to
	// change this list.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=256
	SharedWith []UserName `json:"sharedWith,omitempty"`

	// trigger is the AgentTrigger that made the session, and that may send turns to it. Only the trigger program can set it.
	// +optional
	Trigger *TriggerRef `json:"trigger,omitempty"`

	// providers chooses and orders some of the Agent's providers, by name. Change it to switch model.
	// Unset, it is all of them in the Agent's order.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:XValidation:rule="self.all(a, self.exists_one(b, a == b))",message="a provider may be named only once"
	Providers []Name `json:"providers,omitempty"`

	// permissions narrows the Agent's: for each class of tool the stricter of the two holds. A change
	// reaches a running turn at its next tool call. Unset, it is the Agent's.
	// +optional
	Permissions Permissions `json:"permissions,omitempty"`

	// limits lowers the Agent's limits. It cannot raise them.
	// +optional
	Limits Limits `json:"limits,omitzero"`

	// workspace chooses the revision of the Agent's repository to check out.
	// +optional
	Workspace SessionWorkspace `json:"workspace,omitzero"`

	// memoryScope says whose memory this is, such as a user's or a team's name. Under sharing: Scoped, the
	// Agent's sessions with the same scope share a memory, and a session with no scope shares nothing. A
	// change takes effect between turns. Whoever sets a scope, or sends a turn under it, needs the verb "use" on that
	// name of memoryscopes.parley.dev, unless it is their own user name or begins with that and a slash.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[^\x00-\x1f\x7f]*$`
	MemoryScope string `json:"memoryScope,omitempty"`

	// turns is the inbox. Turns run one at a time, in the order they were first seen, and a name runs at
	// most once in the session's life. A turn is accepted when it appears in status; from then on its
	// entry may be removed. The prompts may hold 512 KiB together.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:XValidation:rule="self.map(t, has(t.prompt) ? size(bytes(t.prompt)) : 0).sum() <= 524288",message="the prompts may hold 512 KiB together: remove the turns that status already lists"
	Turns []Turn `json:"turns,omitempty"`

	// turnFailurePolicy is Continue to go on after a failed turn, or Halt to cancel the turns queued
	// behind it.
	// +optional
	// +kubebuilder:default=Continue
	TurnFailurePolicy TurnFailurePolicy `json:"turnFailurePolicy,omitempty"`

	// approvals holds decisions on the calls in status.pendingApprovals. Adding one takes the verb
	// "approve" on the session. An entry may be removed, by anyone, once its id is no longer pending;
	// that undoes nothing.
	// +optional
	// +listType=map
	// +listMapKey=id
	// +kubebuilder:validation:MaxItems=64
	Approvals []Approval `json:"approvals,omitempty"`

	// breakerReset closes the breaker and ends all cooldowns, once for each new value.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	BreakerReset string `json:"breakerReset,omitempty"`

	// suspend gives up the pod. A running turn pauses at its next safe point and goes on when this is
	// unset. Unlike an idle session, a suspended one is not woken by a turn.
	// +optional
	Suspend bool `json:"suspend,omitempty"`

	// closed ends the conversation for good: unfinished turns are cancelled, the pod stops and later
	// turns are rejected. The volume stays until the session is deleted.
	// +optional
	Closed bool `json:"closed,omitempty"`

	// idleTimeout is how long the session keeps its pod with nothing to do, or with a turn that awaits
	// approval. A new turn wakes it. An Ephemeral session with nothing to do closes instead.
	// +optional
	// +kubebuilder:default="15m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$') && duration(self) >= duration('1s') && duration(self) <= duration('87600h')",message="must be a duration from 1s to 87600h, in the units ms, s, m and h (a day is 24h)"
	IdleTimeout *metav1.Duration `json:"idleTimeout,omitempty"`

	// ttlAfterIdle deletes the session when it has had nothing to do for this long. Unset, it is kept
	// for ever. Do not set it on a session that a GitOps tool would create again.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$') && duration(self) >= duration('1s') && duration(self) <= duration('87600h')",message="must be a duration from 1s to 87600h, in the units ms, s, m and h (a day is 24h)"
	TTLAfterIdle *metav1.Duration `json:"ttlAfterIdle,omitempty"`

	// statusOutput is Omit to keep the model's answers and a failed setup's output out of status, and so out of etcd.
	// +optional
	// +kubebuilder:default=Include
	StatusOutput StatusOutput `json:"statusOutput,omitempty"`

	// storage is the volume that holds the journal and the workspace.
	// +optional
	// +kubebuilder:default={type: Persistent, size: "1Gi"}
	Storage Storage `json:"storage,omitzero"`
}

// Private reports whether the session has an owner.
func (s *AgentSession) Private() bool { return s.Spec.Owner != "" }

// AgentRef names an Agent.
type AgentRef struct {
	// name is the name of the Agent.
	// +required
	Name AgentName `json:"name"`
}

// Turn is one prompt.
//
// +kubebuilder:validation:XValidation:rule="has(self.prompt) || self.?cancel.orValue(false)",message="a turn needs a prompt, unless it is only being cancelled"
// +kubebuilder:validation:XValidation:rule="!has(self.cancelledBy) || self.?cancel.orValue(false)",message="cancelledBy goes only with cancel: true"
// +kubebuilder:validation:XValidation:rule="!self.?steer.orValue(false) || !has(self.outputSchema)",message="a steer shares the answer of the turn that it joins, so it takes no outputSchema"
// +kubebuilder:validation:XValidation:rule="!has(self.prompt) || !has(oldSelf.prompt) || self.?steer.orValue(false) == oldSelf.?steer.orValue(false)",message="a turn's steer cannot be changed: add a turn with a new name"
// +kubebuilder:validation:XValidation:rule="!has(self.prompt) || !has(oldSelf.prompt) || has(self.attachments) == has(oldSelf.attachments)",message="a turn's attachments cannot be added or removed: add a turn with a new name"
// +kubebuilder:validation:XValidation:rule="!self.?steer.orValue(false) || !has(self.modelSettings)",message="a steer shares the model calls of the turn that it joins, so it takes no modelSettings"
// +kubebuilder:validation:XValidation:rule="!has(self.prompt) || !has(oldSelf.prompt) || has(self.modelSettings) == has(oldSelf.modelSettings)",message="a turn's modelSettings cannot be added or removed: add a turn with a new name"
type Turn struct {
	// name identifies the turn for the session's whole life.
	// +required
	Name Name `json:"name"`

	// prompt is the user's message. It cannot be changed.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=262144
	// +kubebuilder:validation:Pattern=`\S`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a prompt cannot be changed: add a turn with a new name"
	Prompt string `json:"prompt,omitempty"`

	// by is the author of the entry, and must be the user name of whoever adds it. Unset, the author is unknown.
	// +optional
	By UserName `json:"by,omitempty"`

	// outputSchema is a JSON Schema of an object, of up to 64 KiB. The answer must fit it, and is then
	// also given as structuredOutput. It cannot be changed. The schemas may hold 256 KiB together.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	OutputSchema *runtime.RawExtension `json:"outputSchema,omitempty"`

	// modelSettings sets sampling, and a limit on the answer's length, for this turn. It has no effect with a CLI
	// harness, or on child agents. It cannot be changed.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a turn's modelSettings cannot be changed: add a turn with a new name"
	ModelSettings ModelSettings `json:"modelSettings,omitzero"`

	// agent is a precondition: if the session has another agent when the turn is due, the turn is
	// rejected.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a turn's agent cannot be changed: add a turn with a new name"
	Agent AgentName `json:"agent,omitempty"`

	// attachments are files that come with the prompt. Each must have been uploaded to this session through the
	// live API, or the turn is rejected. They cannot be changed.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a turn's attachments cannot be changed: add a turn with a new name"
	Attachments []Attachment `json:"attachments,omitempty"`

	// steer makes the turn join the one that is running: the model gets its prompt before the next model call, and tool
	// calls that have not started do not run. The two then end together. If no turn runs, it is an ordinary turn.
	// +optional
	Steer bool `json:"steer,omitempty"`

	// cancel stops the turn, whether it is queued or running. It has no effect on a finished one. Cancelling a
	// steer that has joined a turn stops that turn.
	// +optional
	Cancel bool `json:"cancel,omitempty"`

	// cancelledBy must be the user name of whoever sets cancel. An entry that has no prompt may give that name in by.
	// +optional
	CancelledBy UserName `json:"cancelledBy,omitempty"`
}

// Attachment names a file that was uploaded to the session.
type Attachment struct {
	// name is the file's name, as the model and the tools see it. It has no slash.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:Pattern=`^[^/\x00-\x1f\x7f]*$`
	// +kubebuilder:validation:XValidation:rule="self != '.' && self != '..'",message="must be a file's name, not . or .."
	Name string `json:"name"`

	// digest is "sha256:" and the SHA-256 of the file's bytes, in lower-case hex.
	// +required
	// +kubebuilder:validation:MaxLength=71
	// +kubebuilder:validation:Pattern=`^sha256:[0-9a-f]{64}$`
	Digest string `json:"digest"`
}

// Schema returns the turn's output schema, or nil.
func (t *Turn) Schema() []byte {
	if t.OutputSchema == nil {
		return nil
	}
	return t.OutputSchema.Raw
}

// TurnFailurePolicy says what a failed turn does to those queued behind it.
// +kubebuilder:validation:Enum=Continue;Halt
type TurnFailurePolicy string

// The values of TurnFailurePolicy.
const (
	TurnFailureContinue TurnFailurePolicy = "Continue"
	TurnFailureHalt     TurnFailurePolicy = "Halt"
)

// StatusOutput says whether status holds the model's answers.
// +kubebuilder:validation:Enum=Include;Omit
type StatusOutput string

// The values of StatusOutput.
const (
	StatusOutputInclude StatusOutput = "Include"
	StatusOutputOmit    StatusOutput = "Omit"
)
