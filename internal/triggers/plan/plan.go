// Package plan makes the trigger program's decisions, as pure functions: which runs start, what a turn's state means for its
// run, what is reported, and what is deleted. No function changes its arguments.
package plan

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/event"
)

const (
	// MaxWaitingBytes bounds the work of a trigger's runs that have not started.
	MaxWaitingBytes = 32 << 20
	// Window is how long a finished run is kept, and so for how long its event runs once.
	Window = 7 * 24 * time.Hour
	// MaxRuns ends that window sooner for a trigger with more finished runs.
	MaxRuns = 10_000
	// MaxRefused bounds the records of events that were not accepted.
	MaxRefused = 100

	maxEventBytes   = 256
	maxReasonBytes  = 64
	maxMessageBytes = 1024
)

// These shorten the names of the kinds that every function here takes.
type (
	// Trigger is an AgentTrigger.
	Trigger = v1alpha1.AgentTrigger
	// Run is an AgentTriggerRun.
	Run = v1alpha1.AgentTriggerRun
	// Session is an AgentSession.
	Session = v1alpha1.AgentSession
)

// Work is what a run holds in encrypted form.
type Work struct {
	event.Work
	// Owner is the template's owner when the event came. Private text must not reach anyone else's session.
	Owner string `json:"owner,omitempty"`
}

// Observation is a trigger and all that belongs to it.
type Observation struct {
	Trigger *Trigger
	// Runs are in the order of Sort.
	Runs []*Run
	// Work has the work of each waiting run that could be decrypted, by the run's name. It lacks the prompt.
	Work map[string]Work
	// Sessions are those that the trigger provably made.
	Sessions []*Session
	// Key keeps a private session's name from confirming a guess of its subject.
	Key []byte
	Now time.Time
}

// Sort puts runs in the order of their arrival.
func Sort(runs []*Run) {
	slices.SortFunc(runs, func(a, b *Run) int { return cmp.Or(receivedAt(a).Compare(receivedAt(b)), cmp.Compare(a.Name, b.Name)) })
}

func receivedAt(run *Run) time.Time {
	if run.Spec.ReceivedAt == nil {
		return run.CreationTimestamp.Time
	}
	return run.Spec.ReceivedAt.Time
}

// Active reports whether a run counts against maxActive.
func Active(run *Run) bool {
	return run.Status.Phase == v1alpha1.RunStarting || run.Status.Phase == v1alpha1.RunRunning
}

// Full reports whether a trigger with these runs may accept no more.
func Full(runs []*Run, maxWaiting int) bool {
	count, size := 0, 0
	for _, run := range runs {
		if run.Status.Phase == v1alpha1.RunWaiting {
			count++
			size += len(run.Spec.Work)
		}
	}
	return count >= maxWaiting || size >= MaxWaitingBytes
}

// QueueFull is the cause for which an event is refused when Full is true.
var QueueFull = Cause{v1alpha1.ReasonQueueFull,
	"The event was refused, because too many runs are waiting. Raise spec.maxActive, or see why runs do not end."}

// Cause is a run's reason and message.
type Cause struct{ Reason, Message string }

func (c Cause) setOn(run *Run) {
	run.Status.Reason, run.Status.Message = clip.Head(c.Reason, maxReasonBytes), clip.Ellipsis(c.Message, maxMessageBytes)
}

// Receive returns the run, which may be empty, as a waiting one of the trigger. The summary is left out for a private
// trigger, unless it is a schedule's, which quotes nothing.
func Receive(trigger *Trigger, run *Run, summary string, now time.Time) *Run {
	run = run.DeepCopy()
	run.Namespace, run.Spec.Trigger = trigger.Namespace, refTo(trigger)
	metav1.SetMetaDataLabel(&run.ObjectMeta, v1alpha1.LabelTrigger, trigger.Name)
	run.OwnerReferences = OwnedBy(run.Spec.Trigger)
	private := trigger.Spec.Session.Owner != ""
	switch manual := run.Spec.Manual; {
	case manual != nil:
		summary, manual.Payload = "Started by "+manual.By, ""
	case private && trigger.Spec.Schedule == nil:
		summary = string(SourceOf(trigger))
	}
	run.Spec.Event, run.Spec.ReceivedAt = clip.Ellipsis(summary, maxEventBytes), new(metav1.NewMicroTime(now.Truncate(time.Microsecond)))
	run.Status = v1alpha1.AgentTriggerRunStatus{RunOutcome: v1alpha1.RunOutcome{Phase: v1alpha1.RunWaiting}}
	whyWaiting(trigger).setOn(run)
	return run
}

// Finish returns the run with its outcome.
func Finish(trigger *Trigger, run *Run, phase v1alpha1.RunPhase, cause Cause, now time.Time) *Run {
	run = run.DeepCopy()
	status := &run.Status
	status.Phase, status.FinishedAt, status.BlockedSince, status.BlockedAtSequence = phase, timeOf(now), nil, 0
	cause.setOn(run)
	if status.SessionUID == "" && phase != v1alpha1.RunSucceeded {
		status.Session, status.Turn = "", ""
	}
	if trigger.Spec.Notify != nil && !status.Refused {
		status.Notify = &v1alpha1.ReportStatus{}
	}
	if status.Comment == nil {
		run.Spec.Work = nil
	} else {
		// The outcome does not wait out the backoff of the report before it.
		status.Comment.Attempts, status.Comment.RetryAt = 0, nil
	}
	return run
}

// SourceOf returns the kind of a trigger's source.
func SourceOf(trigger *Trigger) v1alpha1.RunSource {
	switch {
	case trigger.Spec.Schedule != nil:
		return v1alpha1.SourceSchedule
	case trigger.Spec.Webhook != nil:
		return v1alpha1.SourceWebhook
	}
	return v1alpha1.SourceForge
}

// OwnedBy returns the owner references of a trigger's run or session.
func OwnedBy(trigger v1alpha1.TriggerRef) []metav1.OwnerReference {
	return []metav1.OwnerReference{{
		APIVersion: v1alpha1.GroupVersion.String(), Kind: "AgentTrigger", Name: trigger.Name, UID: trigger.UID, Controller: new(true),
	}}
}

func refTo(trigger *Trigger) v1alpha1.TriggerRef {
	return v1alpha1.TriggerRef{Name: trigger.Name, UID: trigger.UID}
}

// timeOf truncates as the API server does, so that a value compares equal with what was stored.
func timeOf(at time.Time) *metav1.Time { return new(metav1.NewTime(at.Truncate(time.Second))) }

// Earliest returns the first of the times that are not zero.
func Earliest(times ...time.Time) (first time.Time) {
	for _, at := range times {
		if first.IsZero() || !at.IsZero() && at.Before(first) {
			first = at
		}
	}
	return first
}
