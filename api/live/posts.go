package live

// MaxPostBytes is the limit of a posted turn, decision or set of results, as JSON.
const MaxPostBytes = 4 << 20

// Receipt answers a posted turn or decision, once the session's journal holds it and its status shows that.
type Receipt struct {
	// Seq is the number of the event that holds the turn or the decision. A repeated post gets the same number.
	Seq int64 `json:"seq"`
	// Turn is the one that posted results continue.
	Turn string `json:"turn,omitempty"`
}

// The reasons of the Status with which a post is refused, beside those of Kubernetes.
const (
	// ReasonNameReused is for a turn whose name was used for another prompt, output schema or attachments.
	ReasonNameReused = "TurnNameReused"
	// ReasonClosed and ReasonSuspended are for a session that takes no turn.
	ReasonClosed    = "SessionClosed"
	ReasonSuspended = "SessionSuspended"
	// ReasonCallEnded is for results whose turn has ended without them, and ReasonCallAnswered for those of a call that has another.
	ReasonCallEnded    = "CallEnded"
	ReasonCallAnswered = "CallAnswered"
)
