package children

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/protocol/snapshot"
)

// annotationPacker marks a packer.
const annotationPacker = "parley.dev/packer"

// Packer returns the pod that copies a sleeping session's volume to the manager. It has no key, and none of the Agent's
// image, so nothing that the session left can run in it.
func Packer(session *v1alpha1.AgentSession, shape Shape, platform Platform, ca string) *corev1.Pod {
	pod := Pod(session, Shape{Pod: shape.Pod, ForFiles: true}, platform, ca)
	pod.Annotations[annotationPacker] = "true"
	SetProtected(&pod.ObjectMeta, true)
	runner := &pod.Spec.Containers[0]
	runner.Command = slices.Concat(runner.Command, []string{"-" + snapshot.PackFlag})
	return pod
}

// IsPacker reports whether Packer made a pod.
func IsPacker(pod *corev1.Pod) bool { return pod.Annotations[annotationPacker] != "" }
