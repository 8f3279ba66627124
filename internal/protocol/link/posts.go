package link

import "errors"

// Post is a turn or a decision that a caller has posted to the live API. Any replica of the manager passes it on.
type Post struct {
	SessionUID string `json:"sessionUID"`
	// Generation is the session's when the post was admitted. The runner acts on the post under no earlier spec.
	Generation int64 `json:"generation"`
	// One of Turn and Decision is set.
	Turn     *Turn     `json:"turn,omitempty"`
	Decision *Approval `json:"decision,omitempty"`
	// IfTurnCount, if it is set, is how many turns the journal must have for a new one to be accepted.
	IfTurnCount *int64 `json:"ifTurnCount,omitempty"`
}

// The ways in which a runner refuses a post.
var (
	ErrNameReused   = errors.New("the name was already used for another prompt, output schema or attachment")
	ErrQueueFull    = errors.New("the session has as many unfinished turns as it can hold")
	ErrPrecondition = errors.New("the session has changed")
	ErrNotPending   = errors.New("no call waits for a decision under that id")
	// ErrStopping passes, unless the session is suspended or closed.
	ErrStopping = errors.New("the session's pod is stopping")
)
