package scenario

import corev1 "k8s.io/api/core/v1"

// Restrict makes a test's own pod pass the restricted Pod Security level.
func Restrict(pod *corev1.PodSpec) {
	pod.TerminationGracePeriodSeconds = new(int64(0))
	pod.SecurityContext = &corev1.PodSecurityContext{
		RunAsUser: new(int64(65532)), RunAsGroup: new(int64(1000)), RunAsNonRoot: new(true),
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	for i := range pod.Containers {
		pod.Containers[i].SecurityContext = &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		}
	}
}
