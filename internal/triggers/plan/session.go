package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
)

const (
	defaultIdleTimeout = time.Minute
	defaultTTL         = 720 * time.Hour
	// keptCancels is how many cancels of ended turns stay in a spec, in case a post that timed out is still on its way.
	keptCancels = 8
)

// Made reports whether the trigger provably made the session. Admission lets only the trigger program set spec.trigger.
func Made(trigger *Trigger, session *Session) bool {
	return session.Spec.Trigger != nil && *session.Spec.Trigger == refTo(trigger)
}

func closed(session *Session) bool {
	return session.Spec.Closed || session.Status.Phase == v1alpha1.SessionClosed
}

func continuable(trigger *Trigger, session *Session) bool {
	return !closed(session) && session.DeletionTimestamp == nil && session.Spec.Owner == trigger.Spec.Session.Owner
}

// Divert returns the next state of a starting run that is not to use the session that it names, and otherwise nil.
// The session is nil if there is none.
func Divert(trigger *Trigger, run *Run, work Work, session *Session, now time.Time) *Run {
	onlyCloses := work.Prompt == ""
	switch {
	case run.Status.Replaced:
		return Finish(trigger, run, v1alpha1.RunSkipped, replaced, now)
	case work.Owner != "" && work.Owner != trigger.Spec.Session.Owner:
		return Finish(trigger, run, v1alpha1.RunSkipped, ownerChanged, now)
	case session == nil && (work.ContinueOnly || onlyCloses):
		cause := Cause{v1alpha1.ReasonNoSession, "The event only continues or closes a session, and its subject has none that is open."}
		return Finish(trigger, run, v1alpha1.RunSkipped, cause, now)
	case session == nil:
		return nil
	case !Made(trigger, session):
		message := fmt.Sprintf("Session %q was not made by this trigger, so it got no turn. Delete it.", session.Name)
		return Finish(trigger, run, v1alpha1.RunFailed, Cause{v1alpha1.ReasonNameConflict, message}, now)
	case onlyCloses || continuable(trigger, session):
		return nil
	}
	// The session has ended since Dispatch chose it. Nothing has been posted, so the run can have another.
	run = run.DeepCopy()
	run.Status.RunOutcome, run.Status.BlockedSince = v1alpha1.RunOutcome{Phase: v1alpha1.RunWaiting}, nil
	whyWaiting(trigger).setOn(run)
	return run
}

// ClosedSession returns the outcome of work that only closes a session.
func ClosedSession(trigger *Trigger, run *Run, now time.Time) *Run {
	run = Finish(trigger, run, v1alpha1.RunSucceeded, Cause{v1alpha1.ReasonClosed, "The event closed the session."}, now)
	run.Status.Turn = ""
	return run
}

// NewSession returns the session to create for a run.
func NewSession(trigger *Trigger, run *Run, work Work) *Session {
	template := trigger.Spec.Session.DeepCopy()
	return WithTemplate(trigger, work, &Session{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: trigger.Namespace, Name: run.Status.Session, OwnerReferences: OwnedBy(refTo(trigger)),
			Labels: map[string]string{v1alpha1.LabelTrigger: trigger.Name},
		},
		Spec: v1alpha1.AgentSessionSpec{
			Trigger: new(refTo(trigger)), Owner: template.Owner, Workspace: template.Workspace,
			Storage: v1alpha1.Storage{
				Size: template.Storage.Size, StorageClassName: template.Storage.StorageClassName, HibernateAfter: template.Storage.HibernateAfter,
			},
		},
	})
}

// WithTemplate returns the session with the template's changeable fields, and the work's revision.
func WithTemplate(trigger *Trigger, work Work, session *Session) *Session {
	session = session.DeepCopy()
	template, spec := trigger.Spec.Session.DeepCopy(), &session.Spec
	spec.AgentRef, spec.Providers, spec.SharedWith = template.AgentRef, template.Providers, template.SharedWith
	spec.Permissions, spec.Limits, spec.MemoryScope = template.Permissions, template.Limits, template.MemoryScope
	spec.StatusOutput = cmp.Or(template.StatusOutput, v1alpha1.StatusOutputInclude)
	spec.IdleTimeout = cmp.Or(template.IdleTimeout, &metav1.Duration{Duration: defaultIdleTimeout})
	spec.TTLAfterIdle = template.TTLAfterIdle
	if spec.TTLAfterIdle == nil && trigger.Spec.Schedule == nil {
		spec.TTLAfterIdle = &metav1.Duration{Duration: defaultTTL}
	}
	switch {
	case work.Revision != "":
		spec.Workspace.Revision = work.Revision
	case work.Thread == nil:
		// A comment on an issue leaves the session on the pull request that it has moved to.
		spec.Workspace.Revision = template.Workspace.Revision
	}
	return session
}

// Assign returns the run with the session that is to get its turn.
func Assign(run *Run, session *Session) *Run {
	run = run.DeepCopy()
	run.Status.SessionUID, run.Status.Agent, run.Status.BlockedSince = session.UID, session.Spec.AgentRef.Name, nil
	Cause{}.setOn(run)
	return run
}

// WithClose returns the session as a closed one.
func WithClose(session *Session) *Session {
	session = session.DeepCopy()
	session.Spec.Closed = true
	return session
}

// WithCancel returns the session with an entry that cancels the turn, whether or not that has been posted yet.
func WithCancel(trigger *Trigger, session *Session, turn string) *Session {
	if slices.ContainsFunc(session.Spec.Turns, func(entry v1alpha1.Turn) bool { return entry.Name == turn }) {
		return session
	}
	session = session.DeepCopy()
	author := v1alpha1.TriggerAuthor(trigger.Name)
	turns, spent := []v1alpha1.Turn{{Name: turn, Cancel: true, CancelledBy: author}}, 0
	for _, entry := range slices.Backward(session.Spec.Turns) {
		listed := session.Status.Turn(entry.Name)
		if entry.CancelledBy == author && (listed == nil || listed.Phase.Finished()) {
			spent++
			if spent > keptCancels {
				continue
			}
		}
		turns = append(turns, entry)
	}
	slices.Reverse(turns)
	session.Spec.Turns = turns
	return session
}
