package session

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/pool"
	"parley.dev/parley/controllers/session/children"
	"parley.dev/parley/internal/protocol/link"
)

// outcome is what acting on a plan has brought about.
type outcome struct {
	// session is the observed one, with its claim and its pod in status.
	session *v1alpha1.AgentSession
	// pod and claim are the observed ones, or those that were just taken or created.
	pod   *corev1.Pod
	claim *corev1.PersistentVolumeClaim
	// features are the runner's, or nil while it does not answer.
	features *link.Features
	// drained is true when the plan wants the pod gone, and removing it would cut nothing short.
	drained bool
	// settling is true while the runner's answer is moments away. Status is not written, as the answer would outdate it.
	settling bool
	// kept is why a save has failed, and restored how many bytes a wake has moved.
	kept     *link.Problem
	restored int64
	findings
}

// act makes the children in the order in which they depend on each other: no pod starts without its claim and its policy.
func (r *reconciler) act(ctx context.Context, seen observation, want plan) (outcome, error) {
	done := outcome{session: seen.session.DeepCopy(), pod: seen.pod, claim: seen.claim, findings: want.findings}
	key := client.ObjectKeyFromObject(seen.session)
	if !needsClaim(seen.stored) {
		r.allocator.Release(key)
	}
	if seen.pod == nil {
		r.links.Drop(key)
	}
	if !want.saves {
		r.mover.LeaveSlot(key)
	}
	if handled, err := r.actInBucket(ctx, seen, want, &done); handled || err != nil {
		return done, err
	}
	if err := r.takeWarm(ctx, seen, want, &done); err != nil {
		return done, err
	}
	if err := r.keepClaim(ctx, seen, want, &done); err != nil {
		return done, err
	}
	if want.move == save && !done.blocked {
		return done, r.save(ctx, seen, &done)
	}
	if err := r.actOnVolume(ctx, seen, want, &done); err != nil {
		return done, err
	}
	if err := r.keepNetworkPolicies(ctx, want, &done); err != nil {
		return done, err
	}
	if done.pod == nil {
		r.knocks.target(key, nil)
		return done, r.startPod(ctx, seen, want, &done)
	}
	if err := r.keepPod(ctx, seen, want, &done); err != nil {
		return done, err
	}
	if want.move == restore {
		r.restorePod(ctx, seen, want, &done)
		return done, nil
	}
	if err := r.drivePod(ctx, seen, want, &done); err != nil || done.drained || done.pod.DeletionTimestamp != nil {
		return done, err
	}
	// This comes after the runner has been asked, so that no turn waits for it.
	return done, r.patchPod(ctx, &done, func(pod *metav1.ObjectMeta) { children.SetProtected(pod, want.protect) })
}

// takeWarm gives a new session a member of its Agent's pool, if one is ready and fits.
func (r *reconciler) takeWarm(ctx context.Context, seen observation, want plan, done *outcome) error {
	if want.claim.pool == nil {
		return nil
	}
	own := pool.Member{Claim: children.Claim(done.session), Pod: children.Pod(done.session, want.shape, r.platform, seen.caPEM)}
	taken, err := r.allocator.Take(ctx, want.claim.pool, done.session, own)
	if taken.Claim == nil {
		return err
	}
	done.claim, done.pod, done.session.Status.ClaimName = taken.Claim, taken.Pod, taken.Claim.Name
	log.FromContext(ctx).Info("took a pod and its claim from the warm pool", "pod", taken.Pod.Name, "agent", want.claim.pool.Name)
	// The handshake need not wait for the writes that follow. No turn is sent until status has been written.
	r.links.Ask(ctx, client.ObjectKeyFromObject(done.session), targetAt(taken.Pod, taken.Pod.Status.PodIP), desired(seen, want, want.bind))
	return nil
}

// create creates a child, or reads the one that already has its name. It returns nil if the API
// server refuses, which blocks the session.
func create[T any, Child pointerTo[T]](ctx context.Context, r *reconciler, kind string, child Child, found *findings) (Child, error) {
	switch err := r.client.Create(ctx, child); {
	case err == nil:
		log.FromContext(ctx).Info("created", "kind", kind, "object", child.GetName())
		return child, nil
	case apierrors.IsAlreadyExists(err):
		existing := Child(new(T))
		return existing, r.live.Get(ctx, client.ObjectKeyFromObject(child), existing)
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "error looking up service account"):
		found.block(link.Problemf(v1alpha1.ReasonServiceAccountNotFound,
			"The pod's ServiceAccount does not exist: %v. Create it, or change the Agent's pod.serviceAccountName.", err))
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "quota"):
		found.block(link.Problemf(v1alpha1.ReasonQuotaExceeded,
			"A ResourceQuota refused the session's %s: %v. Raise the quota, free some of it, or set the resources that it demands.", kind, err))
	case apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err):
		found.block(link.Problemf(v1alpha1.ReasonCreateRefused,
			"The API server refused the session's %s: %v. Change the Agent, or the policy that refused it.", kind, err))
	default:
		return nil, fmt.Errorf("creating the %s: %w", kind, err)
	}
	return nil, nil
}

// remove deletes the object that was read, and never a later one of its name.
func (r *reconciler) remove(ctx context.Context, kind string, object client.Object, why string) error {
	return r.removeIf(ctx, kind, object, why, client.Preconditions{UID: new(object.GetUID())})
}

// removeUnchanged is remove, for an object that must also be just as it was read.
func (r *reconciler) removeUnchanged(ctx context.Context, kind string, object client.Object, why string) error {
	return r.removeIf(ctx, kind, object, why,
		client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())})
}

func (r *reconciler) removeIf(ctx context.Context, kind string, object client.Object, why string, guard client.Preconditions) error {
	switch err := r.client.Delete(ctx, object, guard); {
	case err == nil:
		log.FromContext(ctx).Info("deleted", "kind", kind, "object", object.GetName(), "because", why)
	case !apierrors.IsNotFound(err):
		return fmt.Errorf("deleting the %s: %w", kind, err)
	}
	return nil
}
