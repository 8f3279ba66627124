package session

import (
	"cmp"
	"context"
	"time"

	"github.com/dustin/go-humanize"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/children"
	"parley.dev/parley/internal/manager/mover"
	"parley.dev/parley/internal/protocol/link"
)

const (
	// progressEvery is how often status shows how far a restore is.
	progressEvery = 2 * time.Second
	// outagePatience is how long the bucket or the pod may fail a wake before that is a stall.
	outagePatience = 10 * time.Second
)

func enter(session *v1alpha1.AgentSession, state v1alpha1.HibernationState, snapshot *v1alpha1.Snapshot, now time.Time) {
	session.Status.Hibernation = &v1alpha1.HibernationStatus{State: state, Since: *timeOf(now), Snapshot: snapshot}
}

func beginWaking(session *v1alpha1.AgentSession, snapshot *v1alpha1.Snapshot, now time.Time) {
	enter(session, v1alpha1.HibernationWaking, snapshot, now)
	session.Status.ClaimName = children.NextName(session)
}

// actInBucket is all that is done for a session that has no volume in use. It reports whether the session is such a one.
func (r *reconciler) actInBucket(ctx context.Context, seen observation, want plan, done *outcome) (bool, error) {
	session, status := done.session, &done.session.Status
	switch want.move {
	case release:
		r.keepRecord(ctx, done)
		return true, r.release(ctx, seen, want, done)
	case rest:
		r.keepRecord(ctx, done)
		return true, r.keepNetworkPolicies(ctx, want, done)
	case takeOver:
		r.takeOver(ctx, done)
		return true, r.keepNetworkPolicies(ctx, want, done)
	case wake:
		beginWaking(session, status.Snapshot(), seen.now)
	case abandonWake:
		enter(session, v1alpha1.HibernationReleasing, status.Snapshot(), seen.now)
		status.PodName = ""
	case adopt:
		r.adopt(ctx, seen, want, done)
	case restore:
		// A snapshot that is not there costs no volume.
		return seen.claim == nil && seen.pod == nil && !judgeWake(seen, r.mover.Check(ctx, session), done), nil
	default:
		return false, nil
	}
	return true, nil
}

func (r *reconciler) adopt(ctx context.Context, seen observation, want plan, done *outcome) {
	session, state := done.session, r.mover.Find(ctx, done.session)
	if !judgeWake(seen, state, done) {
		return
	}
	session.Status.JournalID, session.Status.JournalSequence = state.Manifest.JournalID, state.Manifest.JournalSeq
	if want.start {
		beginWaking(session, state.Manifest.Status(), seen.now)
	} else {
		enter(session, v1alpha1.HibernationHibernated, state.Manifest.Status(), seen.now)
	}
}

// restorePod takes the place of drivePod while a session wakes. The runner gets no link, and so does nothing, until status
// says that the volume has the session. Until then the pod and the volume can be given up at any moment.
func (r *reconciler) restorePod(ctx context.Context, seen observation, want plan, done *outcome) {
	key, pod := client.ObjectKeyFromObject(done.session), done.pod
	target, known := r.knocks.target(key, pod)
	if ended := children.Ended(pod); pod.DeletionTimestamp != nil || ended || want.removes() || !known {
		r.mover.Stop(key)
		left := seen.left(pod.CreationTimestamp.Time, failedPodPause)
		done.drained = want.removes() && pod.DeletionTimestamp == nil && (!ended || left <= 0)
		done.recheckIn(left)
		return
	}
	state := r.mover.Restore(ctx, done.session, target)
	if state.Done {
		log.FromContext(ctx).Info("restored", "snapshot", done.session.Status.Snapshot().ID)
		enter(done.session, v1alpha1.HibernationAwake, nil, seen.now)
		return
	}
	judgeWake(seen, state, done)
	done.recheckIn(progressEvery)
}

// judgeWake notes how a job of a wake is going, and reports whether it is done.
func judgeWake(seen observation, state mover.State, done *outcome) bool {
	problem := state.Problem
	passing := problem != nil && (problem.Reason == v1alpha1.ReasonBucketUnavailable || problem.Reason == v1alpha1.ReasonRunnerUnreachable)
	switch {
	case problem != nil && !passing:
		done.stalled(problem)
	case state.Moved > 0:
		done.restored = state.Moved
	case passing:
		done.stalledIn(seen.left(state.FailingSince, outagePatience), problem)
	}
	return state.Done
}

// restoring says how far a wake is.
func restoring(snapshot *v1alpha1.Snapshot, restored int64) *link.Problem {
	return link.Problemf(v1alpha1.ReasonRestoring, "Restoring the session from the bucket: %s of %s.",
		humanize.IBytes(uint64(restored)), humanize.IBytes(uint64(snapshot.Bytes)))
}

// discard follows keepClaim, so a snapshot that is retained goes only once the claim is. It waits for a runner that is coming
// to read the journal.
func (r *reconciler) discard(ctx context.Context, seen observation, want plan, done *outcome) {
	// Status alone does not prove that the volume has as much as a snapshot: a restored etcd may name a volume that is long gone.
	outdated := seen.stored.Status.JournalSequence - 1
	switch onVolume := cmp.Or(seen.report, &link.Observed{}).Journal; {
	case !seen.hasBucket:
		done.session.Status.Hibernation = nil
		return
	case onVolume != nil:
		outdated = onVolume.Seq
	case want.start || seen.pod != nil:
		return
	}
	switch state := r.mover.Discard(ctx, done.session, outdated); {
	case state.Done:
		done.session.Status.Hibernation = nil
	case want.saves:
		done.kept = state.Problem
	}
}
