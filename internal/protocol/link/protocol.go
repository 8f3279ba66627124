// Package link is what the manager and a runner say to each other. The two ends are packages dialer and linkserver.
// Identity, Checkout, ChangedFiles and MemoryWrite are also stored, so their JSON names are part of the journal's format.
//
// The link is level-triggered. The manager sends the whole Desired state and the runner the whole
// Observed state, each again whenever it changes and on every new connection, so either may die at
// any moment.
package link

import (
	"encoding/json"

	"parley.dev/parley/internal/protocol/conversation"
)

const (
	// Protocol is negotiated in the TLS handshake. A manager must go on speaking every released
	// version, because upgrading it restarts no busy pod.
	Protocol = "parley-link/1"
	// Port is where the runner listens.
	Port = 7443
	// Audience is that of the runner's token, which makes the token useless against the API server.
	Audience = "parley.dev"

	// MaxOutputBytes is how much of one turn's output status holds.
	MaxOutputBytes = 16 << 10
	// MaxInputBytes is how much it holds of the input of a call that awaits approval.
	MaxInputBytes = 8 << 10
	// MaxTextBytes is how much text it holds in all.
	MaxTextBytes = 64 << 10
	// MaxQueue is how many unfinished turns a session holds. Further turns wait in the spec.
	MaxQueue = 64
	// RecentTurns is how many finished turns are reported after they have left the spec.
	RecentTurns = 10
)

// Mode says how far the runner may go.
type Mode string

// The values of Mode.
const (
	// Run works through the queue.
	Run Mode = "Run"
	// Finish goes on with a turn that has started, and starts no other.
	Finish Mode = "Finish"
	// Pause stops a running turn at its next safe point.
	Pause Mode = "Pause"
	// Close cancels every unfinished turn and accepts no other.
	Close Mode = "Close"
)

// Departure says why a pod is about to go, so that its runner can flush the memory first.
type Departure string

// The values of Departure.
const (
	// ForRest is a sleep, a suspension or a close.
	ForRest Departure = "Rest"
	// ForSwitch is a switch that needs another pod.
	ForSwitch Departure = "Switch"
)

// Stamp identifies a Desired state. The runner echoes it once it has acted on that state.
type Stamp struct {
	// Generation is the session's. The runner ignores one older than it has seen.
	Generation int64 `json:"generation"`
	Mode       Mode  `json:"mode"`
	// Binding stands for Desired.Binding, and is empty when that is nil.
	Binding string `json:"binding,omitempty"`
	// JournalID is the journal that the session has recorded. Until there is one, no turn is sent.
	JournalID string `json:"journalID,omitempty"`
	// Serial is the dialer's, and differs at every change. Without it, a state that was left and taken up
	// again would seem to have been answered by a report from before it was left.
	Serial int64 `json:"serial,omitempty"`
}

// Desired is all that the manager asks of a runner.
type Desired struct {
	Stamp      `json:"stamp"`
	SessionUID string `json:"sessionUID"`
	// Namespace and Name are the session's, for the runner's log. The dialer fills them in.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	// JournalSeq is the least that the journal must hold. A shorter one has lost events.
	JournalSeq int64 `json:"journalSeq,omitempty"`
	// Binding is nil when none can be had in this pod. Turns are then accepted, and wait.
	Binding *Binding `json:"binding,omitempty"`
	Turns   []Turn   `json:"turns,omitempty"`
	// Limits are the session's own, which can only lower the binding's.
	Limits       conversation.Limits `json:"limits,omitzero"`
	Halt         bool                `json:"halt,omitempty"`
	BreakerReset string              `json:"breakerReset,omitempty"`
	// Permissions are the session's own, which can only narrow the binding's.
	Permissions Permissions `json:"permissions,omitempty"`
	Approvals   []Approval  `json:"approvals,omitempty"`
	// MemoryScope is the spec's. Whoever sends a turn now has the right to it.
	MemoryScope string `json:"memoryScope,omitempty"`
	// Revision is what the checkout follows.
	Revision string `json:"revision,omitempty"`
	// RevisionChanged is true if status shows a checkout of another revision. It is for Features, and the runner does not need it.
	RevisionChanged bool `json:"revisionChanged,omitempty"`
	// Leaving is empty unless the pod is to be removed once it is quiet.
	Leaving Departure `json:"leaving,omitempty"`
	Memory  Memory    `json:"memory,omitzero"`
	// Budgets are those that cover the journal's agent or the binding's.
	Budgets []Budget `json:"budgets,omitempty"`
}

// Approval is a person's decision.
type Approval struct {
	ID     string `json:"id"`
	Allow  bool   `json:"allow,omitempty"`
	By     string `json:"by"`
	Reason string `json:"reason,omitempty"`
	// ForSession also allows the same call from now on.
	ForSession bool `json:"forSession,omitempty"`
	// InTime says that the manager saw it before the deadline, so that it holds after it too.
	InTime bool `json:"inTime,omitempty"`
}

// Turn is an entry of the inbox.
type Turn struct {
	Name         string          `json:"name"`
	Prompt       string          `json:"prompt,omitempty"`
	Agent        string          `json:"agent,omitempty"`
	Cancel       bool            `json:"cancel,omitempty"`
	OutputSchema json.RawMessage `json:"outputSchema,omitempty"`

	ModelSettings conversation.ModelSettings `json:"modelSettings,omitzero"`

	Attachments []conversation.FileRef `json:"attachments,omitempty"`
	Steer       bool                   `json:"steer,omitempty"`
	// By and CancelledBy are empty if the user is not known.
	By          string `json:"by,omitempty"`
	CancelledBy string `json:"cancelledBy,omitempty"`
	// Rejection is why the turn may not run. Cancel is set with it, so that a runner of an earlier release does not run it either.
	Rejection string `json:"rejection,omitempty"`
}
