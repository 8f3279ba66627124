package link

import (
	"slices"
	"strings"

	"parley.dev/parley/internal/protocol/catalog"
)

// Features names the parts of Desired that a runner of an earlier release would ignore, and that must not be ignored.
// A runner lists those that it has in its Hello.
type Features struct {
	// HTTPProxy is the forward proxy of a repository, an MCP server or a webhook. Every runner honours a provider's.
	HTTPProxy bool `json:"httpProxy,omitempty"`
	// Confinement is the sandbox's default network mode.
	Confinement bool `json:"confinement,omitempty"`
	// NetworkRules is the mode Allowlist, and the credentials of any mode.
	NetworkRules bool `json:"networkRules,omitempty"`
	// ReadOnlyMemory keeps a private session from writing to a shared memory.
	ReadOnlyMemory bool `json:"readOnlyMemory,omitempty"`
	// Setup is the binding's setup commands.
	Setup bool `json:"setup,omitempty"`
	// RichTurns is a turn's attachments, and steer.
	RichTurns bool `json:"richTurns,omitempty"`
	// ModelSettings is a turn's modelSettings.
	ModelSettings bool `json:"modelSettings,omitempty"`
	// HarnessGate is what only the runner can enforce for a CLI: approvals, and the tool filter and Edit of Codex.
	// It leaves out a plugin's blockedTools, which only the pod can read. A runner without it refuses those for Codex by itself.
	HarnessGate bool `json:"harnessGate,omitempty"`
	// Budgets is asking for a grant before a model call.
	Budgets bool `json:"budgets,omitempty"`
	// MovingCheckout is moving a checkout to a revision that has changed.
	MovingCheckout bool `json:"movingCheckout,omitempty"`
	// PushGuard is refusing the pushes that the repository's PushBranches do not allow.
	PushGuard bool `json:"pushGuard,omitempty"`
	// Forge is the tools of a repository's forge, and a GitHub App's tokens.
	Forge bool `json:"forge,omitempty"`
}

// AllFeatures returns the features of this release's runner.
func AllFeatures() Features {
	return Features{
		HTTPProxy: true, Confinement: true, NetworkRules: true, ReadOnlyMemory: true, Setup: true, RichTurns: true, HarnessGate: true,
		Budgets: true, MovingCheckout: true, PushGuard: true, Forge: true, ModelSettings: true,
	}
}

// Needs returns the features that the desired state uses.
func (d *Desired) Needs() Features {
	needs := d.bindingNeeds()
	needs.HTTPProxy = needs.HTTPProxy || slices.ContainsFunc(d.Memory.Webhooks, Webhook.proxied)
	needs.RichTurns = slices.ContainsFunc(d.Turns, Turn.rich)
	needs.ModelSettings = slices.ContainsFunc(d.Turns, Turn.tuned)
	needs.Budgets = len(d.Budgets) > 0
	return needs
}

// Restrict returns the part of the desired state that a runner with these features would carry out correctly.
// Without a binding it starts no turn, and without a webhook it keeps that webhook's writes.
func (f Features) Restrict(d *Desired) *Desired {
	restricted := *d
	if len(f.ignored(d.bindingNeeds())) > 0 {
		restricted.Binding = nil
	}
	if len(d.Budgets) > 0 && !f.Budgets {
		// A turn that is running needs no binding, and a limit is the one thing that stops it before its next model call.
		restricted.Binding, restricted.Limits.Tokens = nil, 1
	}
	if !f.HTTPProxy {
		restricted.Memory.Webhooks = slices.DeleteFunc(slices.Clone(d.Memory.Webhooks), Webhook.proxied)
	}
	if at := slices.IndexFunc(d.Turns, f.misreads); at >= 0 {
		// Later turns wait too, so that the order is kept. A cancel goes through.
		restricted.Turns = slices.Concat(d.Turns[:at], slices.DeleteFunc(slices.Clone(d.Turns[at:]), func(t Turn) bool { return !t.Cancel }))
	}
	return &restricted
}

