package session

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/session/children"
	"parley.dev/parley/internal/protocol/link"
)

// keepNetworkPolicies makes sure of the policies from before the pod starts until it has gone. A sleeping
// session has none, so that it costs the network plugin nothing.
func (r *reconciler) keepNetworkPolicies(ctx context.Context, want plan, done *outcome) error {
	egress := want.shape.Pod.Egress
	if done.pod != nil {
		egress = v1alpha1.Egress(done.pod.Annotations[children.AnnotationEgress])
	}
	// A start waits for all the policies, so they are made at the same time.
	policies := children.NetworkPolicies(done.session, egress, r.platform)
	found := make([]findings, len(policies))
	var group errgroup.Group
	for i, wanted := range policies {
		group.Go(func() error {
			policy, err := find[networkingv1.NetworkPolicy](ctx, wanted.Namespace, wanted.Name, r.client)
			switch {
			case err != nil:
			case done.pod != nil || want.start && !done.blocked:
				err = r.keepNetworkPolicy(ctx, done.session, policy, wanted, &found[i])
			case !want.start && policy != nil && metav1.IsControlledBy(policy, done.session):
				err = r.dropNetworkPolicy(ctx, done.session, policy)
			}
			if err != nil {
				return fmt.Errorf("keeping the NetworkPolicy %s: %w", wanted.Name, err)
			}
			return nil
		})
	}
	err := group.Wait()
	for _, f := range found {
		if f.blocked {
			done.block(f.stall)
		}
	}
	return err
}

func (r *reconciler) keepNetworkPolicy(
	ctx context.Context, session *v1alpha1.AgentSession, policy, wanted *networkingv1.NetworkPolicy, found *findings,
) (err error) {
	if policy == nil {
		if policy, err = create(ctx, r, "NetworkPolicy", wanted.DeepCopy(), found); policy == nil || err != nil {
			return err
		}
	}
	if !metav1.IsControlledBy(policy, session) {
		found.block(link.Problemf(v1alpha1.ReasonNameConflict, "The NetworkPolicy %q is not this session's. Delete it.", policy.Name))
		return nil
	}
	if equality.Semantic.DeepEqual(policy.Spec, wanted.Spec) {
		return nil
	}
	before := policy.DeepCopy()
	policy.Spec = wanted.Spec
	return r.client.Patch(ctx, policy, client.MergeFrom(before))
}

// dropNetworkPolicy first makes sure that the cache is not merely late in showing a pod.
func (r *reconciler) dropNetworkPolicy(ctx context.Context, session *v1alpha1.AgentSession, policy *networkingv1.NetworkPolicy) error {
	if pod, err := find[corev1.Pod](ctx, session.Namespace, children.Name(session), r.client, r.live); pod != nil || err != nil {
		return err
	}
	return r.remove(ctx, "NetworkPolicy", policy, "the session has no pod")
}
