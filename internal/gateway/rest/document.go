package rest

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
)

// visibleSession is as much of a session as the caller may see: a session or a lockedSession.
type visibleSession interface{ visible() }

func (session) visible()       {}
func (lockedSession) visible() {}

// Another user's private session, which is not shared with the caller.
type lockedSession struct {
	ID    resourceName `json:"id"`
	Owner string       `json:"owner"`
	// Always true. A session that the caller may open has no such member.
	Locked bool                  `json:"locked"`
	Phase  v1alpha1.SessionPhase `json:"phase"`
	Usage  usage                 `json:"usage"`
	// A call waits for a decision, and the caller is an approver.
	AwaitsCaller bool `json:"awaits_caller,omitempty"`
}

func lockedSessionOf(s *v1alpha1.AgentSession, approver bool) lockedSession {
	whole := sessionOf(s)
	return lockedSession{
		ID: whole.ID, Owner: whole.Owner, Locked: true, Phase: whole.Phase, Usage: whole.Usage,
		AwaitsCaller: approver && len(whole.PendingApprovals) > 0,
	}
}

// An AgentSession without its prompts and answers, so that a list of thousands stays small.
type session struct {
	ID resourceName `json:"id"`
	// The user whose private session this is. Without one, it belongs to its namespace.
	Owner      string      `json:"owner,omitempty"`
	SharedWith memberNames `json:"shared_with,omitempty"`
	// The trigger that made the session.
	TriggerID string `json:"trigger_id,omitempty"`
	// Whose memory the session shares.
	MemoryScope string `json:"memory_scope,omitempty"`
	// The agent that the session is bound to, or before it has started the one asked for.
	AgentID string `json:"agent_id"`
	// It differs from agent_id during a switch.
	RequestedAgentID string         `json:"requested_agent_id"`
	Providers        providerChoice `json:"providers"`
	// The session has yet to take requested_agent_id and providers. The route withdraw-switch takes the request back.
	SwitchPending bool `json:"switch_pending,omitempty"`
	// The session's own permissions, which narrow the agent's. Without them, the agent's hold.
	Permissions v1alpha1.Permissions     `json:"permissions,omitempty"`
	Phase       v1alpha1.SessionPhase    `json:"phase"`
	Provider    *v1alpha1.ActiveProvider `json:"provider,omitempty"`
	Breaker     v1alpha1.BreakerState    `json:"breaker"`
	Usage       usage                    `json:"usage"`
	TurnCount   int64                    `json:"turn_count"`
	// The turn that is running, or that runs next.
	ActiveTurn       string            `json:"active_turn,omitempty"`
	PendingApprovals []approval        `json:"pending_approvals"`
	Stalled          *stall            `json:"stalled,omitempty"`
	Suspended        bool              `json:"suspended"`
	Closed           bool              `json:"closed"`
	CreatedAt        time.Time         `json:"created_at"`
	LastActiveAt     *metav1.Time      `json:"last_active_at,omitempty"`
	Labels           map[string]string `json:"labels,omitempty"`
	// The agent that the session is bound to has no workspace, so the files routes answer 404.
	NoWorkspace bool `json:"no_workspace,omitempty"`
	// The session has no volume, so its history and its files end with its pod.
	Ephemeral bool `json:"ephemeral,omitempty"`
	// The session is in the bucket. Its history is read from there. A turn, or any use of its files or attachments, wakes it.
	Hibernated bool `json:"hibernated,omitempty"`
	// While the session is waking from hibernation, a sentence that says how far that is.
	Waking string `json:"waking,omitempty"`
	// How long the session sleeps before it hibernates, if the manager has a bucket. Without it, 24h.
	HibernateAfter string `json:"hibernate_after,omitempty"`
	// The size of the volume that the session asks for.
	StorageSize string `json:"storage_size,omitempty"`
	// How long the session keeps its pod with nothing to do.
	IdleTimeout string `json:"idle_timeout,omitempty"`
	// How long the session is kept with nothing to do. Without it, the session is kept for ever.
	TTLAfterIdle string `json:"ttl_after_idle,omitempty"`
}

// An exact decimal, in the currency of the providers' prices.
type cost = string

type usage struct {
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
	TotalTokens  int64 `json:"total_tokens"`
	ModelCalls   int64 `json:"model_calls"`
	Cost         cost  `json:"cost"`
}

func usageOf(spent *v1alpha1.Usage) usage {
	return usage{spent.InputTokens, spent.OutputTokens, spent.TotalTokens, spent.ModelCalls, cmp.Or(spent.Cost, "0")}
}

// Someone must act. The message gives the cause and the fix.
type stall struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

func sessionOf(s *v1alpha1.AgentSession) session {
	status := &s.Status
	document := session{
		ID: s.Name, AgentID: agentName(s), RequestedAgentID: s.Spec.AgentRef.Name, Providers: append([]string{}, s.Spec.Providers...),
		Owner: s.Spec.Owner, SharedWith: s.Spec.SharedWith, MemoryScope: s.Spec.MemoryScope,
		SwitchPending: client.SwitchPending(s), Permissions: s.Spec.Permissions,
		Phase: cmp.Or(status.Phase, v1alpha1.SessionPending), Provider: status.Provider, Breaker: v1alpha1.BreakerClosed,
		Usage: usage{Cost: "0"}, TurnCount: status.TurnCount, PendingApprovals: approvalsOf(s),
		Suspended: s.Spec.Suspend, Closed: s.Spec.Closed || status.Phase == v1alpha1.SessionClosed,
		CreatedAt: s.CreationTimestamp.UTC(), LastActiveAt: status.LastActivityAt,
		Labels: s.Labels, IdleTimeout: durationText(s.Spec.IdleTimeout), TTLAfterIdle: durationText(s.Spec.TTLAfterIdle),
	}
	if s.Spec.Trigger != nil {
		document.TriggerID = s.Spec.Trigger.Name
	}
	document.NoWorkspace = status.Agent != nil && !status.Agent.Workspace
	document.Ephemeral = s.Spec.Storage.Type == v1alpha1.StorageEphemeral
	document.Hibernated, document.Waking = client.Hibernated(s), client.WakeProgress(s)
	document.HibernateAfter = durationText(s.Spec.Storage.HibernateAfter)
	if size := s.Spec.Storage.Size; size != nil {
		document.StorageSize = size.String()
	}
	if status.Breaker != nil {
		document.Breaker = status.Breaker.State
	}
	if status.Usage != nil {
		document.Usage = usageOf(status.Usage)
	}
	if turns := client.Unfinished(s); len(turns) > 0 {
		document.ActiveTurn = turns[0]
	}
	if stalled := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionStalled); stalled != nil &&
		stalled.Status == metav1.ConditionTrue {
		document.Stalled = &stall{stalled.Reason, stalled.Message}
	}
	return document
}

func durationText(duration *metav1.Duration) string {
	if duration == nil {
		return ""
	}
	return duration.Duration.String()
}

// agentName is that of the agent that a session is bound to, or before its first binding the one asked for.
func agentName(s *v1alpha1.AgentSession) string {
	if s.Status.Agent != nil {
		return s.Status.Agent.Name
	}
	return s.Spec.AgentRef.Name
}
