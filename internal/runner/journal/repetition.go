package journal

import (
	"hash/maphash"
	"slices"

	"parley.dev/parley/internal/protocol/conversation"
)

// The digests live only in memory, so any seed will do.
var digestSeed = maphash.MakeSeed()

// Repetition follows whether a thread's tool calls still tell the model anything new. A call does not if
// it has the same tool, arguments and result as the last time that it was made.
type Repetition struct {
	// Replies counts those in a row whose calls all told nothing new. Told is true once the model has been told so.
	Replies int
	Told    bool

	// results has the digest of each call's last result, by the digest of the call.
	results map[uint64]uint64
	// judged is true once a call of the last reply has its result.
	judged bool
}

func (r *Repetition) apply(e *Event, pending []conversation.ToolCall) {
	switch body := e.Body.(type) {
	case *Replied:
		r.judged = r.judged && body.Joins
	case *ToolFinished:
		if at := slices.IndexFunc(pending, func(call conversation.ToolCall) bool { return call.ID == body.CallID }); at >= 0 {
			r.take(&pending[at], body.Output)
		}
	case *Guidance:
		r.Told = r.Told || body.Repeating
	case *TurnFinished, *DelegateFinished, *Steered:
		*r = Repetition{}
	}
}

func (r *Repetition) take(call *conversation.ToolCall, output string) {
	key := maphash.String(digestSeed, call.Name+"\n"+conversation.CanonicalJSON(call.Arguments))
	result := maphash.String(digestSeed, output)
	switch last, made := r.results[key]; {
	case !made || last != result:
		r.Replies, r.Told = 0, false
	case !r.judged:
		r.Replies++
	}
	if r.results == nil {
		r.results = map[uint64]uint64{}
	}
	r.results[key], r.judged = result, true
}
