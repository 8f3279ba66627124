package children

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
)

// labelWarmPolicy is what a pool's NetworkPolicy selects. A pod keeps it when it is taken, because a network plugin
// needs time to enforce the session's new policy. It names the egress, so that an edit to the pool widens no such pod.
const labelWarmPolicy = "parley.dev/warm-policy"

func policyLabel(agent *v1alpha1.Agent) string {
	return digest(agent.UID) + "-" + string(cmp.Or(agent.Spec.Pod.Egress, v1alpha1.EgressOpen))
}

// standIn is the session that a member of an Agent's pool is built for.
func standIn(agent *v1alpha1.Agent, name string) *v1alpha1.AgentSession {
	session, storage := &v1alpha1.AgentSession{}, agent.Spec.WarmPool.Storage
	session.Namespace, session.Status.ClaimName = agent.Namespace, name
	session.Spec.Storage = v1alpha1.Storage{
		Size: cmp.Or(storage.Size, new(DefaultSize())), StorageClassName: storage.StorageClassName,
	}
	return session
}

// pooled makes a session's child the Agent's.
func pooled(object *metav1.ObjectMeta, agent *v1alpha1.Agent) {
	delete(object.Labels, v1alpha1.LabelSession)
	delete(object.Annotations, AnnotationSessionUID)
	object.Labels[v1alpha1.LabelPool] = agent.Name
	owner := metav1.NewControllerRef(agent, v1alpha1.GroupVersion.WithKind("Agent"))
	owner.BlockOwnerDeletion = nil
	object.OwnerReferences = []metav1.OwnerReference{*owner}
}

// WarmName returns the name of a member, or of the pool's NetworkPolicy, from a suffix of five characters.
func WarmName(agent *v1alpha1.Agent, suffix string) string {
	return strings.TrimRight(agent.Name[:min(len(agent.Name), 52)], "-.") + "-warm-" + suffix
}

// WarmClaim returns the claim of a member of an Agent's pool.
func WarmClaim(agent *v1alpha1.Agent, name string) *corev1.PersistentVolumeClaim {
	claim := Claim(standIn(agent, name))
	pooled(&claim.ObjectMeta, agent)
	return claim
}

// WarmPod returns the pod of a member. It differs from a session's only in its metadata.
func WarmPod(agent *v1alpha1.Agent, name string, platform Platform, ca string) *corev1.Pod {
	pod := Pod(standIn(agent, name), ShapeOf(&agent.Spec), platform, ca)
	pooled(&pod.ObjectMeta, agent)
	pod.Labels[labelWarmPolicy] = policyLabel(agent)
	return pod
}

// WarmPolicies returns the NetworkPolicies that all the members share.
func WarmPolicies(agent *v1alpha1.Agent, platform Platform) []*networkingv1.NetworkPolicy {
	meta := metadata(standIn(agent, ""), WarmName(agent, digest(agent.UID)))
	pooled(&meta, agent)
	members := metav1.LabelSelector{MatchLabels: map[string]string{labelWarmPolicy: policyLabel(agent)}}
	return policies(meta, members, agent.Spec.Pod.Egress, platform)
}

// Inherit turns a member's claim or pod into a session's, given what the session would have made itself.
func Inherit(member *metav1.ObjectMeta, own *metav1.ObjectMeta) {
	delete(member.Labels, v1alpha1.LabelPool)
	member.Labels[v1alpha1.LabelSession], member.OwnerReferences = own.Labels[v1alpha1.LabelSession], own.OwnerReferences
	SetHolder(member, own)
}

// SetHolder records on a claim which session holds it, and that session's owner. Both come in one write, so no claim is
// ever a private session's without saying so.
func SetHolder(claim *metav1.ObjectMeta, own *metav1.ObjectMeta) {
	for _, key := range []string{AnnotationSessionUID, v1alpha1.AnnotationOwner} {
		if value := own.Annotations[key]; value != "" {
			metav1.SetMetaDataAnnotation(claim, key, value)
		}
	}
}

// Running reports whether every container of a pod runs, and it can be reached.
func Running(pod *corev1.Pod) bool {
	running := 0
	for _, c := range pod.Status.ContainerStatuses {
		if c.State.Running != nil {
			running++
		}
	}
	return running >= len(pod.Spec.Containers) && pod.Status.PodIP != "" && pod.DeletionTimestamp == nil && !Ended(pod) && !Unready(pod)
}

// Unready is the only sign that a pod's node is down: its containers are shown as they last were.
func Unready(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status != corev1.ConditionTrue
	})
}

// Ended reports whether a pod will never run again.
func Ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}
