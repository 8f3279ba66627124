package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// MaxListedRuns bounds each list of runs in a trigger's status.
const MaxListedRuns = 20

// AgentTriggerStatus has a trigger's latest runs, and the next.
type AgentTriggerStatus struct {
	// observedGeneration is the generation of the spec that this status describes.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740991
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions has Ready. If that is false, its message says what to do, such as the command that grants a Secret.
	// A trigger with a forge or a notify also has Reported, which is false while a report fails.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=8
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// source is the kind of the trigger's source.
	// +optional
	Source RunSource `json:"source,omitempty"`

	// url is where a webhook's or a forge's events are to be sent.
	// +optional
	// +kubebuilder:validation:MaxLength=2304
	URL string `json:"url,omitempty"`

	// nextRunAt is a schedule's next time.
	// +optional
	NextRunAt *metav1.Time `json:"nextRunAt,omitempty"`

	// active is how many runs are at work.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	Active int32 `json:"active"`

	// waiting is how many runs have not started.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	Waiting int32 `json:"waiting"`

	// lastOutcome is the run that last succeeded or failed.
	// +optional
	LastOutcome *RunSummary `json:"lastOutcome,omitempty"`

	// runs are the latest that were not skipped, newest first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Runs []RunSummary `json:"runs,omitempty"`

	// skips are the latest events that did not run, newest first, each with its reason.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Skips []RunSummary `json:"skips,omitempty"`
}

// RunSummary repeats what an AgentTriggerRun says of itself.
type RunSummary struct {
	// name is the name of the AgentTriggerRun.
	// +required
	Name ObjectName `json:"name"`

	// event describes what set it off.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Event string `json:"event,omitempty"`

	// receivedAt is when it was stored.
	// +optional
	ReceivedAt *metav1.Time `json:"receivedAt,omitempty"`

	RunOutcome `json:",inline"`
}
