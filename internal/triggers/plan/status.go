package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/clip"
)

const maxConditionBytes = 8192

// Status returns the trigger's status. The problem is what keeps it from being ready, and next is its schedule's next time.
func Status(seen Observation, problem *Cause, url string, next time.Time) v1alpha1.AgentTriggerStatus {
	before := seen.Trigger.Status.DeepCopy()
	status := v1alpha1.AgentTriggerStatus{
		ObservedGeneration: seen.Trigger.Generation, Source: SourceOf(seen.Trigger), Conditions: before.Conditions,
	}
	if seen.Trigger.Spec.Schedule == nil {
		status.URL = url
	}
	if !next.IsZero() {
		status.NextRunAt = timeOf(next)
	}
	for _, run := range slices.Backward(seen.Runs) {
		count(&status, run)
	}
	status.LastOutcome = cmp.Or(status.LastOutcome, before.LastOutcome)
	status.Runs, status.Skips = withDeleted(status.Runs, before.Runs, seen), withDeleted(status.Skips, before.Skips, seen)

	ready := Cause{v1alpha1.ReasonValid, "The trigger has all that it needs."}
	if seen.Trigger.Spec.Suspend {
		ready = Cause{v1alpha1.ReasonSuspended, "The trigger has all that it needs, and starts no run while spec.suspend is set."}
	}
	setCondition(&status, v1alpha1.ConditionReady, problem == nil, *cmp.Or(problem, &ready), seen.Now)
	if spec := seen.Trigger.Spec; spec.Notify == nil && spec.Forge == nil {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionReported)
	} else {
		failing, fine := failingReport(seen.Runs), Cause{v1alpha1.ReasonDelivered, "No report is failing."}
		setCondition(&status, v1alpha1.ConditionReported, failing == nil, *cmp.Or(failing, &fine), seen.Now)
	}
	return status
}

// count takes runs from the newest to the oldest.
func count(status *v1alpha1.AgentTriggerStatus, run *Run) {
	list := &status.Runs
	switch run.Status.Phase {
	case v1alpha1.RunStarting, v1alpha1.RunRunning:
		status.Active++
	case v1alpha1.RunSkipped:
		list = &status.Skips
	case v1alpha1.RunSucceeded, v1alpha1.RunFailed:
		if last := status.LastOutcome; last == nil || last.FinishedAt.Before(run.Status.FinishedAt) {
			status.LastOutcome = new(summaryOf(run))
		}
	default:
		status.Waiting++
	}
	if len(*list) < v1alpha1.MaxListedRuns {
		*list = append(*list, summaryOf(run))
	}
}

func summaryOf(run *Run) v1alpha1.RunSummary {
	return v1alpha1.RunSummary{Name: run.Name, Event: run.Spec.Event, ReceivedAt: timeOf(receivedAt(run)), RunOutcome: run.Status.RunOutcome}
}

// withDeleted keeps the outcomes of runs that have expired, so that a monthly schedule has a history.
func withDeleted(listed, before []v1alpha1.RunSummary, seen Observation) []v1alpha1.RunSummary {
	for _, summary := range before {
		if len(listed) < v1alpha1.MaxListedRuns && summary.Phase.Finished() &&
			!slices.ContainsFunc(seen.Runs, func(run *Run) bool { return run.Name == summary.Name }) {
			listed = append(listed, summary)
		}
	}
	return listed
}

// failingReport returns the newest report that is being retried, or that was abandoned and has no delivered one after it.
func failingReport(runs []*Run) *Cause {
	for _, recipient := range Recipients {
		recovered := false
		for _, run := range slices.Backward(runs) {
			switch report := recipient.Report(run); {
			case report == nil:
			case report.Error == "":
				recovered = recovered || report.Delivered != ""
			case !report.Abandoned:
				return &Cause{v1alpha1.ReasonReportFailed,
					fmt.Sprintf("The %s report of run %s failed, and will be sent again: %s", recipient, run.Name, report.Error)}
			case !recovered:
				return &Cause{v1alpha1.ReasonReportAbandoned,
					fmt.Sprintf("The %s report of run %s failed for a day, and is not sent again: %s", recipient, run.Name, report.Error)}
			}
		}
	}
	return nil
}

func setCondition(status *v1alpha1.AgentTriggerStatus, kind string, holds bool, cause Cause, now time.Time) {
	condition := metav1.Condition{
		Type: kind, Status: metav1.ConditionFalse, Reason: cause.Reason, Message: clip.Ellipsis(cause.Message, maxConditionBytes),
		ObservedGeneration: status.ObservedGeneration, LastTransitionTime: *timeOf(now),
	}
	if holds {
		condition.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&status.Conditions, condition)
}
