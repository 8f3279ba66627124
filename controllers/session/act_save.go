package session

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/children"
	"parley.dev/parley/internal/manager/mover"
	"parley.dev/parley/internal/protocol/link"
)

// This file has the moves that take a session to the bucket, and act_wake.go those that bring it back.

// refusalPatience is how long the API server may fail to make a packer before other sessions get the slot.
const refusalPatience = time.Minute

// actOnVolume makes the moves that go on beside a session's use of its volume.
func (r *reconciler) actOnVolume(ctx context.Context, seen observation, want plan, done *outcome) error {
	key := client.ObjectKeyFromObject(done.session)
	switch m := want.move; {
	case m == restore:
	case m == abandonSave || m == save:
		// A save gets here only if the claim has proved not to be the session's.
		r.mover.LeaveSlot(key)
		r.mover.Stop(key)
		enter(done.session, v1alpha1.HibernationAwake, nil, seen.now)
	case done.blocked:
		r.mover.LeaveSlot(key)
		r.mover.Stop(key)
	case m == discard:
		r.discard(ctx, seen, want, done)
	case m == prepare && seen.packer == nil:
		r.prepareSave(ctx, seen, done)
	default:
		r.mover.Stop(key)
	}
	return r.clearPacker(ctx, seen, want, done)
}

// prepareSave starts no pod until the bucket has taken a write, so that its outage costs none.
func (r *reconciler) prepareSave(ctx context.Context, seen observation, done *outcome) {
	if r.inSlot(ctx, r.mover.Record, done).Done {
		enter(done.session, v1alpha1.HibernationSaving, nil, seen.now)
	}
}

// takeOver ends a session's dependence on a folder that its source may still wake from and clear, in another cluster.
func (r *reconciler) takeOver(ctx context.Context, done *outcome) {
	status := &done.session.Status
	// Until there is a copy, the other folder's record decides.
	status.RetentionPolicy = ""
	if state := r.inSlot(ctx, r.mover.Copy, done); state.Done {
		status.Hibernation.Snapshot, status.RetentionPolicy = state.Manifest.Status(), retentionOf(done.session)
	}
}

// inSlot runs a job once the session has a slot. A failure gives that up for a pause.
func (r *reconciler) inSlot(ctx context.Context, job func(context.Context, *v1alpha1.AgentSession) mover.State, done *outcome) mover.State {
	key := client.ObjectKeyFromObject(done.session)
	if granted, wait := r.mover.TakeSlot(key); !granted {
		r.mover.Stop(key)
		done.recheckIn(wait)
		return mover.State{}
	}
	state := job(ctx, done.session)
	if state.Problem != nil {
		r.mover.Stop(key)
		done.kept = state.Problem
		done.recheckIn(r.mover.PauseSaves(key))
	}
	return state
}

// save records a snapshot only while the packer that it came from is there. That pod has the claim's name, so no other has
// used the volume since the copy began.
func (r *reconciler) save(ctx context.Context, seen observation, done *outcome) error {
	session, key := done.session, client.ObjectKeyFromObject(done.session)
	packer, problem, err := r.keepPacker(ctx, seen, done)
	if err != nil {
		if seen.left(session.Status.Hibernation.Since.Time, refusalPatience) > 0 {
			return err
		}
		problem = link.Problemf(v1alpha1.ReasonCreateRefused, "It cannot be made: %v.", err)
	}
	if problem != nil {
		r.meters.Metrics.MoveFailed(key.Namespace, mover.OperationSave, v1alpha1.ReasonSaveFailed)
		r.failSave(seen, link.Problemf(v1alpha1.ReasonSaveFailed,
			"The session keeps its claim for now, because the pod that would copy it does not run. %s", problem.Message), done)
		return nil //nolint:nilerr // the failure is in status, and the save is tried again
	}
	target, known := r.knocks.target(key, packer)
	if !known {
		r.mover.Stop(key)
		return nil
	}
	switch state := r.mover.Save(ctx, session, target); {
	case state.Problem != nil:
		r.failSave(seen, state.Problem, done)
	case state.Done:
		enter(session, v1alpha1.HibernationReleasing, state.Manifest.Status(), seen.now)
		session.Status.RetentionPolicy = retentionOf(session)
		dropText(&session.Status)
		log.FromContext(ctx).Info("saved", "snapshot", state.Manifest.ID, "bytes", session.Status.Snapshot().Bytes)
	}
	return nil
}

