package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// StorageType says whether a session's data outlives its pod.
// +kubebuilder:validation:Enum=Persistent;Ephemeral
type StorageType string

// The values of StorageType.
const (
	StoragePersistent StorageType = "Persistent"
	StorageEphemeral  StorageType = "Ephemeral"
)

// RetentionPolicy says whether a session's volume outlives the session.
// +kubebuilder:validation:Enum=Delete;Retain
type RetentionPolicy string

// The values of RetentionPolicy.
const (
	RetentionDelete RetentionPolicy = "Delete"
	RetentionRetain RetentionPolicy = "Retain"
)

// Storage describes a session's volume.
//
// +kubebuilder:validation:XValidation:rule="self.type == 'Persistent' || !(has(self.storageClassName) || has(self.existingClaimName) || self.?retentionPolicy.orValue('Delete') == 'Retain')",message="Ephemeral storage has no claim, so it takes no storageClassName, existingClaimName or Retain"
// +kubebuilder:validation:XValidation:rule="!(has(self.storageClassName) && has(self.existingClaimName))",message="an existing claim already has its class: leave out storageClassName"
// +kubebuilder:validation:XValidation:rule="has(self.existingClaimName) ? has(oldSelf.existingClaimName) && self.existingClaimName == oldSelf.existingClaimName : !has(oldSelf.existingClaimName)",message="existingClaimName cannot be changed"
// +kubebuilder:validation:XValidation:rule="self.type == 'Persistent' || quantity(string(self.size)).compareTo(quantity(string(oldSelf.size))) == 0",message="Ephemeral storage cannot be resized"
// +kubebuilder:validation:XValidation:rule="self.type == 'Persistent' || !(has(self.hibernateAfter) || has(self.existingSnapshot))",message="Ephemeral storage has no volume to hibernate or restore, so it takes no hibernateAfter or existingSnapshot"
// +kubebuilder:validation:XValidation:rule="!(has(self.existingSnapshot) && has(self.existingClaimName))",message="a session adopts a claim or a snapshot, and not both"
// +kubebuilder:validation:XValidation:rule="has(self.existingSnapshot) ? has(oldSelf.existingSnapshot) && self.existingSnapshot == oldSelf.existingSnapshot : !has(oldSelf.existingSnapshot)",message="existingSnapshot cannot be changed"
type Storage struct {
	// type is Persistent for a PersistentVolumeClaim, or Ephemeral for a folder that goes with the pod.
	// +optional
	// +kubebuilder:default=Persistent
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="the storage type cannot be changed"
	Type StorageType `json:"type,omitempty"`

	// size is the volume's size. It can grow where the StorageClass allows, and never shrinks.
	// +optional
	// +kubebuilder:default="1Gi"
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=24
	// +kubebuilder:validation:XValidation:rule="string(self).matches('^[0-9]{1,18}([.][0-9]{1,6})?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$') && !quantity(string(self)).isLessThan(quantity('16Mi')) && !quantity(string(self)).isGreaterThan(quantity('64Ti'))",message="must be a size from 16Mi to 64Ti, such as 10Gi"
	Size *resource.Quantity `json:"size,omitempty"`

	// storageClassName is the claim's class. Unset, it is the cluster's default.
	// +optional
	StorageClassName ObjectName `json:"storageClassName,omitempty"`

	// retentionPolicy is Delete to remove the claim or the snapshot with the session, or Retain to keep it.
	// Unset, it is Delete, but Retain for an existingClaimName.
	// +optional
	RetentionPolicy RetentionPolicy `json:"retentionPolicy,omitempty"`

	// existingClaimName adopts a claim that a deleted session left, with its history and files. The
	// claim must carry the label app.kubernetes.io/managed-by=parley.
	// +optional
	ExistingClaimName ObjectName `json:"existingClaimName,omitempty"`

	// hibernateAfter is how long the session sleeps before it moves to the manager's bucket and gives up its claim.
	// Unset, it is 24h. It has no effect if the manager has no bucket.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$') && duration(self) <= duration('87600h')",message="must be a duration from 0s to 87600h, in the units ms, s, m and h (a day is 24h)"
	HibernateAfter *metav1.Duration `json:"hibernateAfter,omitempty"`

	// existingSnapshot is the UID of a deleted session of this namespace that was hibernated. This session starts with its
	// history and files. If that session was private, this one must have the same owner.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=36
	// +kubebuilder:validation:Pattern=`^([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})?$`
	ExistingSnapshot types.UID `json:"existingSnapshot,omitempty"`
}
