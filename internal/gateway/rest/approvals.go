package rest

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/gateway/exchange"
)

// A tool call that waits for a decision.
type approval struct {
	ID   string `json:"id"`
	Turn string `json:"turn"`
	Tool string `json:"tool"`
	// The call's arguments, as the text of a JSON object.
	Input string `json:"input"`
	// The input was cut or left out. The event approval_requested has all of it. So has the list of a private session's
	// approvals, whose inputs are in no list of sessions.
	InputTruncated bool `json:"input_truncated"`
	// The label of the child that made the call.
	Delegate string    `json:"delegate,omitempty"`
	Deadline time.Time `json:"deadline"`
}

func approvalsOf(s *v1alpha1.AgentSession) []approval {
	return each(s.Status.PendingApprovals, func(p *v1alpha1.PendingApproval) approval {
		return approval{
			ID: p.ID, Turn: p.Turn, Tool: p.Tool, Delegate: p.Delegate, Deadline: p.Deadline.UTC(),
			Input: p.Input, InputTruncated: p.InputTruncated || s.Private(),
		}
	})
}

func listApprovals(w http.ResponseWriter, r *http.Request, s handle) error {
	found, err := s.Get(r.Context())
	if err != nil {
		return err
	}
	calls := approvalsOf(found)
	if found.Private() {
		if calls, err = pendingCalls(r.Context(), s); err != nil {
			return err
		}
	}
	return exchange.Reply(w, http.StatusOK, list[approval]{calls})
}

// pendingCalls reads the live API, which answers a private session's members and its approvers.
func pendingCalls(ctx context.Context, s handle) ([]approval, error) {
	calls, err := s.PendingCalls(ctx)
	return each(calls, func(p *live.PendingCall) approval {
		return approval{ID: p.ID, Turn: p.Turn, Tool: p.Tool, Input: p.Input, Delegate: p.Delegate, Deadline: p.Deadline.UTC()}
	}), err
}

type decisionRequest struct {
	Decision v1alpha1.Decision `json:"decision"`
	// With Allow, also allow every later call of the same agent in this session that has the same tool and input.
	// +kubebuilder:default=false
	ForSession bool `json:"for_session,omitempty"`
	// The model is told the reason of a denial.
	// +kubebuilder:validation:MaxLength=1024
	Reason string `json:"reason,omitempty"`
}

func (q *decisionRequest) check() error {
	switch {
	case q.Decision != v1alpha1.DecisionAllow && q.Decision != v1alpha1.DecisionDeny:
		return exchange.Invalid("decision", "decision must be Allow or Deny, not %.40q", q.Decision)
	case q.Decision == v1alpha1.DecisionDeny && q.ForSession:
		return exchange.Invalid("for_session", "for_session can only be given with Allow: a denial is for one call")
	}
	return nil
}

func requireApprover(ctx context.Context, s handle) error {
	if approver, err := s.MayApprove(ctx); approver || err != nil {
		return err
	}
	user, err := s.client.WhoAmI(ctx)
	if err != nil {
		return err
	}
	return &exchange.Error{Status: http.StatusForbidden, Code: "forbidden", Message: fmt.Sprintf(
		`%s may not decide on this session's tool calls: that takes the verb "approve" on agentsessions.parley.dev, `+
			"which the role parley-approver has", user)}
}

type decision struct {
	ID         string            `json:"id"`
	Decision   v1alpha1.Decision `json:"decision"`
	ForSession bool              `json:"for_session,omitempty"`
	Reason     string            `json:"reason,omitempty"`
}

func decide(w http.ResponseWriter, r *http.Request, s handle) error {
	request, err := exchange.Decode[decisionRequest](w, r)
	if err != nil {
		return err
	}
	if err := request.check(); err != nil {
		return err
	}
	// Without this, the errors below would tell anyone whether a private session has such a call, and who decided it.
	if err := requireApprover(r.Context(), s); err != nil {
		return err
	}
	id := r.PathValue("approval")
	switch {
	case request.ForSession:
		err = s.ApproveForSession(r.Context(), id, request.Reason)
	case request.Decision == v1alpha1.DecisionAllow:
		err = s.Approve(r.Context(), id, request.Reason)
	default:
		err = s.Deny(r.Context(), id, request.Reason)
	}
	status, err := commandStatus(err)
	if err != nil {
		return err
	}
	return exchange.Reply(w, status, decision{id, request.Decision, request.ForSession, request.Reason})
}
