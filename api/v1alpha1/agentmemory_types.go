package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The label and the annotation that the manager sets on an AgentMemory that it writes. With them, the live API
// shows the memory to those who may use its scope.
const (
	// LabelAgent holds the name of the Agent.
	LabelAgent = "parley.dev/agent"
	// AnnotationMemoryScope holds the memoryScope of the sessions that share it.
	AnnotationMemoryScope = "parley.dev/memory-scope"
)

// AnnotationOwner holds the owner of the private session that a claim or an AgentMemory was made for. No session of
// another owner, or of none, may use it.
const AnnotationOwner = "parley.dev/owner"

// The bounds of an AgentMemory's lists.
const (
	MaxMemoryEntries = 512
	MaxMemoryWriters = 256
)

// AgentMemory is what an agent remembers. Like a ConfigMap it is data, which people may edit. An edit
// reaches a session's prompt when the session is next bound, woken or compacted.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=agentmemories,shortName=amem,categories=parley
// +kubebuilder:printcolumn:name=Agent,type=string,JSONPath=`.metadata.labels.parley\.dev/agent`
// +kubebuilder:printcolumn:name=Scope,type=string,JSONPath=`.metadata.annotations.parley\.dev/memory-scope`
// +kubebuilder:printcolumn:name=Private-To,type=string,JSONPath=`.metadata.labels.parley\.dev/session`
// +kubebuilder:printcolumn:name=Written,type=date,JSONPath=`.writers[0].time`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type AgentMemory struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// entries are what is remembered, in the order in which the model is given them.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=512
	Entries []MemoryEntry `json:"entries,omitempty"`

	// writers is the manager's record of the latest sessions to write here, newest first. It changes with
	// the entries, so that each write is made once. Leave it as it is.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	Writers []MemoryWriter `json:"writers,omitempty"`
}

// AgentMemoryList is a list of AgentMemories.
// +kubebuilder:object:root=true
type AgentMemoryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []AgentMemory `json:"items"`
}

// MemoryTarget says what an entry is about.
// +kubebuilder:validation:Enum=notes;user
type MemoryTarget string

// The values of MemoryTarget.
const (
	MemoryNotes MemoryTarget = "notes"
	MemoryUser  MemoryTarget = "user"
)

// MemoryEntry is one thing that is remembered. A person need give only target and content.
type MemoryEntry struct {
	// id identifies the write that made the entry. A webhook receives the same id.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	ID string `json:"id,omitempty"`

	// target is notes for what the agent has learned, or user for what it knows of the user.
	// +required
	Target MemoryTarget `json:"target"`

	// content is the text that the model is given.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=2048
	Content string `json:"content"`

	// origin is memory_tool for a call in a turn, or memory_flush for one in a flush.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Origin string `json:"origin,omitempty"`

	// context is what the model was doing: turn, or flush_memories.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Context string `json:"context,omitempty"`

	// session is the name of the session that wrote the entry.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Session string `json:"session,omitempty"`

	// time is when the entry was written.
	// +optional
	// ---
	// The format date-time lets through spellings that Go cannot decode, and one would stop the informer.
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	// +kubebuilder:validation:Type=string
	Time *metav1.Time `json:"time,omitempty"`
}

// MemoryWriter records how many of one session's writes have been applied.
type MemoryWriter struct {
	// sessionUID is the session's UID.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=63
	SessionUID types.UID `json:"sessionUID"`

	// sequence is the number of the journal event of its last write here.
	// +required
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740991
	Sequence int64 `json:"sequence"`

	// time is when that write was made.
	// +optional
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	// +kubebuilder:validation:Type=string
	Time *metav1.Time `json:"time,omitempty"`

	// refused lists the session's latest writes that were dropped because the memory was at its hard limit.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1024
	// +kubebuilder:validation:items:Minimum=0
	// +kubebuilder:validation:items:Maximum=9007199254740991
	Refused []int64 `json:"refused,omitempty"`
}
