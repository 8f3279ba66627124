package session

import (
	"k8s.io/apimachinery/pkg/api/meta"

	"parley.dev/parley/api/v1alpha1"
)

// noteSleep keeps status.asleepSince.
func (c *conclusion) noteSleep() {
	switch status := &c.session.Status; {
	case status.PodName != "":
		status.AsleepSince = nil
	case c.seen.stored.Status.PodName != "":
		status.AsleepSince = timeOf(c.seen.now)
	}
}

// explainWake makes a wake's progress the session's delay, unless its pod has more to say than that it is starting.
func (c *conclusion) explainWake() {
	if status := &c.session.Status; waking(status) && (c.delay == nil || c.delay.Reason == v1alpha1.ReasonStarting) {
		c.delay = restoring(status.Snapshot(), c.restored)
	}
}

func (c *conclusion) setHibernated() {
	status := &c.session.Status
	switch state := status.HibernationState(); {
	case state == v1alpha1.HibernationHibernated:
		c.set(v1alpha1.ConditionHibernated, yes(v1alpha1.ReasonHibernated, "The session is in the bucket, and has no claim."))
	case state == v1alpha1.HibernationReleasing:
		c.set(v1alpha1.ConditionHibernated, no(v1alpha1.ReasonSaving, "The session is in the bucket, and its claim is being deleted."))
	case c.plan.obstacle != nil:
		c.set(v1alpha1.ConditionHibernated, because(c.plan.obstacle))
	case c.kept != nil:
		c.set(v1alpha1.ConditionHibernated, because(c.kept))
	// A failure stays in view while the save is tried again.
	case c.plan.saves && saveFailed(c.lastKnown(v1alpha1.ConditionHibernated).reason):
		c.set(v1alpha1.ConditionHibernated, c.lastKnown(v1alpha1.ConditionHibernated))
	case state == v1alpha1.HibernationSaving:
		c.set(v1alpha1.ConditionHibernated, no(v1alpha1.ReasonSaving, "The session's volume is being copied to the bucket."))
	default:
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionHibernated)
	}
}

func saveFailed(reason string) bool {
	return reason == v1alpha1.ReasonSaveFailed || reason == v1alpha1.ReasonBucketUnavailable || reason == v1alpha1.ReasonFileNotCopyable
}
