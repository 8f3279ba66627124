package v1alpha1

// ForgeType is the kind of a server that hosts repositories and their pull requests.
// +kubebuilder:validation:Enum=GitHub;Gitea
type ForgeType string

// The values of ForgeType.
const (
	ForgeGitHub ForgeType = "GitHub"
	ForgeGitea  ForgeType = "Gitea"
)

// GitHubApp is an installation of a GitHub App. Its tokens are minted as they expire, for the one repository.
type GitHubApp struct {
	// id is the App's id.
	// +required
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=9007199254740991
	ID int64 `json:"id"`

	// privateKeySecretRef holds the App's private key, as PEM.
	// +required
	PrivateKeySecretRef KeyRef `json:"privateKeySecretRef"`
}
