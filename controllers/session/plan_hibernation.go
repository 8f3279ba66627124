package session

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/children"
	"parley.dev/parley/internal/protocol/link"
)

const (
	defaultHibernateAfter = 24 * time.Hour
	// wakePatience is how long a wake that has stalled goes on for a reader, who leaves no mark until there is a claim.
	wakePatience = time.Minute
)

// move is the next step on a session's way to the bucket and back. The zero value is none.
//
// A status write ends each step, and the next begins only from the stored status. So at any moment either the volume or the
// snapshot has the session, status says which, and only the other is ever deleted.
type move int

const (
	// prepare leads to Saving, once there is a slot and the bucket takes writes.
	prepare move = iota + 1
	// save leads to Releasing, and abandonSave to Awake.
	save
	abandonSave
	// release deletes the claim, and leads to Hibernated.
	release
	// rest keeps the bucket's record of the session up to date.
	rest
	// takeOver copies a snapshot that was adopted, or came with a restored status, to the session's own folder.
	takeOver
	// wake leads to Waking.
	wake
	// adopt finds the existingSnapshot, and leads to Waking, or to Hibernated if no pod is wanted.
	adopt
	// restore leads to Awake, and abandonWake to Releasing.
	restore
	abandonWake
	// discard clears the bucket, and ends the hibernation.
	discard
)

// hibernationPlan is what should become of a session's volume.
type hibernationPlan struct {
	move move
	// saves is true while the session is due for the bucket, and nothing about it stands in the way.
	saves bool
	// obstacle is what does, or nil.
	obstacle *link.Problem
}

func planHibernation(seen observation, p plan, due deadlines) hibernationPlan {
	session := seen.session
	state, unwanted := session.Status.HibernationState(), p.stop && !p.hold || seen.pod == nil && !p.start
	switch {
	case state == v1alpha1.HibernationReleasing:
		return hibernationPlan{move: release}
	case state == v1alpha1.HibernationHibernated && p.start:
		return hibernationPlan{move: wake}
	case state == v1alpha1.HibernationHibernated && seen.hasBucket && session.Status.Snapshot().Session != session.UID:
		return hibernationPlan{move: takeOver, saves: true}
	case state == v1alpha1.HibernationHibernated:
		return hibernationPlan{move: rest}
	case state == v1alpha1.HibernationWaking && (unwanted || resized(seen, p) || stranded(seen)):
		return hibernationPlan{move: abandonWake}
	case state == v1alpha1.HibernationWaking:
		return hibernationPlan{move: restore}
	case session.Spec.Storage.ExistingSnapshot != "" && session.Status.JournalID == "":
		return hibernationPlan{move: adopt}
	}

	var h hibernationPlan
	asleep := seen.pod == nil && !p.start && !p.blocked && seen.claim != nil && seen.claim.Status.Phase == corev1.ClaimBound
	if !seen.hasBucket && session.Spec.Storage.HibernateAfter != nil {
		h.obstacle = link.Problemf(v1alpha1.ReasonNoBucket, "The session keeps its claim, because the manager has no -snapshot-url.")
	} else if asleep && due.hibernation.passed(seen.now) {
		h.obstacle = obstacleOf(seen, p)
		h.saves = h.obstacle == nil
	}
	switch {
	// An earlier manager's save is not taken up, so that what it wrote is discarded.
	case state == v1alpha1.HibernationSaving && h.saves && seen.hasSlot:
		h.move = save
	case state == v1alpha1.HibernationSaving:
		h.move = abandonSave
	case state == v1alpha1.HibernationAwake:
		h.move = discard
	case h.saves:
		h.move = prepare
	}
	return h
}

// resized reports whether a volume that is being restored was made for another size than the spec now asks for.
// It has nothing yet, so a new one serves, whether or not its class can expand it.
func resized(seen observation, p plan) bool {
	return seen.claim != nil && p.asked != nil &&
		seen.claim.Annotations[children.AnnotationAsked] != children.Claim(seen.session).Annotations[children.AnnotationAsked]
}

// stranded reports whether a wake's pod is on a node that has died. A new volume can be anywhere.
func stranded(seen observation) bool {
	pod := seen.pod
	stuck := pod != nil && pod.DeletionTimestamp != nil && seen.left(pod.DeletionTimestamp.Time, terminationPatience) <= 0
	return stuck || pod != nil && children.NodeDown(pod)
}

func obstacleOf(seen observation, p plan) *link.Problem {
	session, status := seen.session, &seen.session.Status
	open := status.Phase != v1alpha1.SessionClosed
	switch last := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionHibernated); {
	case session.Spec.Storage.ExistingClaimName != "":
		return link.Problemf(v1alpha1.ReasonAdoptedClaim,
			"The session keeps its claim, because it adopted that through storage.existingClaimName. A fork of it can hibernate.")
	case open && (unfinished(status) || forJournal(session)):
		return link.Problemf(v1alpha1.ReasonUnfinishedTurn, "The session keeps its claim until its turns have finished, or are cancelled.")
	case open && (len(p.undelivered) > 0 || memoryOf(status).PendingWrites > 0):
		return link.Problemf(v1alpha1.ReasonUndeliveredWrites,
			"The session keeps its claim until its memory writes have been delivered, which takes its pod: resume it.")
	// The file cannot change while the session sleeps.
	case last != nil && last.Reason == v1alpha1.ReasonFileNotCopyable:
		return &link.Problem{Reason: last.Reason, Message: last.Message}
	}
	return nil
}

// hibernationDeadline is zero unless a session sleeps on its volume, and there is a bucket.
func hibernationDeadline(seen observation) deadline {
	session, status := seen.session, &seen.session.Status
	if !seen.hasBucket || ephemeral(session) || status.JournalID == "" || status.PodName != "" || status.Snapshot() != nil {
		return deadline{}
	}
	after, since := defaultHibernateAfter, idleSince(seen, nil)
	if asked := session.Spec.Storage.HibernateAfter; asked != nil {
		after = asked.Duration
	} else if session.OneShot() {
		after = 0
	}
	if status.AsleepSince != nil {
		// The API stores whole seconds, and the session must not go early.
		since = status.AsleepSince.Add(min(after, time.Second))
	}
	return deadline{since.Add(after)}
}

// wakeDeadline is zero unless a session is waking.
func wakeDeadline(status *v1alpha1.AgentSessionStatus) deadline {
	if !waking(status) {
		return deadline{}
	}
	return deadline{status.Hibernation.Since.Add(wakePatience)}
}

// wakeGoesOn reports whether a wake needs its pod whether or not anyone still waits. A reader may give up on a long
// restore and come back.
func wakeGoesOn(seen observation, due deadlines) bool {
	return waking(&seen.session.Status) && (due.wake.ahead(seen.now) || stallOf(&seen.stored.Status) == nil)
}
