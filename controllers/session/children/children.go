// Package children builds, with pure functions, what the manager creates for a session: its claim,
// its pod and its NetworkPolicies.
package children

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"parley.dev/parley/api/v1alpha1"
)

// The annotations that the manager keeps.
const (
	// AnnotationSessionUID names the session that holds a claim. A retained claim has no owner.
	AnnotationSessionUID = "parley.dev/session-uid"
	// AnnotationAsked is the size and class that a claim was made for, before the cluster's defaults.
	AnnotationAsked = "parley.dev/storage"
	// AnnotationRestored marks a claim that a session woke onto from the bucket.
	AnnotationRestored = "parley.dev/restored"
	// AnnotationShape is the digest of the Shape that a pod was built from.
	AnnotationShape = "parley.dev/shape"
	// AnnotationRunnerImage is the runner's image as it was asked for, before any webhook rewrote it.
	AnnotationRunnerImage = "parley.dev/runner-image"
	// AnnotationRunnerFeatures is the link.Features of the release whose manager made the pod.
	AnnotationRunnerFeatures = "parley.dev/runner-features"
	// AnnotationEgress is what the pod's NetworkPolicy lets it reach.
	AnnotationEgress = "parley.dev/egress"
	// AnnotationCA is the CA that the runner accepts clients from.
	AnnotationCA = "parley.dev/link-ca"
	// AnnotationKeysChecked changes to make the kubelet look for a missing key now, not in a minute.
	AnnotationKeysChecked = "parley.dev/keys-checked-at"
	// AnnotationReadUntil, on a claim, keeps a pod for a reader until a time. AnnotationTransferUntil
	// keeps one that has a sandbox, whatever its agent. AnnotationPostUntil keeps a pod, and the session, for a post that waits.
	AnnotationReadUntil     = "parley.dev/read-until"
	AnnotationTransferUntil = "parley.dev/transfer-until"
	AnnotationPostUntil     = "parley.dev/post-until"
	// AnnotationReadStopped says that those marks were left after the session was suspended or closed.
	AnnotationReadStopped = "parley.dev/read-stopped"
)

// Platform is what the manager's own configuration adds to every session.
type Platform struct {
	RunnerImage      string
	ManagerNamespace string
	// Knock is where this manager hears from runners that have started. The zero value is nowhere.
	Knock netip.AddrPort
	// HostNetwork is true when the manager is on its node's network. OpenShift has its DNS in a place of its own.
	HostNetwork, OpenShift bool
}

// Name is the name of both a session's claim and its pod. Sharing it means that the API server allows
// one pod for each volume, and so one writer for each journal.
func Name(session *v1alpha1.AgentSession) string {
	return cmp.Or(session.Status.ClaimName, session.Spec.Storage.ExistingClaimName, uniqueName(session))
}

// uniqueName differs between a session and a later one of the same name.
func uniqueName(session *v1alpha1.AgentSession) string {
	return stem(session) + "-" + digest(session.UID)
}

// NextName returns a name for the claim that a hibernated session wakes onto. It differs from that of the last, which
// may still be going.
func NextName(session *v1alpha1.AgentSession) string {
	return stem(session) + "-" + digest(session.UID+types.UID(session.ResourceVersion))
}

func stem(session *v1alpha1.AgentSession) string {
	return strings.TrimRight(session.Name[:min(len(session.Name), 57)], "-.")
}

func digest(uid types.UID) string {
	sum := sha256.Sum256([]byte(uid))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:]))[:5]
}

func metadata(session *v1alpha1.AgentSession, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: session.Namespace, Name: name,
		Labels:          map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedByParley, v1alpha1.LabelSession: session.Name},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(session, v1alpha1.GroupVersion.WithKind("AgentSession"))},
	}
}

// DefaultSize is the default of spec.storage.size.
func DefaultSize() resource.Quantity { return resource.MustParse("1Gi") }

// Size is the volume's size in whole bytes, which 1.2Gi is not.
func Size(session *v1alpha1.AgentSession) resource.Quantity {
	size := session.Spec.Storage.Size
	return *resource.NewQuantity(size.Value(), size.Format)
}

// HadSize is the size of the session's last volume, or zero. An administrator may have grown it past the spec's.
func HadSize(session *v1alpha1.AgentSession) resource.Quantity {
	size, _ := resource.ParseQuantity(session.Status.StorageSize) // zero if there is none
	return size
}

// Claim returns a session's claim.
func Claim(session *v1alpha1.AgentSession) *corev1.PersistentVolumeClaim {
	storage := session.Spec.Storage
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metadata(session, Name(session)),
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: Size(session)}},
		},
	}
	claim.Annotations = map[string]string{
		AnnotationSessionUID: string(session.UID),
		AnnotationAsked:      strings.TrimSpace(storage.Size.String() + " " + storage.StorageClassName),
	}
	if session.Status.Snapshot() != nil {
		claim.Annotations[AnnotationRestored] = "true"
	}
	if session.Private() {
		claim.Annotations[v1alpha1.AnnotationOwner] = session.Spec.Owner
	}
	if storage.StorageClassName != "" {
		claim.Spec.StorageClassName = &storage.StorageClassName
	}
	if had := HadSize(session); had.Cmp(*storage.Size) > 0 {
		claim.Spec.Resources.Requests[corev1.ResourceStorage] = had
	}
	// Until a volume has been restored, it is the snapshot that is retained.
	retained := storage.RetentionPolicy == v1alpha1.RetentionRetain || storage.RetentionPolicy == "" && storage.ExistingClaimName != ""
	if retained && session.Status.Snapshot() == nil {
		claim.OwnerReferences = nil
	}
	return claim
}
