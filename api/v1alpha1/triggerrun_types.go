package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// MaxManualPayloadBytes bounds the payload of a run that is started by hand.
const MaxManualPayloadBytes = 256 << 10

// AgentTriggerRun is one event of an AgentTrigger, and what came of it. Its name derives from the event, which is why
// an event that is delivered again runs once. The trigger program writes it. A person creates one to run a trigger now.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=agenttriggerruns,shortName=arun
// +kubebuilder:selectablefield:JSONPath=`.spec.trigger.name`
// +kubebuilder:printcolumn:name=Trigger,type=string,JSONPath=`.spec.trigger.name`
// +kubebuilder:printcolumn:name=Event,type=string,JSONPath=`.spec.event`
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.reason`
// +kubebuilder:printcolumn:name=Session,type=string,JSONPath=`.status.session`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type AgentTriggerRun struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec is the event.
	// +required
	Spec AgentTriggerRunSpec `json:"spec"`

	// status is how far the run has come. It is no subresource, so that one write can change both it and the spec.
	// +optional
	Status AgentTriggerRunStatus `json:"status,omitzero"`
}

// AgentTriggerRunList is a list of AgentTriggerRuns.
// +kubebuilder:object:root=true
type AgentTriggerRunList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []AgentTriggerRun `json:"items"`
}

// AgentTriggerRunSpec is an event. A person may set only trigger and manual.
type AgentTriggerRunSpec struct {
	// trigger is the AgentTrigger that the run belongs to.
	// +required
	Trigger TriggerRef `json:"trigger"`

	// manual asks for a run now. That takes the verb "run" on the trigger.
	// +optional
	Manual *ManualRun `json:"manual,omitempty"`

	// event describes what set the run off. For a trigger with an owner, it has none of the event's text.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Event string `json:"event,omitempty"`

	// receivedAt orders the runs that wait.
	// +optional
	ReceivedAt *metav1.MicroTime `json:"receivedAt,omitempty"`

	// work is the prompt and the subject, encrypted with the trigger program's key. It is removed when it is no longer needed.
	// +optional
	// +kubebuilder:validation:MaxLength=1048576
	Work []byte `json:"work,omitempty"`
}

// ManualRun is a person's request for a run.
type ManualRun struct {
	// by must be the user name of whoever creates the run.
	// +required
	By UserName `json:"by"`

	// payload is the JSON body of an event, for a trigger that has a webhook. Everyone who may read runs can read it.
	// +optional
	// +kubebuilder:validation:MaxLength=262144
	Payload string `json:"payload,omitempty"`
}

// AgentTriggerRunStatus is how far a run has come.
type AgentTriggerRunStatus struct {
	RunOutcome `json:",inline"`

	// sessionUID is stored before the turn is posted, so that the turn is never sent to a later session of the same name.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Type=string
	SessionUID types.UID `json:"sessionUID,omitempty"`

	// agent is the Agent that the session was given for this run. The turn is rejected if someone switches it meanwhile.
	// +optional
	Agent AgentName `json:"agent,omitempty"`

	// scheduledAt is the time of the schedule that the run is for.
	// +optional
	ScheduledAt *metav1.Time `json:"scheduledAt,omitempty"`

	// refused is true for the record of an event that was not accepted. It does not keep that event from running later.
	// +optional
	Refused bool `json:"refused,omitempty"`

	// replaced is true once a later run of the schedule has asked for this one's turn to be cancelled.
	// +optional
	Replaced bool `json:"replaced,omitempty"`

	// blockedSince is when the run's session stopped making progress. The run fails if that lasts.
	// +optional
	BlockedSince *metav1.Time `json:"blockedSince,omitempty"`

	// blockedAtSequence is the session's journalSequence at that time. A turn that goes on despite a stall is not given up.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740991
	BlockedAtSequence int64 `json:"blockedAtSequence,omitempty"`

	// notify is the state of the report to the trigger's spec.notify.
	// +optional
	Notify *ReportStatus `json:"notify,omitempty"`

	// comment is the state of the report to the run's issue or pull request.
	// +optional
	Comment *ReportStatus `json:"comment,omitempty"`
}

// ReportStatus is how far the report of a run has come.
type ReportStatus struct {
	// delivered is the phase that was last reported.
	// +optional
	Delivered RunPhase `json:"delivered,omitempty"`

	// attempts counts the failures in a row.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Attempts int32 `json:"attempts,omitempty"`

	// error is why the last attempt failed.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Error string `json:"error,omitempty"`

	// retryAt is the time of the next attempt.
	// +optional
	RetryAt *metav1.Time `json:"retryAt,omitempty"`

	// abandoned is true if there will be no further attempt.
	// +optional
	Abandoned bool `json:"abandoned,omitempty"`
}

// RunOutcome is a run's phase, and where its turn is.
type RunOutcome struct {
	// phase is Waiting, Starting or Running, and then Succeeded, Failed or Skipped.
	// +optional
	Phase RunPhase `json:"phase,omitempty"`

	// reason is why the run waits, failed or was skipped, as one word.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Reason string `json:"reason,omitempty"`

	// message explains the reason.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`

	// session is the name of the AgentSession that has the run's turn.
	// +optional
	Session ObjectName `json:"session,omitempty"`

	// turn is the name of that turn.
	// +optional
	Turn Name `json:"turn,omitempty"`

	// startedAt is when the run stopped waiting.
	// +optional
	StartedAt *metav1.Time `json:"startedAt,omitempty"`

	// finishedAt is when it ended.
	// +optional
	FinishedAt *metav1.Time `json:"finishedAt,omitempty"`
}

// RunPhase is how far a run has come.
// +kubebuilder:validation:Enum=Waiting;Starting;Running;Succeeded;Failed;Skipped
type RunPhase string

// The values of RunPhase.
const (
	RunWaiting   RunPhase = "Waiting"
	RunStarting  RunPhase = "Starting"
	RunRunning   RunPhase = "Running"
	RunSucceeded RunPhase = "Succeeded"
	RunFailed    RunPhase = "Failed"
	RunSkipped   RunPhase = "Skipped"
)

// Finished reports whether the phase is final.
func (p RunPhase) Finished() bool { return p == RunSucceeded || p == RunFailed || p == RunSkipped }

// RunSource is the kind of a trigger's source.
// +kubebuilder:validation:Enum=Schedule;Webhook;Forge
type RunSource string

// The values of RunSource.
const (
	SourceSchedule RunSource = "Schedule"
	SourceWebhook  RunSource = "Webhook"
	SourceForge    RunSource = "Forge"
)
