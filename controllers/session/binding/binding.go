// Package binding works out, with pure functions, what an Agent grants one session.
package binding

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
)

// The defaults that the schema cannot hold, because a session shares the type or the parent is optional.
const (
	defaultToolCalls = 200
	defaultTimeout   = time.Hour
	defaultThreshold = 5
)

// The schema's defaults, for an Agent that has not been through the API server.
const (
	defaultApprovalTimeout = 24 * time.Hour
	defaultCallerTimeout   = time.Hour
	defaultMaxSubtasks     = 8
	defaultMaxTurns        = 25
)

// Resolve returns the binding of a session to an Agent with a choice of its providers, or why there
// can be none.
func Resolve(agent *v1alpha1.Agent, session *v1alpha1.AgentSession, choice []string) (*link.Binding, *link.Problem) {
	spec := &session.Spec
	limits := Limits(agent.Spec.Limits)
	limits.ToolCalls, limits.Timeout = cmp.Or(limits.ToolCalls, defaultToolCalls), cmp.Or(limits.Timeout, defaultTimeout)
	b := &link.Binding{
		Identity: link.Identity{
			Agent: agent.Name, UID: string(agent.UID), Generation: agent.Generation, Providers: choice,
			Workspace: agent.Spec.Workspace != nil, Memory: Store(agent, session),
		},
		Instructions:     agent.Spec.Instructions,
		Providers:        Providers(&agent.Spec),
		BreakerThreshold: ptr.Deref(agent.Spec.Breaker.Threshold, defaultThreshold),
		Workspace:        agent.Spec.Workspace != nil,
		Limits:           limits,
		Toolkit:          Toolkit(&agent.Spec),
		Git:              repository(&agent.Spec),
		Network:          Network(&agent.Spec),
		Policy:           policy(&agent.Spec),
		ApprovalTimeout:  ptr.Deref(agent.Spec.ApprovalTimeout, metav1.Duration{Duration: defaultApprovalTimeout}).Duration,
		CallerTimeout:    ptr.Deref(agent.Spec.CallerTimeout, metav1.Duration{Duration: defaultCallerTimeout}).Duration,
		Auxiliary:        auxiliary(&agent.Spec),
		Context:          contextOf(agent.Spec.Context),
		Memory:           memoryOf(agent.Spec.Memory, session),
		Delegation:       delegationOf(agent.Spec.Delegation),
	}
	if workspace := agent.Spec.Workspace; workspace != nil && len(workspace.Setup) > 0 {
		b.Setup, b.OmitOutput = workspace.Setup, spec.StatusOutput == v1alpha1.StatusOutputOmit
	}
	if len(choice) > 0 {
		offered := b.Providers
		b.Providers = nil
		for _, name := range choice {
			at := slices.IndexFunc(offered, func(p link.Provider) bool { return p.Name == name })
			if at < 0 {
				return nil, link.Problemf(v1alpha1.ReasonProviderNotFound,
					"Agent %q has no provider %q. Set spec.providers to some of: %s.", agent.Name, name, names(offered))
			}
			b.Providers = append(b.Providers, offered[at])
		}
	}
	if problem := fitHarness(b, agent); problem != nil {
		return nil, problem
	}
	costLimited := limits.Cost != nil || spec.Limits.Session.Cost != ""
	paid := slices.Clip(b.Providers)
	if b.Auxiliary != nil {
		paid = append(paid, *b.Auxiliary)
	}
	if at := slices.IndexFunc(paid, func(p link.Provider) bool { return p.Price == nil }); at >= 0 && costLimited {
		return nil, link.Problemf(v1alpha1.ReasonPriceMissing,
			"limits.session.cost cannot be enforced, because provider %q of Agent %q has no price. Give it one, or remove the limit.",
			paid[at].Name, agent.Name)
	}
	if problem := CheckStorage(agent.Spec.Limits.Session.Storage, spec); problem != nil {
		return nil, problem
	}
	return b, nil
}

// CheckStorage holds a session's size against its Agent's limit, which may be nil, and against its own.
func CheckStorage(agentLimit *resource.Quantity, spec *v1alpha1.AgentSessionSpec) *link.Problem {
	for _, limit := range []*resource.Quantity{agentLimit, spec.Limits.Session.Storage} {
		if limit != nil && spec.Storage.Size != nil && spec.Storage.Size.Cmp(*limit) > 0 {
			return link.Problemf(v1alpha1.ReasonStorageLimitExceeded,
				"spec.storage.size is %s, but limits.session.storage is %s. Lower the size, or raise the limit.", spec.Storage.Size, limit)
		}
	}
	return nil
}

// Stamp stands for a binding in the link's stamp.
func Stamp(b *link.Binding) string {
	if b == nil {
		return ""
	}
	stamp := fmt.Sprintf("%s/%d/%s", b.Identity.UID, b.Identity.Generation, strings.Join(b.Identity.Providers, ","))
	if b.Identity.Memory != "" {
		stamp += "/" + b.Identity.Memory
	}
	return stamp
}

func contextOf(c v1alpha1.Context) link.Compaction {
	return link.Compaction{
		SnipAtTokens: int(c.SnipAtTokens), CompactAtTokens: int(c.CompactAtTokens),
		CompactAfterTurns: int(c.CompactAfterTurns), KeepMessages: int(c.KeepMessages),
	}
}

func delegationOf(d *v1alpha1.Delegation) *link.Delegation {
	if d == nil {
		return nil
	}
	return &link.Delegation{MaxSubtasks: cmp.Or(int(d.MaxSubtasks), defaultMaxSubtasks), MaxTurns: cmp.Or(int(d.MaxTurns), defaultMaxTurns)}
}

// Limits converts the limits that are set.
func Limits(limits v1alpha1.Limits) conversation.Limits {
	out := conversation.Limits{ToolCalls: int64(limits.Turn.ToolCalls), Tokens: limits.Session.Tokens}
	if limits.Turn.Timeout != nil {
		out.Timeout = limits.Turn.Timeout.Duration
	}
	if limits.Session.Cost != "" {
		out.Cost = new(number(limits.Session.Cost))
	}
	return out
}

// number reads a v1alpha1.Decimal, whose pattern the API server has checked.
func number(text string) decimal.Decimal {
	value, _ := decimal.NewFromString(text)
	return value
}

func names(providers []link.Provider) string {
	var list []string
	for _, p := range providers {
		list = append(list, p.Name)
	}
	return strings.Join(list, ", ")
}
