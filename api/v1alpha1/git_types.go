package v1alpha1

// Git is the repository that a workspace starts from.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.caSecretRef) && has(self.caConfigMapRef))",message="set caSecretRef or caConfigMapRef, not both"
// +kubebuilder:validation:XValidation:rule="has(self.tokenSecretRef) || !has(self.username)",message="username goes with tokenSecretRef"
// +kubebuilder:validation:XValidation:rule="!has(self.pushBranches) || has(self.push) && self.push",message="pushBranches needs push: true"
// +kubebuilder:validation:XValidation:rule="!(has(self.tokenSecretRef) && has(self.app))",message="set tokenSecretRef or app, not both"
// +kubebuilder:validation:XValidation:rule="!has(self.forge) || has(self.tokenSecretRef) || has(self.app)",message="forge needs tokenSecretRef or app"
// +kubebuilder:validation:XValidation:rule="!has(self.app) || has(self.forge) && self.forge.type == 'GitHub'",message="app needs forge with the type GitHub"
type Git struct {
	// url is the repository's http or https address. The sandbox reaches it through the runner.
	// +required
	URL URL `json:"url"`

	// tokenSecretRef holds a token or a password. The runner adds it, and the sandbox never sees it.
	// +optional
	TokenSecretRef *KeyRef `json:"tokenSecretRef,omitempty"`

	// app is a GitHub App, in place of tokenSecretRef. The runner mints its tokens, and the sandbox sees neither them nor the key.
	// +optional
	App *GitHubApp `json:"app,omitempty"`

	// forge gives the agent the tool post_comment and, with push, open_pull_request. The runner makes their calls.
	// +optional
	Forge *GitForge `json:"forge,omitempty"`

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

	// push lets the agent push. Without pushBranches, it may create and overwrite any branch but the default one,
	// and may push no tag and delete nothing.
	// +optional
	Push bool `json:"push,omitempty"`

	// pushBranches lists all that may be pushed: branches such as "main" or "parley/*", tags such as "refs/tags/v*", and
	// deletions such as "delete:parley/*". An entry may have one "*", which stands for any text, slashes included.
	// No wildcard matches the default branch.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=255
	// +kubebuilder:validation:items:Pattern=`^(delete:)?[^\x00-\x20\x7f~^:?*\[\\]*[^\x00-\x20\x7f~^:?\[\\][^\x00-\x20\x7f~^:?*\[\\]*$`
	// +kubebuilder:validation:items:XValidation:rule="!self.matches('^(delete:)?refs/') || self.matches('^(delete:)?refs/(heads|tags)/.')",message="only refs/heads/ and refs/tags/ can be pushed"
	// +kubebuilder:validation:items:XValidation:rule="!self.endsWith('/')",message="end the entry with /* to match the names below it"
	PushBranches []string `json:"pushBranches,omitempty"`

	// depth is how many commits to fetch. Unset, it is the whole history.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	Depth int32 `json:"depth,omitempty"`
}

// GitForge is the API of the server that hosts a repository.
type GitForge struct {
	// type is the kind of server.
	// +required
	Type ForgeType `json:"type"`

	// apiURL is the root of the server's API, which is sent the token. Unset, it follows from the repository's url.
	// +optional
	APIURL URL `json:"apiURL,omitempty"`
}

// Revision is a branch, a tag, a commit, or a ref such as refs/pull/7/head.
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=255
// +kubebuilder:validation:Pattern=`^[^-\x00-\x20\x7f~^:?*\[\\][^\x00-\x20\x7f~^:?*\[\\]*$`
type Revision = string

// SessionWorkspace holds a session's own settings for its workspace.
type SessionWorkspace struct {
	// revision is what to check out of the Agent's workspace.git. Unset, it is the default branch. Before each turn
	// the checkout moves to the revision's latest commit, unless that would lose work. A commit hash pins it.
	// +optional
	Revision Revision `json:"revision,omitempty"`
}

// WorkspaceStatus is where a workspace's checkout was last brought to.
type WorkspaceStatus struct {
	// repository is the repository's URL.
	// +required
	// +kubebuilder:validation:MaxLength=2048
	Repository string `json:"repository"`

	// revision is the revision that the checkout follows. After a change of the spec, it changes when a turn has moved the checkout.
	// +optional
	// +kubebuilder:validation:MaxLength=255
	Revision string `json:"revision,omitempty"`

	// commit is the repository's commit that the workspace was last brought to. The agent may have made other commits since.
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
