package session

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/children"
)

// protectionLinger spares the API server two patches of the pod for each of several quick turns.
const protectionLinger = 5 * time.Second

// disposableRest is how long a disposable session outlasts its pod, which flushes the memory as it goes.
const disposableRest = 5 * time.Minute

// deadline is a time at which a plan changes, although no object does. The zero value is none.
type deadline struct{ time.Time }

func (d deadline) passed(now time.Time) bool { return !d.IsZero() && !now.Before(d.Time) }
func (d deadline) ahead(now time.Time) bool  { return d.After(now) }

type deadlines struct {
	// idle ends the pod, and expiry the session.
	idle, expiry deadline
	// protection is when a pod that has run a turn stops asking autoscalers to keep it.
	protection deadline
	// closing is when a close stops waiting for the pod.
	closing deadline
	// marks are when the live API's requests for a pod run out.
	marks
	// decisions are those of the calls that await approval.
	decisions []deadline
	// caller ends a turn that waits for its caller's results.
	caller deadline
	// hibernation moves a session to the bucket, and wake ends a wake that has stalled and that nobody waits for.
	hibernation, wake deadline
}

func deadlinesOf(seen observation) (due deadlines) {
	session := seen.session
	if pod := seen.pod; pod != nil {
		due.idle.Time = idleSince(seen, pod).Add(session.Spec.IdleTimeout.Duration)
		if last := session.Status.LastActivityAt; last != nil && children.Protected(pod) {
			due.protection.Time = last.Add(protectionLinger)
		}
		if session.Spec.Closed {
			due.closing = closingDeadline(pod)
		}
	}
	if session.Spec.TTLAfterIdle != nil {
		due.expiry.Time = idleSince(seen, nil).Add(ttlOf(session, seen.claim))
	}
	due.marks, due.caller = marksOf(session, seen.claim), callerDeadline(&session.Status)
	due.hibernation, due.wake = hibernationDeadline(seen), wakeDeadline(&session.Status)
	for _, call := range session.Status.PendingApprovals {
		due.decisions = append(due.decisions, deadline{call.Deadline.Time})
	}
	return due
}

// ttlOf is for a session that has a ttlAfterIdle. A shell or a copy leaves its mark on the claim, and may have left files.
// A claim that was restored lacks the marks of the one before it.
func ttlOf(session *v1alpha1.AgentSession, claim *corev1.PersistentVolumeClaim) time.Duration {
	ttl := session.Spec.TTLAfterIdle.Duration
	if !session.Disposable() || claim == nil || !markOf(claim, children.AnnotationTransferUntil).IsZero() ||
		metav1.HasAnnotation(claim.ObjectMeta, children.AnnotationRestored) {
		return ttl
	}
	return min(ttl, session.Spec.IdleTimeout.Duration+disposableRest)
}

func (due deadlines) all() []deadline {
	single := []deadline{
		due.idle, due.expiry, due.protection, due.closing, due.read, due.transfer, due.post, due.caller, due.hibernation, due.wake,
	}
	return append(single, due.decisions...)
}

// idleSince is the latest of the session's creation, its last turn and, if given, its pod's creation.
// The API stores whole seconds, so it rounds up: a timeout must never come early.
func idleSince(seen observation, pod *corev1.Pod) time.Time {
	session := seen.session
	times := []time.Time{session.CreationTimestamp.Time, startedEmpty(seen)}
	if last := session.Status.LastActivityAt; last != nil {
		times = append(times, last.Time)
	}
	if pod != nil {
		times = append(times, pod.CreationTimestamp.Time)
	}
	return slices.MaxFunc(times, time.Time.Compare).Add(time.Second)
}

// startedEmpty returns when a session that has had no turn became able to take one, or else the zero time. A first turn that
// is posted shows in no resource until then, so a slow start must not count as idle time.
func startedEmpty(seen observation) time.Time {
	status := &seen.session.Status
	switch {
	case status.JournalID == "" || status.TurnCount > 0:
	case seen.stored.Status.JournalID == "":
		return seen.now.Truncate(time.Second)
	case meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionIdle):
		return meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionIdle).LastTransitionTime.Time
	}
	return time.Time{}
}
