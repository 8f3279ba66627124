package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// HibernationState says where a session's data is on its way to the bucket and back.
// +kubebuilder:validation:Enum=Saving;Releasing;Hibernated;Waking;Awake
type HibernationState string

// The values of HibernationState, in the order in which a session passes through them.
const (
	// HibernationSaving copies the volume to the bucket. The volume still has the session.
	HibernationSaving HibernationState = "Saving"
	// HibernationReleasing deletes a claim that is no longer needed. From here on the snapshot has the session.
	HibernationReleasing HibernationState = "Releasing"
	// HibernationHibernated has no claim and no pod.
	HibernationHibernated HibernationState = "Hibernated"
	// HibernationWaking copies the snapshot to a new volume, on which nothing runs yet.
	HibernationWaking HibernationState = "Waking"
	// HibernationAwake has the session on its volume again, and clears the bucket of what that has outdated.
	HibernationAwake HibernationState = "Awake"
)

// HibernationStatus is present from the time that a session begins to hibernate until it is awake again, and the bucket is cleared.
type HibernationStatus struct {
	// state is Saving, Releasing, Hibernated, Waking or Awake.
	// +required
	State HibernationState `json:"state"`

	// since is when the state began.
	// +required
	Since metav1.Time `json:"since"`

	// snapshot is set while the bucket, and not a volume, has the session.
	// +optional
	Snapshot *Snapshot `json:"snapshot,omitempty"`
}

// Snapshot identifies one exact copy of a session's volume in the bucket.
type Snapshot struct {
	// session is the UID of the session that it was made of, and the value for another's storage.existingSnapshot.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=63
	Session types.UID `json:"session"`

	// id tells it from that session's other snapshots.
	// +required
	// +kubebuilder:validation:MaxLength=63
	ID string `json:"id"`

	// digest is the SHA-256 of its manifest, which has the checksums of all its parts.
	// +required
	// +kubebuilder:validation:MaxLength=64
	Digest string `json:"digest"`

	// bytes is its size in the bucket.
	// +required
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740991
	Bytes int64 `json:"bytes"`
}

// HibernationState returns "" for a session that has nothing in the bucket.
func (s *AgentSessionStatus) HibernationState() HibernationState {
	if s.Hibernation == nil {
		return ""
	}
	return s.Hibernation.State
}

// Snapshot returns the snapshot that has the session, or nil if a volume has it.
func (s *AgentSessionStatus) Snapshot() *Snapshot {
	if s.Hibernation == nil {
		return nil
	}
	return s.Hibernation.Snapshot
}
