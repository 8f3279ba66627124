package link

import (
	"slices"
	"strings"
	"time"

	"parley.dev/parley/internal/protocol/conversation"
)

// Binding is an Agent as one session uses it.
type Binding struct {
	Identity         Identity            `json:"identity"`
	Instructions     string              `json:"instructions,omitempty"`
	Providers        []Provider          `json:"providers"`
	BreakerThreshold int32               `json:"breakerThreshold,omitempty"`
	Workspace        bool                `json:"workspace,omitempty"`
	Limits           conversation.Limits `json:"limits"`
	Policy           ToolPolicy          `json:"policy,omitzero"`
	ApprovalTimeout  time.Duration       `json:"approvalTimeout,omitempty"`
	CallerTimeout    time.Duration       `json:"callerTimeout,omitempty"`
	Toolkit          Toolkit             `json:"toolkit,omitzero"`
	Git              *Git                `json:"git,omitempty"`
	Network          Network             `json:"network,omitzero"`
	// Setup holds the shell commands that prepare the workspace before the agent's first turn.
	Setup []string `json:"setup,omitempty"`
	// OmitOutput keeps the output of those commands out of a Problem.
	OmitOutput bool `json:"omitOutput,omitempty"`
	// Auxiliary is the provider for summaries and flushes, if there is one.
	Auxiliary  *Provider     `json:"auxiliary,omitempty"`
	Context    Compaction    `json:"context,omitzero"`
	Memory     *MemoryConfig `json:"memory,omitempty"`
	Delegation *Delegation   `json:"delegation,omitempty"`
	// Harness is nil for the native loop.
	Harness *Harness `json:"harness,omitempty"`
}

// Harness is a coding agent's CLI. The binding's providers all speak its wire API.
type Harness struct {
	Type string `json:"type"`
	// Image is the sandbox's, or empty for the default.
	Image   string         `json:"image,omitempty"`
	Options HarnessOptions `json:"options,omitzero"`
	// LeftOut names the Agent's providers that speak another API.
	LeftOut []string `json:"leftOut,omitempty"`
}

// Identity names a binding. The journal keeps no URL or key reference: those come from the manager
// each time, so that a journal cannot grant anything.
type Identity struct {
	Agent      string `json:"agent"`
	UID        string `json:"uid"`
	Generation int64  `json:"generation"`
	// Providers is the session's choice, or empty for all.
	Providers []string `json:"providers,omitempty"`
	// Workspace is true if the agent has one.
	Workspace bool `json:"workspace,omitempty"`
	// Memory is the name of its AgentMemory, if it has one.
	Memory string `json:"memory,omitempty"`
}

// Equal reports whether two identities name the same binding. Either may be nil.
func (i *Identity) Equal(other *Identity) bool {
	return i != nil && other != nil && i.UID == other.UID && i.Generation == other.Generation && i.Memory == other.Memory &&
		slices.Equal(i.Providers, other.Providers)
}

// HarnessOptions are those of an Agent's harness. Each is for one CLI, and zero if it is not set.
type HarnessOptions struct {
	// MaxThinkingTokens is Claude Code's, and nil if it is not set.
	MaxThinkingTokens *int32 `json:"maxThinkingTokens,omitempty"`
	// ReasoningSummary is Codex's.
	ReasoningSummary string `json:"reasoningSummary,omitempty"`
	// MaxSteps is OpenCode's.
	MaxSteps int32 `json:"maxSteps,omitempty"`
}

// Compaction is an agent's choice of thresholds. A zero count of tokens takes its default from the window.
type Compaction struct {
	SnipAtTokens    int `json:"snipAtTokens,omitempty"`
	CompactAtTokens int `json:"compactAtTokens,omitempty"`
	// CompactAfterTurns is 0 for no compaction by the count of turns.
	CompactAfterTurns int `json:"compactAfterTurns,omitempty"`
	// KeepMessages is 0 for the default.
	KeepMessages int `json:"keepMessages,omitempty"`
}

// Delegation is what an agent may delegate.
type Delegation struct {
	MaxSubtasks int `json:"maxSubtasks"`
	// MaxTurns is the most replies that a child gets for one subtask, and the default.
	MaxTurns int `json:"maxTurns"`
}

// Git is an Agent's repository.
type Git struct {
	// URL is http or https, with or without .git or a trailing slash.
	URL      string `json:"url"`
	Username string `json:"username,omitempty"`
	// Token is the password of HTTP basic authentication.
	Token *Mounted `json:"token,omitempty"`
	CA    *Mounted `json:"ca,omitempty"`
	Push  bool     `json:"push,omitempty"`
	// PushBranches is as in the Agent.
	PushBranches []string `json:"pushBranches,omitempty"`
	// Depth is how many commits to fetch, or 0 for the whole history.
	Depth int `json:"depth,omitempty"`
	// Forge is nil for a repository whose API the agent does not use.
	Forge *Forge `json:"forge,omitempty"`
	HTTPProxy
}

// Forge is the API of a repository's server.
type Forge struct {
	Type   string `json:"type"`
	APIURL string `json:"apiURL,omitempty"`
	// AppKey is the private key of the GitHub App with AppID, which takes the place of the repository's Token.
	AppID  int64    `json:"appID,omitempty"`
	AppKey *Mounted `json:"appKey,omitempty"`
}

// AppKey returns nil unless the repository's tokens are a GitHub App's.
func (c *Git) AppKey() *Mounted {
	if c.Forge == nil {
		return nil
	}
	return c.Forge.AppKey
}

// Is reports whether a URL names this repository. A nil Git is none.
func (c *Git) Is(url string) bool {
	stem := func(url string) string { return strings.TrimSuffix(strings.TrimRight(url, "/"), ".git") }
	return c != nil && stem(c.URL) == stem(url)
}

// Mounts lists the keys that the repository needs. A nil Git has none.
func (c *Git) Mounts() []*Mounted {
	if c == nil {
		return nil
	}
	return mountsOf(nil, c.Token, c.AppKey(), c.CA, c.ProxyLogin)
}
