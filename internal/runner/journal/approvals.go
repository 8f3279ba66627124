package journal

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"parley.dev/parley/internal/protocol/conversation"
)

// ApprovalRequested parks a turn until its next call has a decision.
type ApprovalRequested struct {
	// ID is random, so that no decision can be given before its call is known.
	ID       string    `json:"id"`
	CallID   string    `json:"callID"`
	Deadline time.Time `json:"deadline"`
	// Runs is the tool behind the call's name, which an alias may be pointed away from meanwhile.
	Runs string `json:"runs,omitempty"`
	// GrantInput is the input without its free-text remarks, if it has any. A decision for the session goes by it.
	GrantInput string `json:"grantInput,omitempty"`
}

// ApprovalDecided answers a request. Each request has exactly one, before its call starts or fails.
type ApprovalDecided struct {
	ID      string `json:"id"`
	Allowed bool   `json:"allowed,omitempty"`
	// By is empty when no person decided.
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
	// ForSession also allows the agent's later calls that have the same tool and input.
	ForSession bool `json:"forSession,omitempty"`
}

// Describe returns the decision as the end of a sentence about the call.
func (d *ApprovalDecided) Describe() string {
	text := "was denied"
	if d.Allowed {
		text = "was allowed"
	}
	if d.ForSession {
		text += " for the rest of the session"
	}
	if d.By != "" {
		text += fmt.Sprintf(" by %q", d.By)
	}
	if d.Reason == "" {
		return text + "."
	}
	return text + ": " + d.Reason
}

// Approval is the request for one of a thread's pending calls.
type Approval struct {
	ApprovalRequested
	// Tool is the one that would run, and Input the call's.
	Tool, Input string
	// Thread and Label are those of the child that made the call, if one did.
	Thread, Label string
	// Decision is nil until there is one.
	Decision *ApprovalDecided
}

// Awaiting returns the request that the turn waits on, or nil.
func (t *Turn) Awaiting() *Approval {
	for _, thread := range t.Threads() {
		if request := thread.awaiting(); request != nil {
			return request
		}
	}
	return nil
}

func (t *Thread) awaiting() *Approval {
	if t.Approval == nil || t.Approval.Decision != nil {
		return nil
	}
	return t.Approval
}

func (t *Thread) takeRequest(request *ApprovalRequested) {
	if at := slices.IndexFunc(t.Pending, func(call conversation.ToolCall) bool { return call.ID == request.CallID }); at >= 0 {
		call := &t.Pending[at]
		t.Approval = &Approval{
			ApprovalRequested: *request, Tool: cmp.Or(request.Runs, call.Name), Input: call.Arguments, Thread: t.ID, Label: t.Label,
		}
	}
}

// endRequest leaves the request of another call standing, because a CLI's subagents work beside a call that waits.
func (t *Thread) endRequest(callID string) {
	if t.Approval != nil && t.Approval.CallID == callID {
		t.Approval = nil
	}
}

// takeDecision lets the first decision stand.
func (t *Thread) takeDecision(decision *ApprovalDecided) {
	if t.Approval != nil && t.Approval.ID == decision.ID {
		t.Approval.Decision = cmp.Or(t.Approval.Decision, decision)
	}
}

// grant is the digest of a call that is allowed for the rest of the session. It covers the agent, because a tool of the
// same name may reach another server, with other keys, under another agent.
type grant [sha256.Size]byte

func grantOf(agent, tool, input string) grant {
	return sha256.Sum256([]byte(agent + "\x00" + tool + "\x00" + conversation.CanonicalJSON(input)))
}

// Granted reports whether an approver has allowed a call of a turn for the rest of the session.
func (s *State) Granted(t *Turn, tool, input string) bool {
	return len(s.grants) > 0 && s.grants[grantOf(t.Agent, tool, input)]
}

func (s *State) takeGrant(t *Turn, thread *Thread, decision *ApprovalDecided) {
	request := thread.awaiting()
	if request == nil || request.ID != decision.ID || !decision.Allowed || !decision.ForSession {
		return
	}
	if s.grants == nil {
		s.grants = map[grant]bool{}
	}
	s.grants[grantOf(t.Agent, request.Tool, cmp.Or(request.GrantInput, request.Input))] = true
}
