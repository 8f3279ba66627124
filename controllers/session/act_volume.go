package session

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/children"
	"parley.dev/parley/internal/protocol/link"
)

const (
	// bindingPatience is how long a claim may be unbound before its class is looked into, and
	// provisioningPatience how long before it is a stall.
	bindingPatience      = 2 * time.Second
	provisioningPatience = 30 * time.Second
)

// keepClaim creates the claim that the plan calls for, and makes the session's claim match its spec.
func (r *reconciler) keepClaim(ctx context.Context, seen observation, want plan, done *outcome) (err error) {
	session, status := done.session, &done.session.Status
	if done.claim == nil && want.claim.create {
		r.allocator.Reserve(client.ObjectKeyFromObject(session), children.Name(session))
		if done.claim, err = create(ctx, r, "claim", children.Claim(session), &done.findings); err != nil {
			return err
		}
	}
	if done.claim == nil {
		return nil
	}
	if conflict, err := r.claimConflict(ctx, session, done.claim); err != nil {
		return err
	} else if conflict != nil {
		done.block(conflict)
		return nil
	}
	if done.claim, err = r.hold(ctx, session, done.claim); err != nil {
		return err
	}
	claim := done.claim
	switch status.ClaimName = claim.Name; {
	case waking(status):
	case metav1.IsControlledBy(claim, session):
		status.RetentionPolicy = v1alpha1.RetentionDelete
	default:
		status.RetentionPolicy = v1alpha1.RetentionRetain
	}

	switch left := seen.left(claim.CreationTimestamp.Time, bindingPatience); {
	case claim.DeletionTimestamp != nil || claim.Status.Phase == corev1.ClaimLost:
		done.blocked = true
	case claim.Status.Phase == corev1.ClaimBound:
		// Without a binding the size has not been held against the Agent's limit.
		return r.grow(ctx, want.asked != nil, done)
	case !claimMustExist(session) && outgrown(claim, children.Claim(session)):
		done.blocked = true
		return r.removeUnchanged(ctx, "claim", claim, "it is unbound, and spec.storage has changed")
	case want.stop:
	case left > 0:
		done.recheckIn(left)
	default:
		return r.explainUnbound(ctx, seen, done)
	}
	return nil
}

// claimConflict returns a problem unless a claim is the session's, or was made for Parley and left by a session
// of the same owner or of none.
func (r *reconciler) claimConflict(
	ctx context.Context, session *v1alpha1.AgentSession, claim *corev1.PersistentVolumeClaim,
) (*link.Problem, error) {
	holder := types.UID(claim.Annotations[children.AnnotationSessionUID])
	if holder == session.UID {
		return nil, nil
	}
	if owner := claim.Annotations[v1alpha1.AnnotationOwner]; owner != "" && owner != session.Spec.Owner {
		return link.Problemf(v1alpha1.ReasonClaimInUse,
			"The claim %q holds a private session of %q, so only a session with that spec.owner can use it. "+
				"An administrator can hand it over by removing its annotation %s.", claim.Name, owner, v1alpha1.AnnotationOwner), nil
	}
	if claim.Labels[v1alpha1.LabelManagedBy] != v1alpha1.ManagedByParley {
		return link.Problemf(v1alpha1.ReasonClaimInUse, "The claim %q is not Parley's. If it holds a session's data, give it the label %s=%s.",
			claim.Name, v1alpha1.LabelManagedBy, v1alpha1.ManagedByParley), nil
	}
	if name := claim.Labels[v1alpha1.LabelSession]; name != "" {
		other, err := find[v1alpha1.AgentSession](ctx, claim.Namespace, name, r.live)
		if err != nil {
			return nil, fmt.Errorf("reading the claim's last session: %w", err)
		}
		if other != nil && other.UID == holder && children.Name(other) == claim.Name {
			return link.Problemf(v1alpha1.ReasonClaimInUse,
				"The claim %q belongs to session %q. Set that session's storage.retentionPolicy to Retain, "+
					"and delete it once its status.retentionPolicy says so.", claim.Name, other.Name), nil
		}
	}
	if owner := metav1.GetControllerOf(claim); owner != nil && owner.UID != session.UID {
		return link.Problemf(v1alpha1.ReasonClaimInUse,
			"The claim %q is owned by %s %q, and would be deleted with it. Remove its ownerReferences.", claim.Name, owner.Kind, owner.Name), nil
	}
	return nil, nil
}

