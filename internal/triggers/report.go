package triggers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/triggers/plan"
)

const (
	reportTimeout = 20 * time.Second
	// answerAttempts is how often a report waits for a session that does not give its answer. Then it goes without.
	answerAttempts = 6
)

// reportController sends each report until it is delivered. It records a delivery afterwards, so a crash repeats one.
type reportController struct{ *program }

func (c *reportController) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var wake time.Time
	for _, recipient := range plan.Recipients {
		at, err := c.attend(ctx, request.NamespacedName, recipient)
		if err != nil {
			return resultOf(wake, client.IgnoreNotFound(err))
		}
		wake = plan.Earliest(wake, at)
	}
	return resultOf(wake, nil)
}

// attend sends a report if one is due. If it is due later, attend returns that time.
func (c *reportController) attend(ctx context.Context, name types.NamespacedName, recipient plan.Recipient) (later time.Time, err error) {
	run, later, err := dueReport(ctx, c.client, name, recipient)
	if run == nil {
		return later, err
	}
	end, later := c.calls.begin(run, recipient)
	if end == nil {
		return later, nil
	}
	defer end()
	// The cache may not show the last attempt yet.
	if run, later, err = dueReport(ctx, c.live, name, recipient); run == nil {
		return later, err
	}
	trigger, err := c.triggerOfRun(ctx, run)
	if trigger == nil {
		return later, err
	}
	failure := c.send(ctx, trigger, run, recipient)
	if failure != nil {
		c.metrics.reportFailures.WithLabelValues(trigger.Namespace, trigger.Name).Inc()
		c.warn(trigger, nil, v1alpha1.ReasonReportFailed, fmt.Sprintf("The %s report of run %s failed: %v", recipient, run.Name, failure))
	}
	return later, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		latest := &plan.Run{}
		if err := c.live.Get(ctx, name, latest); err != nil || latest.UID != run.UID {
			return err
		}
		return c.client.Update(ctx, recipient.Reported(latest, run.Status.Phase, failure, time.Now()))
	})
}

// dueReport returns the run if its report is due. If that is due later, it returns the time instead.
func dueReport(
	ctx context.Context, reader client.Reader, name types.NamespacedName, recipient plan.Recipient,
) (_ *plan.Run, later time.Time, _ error) {
	run := &plan.Run{}
	if err := reader.Get(ctx, name, run); err != nil || !recipient.Pending(run) {
		return nil, later, err
	}
	if at := recipient.Report(run).RetryAt; at != nil && time.Now().Before(at.Time) {
		return nil, at.Time, nil
	}
	return run, later, nil
}

func (c *reportController) send(ctx context.Context, trigger *plan.Trigger, run *plan.Run, recipient plan.Recipient) error {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	if !recipient.WantedBy(trigger) {
		return nil
	}
	report := Report{Run: run, Private: trigger.Spec.Session.Owner != ""}
	if recipient == plan.ToForge {
		key, err := c.keys.current(ctx)
		if err != nil {
			return err
		}
		work, ok := key.open(run)
		if !ok {
			return errors.New(plan.Unreadable.Message)
		}
		report.Work = work.Work
	}
	if err := c.addAnswer(ctx, &report, recipient); err != nil && recipient.Report(run).Attempts < answerAttempts {
		return errors.New("the session did not give the turn's answer")
	}
	return c.reporters[recipient].Report(ctx, trigger, report)
}

// addAnswer asks the live API only for an answer that status does not hold, because that wakes a session which sleeps on its volume.
func (c *reportController) addAnswer(ctx context.Context, report *Report, recipient plan.Recipient) error {
	run, session := report.Run, &plan.Session{}
	if run.Status.SessionUID == "" || !run.Status.Phase.Finished() {
		return nil
	}
	err := c.live.Get(ctx, types.NamespacedName{Namespace: run.Namespace, Name: run.Status.Session}, session)
	if err != nil || session.UID != run.Status.SessionUID {
		return client.IgnoreNotFound(err)
	}
	report.Private = session.Private()
	turn := session.Status.Turn(run.Status.Turn)
	switch {
	case session.Private() && recipient == plan.ToNotify:
	case turn != nil && !turn.OutputTruncated && !session.Private() && session.Spec.StatusOutput != v1alpha1.StatusOutputOmit:
		report.Answer = turn.Output
	case run.Status.Phase == v1alpha1.RunSucceeded || turn != nil && turn.Phase.Finished() && turn.StartedAt != nil:
		result, err := c.result(ctx, run)
		if err != nil {
			return err
		}
		report.Answer = result.Output
	}
	return nil
}

// result reads a run's turn through the live API.
func (p *program) result(ctx context.Context, run *plan.Run) (*live.Turn, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	sessions, err := p.parley(run.Namespace)
	if err != nil {
		return nil, err
	}
	return sessions.Session(run.Status.Session).Turn(run.Status.Turn).Result(ctx)
}