func (r *reconciler) failSave(seen observation, problem *link.Problem, done *outcome) {
	done.kept = problem
	r.mover.PauseSaves(client.ObjectKeyFromObject(done.session))
	enter(done.session, v1alpha1.HibernationAwake, nil, seen.now)
}

// keepPacker returns the packer if it can be used, or why it cannot. Neither is a stall: the session could still run.
func (r *reconciler) keepPacker(ctx context.Context, seen observation, done *outcome) (*corev1.Pod, *link.Problem, error) {
	shape := children.Shape{Pod: lastPodOptions(seen)}
	apart := outcome{session: done.session}
	if err := r.keepNetworkPolicies(ctx, plan{podPlan: podPlan{start: true}, shape: shape}, &apart); err != nil {
		return nil, nil, err
	}
	packer := seen.packer
	if packer == nil && apart.stall == nil {
		var err error
		if packer, err = create(ctx, r, "pod", children.Packer(done.session, shape, r.platform, seen.caPEM), &apart.findings); err != nil {
			return nil, nil, err
		}
	}
	switch {
	case apart.stall != nil:
		return nil, apart.stall, nil
	case !children.IsPacker(packer) || !metav1.IsControlledBy(packer, done.session):
		return nil, link.Problemf(v1alpha1.ReasonNameConflict, "Another pod has its name, %q.", packer.Name), nil
	case packer.DeletionTimestamp != nil || children.Ended(packer) || children.NodeDown(packer):
		return nil, link.Problemf(v1alpha1.ReasonPodFailed, "It was deleted, or has ended, or its node is down."), nil
	}
	problem, patience := children.Diagnose(publicPod(done.session, packer), seen.now)
	if left := seen.left(packer.CreationTimestamp.Time, patience); left > 0 {
		done.recheckIn(left)
		problem = nil
	}
	return packer, problem, nil
}

// clearPacker deletes a packer whose save is over. The session's own pod has the same name, and so waits for it to go.
func (r *reconciler) clearPacker(ctx context.Context, seen observation, want plan, done *outcome) error {
	packer := seen.packer
	if packer == nil {
		return nil
	}
	done.blocked = true
	if packer.DeletionTimestamp == nil {
		return r.remove(ctx, "pod", packer, "its copy of the volume is not needed")
	}
	if want.start {
		judgeTermination(seen, packer, &done.findings)
	}
	return nil
}

// release deletes the claim that status names, and its pod. That claim is never used again, so a stale status does no harm.
func (r *reconciler) release(ctx context.Context, seen observation, want plan, done *outcome) error {
	session, status := done.session, &done.session.Status
	pod, err := find[corev1.Pod](ctx, session.Namespace, children.Name(session), r.client, r.live)
	if err == nil && pod != nil && pod.DeletionTimestamp == nil && metav1.IsControlledBy(pod, session) {
		err = r.remove(ctx, "pod", pod, "the session is in the bucket")
	}
	if err != nil {
		return fmt.Errorf("releasing the pod: %w", err)
	}
	claim, err := find[corev1.PersistentVolumeClaim](ctx, session.Namespace, children.Name(session), r.client, r.live)
	own := claim != nil && claim.Annotations[children.AnnotationSessionUID] == string(session.UID)
	if own && claim.DeletionTimestamp == nil {
		err = r.remove(ctx, "claim", claim, "the session is in the bucket")
	}
	if err != nil {
		return fmt.Errorf("releasing the claim: %w", err)
	}
	// A wake does not wait for the claim to go, which on a node that is down may be never.
	if want.start {
		beginWaking(session, status.Snapshot(), seen.now)
	} else if !own {
		enter(session, v1alpha1.HibernationHibernated, status.Snapshot(), seen.now)
		status.ClaimName = ""
	}
	return nil
}

// keepRecord has a change of spec.storage.retentionPolicy show in status only once the bucket has it.
func (r *reconciler) keepRecord(ctx context.Context, done *outcome) {
	session := done.session
	switch status := &session.Status; {
	case status.RetentionPolicy == retentionOf(session):
		r.mover.Stop(client.ObjectKeyFromObject(session))
	case status.RetentionPolicy != "":
		// While the record is being written it may say either, so status first says neither.
		status.RetentionPolicy = ""
	case status.Snapshot().Session != session.UID:
		// The snapshot is in another session's folder, whose record decides.
	case r.mover.Record(ctx, session).Done:
		status.RetentionPolicy = retentionOf(session)
	}
}

func retentionOf(session *v1alpha1.AgentSession) v1alpha1.RetentionPolicy {
	return cmp.Or(session.Spec.Storage.RetentionPolicy, v1alpha1.RetentionDelete)
}
