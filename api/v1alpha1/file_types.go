package v1alpha1

// ChangeType is what happened to a file.
// +kubebuilder:validation:Enum=Created;Modified;Deleted
type ChangeType string

// The values of ChangeType.
const (
	FileCreated  ChangeType = "Created"
	FileModified ChangeType = "Modified"
	FileDeleted  ChangeType = "Deleted"
)

// FileChange is one file that a turn changed.
type FileChange struct {
	// path is relative to /workspace.
	// +required
	// +kubebuilder:validation:MaxLength=4096
	Path string `json:"path"`

	// change is Created, Modified or Deleted.
	// +required
	Change ChangeType `json:"change"`
}
