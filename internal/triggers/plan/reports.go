package plan

import (
	"cmp"
	"time"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/clip"
)

const (
	maxReportPause = 10 * time.Minute
	// A report is abandoned only when both have been reached, so that an outage of the program does not use up its attempts.
	reportPatience    = 24 * time.Hour
	minReportAttempts = 12
)

// Recipient is who gets a report.
type Recipient string

// The values of Recipient.
const (
	ToNotify Recipient = "notify"
	ToForge  Recipient = "forge"
)

// Recipients lists them all.
var Recipients = []Recipient{ToForge, ToNotify}

// Report returns the state of a run's report, or nil if it has none for that recipient.
func (r Recipient) Report(run *Run) *v1alpha1.ReportStatus {
	if r == ToForge {
		return run.Status.Comment
	}
	return run.Status.Notify
}

// WantedBy reports whether the trigger still has the recipient.
func (r Recipient) WantedBy(trigger *Trigger) bool {
	if r == ToForge {
		return trigger.Spec.Forge != nil
	}
	return trigger.Spec.Notify != nil
}

// Pending reports whether the recipient has yet to hear of the run's phase.
func (r Recipient) Pending(run *Run) bool {
	report, phase := r.Report(run), run.Status.Phase
	return report != nil && !report.Abandoned && report.Delivered != phase && (phase.Finished() || phase == v1alpha1.RunRunning)
}

// Reported returns the run after an attempt to report a phase, which need not be its phase any more.
func (r Recipient) Reported(run *Run, phase v1alpha1.RunPhase, failure error, now time.Time) *Run {
	run = run.DeepCopy()
	report := r.Report(run)
	if failure == nil {
		*report = v1alpha1.ReportStatus{Delivered: phase}
	} else {
		pause := min(time.Second<<min(report.Attempts, minReportAttempts), maxReportPause)
		report.Attempts++
		report.Error = clip.Ellipsis(cmp.Or(failure.Error(), "The report failed."), maxMessageBytes)
		report.RetryAt = timeOf(now.Add(pause + time.Second))
		if ended := run.Status.FinishedAt; ended != nil && now.Sub(ended.Time) >= reportPatience && report.Attempts >= minReportAttempts {
			report.Abandoned, report.RetryAt = true, nil
		}
	}
	if run.Status.Phase.Finished() && !ToForge.Pending(run) {
		run.Spec.Work = nil
	}
	return run
}

// Done reports whether nothing more will happen to a run.
func Done(run *Run) bool {
	return run.Status.Phase.Finished() && !ToForge.Pending(run) && !ToNotify.Pending(run)
}
