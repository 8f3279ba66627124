package v1alpha1

// Git is the repository that a workspace starts from.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.caSecretRef) && has(self.caConfigMapRef))",message="set caSecretRef or caConfigMapRef, not both"
// +kubebuilder:validation:XValidation:rule="has(self.tokenSecretRef) || !has(self.username)",message="username goes with tokenSecretRef"
type Git struct {
	// url is the repository's http or https address. The sandbox reaches it through the runner.
	// +required
	URL URL `json:"url"`

	// tokenSecretRef holds a token or a password. The runner adds it, and the sandbox never sees it.
	// +optional
	TokenSecretRef *KeyRef `json:"tokenSecretRef,omitempty"`

	// username goes with the token. The default suits the tokens of GitHub and GitLab.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:Pattern=`^[^:\x00-\x1f\x7f]+$`
	Username string `json:"username,omitempty"`

	// caSecretRef holds PEM certificates to trust besides the system's.
	// +optional
	CASecretRef *KeyRef `json:"caSecretRef,omitempty"`

	// caConfigMapRef holds PEM certificates to trust besides the system's.
	// +optional
	CAConfigMapRef *KeyRef `json:"caConfigMapRef,omitempty"`

	// httpProxy is a forward proxy to reach the repository through.
	// +optional
	HTTPProxy *HTTPProxy `json:"httpProxy,omitempty"`

	// push lets the agent push to any branch of the repository that the token may write to.
	// +optional
	Push bool `json:"push,omitempty"`

	// depth is how many commits to fetch. Unset, it is the whole history.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	Depth int32 `json:"depth,omitempty"`
}

// Revision is a branch, a tag, a commit, or a ref such as refs/pull/7/head.
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=255
// +kubebuilder:validation:Pattern=`^[^-\x00-\x20\x7f~^:?*\[\\][^\x00-\x20\x7f~^:?*\[\\]*$`
type Revision = string

// SessionWorkspace holds a session's own settings for its workspace.
type SessionWorkspace struct {
	// revision is what to check out of the Agent's workspace.git. Unset, it is the default branch. It can
	// be corrected until the checkout has succeeded.
	// +optional
	Revision Revision `json:"revision,omitempty"`
}

// WorkspaceStatus is the checkout that a workspace started from.
type WorkspaceStatus struct {
	// repository is the repository's URL.
	// +required
	// +kubebuilder:validation:MaxLength=2048
	Repository string `json:"repository"`

	// revision is the revision that the session requested.
	// +optional
	// +kubebuilder:validation:MaxLength=255
	Revision string `json:"revision,omitempty"`

	// commit is the commit that was checked out. The agent may have made other commits since.
	// +required
	// +kubebuilder:validation:MaxLength=64
	Commit string `json:"commit"`

	// pullRequests has the numbers of the latest pull requests that the session opened, oldest first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:Minimum=1
	// +kubebuilder:validation:items:Maximum=9007199254740991
	PullRequests []int64 `json:"pullRequests,omitempty"`
}
