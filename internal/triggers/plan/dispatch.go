package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"parley.dev/parley/api/v1alpha1"
)

// maxHold is how long an event that its source has not resolved holds up later ones.
const maxHold = 10 * time.Minute

// Unreadable is the cause for a run whose work cannot be decrypted.
var Unreadable = Cause{v1alpha1.ReasonWorkUnreadable,
	"The event cannot be decrypted, because the trigger program's key has been replaced. Delete this run, and send the event again."}

var ownerChanged = Cause{v1alpha1.ReasonOwnerChanged, "The event is private to an earlier spec.session.owner, so it did not run."}

func whyWaiting(trigger *Trigger) Cause {
	if trigger.Spec.Suspend {
		return Cause{v1alpha1.ReasonSuspended, "The trigger is suspended. The run starts when spec.suspend is unset."}
	}
	return Cause{v1alpha1.ReasonQueued, "The run starts in its order, when its session is free and fewer than spec.maxActive are at work."}
}

// Dispatch returns the runs to write, in order, and when to decide again if nothing changes.
func Dispatch(seen Observation) (changed []*Run, wake time.Time) {
	d := dispatcher{Observation: seen, busy: map[string]bool{}, latestOfBurst: map[string]*Run{}}
	var waiting []*Run
	for _, run := range seen.Runs {
		switch {
		case Active(run):
			d.active = append(d.active, run)
			d.busy[run.Status.Session] = true
		case run.Status.Phase == v1alpha1.RunWaiting:
			waiting = append(waiting, run)
			d.latestOfBurst[seen.Work[run.Name].Burst] = run
		}
		if run.Status.ScheduledAt != nil && !run.Status.Phase.Finished() {
			d.latestScheduled = run
		}
	}
	for _, run := range waiting {
		if next := d.decide(run); next != nil {
			d.changed = append(d.changed, next)
		}
	}
	return d.changed, d.wake
}

type dispatcher struct {
	Observation
	// active includes the runs that this pass starts.
	active []*Run
	// busy has the sessions with a run that is active, or that is ahead in the queue.
	busy            map[string]bool
	queued          int
	held            bool
	latestOfBurst   map[string]*Run
	latestScheduled *Run

	changed []*Run
	wake    time.Time
}

// decide returns nil for a run that stays as it is.
func (d *dispatcher) decide(run *Run) *Run {
	work, readable := d.Work[run.Name]
	if !readable {
		return Finish(d.Trigger, run, v1alpha1.RunFailed, Unreadable, d.Now)
	}
	if cause := d.whySkipped(run, work); cause != nil {
		return Finish(d.Trigger, run, v1alpha1.RunSkipped, *cause, d.Now)
	}
	if len(work.Unresolved) > 0 {
		// Its session is not known yet, so it keeps its place ahead of all later runs, for a while.
		if until := receivedAt(run).Add(maxHold); until.After(d.Now) {
			d.held, d.wake = true, Earliest(d.wake, until)
		}
		return nil
	}
	session := d.sessionFor(run, work)
	free := !d.held && !d.Trigger.Spec.Suspend && !d.busy[session] && len(d.active) < int(d.Trigger.Spec.MaxActive)
	d.busy[session] = true
	if settled := receivedAt(run).Add(work.Settle); work.Settle > 0 && settled.After(d.Now) {
		free, d.wake = false, Earliest(d.wake, settled)
	}
	if d.scheduled(run) && d.overlaps() {
		free = false
		d.replaceActive()
	}
	if free {
		return d.start(run, session)
	}
	d.queued++
	if cause := whyWaiting(d.Trigger); cause.Reason != run.Status.Reason {
		run = run.DeepCopy()
		cause.setOn(run)
		return run
	}
	return nil
}

func (d *dispatcher) scheduled(run *Run) bool {
	return run.Status.ScheduledAt != nil && d.Trigger.Spec.Schedule != nil
}

func (d *dispatcher) overlaps() bool { return len(d.active)+d.queued > 0 }

func (d *dispatcher) whySkipped(run *Run, work Work) *Cause {
	switch latest := d.latestOfBurst[work.Burst]; {
	case work.Owner != "" && work.Owner != d.Trigger.Spec.Session.Owner:
		return &ownerChanged
	case work.Burst != "" && latest != run:
		return &Cause{v1alpha1.ReasonSuperseded, fmt.Sprintf("Run %s is for a later event, and takes its place.", latest.Name)}
	case !d.scheduled(run):
		return nil
	}
	schedule := d.Trigger.Spec.Schedule
	deadline := run.Status.ScheduledAt.Add(catchUpDeadline(schedule))
	switch {
	case d.Now.After(deadline):
		return &Cause{v1alpha1.ReasonMissed, "The run could not start within spec.schedule.catchUpDeadline."}
	case schedule.Overlap == v1alpha1.OverlapSkip && d.overlaps():
		return &Cause{v1alpha1.ReasonOverlap, "An earlier run was unfinished, and spec.schedule.overlap is Skip."}
	case schedule.Overlap == v1alpha1.OverlapReplace && d.latestScheduled != run:
		return &replaced
	}
	d.wake = Earliest(d.wake, deadline.Add(time.Second))
	return nil
}

func (d *dispatcher) replaceActive() {
	if d.Trigger.Spec.Schedule.Overlap != v1alpha1.OverlapReplace || d.Trigger.Spec.Suspend {
		return
	}
	for _, run := range d.active {
		// A run that this pass starts is replaced by the next pass.
		if !run.Status.Replaced && !slices.Contains(d.changed, run) {
			run = run.DeepCopy()
			run.Status.Replaced = true
			d.changed = append(d.changed, run)
		}
	}
}

func (d *dispatcher) start(run *Run, session string) *Run {
	run = run.DeepCopy()
	run.Status.RunOutcome = v1alpha1.RunOutcome{Phase: v1alpha1.RunStarting, Session: session, Turn: turnName(run), StartedAt: timeOf(d.Now)}
	d.active = append(d.active, run)
	return run
}

// sessionFor returns the name of the session that the work would go to now. It need not exist.
func (d *dispatcher) sessionFor(run *Run, work Work) string {
	if work.Thread != nil && work.Thread.PullRequest {
		for _, session := range d.Sessions {
			workspace := session.Status.Workspace
			if continuable(d.Trigger, session) && workspace != nil && slices.Contains(workspace.PullRequests, work.Thread.Number) {
				return session.Name
			}
		}
	}
	if work.Subject == "" {
		return singleSessionName(d.Trigger, run)
	}
	first := subjectSessionName(d.Trigger, work.Subject, d.Key)
	// An active run may be about to create the subject's session.
	for _, active := range d.active {
		if strings.HasPrefix(active.Status.Session, first) {
			return active.Status.Session
		}
	}
	taken := map[string]bool{}
	for _, session := range d.Sessions {
		if !strings.HasPrefix(session.Name, first) {
			continue
		}
		if continuable(d.Trigger, session) {
			return session.Name
		}
		taken[session.Name] = true
	}
	name := first
	for n := 2; taken[name]; n++ {
		name = fmt.Sprintf("%s-%d", first, n)
	}
	return name
}
