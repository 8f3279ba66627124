package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SessionDefaults are the settings of a new session whose creator gives none.
type SessionDefaults struct {
	// storage describes the session's volume.
	// +optional
	Storage DefaultStorage `json:"storage,omitzero"`

	// idleTimeout is how long the session keeps its pod with nothing to do.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$') && duration(self) >= duration('1s') && duration(self) <= duration('87600h')",message="must be a duration from 1s to 87600h, in the units ms, s, m and h (a day is 24h)"
	IdleTimeout *metav1.Duration `json:"idleTimeout,omitempty"`

	// ttlAfterIdle deletes the session when it has had nothing to do for this long.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$') && duration(self) >= duration('1s') && duration(self) <= duration('87600h')",message="must be a duration from 1s to 87600h, in the units ms, s, m and h (a day is 24h)"
	TTLAfterIdle *metav1.Duration `json:"ttlAfterIdle,omitempty"`
}

// DefaultStorage describes the volume of a new session.
type DefaultStorage struct {
	// size is the volume's size. It may not exceed limits.session.storage. With a warm pool, it must be the
	// size of the pool's volumes.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=24
	// +kubebuilder:validation:XValidation:rule="string(self).matches('^[0-9]{1,18}([.][0-9]{1,6})?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$') && !quantity(string(self)).isLessThan(quantity('16Mi')) && !quantity(string(self)).isGreaterThan(quantity('64Ti'))",message="must be a size from 16Mi to 64Ti, such as 10Gi"
	Size *resource.Quantity `json:"size,omitempty"`

	// hibernateAfter is how long a session sleeps before it moves to the manager's bucket.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$') && duration(self) <= duration('87600h')",message="must be a duration from 0s to 87600h, in the units ms, s, m and h (a day is 24h)"
	HibernateAfter *metav1.Duration `json:"hibernateAfter,omitempty"`
}
