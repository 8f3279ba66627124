package link

import (
	"slices"
	"time"

	"parley.dev/parley/internal/protocol/conversation"
)

// Budget is an AgentBudget as a runner sees it. The runner starts no model call that it covers without a grant.
type Budget struct {
	Name string `json:"name"`
	// Agents are those that it covers. Empty is all.
	Agents     []string `json:"agents,omitempty"`
	CapsCost   bool     `json:"capsCost,omitempty"`
	CapsTokens bool     `json:"capsTokens,omitempty"`
	// Grant is zero until the manager has answered a request.
	Grant Grant `json:"grant,omitzero"`
}

// Covers reports whether an agent's calls count against the budget.
func (b *Budget) Covers(agent string) bool {
	return len(b.Agents) == 0 || slices.Contains(b.Agents, agent)
}

// Grant answers a GrantRequest for one budget.
//
// Amounts in both are values of the journal's total usage. That total only rises and survives a restart, so an
// answer that is sent twice grants nothing twice.
type Grant struct {
	// Request is the id of the request. The grant means nothing to any other.
	Request string `json:"request"`
	// Ceiling is the usage from which no call may start.
	Ceiling conversation.Amount `json:"ceiling,omitzero"`
	// Refusal, if it is set, is the message that the turn ends with.
	Refusal string `json:"refusal,omitempty"`
	// Until is the end of the period, and of the answer.
	Until time.Time `json:"until"`
}

// GrantRequest is a runner's use of budgets during one turn or flush. A runner that stops reporting a request's id
// has given back all that was granted to it and is not in the journal's usage.
type GrantRequest struct {
	ID    string `json:"id"`
	User  string `json:"user,omitempty"`
	Agent string `json:"agent"`
	// Shortfall is nil unless a call waits.
	Shortfall *Shortfall `json:"shortfall,omitempty"`
}

// Shortfall is why a call waits.
type Shortfall struct {
	// Spent is the usage so far. InFlight is the most that the calls in progress could add. A ceiling must exceed their sum.
	Spent    conversation.Amount `json:"spent,omitzero"`
	InFlight conversation.Amount `json:"inFlight,omitzero"`
	// LastCall is what the latest call used, from which the manager sizes a grant.
	LastCall conversation.Amount `json:"lastCall,omitzero"`
}
