package rest

import (
	"net/http"
	"time"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway/exchange"
)

// A tool call that waits for a decision.
type approval struct {
	ID   string `json:"id"`
	Turn string `json:"turn"`
	Tool string `json:"tool"`
	// The call's arguments, as the text of a JSON object.
	Input string `json:"input"`
	// The input was cut or left out. The event approval_requested has all of it.
	InputTruncated bool `json:"input_truncated"`
	// The label of the child that made the call.
	Delegate string    `json:"delegate,omitempty"`
	Deadline time.Time `json:"deadline"`
}

func approvalsOf(s *v1alpha1.AgentSession) []approval {
	return each(s.Status.PendingApprovals, func(p *v1alpha1.PendingApproval) approval {
		return approval{
			ID: p.ID, Turn: p.Turn, Tool: p.Tool, Input: p.Input, InputTruncated: p.InputTruncated, Delegate: p.Delegate, Deadline: p.Deadline.UTC(),
		}
	})
}

func listApprovals(w http.ResponseWriter, r *http.Request, s *client.Session) error {
	found, err := s.Get(r.Context())
	if err != nil {
		return err
	}
	return exchange.Reply(w, http.StatusOK, list[approval]{approvalsOf(found)})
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

type decision struct {
	ID         string            `json:"id"`
	Decision   v1alpha1.Decision `json:"decision"`
	ForSession bool              `json:"for_session,omitempty"`
	Reason     string            `json:"reason,omitempty"`
}

func decide(w http.ResponseWriter, r *http.Request, s *client.Session) error {
	request, err := exchange.Decode[decisionRequest](w, r)
	if err != nil {
		return err
	}
	id := r.PathValue("approval")
	switch allow, deny := request.Decision == v1alpha1.DecisionAllow, request.Decision == v1alpha1.DecisionDeny; {
	case allow && request.ForSession:
		err = s.ApproveForSession(r.Context(), id, request.Reason)
	case allow:
		err = s.Approve(r.Context(), id, request.Reason)
	case deny && request.ForSession:
		err = exchange.Invalid("for_session", "for_session can only be given with Allow: a denial is for one call")
	case deny:
		err = s.Deny(r.Context(), id, request.Reason)
	default:
		err = exchange.Invalid("decision", "decision must be Allow or Deny, not %.40q", request.Decision)
	}
	if err != nil {
		return err
	}
	return exchange.Reply(w, http.StatusOK, decision{id, request.Decision, request.ForSession, request.Reason})
}
