package session

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/children"
	"parley.dev/parley/internal/protocol/link"
)

const (
	// failedPodPause keeps a pod that its node refuses from being made again in a tight loop.
	failedPodPause = 5 * time.Second
	// terminationSlack is how long past its grace period the kubelet may need to report a deleted pod's end,
	// and terminationPatience how long before that is a stall.
	terminationSlack    = 3 * time.Second
	terminationPatience = 30 * time.Second
)

// startPod is for a session that has no pod. It creates one if the plan calls for it.
func (r *reconciler) startPod(ctx context.Context, seen observation, want plan, done *outcome) error {
	session, status := done.session, &done.session.Status
	switch {
	case boundToPod(session) && !closed(session):
		done.stalled(link.Problemf(v1alpha1.ReasonJournalLost,
			"The pod of this Ephemeral session is gone, and its history with it. Nothing runs: create a new session."))
		status.PodName = ""
		return nil
	case !want.start:
		status.PodName = ""
		return nil
	case done.blocked:
		return nil
	}
	own := children.Pod(session, want.shape, r.platform, seen.caPEM)
	children.SetProtected(&own.ObjectMeta, want.protect)
	switch pod, err := create(ctx, r, "pod", own, &done.findings); {
	case pod == nil || err != nil:
		return err
	case children.IsPacker(pod):
		done.recheckIn(conflictPause)
	case metav1.IsControlledBy(pod, session):
		done.pod, status.PodName = pod, pod.Name
	case pod.Labels[v1alpha1.LabelManagedBy] == v1alpha1.ManagedByParley && metav1.GetControllerOf(pod) != nil:
		done.recheckIn(500 * time.Millisecond)
		done.stalledIn(seen.left(session.CreationTimestamp.Time, terminationPatience), link.Problemf(v1alpha1.ReasonNameConflict,
			"The pod %q of the volume's last session has not gone yet. If it stays, delete it.", pod.Name))
	default:
		done.block(link.Problemf(v1alpha1.ReasonNameConflict, "The pod %q is not this session's. Delete it.", pod.Name))
	}
	return nil
}

// keepPod says what is wrong with the session's pod, and keeps its metadata up to date.
func (r *reconciler) keepPod(ctx context.Context, seen observation, want plan, done *outcome) error {
	pod := done.pod
	// A pool's pod is inherited only once the session's NetworkPolicy is there, because the pool's lasts only as long as the pool.
	if pooled(pod) && !done.blocked {
		own := children.Pod(done.session, want.shape, r.platform, seen.caPEM)
		if err := r.patchPod(ctx, done, func(pod *metav1.ObjectMeta) {
			children.Inherit(pod, &own.ObjectMeta)
			children.SetProtected(pod, want.protect)
		}); err != nil {
			return fmt.Errorf("taking the warm pod: %w", err)
		}
		r.inherited.note(client.ObjectKeyFromObject(done.session), done.pod.ResourceVersion, seen.now)
	}
	switch {
	case pod.DeletionTimestamp != nil:
		judgeTermination(seen, pod, &done.findings)
		return nil
	case children.Ended(pod):
		done.delay = link.Problemf(v1alpha1.ReasonPodFailed, "The pod ended, and is being replaced. %s %s", pod.Status.Reason, pod.Status.Message)
		return nil
	}
	done.session.Status.PodName = pod.Name
	// A claim that is being provisioned keeps its pod from a node, and has been explained already.
	problem, patience := children.Diagnose(publicPod(seen.session, pod), seen.now)
	if problem != nil && !want.removes() && done.delay == nil {
		done.stalledIn(seen.left(pod.CreationTimestamp.Time, patience), problem)
	}
	err := r.patchPod(ctx, done, func(pod *metav1.ObjectMeta) {
		metav1.SetMetaDataAnnotation(pod, children.AnnotationCA, seen.caPEM)
	})
	if err != nil {
		return fmt.Errorf("giving the pod the link's CA: %w", err)
	}
	return nil
}

// judgeTermination says when a deleted pod is not going as it should. Only its kubelet can confirm that it has stopped.
func judgeTermination(seen observation, pod *corev1.Pod, found *findings) {
	stuck := link.Problemf(v1alpha1.ReasonPodStuck,
		"The pod %q was deleted, and its node, %q, has not confirmed that it stopped. If that node is down, bring it back. "+
			"If it is off for good, delete it, or give it the taint node.kubernetes.io/out-of-service:NoExecute.", pod.Name, pod.Spec.NodeName)
	last := cmp.Or(meta.FindStatusCondition(seen.stored.Status.Conditions, v1alpha1.ConditionReady), &metav1.Condition{}).Reason
	switch left := seen.left(pod.DeletionTimestamp.Time, terminationSlack); {
	case children.NodeDown(pod):
		found.stalled(stuck)
	// A session whose runner could not be reached does not become ready by the deletion of its pod.
	case left <= 0 || last == v1alpha1.ReasonRunnerUnreachable || last == v1alpha1.ReasonPodStuck:
		found.stalledIn(seen.left(pod.DeletionTimestamp.Time, terminationPatience), stuck)
	default:
		found.recheckIn(left)
	}
}

// patchPod writes nothing if the change makes none.
func (r *reconciler) patchPod(ctx context.Context, done *outcome, change func(*metav1.ObjectMeta)) error {
	before, changed := done.pod, done.pod.ObjectMeta.DeepCopy()
	change(changed)
	if equality.Semantic.DeepEqual(changed, &before.ObjectMeta) {
		return nil
	}
	done.pod = before.DeepCopy()
	done.pod.ObjectMeta = *changed
	return client.IgnoreNotFound(r.client.Patch(ctx, done.pod, client.MergeFrom(before)))
}