// Problem returns nil unless what Restrict withholds keeps the runner from its work. journal may be nil.
func (f Features) Problem(d *Desired, journal *Summary) *Problem {
	waiting := func(hook Webhook) bool {
		return hook.proxied() && journal != nil && slices.Contains(journal.Undelivered, hook.Agent)
	}
	needs := d.Needs()
	needs.HTTPProxy = d.bindingNeeds().HTTPProxy || slices.ContainsFunc(d.Memory.Webhooks, waiting)
	ignored := f.ignored(needs)
	if len(ignored) == 0 {
		return nil
	}
	return Problemf(CapabilityUnsupported,
		"The pod's runner is from an earlier release, and would ignore %s. Change the Agent, or replace the pod: fork an Ephemeral "+
			"session, whose history goes with its pod, and delete the pod of any other. "+
			"If a new pod has the same runner, give the manager's -runner-image a tag or a digest of this release.",
		strings.Join(ignored, ", and "))
}

// ignored returns, in the Agent's terms, what is needed and is not among these features.
func (f Features) ignored(needs Features) (fields []string) {
	if needs.HTTPProxy && !f.HTTPProxy {
		fields = append(fields, "the httpProxy of a repository, an MCP server or a webhook")
	}
	if needs.Confinement && !f.Confinement {
		fields = append(fields, "the default network mode (it has only mode: Pod)")
	}
	if needs.NetworkRules && !f.NetworkRules {
		fields = append(fields, "the allowlist or the credentials in workspace.network")
	}
	if needs.ReadOnlyMemory && !f.ReadOnlyMemory {
		fields = append(fields, "that a private session only reads a Shared memory")
	}
	if needs.Setup && !f.Setup {
		fields = append(fields, "workspace.setup")
	}
	if needs.RichTurns && !f.RichTurns {
		fields = append(fields, "a turn's attachments or steer")
	}
	if needs.ModelSettings && !f.ModelSettings {
		fields = append(fields, "a turn's modelSettings")
	}
	if needs.HarnessGate && !f.HarnessGate {
		fields = append(fields, "the approvals, the tool filter or the permissions Edit of a CLI harness")
	}
	if needs.Budgets && !f.Budgets {
		fields = append(fields, "the namespace's AgentBudgets")
	}
	if needs.MovingCheckout && !f.MovingCheckout {
		fields = append(fields, "the change of the session's workspace.revision")
	}
	if needs.PushGuard && !f.PushGuard {
		fields = append(fields, "the limits on what workspace.git.push allows")
	}
	if needs.Forge && !f.Forge {
		fields = append(fields, "workspace.git.forge")
	}
	return fields
}

func (d *Desired) bindingNeeds() Features {
	b := d.Binding
	if b == nil {
		return Features{}
	}
	hook := d.Memory.WebhookOf(b.Identity.Agent)
	return Features{
		HTTPProxy:      b.Git != nil && b.Git.proxied() || hook != nil && hook.proxied() || slices.ContainsFunc(b.Toolkit.MCP, MCPServer.proxied),
		Confinement:    b.Workspace && b.Network.Mode == NetworkInternet,
		NetworkRules:   b.Network.Mode == NetworkAllowlist || len(b.Network.Credentials) > 0,
		ReadOnlyMemory: b.ReadsMemoryOnly(),
		Setup:          len(b.Setup) > 0,
		HarnessGate:    b.needsHarnessGate(d.Permissions),
		MovingCheckout: d.RevisionChanged,
		PushGuard:      b.Git != nil && b.Git.Push,
		Forge:          b.Git != nil && b.Git.Forge != nil,
	}
}

func (b *Binding) needsHarnessGate(session Permissions) bool {
	if b.Harness == nil {
		return false
	}
	policy := &b.Policy
	asks := policy.Permissions == Ask || session == Ask && policy.Permissions != ReadOnly || len(policy.AlwaysAsk) > 0
	edits := policy.Permissions == Edit && session != ReadOnly || session == Edit && policy.Permissions != ReadOnly
	return asks || b.Harness.Type == catalog.Codex && (edits || len(policy.Allowed)+len(policy.Disabled) > 0)
}

// rich is false for a turn that is cancelled, which never runs.
func (t Turn) rich() bool { return !t.Cancel && (t.Steer || len(t.Attachments) > 0) }

func (t Turn) tuned() bool { return !t.Cancel && !t.ModelSettings.IsZero() }

// misreads reports whether a runner with these features would ignore a part of the turn.
func (f Features) misreads(t Turn) bool {
	return t.rich() && !f.RichTurns || t.tuned() && !f.ModelSettings
}

func (p HTTPProxy) proxied() bool { return p.ProxyURL != "" }
