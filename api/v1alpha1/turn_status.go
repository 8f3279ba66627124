package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// TurnPhase is the stage that a turn has reached.
// +kubebuilder:validation:Enum=Queued;Running;AwaitingApproval;AwaitingCaller;Completed;Failed;Cancelled
type TurnPhase string

// The values of TurnPhase.
const (
	TurnQueued           TurnPhase = "Queued"
	TurnRunning          TurnPhase = "Running"
	TurnAwaitingApproval TurnPhase = "AwaitingApproval"
	TurnAwaitingCaller   TurnPhase = "AwaitingCaller"
	TurnCompleted        TurnPhase = "Completed"
	TurnFailed           TurnPhase = "Failed"
	TurnCancelled        TurnPhase = "Cancelled"
)

// Finished reports whether a turn in this phase has ended.
func (p TurnPhase) Finished() bool {
	return p == TurnCompleted || p == TurnFailed || p == TurnCancelled
}

// InProgress reports whether a turn in this phase has started, and has not ended.
func (p TurnPhase) InProgress() bool {
	return p == TurnRunning || p == TurnAwaitingApproval || p == TurnAwaitingCaller
}

// StopReason is why a turn ended. Only Done is a completed turn.
// +kubebuilder:validation:Enum=Done;MaxToolCalls;Timeout;Cancelled;RuntimeError;ProviderError;BreakerOpen;BudgetExceeded;OutputInvalid;Rejected;Repeating
type StopReason string

// The values of StopReason.
const (
	StopDone           StopReason = "Done"
	StopMaxToolCalls   StopReason = "MaxToolCalls"
	StopTimeout        StopReason = "Timeout"
	StopCancelled      StopReason = "Cancelled"
	StopRuntimeError   StopReason = "RuntimeError"
	StopProviderError  StopReason = "ProviderError"
	StopBreakerOpen    StopReason = "BreakerOpen"
	StopBudgetExceeded StopReason = "BudgetExceeded"
	StopOutputInvalid  StopReason = "OutputInvalid"
	StopRejected       StopReason = "Rejected"
	StopRepeating      StopReason = "Repeating"
)

// TurnStatus is the state of one turn.
type TurnStatus struct {
	// name is the turn's name.
	// +required
	Name Name `json:"name"`

	// promptDigest is the first 16 hex digits of the SHA-256 of the prompt that this entry answers,
	// with its outputSchema, its attachments and its modelSettings if it has any.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	PromptDigest string `json:"promptDigest,omitempty"`

	// by is the turn's author, if that is known.
	// +optional
	By UserName `json:"by,omitempty"`

	// posted is true for a turn that came through the live API, and so has no entry in the spec.
	// +optional
	Posted bool `json:"posted,omitempty"`

	// phase is the stage that the turn has reached.
	// +required
	Phase TurnPhase `json:"phase"`

	// callerDeadline is set in the phase AwaitingCaller, in which the turn's sender runs tools of its own. The turn ends
	// then, unless it has their results.
	// +optional
	CallerDeadline *metav1.Time `json:"callerDeadline,omitempty"`

	// joined is the turn that this steer became a part of. This entry ends with that one, and repeats its output.
	// The usage and the files are that turn's alone.
	// +optional
	Joined Name `json:"joined,omitempty"`

	// stopReason is why the turn ended.
	// +optional
	StopReason StopReason `json:"stopReason,omitempty"`

	// message gives the cause and the fix when the turn did not complete.
	// +optional
	// +kubebuilder:validation:MaxLength=8192
	Message string `json:"message,omitempty"`

	// warnings are what went wrong without ending the turn.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MaxLength=1024
	Warnings []string `json:"warnings,omitempty"`

	// messageTruncated is true when the message or the warnings were cut to keep status small.
	// +optional
	MessageTruncated bool `json:"messageTruncated,omitempty"`

	// agent is the Agent that ran the turn.
	// +optional
	Agent Name `json:"agent,omitempty"`

	// provider is the provider that the turn called last.
	// +optional
	Provider Name `json:"provider,omitempty"`

	// output is the answer, or what there was of it when the turn was stopped.
	// +optional
	// +kubebuilder:validation:MaxLength=16384
	Output string `json:"output,omitempty"`

	// structuredOutput is the object in the answer, for a turn that has an outputSchema.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	StructuredOutput *runtime.RawExtension `json:"structuredOutput,omitempty"`

	// outputTruncated is true when output was cut, or structuredOutput left out, to keep status small.
	// +optional
	OutputTruncated bool `json:"outputTruncated,omitempty"`

	// files is what the finished turn changed in the workspace. The live API has the diffs.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Files []FileChange `json:"files,omitempty"`

	// filesTruncated is true when the turn changed, or may have changed, files that are not listed.
	// +optional
	FilesTruncated bool `json:"filesTruncated,omitempty"`

	// usage is what the turn has spent.
	// +optional
	Usage *Usage `json:"usage,omitempty"`

	// startedAt is when the turn began to run.
	// +optional
	StartedAt *metav1.Time `json:"startedAt,omitempty"`

	// finishedAt is when the turn ended.
	// +optional
	FinishedAt *metav1.Time `json:"finishedAt,omitempty"`
}
