package live

import "time"

// PendingCalls is the tool calls of a session that wait for a decision.
type PendingCalls struct {
	Calls []PendingCall `json:"calls"`
}

// PendingCall is an entry of a session's status.pendingApprovals, with nothing cut or left out.
type PendingCall struct {
	// ID is what a decision names.
	ID   string `json:"id"`
	Turn string `json:"turn"`
	// Delegate is the label of the child that made the call, if one did.
	Delegate string `json:"delegate,omitempty"`
	// Tool is the one that would run, and Input the call's arguments as a JSON object.
	Tool  string `json:"tool"`
	Input string `json:"input"`
	// Deadline is when the call is denied if it has no decision.
	Deadline time.Time `json:"deadline"`
}

// Stall is a session's Stalled condition, with the message that a private session's status withholds. It is empty unless
// the session is stalled.
type Stall struct {
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}
