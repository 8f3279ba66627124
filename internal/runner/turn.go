package runner

import (
	"context"
	"errors"
	"sync"
	"time"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/harness"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/tools/tool"
)

// errUntouched is the outcome of a turn that is left as it was found, for the next pod to end.
var errUntouched = errors.New("the turn is as it was")

// activeTurn is the turn that is running in this process.
type activeTurn struct {
	name  string
	stop  context.CancelCauseFunc
	pause func()
	// Once the task has ended, its error is what the harness returned, and report is what the turn changed.
	task    *task
	report  changeReport
	granted conversation.Limits
	// origin is when the turn would have started had it never been interrupted.
	origin time.Time
	// waitingSince is zero unless a CLI is kept running for a decision or for the caller's results.
	waitingSince time.Time
	timer        *time.Timer
}

// limit sets the turn's timeout, which a session may change as the turn runs. Zero sets none.
func (a *activeTurn) limit(timeout time.Duration) {
	if a.timer != nil {
		a.timer.Stop()
	}
	if timeout == 0 {
		return
	}
	expire := func() {
		a.stop(conversation.Stop(conversation.Timeout,
			"The turn ran for its limit of %s. Send a new turn to go on, or raise limits.turn.timeout.", timeout))
	}
	if left := timeout - time.Since(a.origin); left > 0 {
		a.timer = time.AfterFunc(left, expire)
	} else {
		expire()
	}
}

// advance takes the desired binding, and starts or resumes the turn at the head of the queue.
func (r *Runner) advance(desired *link.Desired) error {
	for r.active == nil && !r.tasks.shuttingDown() {
		var head *journal.Turn
		r.journal.View(func(state *journal.State) {
			if len(state.Queue) > 0 {
				head = state.Queue[0]
			}
		})
		if desired.Binding == nil {
			r.closeNetwork()
		}
		if !mayProceed(head, desired) {
			return nil
		}
		if ready, err := r.bind(desired); !ready || head == nil || head.Waits() {
			return err
		}
		if stop := crashedOut(head); stop != nil && ranTools(head) {
			r.finishStopped(head.Name, stop)
			return nil
		}
		checked, faulty := r.checkOutputSchema(head)
		if !checked {
			return nil
		}
		err := r.journal.Update(func(state *journal.State) []journal.Event {
			if faulty != nil {
				return finishing(state, head, faulty, desired)
			}
			return beginning(state, head, desired, time.Now())
		})
		if err != nil {
			return err
		}
		if !head.Finished() {
			r.launch(head, desired)
		} else if err := r.takeInbox(desired); err != nil {
			return err
		}
	}
	return nil
}

// mayProceed reports whether the desired binding may be taken now. A turn that has started goes on
// only with the agent that it started on.
func mayProceed(head *journal.Turn, desired *link.Desired) bool {
	switch {
	case desired.Binding == nil:
		return false
	case head != nil && desired.Generation < head.PostedAt:
		// A manager whose cache is behind may name an agent that the turn's author had already left.
		return false
	case head != nil && head.Started():
		return head.Agent == desired.Binding.Identity.Agent && (desired.Mode == link.Run || desired.Mode == link.Finish)
	}
	return desired.Mode == link.Run
}

func (r *Runner) launch(turn *journal.Turn, desired *link.Desired) {
	granted := r.binding.Limits
	turnCtx, stop := context.WithCancelCause(context.Background())
	pausing := make(chan struct{})
	active := &activeTurn{
		name: turn.Name, stop: stop, pause: sync.OnceFunc(func() { close(pausing) }), origin: time.Now().Add(-turn.Ran), granted: granted,
	}
	active.limit(granted.Meet(desired.Limits).Timeout)
	r.active, r.binding.flushLost = active, false
	r.beginSpending()

	bound, policy := r.binding, r.binding.Policy
	work := harness.Turn{
		Name: turn.Name, Journal: r.journal, Pausing: pausing, ApprovalTimeout: r.binding.ApprovalTimeout, BeforeTool: r.baseline(turn.Name),
		CallerTimeout: r.binding.CallerTimeout,
		Limits: func() conversation.Limits {
			current, _ := r.Desired.Get()
			return granted.Meet(current.Limits)
		},
		Gate: func() tool.Gate {
			current, _ := r.Desired.Get()
			return tool.Gate{Agent: policy, Session: current.Permissions}
		},
	}
	active.task = r.tasks.start(func(ctx context.Context) error {
		// The end of the runner is a pause, not a cancellation.
		defer context.AfterFunc(ctx, func() { stop(harness.ErrPaused) })()
		defer stop(nil)
		outcome := r.follow(turnCtx, bound, work)
		if outcome == nil {
			outcome = recoverPublications(turnCtx, bound, work)
		}
		if outcome == nil {
			outcome = bound.harness.Run(turnCtx, work)
		}
		if errors.Is(outcome, harness.ErrPaused) || errors.Is(outcome, harness.ErrParked) {
			return outcome
		}
		active.report = r.scan(ctx, active.name)
		if active.report.err != nil && ctx.Err() != nil {
			// The next pod comes to the same end from the journal, and has a sandbox to ask.
			return harness.ErrPaused
		}
		return outcome
	})
}

// finishStopped ends a turn that ran tools and is not running now. It is active while its changes are listed.
func (r *Runner) finishStopped(name string, stop *conversation.StopError) {
	active := &activeTurn{name: name, stop: func(error) {}, pause: func() {}}
	r.active = active
	active.task = r.tasks.start(func(ctx context.Context) error {
		active.report = r.scan(ctx, name)
		if active.report.err != nil && ctx.Err() != nil {
			return errUntouched
		}
		return stop
	})
}

// collect records how the running turn ended, if it has. Until that is committed it stays active.
func (r *Runner) collect(desired *link.Desired) error {
	if r.active == nil || !r.active.task.ended() {
		return nil
	}
	r.active.limit(0)
	name, outcome, full := r.active.name, r.active.task.err, r.journal.FullVolume()
	if errors.Is(outcome, harness.ErrParked) || errors.Is(outcome, errUntouched) {
		r.active = nil
		return nil
	}
	stop, known := errors.AsType[*conversation.StopError](outcome)
	switch {
	case outcome == nil:
		stop = &conversation.StopError{Reason: conversation.Done}
	case errors.Is(outcome, journal.ErrVolumeFull) && full != nil:
		stop = conversation.Stop(conversation.RuntimeError, "The journal has no more room for this turn. %s", link.VolumeFullAdvice(*full))
	case !known:
		stop = conversation.Stop(conversation.RuntimeError, "The turn could not go on: %v.", outcome)
	}
	paused := errors.Is(outcome, harness.ErrPaused)
	record := func(state *journal.State) (events []journal.Event) {
		if paused {
			return journal.For(name, &journal.TurnPaused{})
		}
		if full != nil {
			events = journal.For(name, &journal.Warning{Message: link.VolumeFullAdvice(*full)})
		}
		events = append(events, journal.For(name, r.active.report.bodies()...)...)
		return append(events, finishing(state, state.Turn(name), stop, desired)...)
	}
	// The journal's reserve is for cleaning up, and diffs would use it up.
	if full != nil {
		r.active.report.dropDiffs()
	}
	if err := r.journal.Update(record); err != nil {
		return err
	}
	r.active = nil
	return nil
}