// hold marks a claim as the session's, and as owned by it unless it is to be retained. The patch is
// guarded, so of two sessions that adopt one claim only one succeeds.
func (r *reconciler) hold(
	ctx context.Context, session *v1alpha1.AgentSession, before *corev1.PersistentVolumeClaim,
) (*corev1.PersistentVolumeClaim, error) {
	claim, want := before.DeepCopy(), children.Claim(session)
	delete(claim.Labels, v1alpha1.LabelPool)
	for key, value := range want.Labels {
		metav1.SetMetaDataLabel(&claim.ObjectMeta, key, value)
	}
	children.SetHolder(&claim.ObjectMeta, &want.ObjectMeta)
	if !stopped(session) {
		delete(claim.Annotations, children.AnnotationReadStopped)
	}
	if metav1.IsControlledBy(claim, session) != (len(want.OwnerReferences) > 0) {
		others := slices.DeleteFunc(claim.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == session.UID })
		claim.OwnerReferences = slices.Concat(others, want.OwnerReferences)
	}
	if equality.Semantic.DeepEqual(before.ObjectMeta, claim.ObjectMeta) {
		return claim, nil
	}
	return claim, r.client.Patch(ctx, claim, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// outgrown reports whether an unbound claim, which cannot be edited, asks for other storage than the
// spec now does.
func outgrown(claim, want *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.VolumeName == "" && claim.Annotations[children.AnnotationAsked] != want.Annotations[children.AnnotationAsked]
}

func (r *reconciler) grow(ctx context.Context, allowed bool, done *outcome) error {
	size, have := new(children.Size(done.session)), done.claim.Spec.Resources.Requests.Storage()
	done.session.Status.StorageSize = have.String()
	if size.Cmp(*have) <= 0 || !allowed {
		return nil
	}
	larger := done.claim.DeepCopy()
	larger.Spec.Resources.Requests[corev1.ResourceStorage] = *size
	switch err := r.client.Patch(ctx, larger, client.MergeFrom(done.claim)); {
	case apierrors.IsForbidden(err) || apierrors.IsInvalid(err):
		done.storage = link.Problemf(v1alpha1.ReasonResizeRefused,
			"The volume stays at %s: %v. Allow expansion in its StorageClass, or put spec.storage.size back.", have, err)
		done.recheckIn(30 * time.Second)
	case err != nil:
		return fmt.Errorf("growing the claim: %w", err)
	default:
		done.session.Status.StorageSize = size.String()
	}
	return nil
}

func (r *reconciler) explainUnbound(ctx context.Context, seen observation, done *outcome) error {
	claim := done.claim
	done.poll = true
	name := ptr.Deref(claim.Spec.StorageClassName, "")
	if name == "" {
		done.stalled(link.Problemf(v1alpha1.ReasonStorageClassNotFound,
			"The cluster has no default StorageClass for the claim %q. Mark one as the default, or set spec.storage.storageClassName.", claim.Name))
		return nil
	}
	switch class, err := find[storagev1.StorageClass](ctx, "", name, r.live); {
	case err != nil:
		return fmt.Errorf("reading the claim's StorageClass: %w", err)
	case class == nil:
		done.stalled(link.Problemf(v1alpha1.ReasonStorageClassNotFound,
			"There is no StorageClass %q. Create it, or change spec.storage.storageClassName.", name))
	// A claim that waits for its pod to be placed is not the cause.
	case ptr.Deref(class.VolumeBindingMode, "") != storagev1.VolumeBindingWaitForFirstConsumer ||
		done.pod != nil && children.Unschedulable(done.pod) == nil:
		problem, left := children.Starting(), seen.left(claim.CreationTimestamp.Time, provisioningPatience)
		if left <= 0 {
			problem = link.Problemf(v1alpha1.ReasonVolumePending,
				"StorageClass %q has not provided a volume. See kubectl describe pvc %s, and check its provisioner, %s.",
				name, claim.Name, class.Provisioner)
		}
		done.stalledIn(left, problem)
	}
	return nil
}
