package link

import (
	"errors"

	"parley.dev/parley/api/live"
)

// Post is a turn, a decision or results that a caller has posted to the live API. Any replica of the manager passes it on.
type Post struct {
	SessionUID string `json:"sessionUID"`
	// Generation is the session's when the post was admitted. The runner acts on the post under no earlier spec.
	Generation int64 `json:"generation"`
	// One of Turn, Decision and Results is set.
	Turn     *Turn     `json:"turn,omitempty"`
	Decision *Approval `json:"decision,omitempty"`
	Results  *Results  `json:"results,omitempty"`
	// CallerTools go with Turn. They need no entry in Features, because every runner that takes posts has them.
	CallerTools *live.CallerTools `json:"callerTools,omitempty"`
	// IfTurnCount, if it is set, is how many turns the journal must have for a new one to be accepted.
	IfTurnCount *int64 `json:"ifTurnCount,omitempty"`
}

// Results are those of the calls that a turn's caller has run.
type Results struct {
	live.CallerResults
	By string `json:"by"`
}

// The ways in which a runner refuses a post.
var (
	ErrNameReused   = errors.New("the name was already used for another prompt, output schema or attachment")
	ErrQueueFull    = errors.New("the session has as many unfinished turns as it can hold")
	ErrPrecondition = errors.New("the session has changed")
	ErrNotPending   = errors.New("no call waits for a decision under that id")
	// These are wrapped with the details.
	ErrToolsRefused   = errors.New("the caller's tools cannot be used")
	ErrResultsRefused = errors.New("the results cannot be used")
	ErrUnknownCall    = errors.New("the session has given its caller no such call")
	ErrCallEnded      = errors.New("the result came too late")
	ErrCallAnswered   = errors.New("the call already has another result")
	// ErrStopping passes, unless the session is suspended or closed.
	ErrStopping = errors.New("the session's pod is stopping")
)
