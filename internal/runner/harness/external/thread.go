package external

import (
	"cmp"
	"slices"
	"sync"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/harness/dialect"
	"parley.dev/parley/internal/runner/journal"
)

// thread is one conversation of a CLI: the main one, or a subagent's. The CLI is given the calls of a reply one at a time,
// and its next request shows that the last has ended. So a call that has not started is still Parley's to refuse.
type thread struct {
	// mu is held while a request is served.
	mu sync.Mutex
	// held is the reply that is being handed over. It has the calls that the CLI has not been given.
	held dialect.Reply
	// begun is true once the CLI has the reply's text. adopting is true if the last part had a subagent's calls.
	begun, adopting bool
	// summaries is the run's count of auxiliary requests when the reply came.
	summaries int64
	// users counts the requests that hold mu or wait for it. It is guarded by the mutex of threads.
	users int
}

// threads holds the conversations that have a request or a held reply, by the id of their subagent.
type threads struct {
	mu   sync.Mutex
	byID map[string]*thread
}

func (ts *threads) lock(id string) (t *thread, unlock func()) {
	ts.mu.Lock()
	t = cmp.Or(ts.byID[id], &thread{})
	ts.byID[id] = t
	t.users++
	ts.mu.Unlock()
	t.mu.Lock()
	return t, func() {
		ts.mu.Lock()
		defer ts.mu.Unlock()
		defer t.mu.Unlock()
		t.users--
		if t.users == 0 && len(t.held.Calls) == 0 {
			delete(ts.byID, id)
		}
	}
}

// heldOver returns the calls that an earlier run left in the journal, for the main conversation. A subagent does not
// outlive its run, so its calls are among them.
func heldOver(state *journal.State, turn *journal.Turn) *thread {
	t := &thread{begun: true}
	t.held.Calls = slices.Clone(turn.Pending)
	if len(turn.Pending) == 0 {
		return t
	}
	// No other call can pass the gate before the one that has asked. A reply's later calls may need what its subagents do.
	rank := func(call conversation.ToolCall) int {
		switch {
		case turn.Approval != nil && turn.Approval.CallID == call.ID:
			return 0
		case call.Subagent:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(t.held.Calls, func(a, b conversation.ToolCall) int { return rank(a) - rank(b) })
	own := firstOwn(turn.Pending)
	for _, m := range slices.Backward(state.History.Messages) {
		if own != "" && firstOwn(m.Calls) == own {
			t.held.Text, t.held.Reasoning, t.held.Opaque, t.begun = m.Text, m.Reasoning, m.Opaque, false
			break
		}
	}
	return t
}

// firstOwn returns the id of the first call that no subagent made, or "".
func firstOwn(calls []conversation.ToolCall) string {
	for _, call := range calls {
		if !call.Subagent {
			return call.ID
		}
	}
	return ""
}

// nextPart returns the next part of the held reply, with the calls that it may have. main is true for the main conversation,
// in which a subagent's calls get a message of their own, so that the model does not take them for its own.
func (t *thread) nextPart(main bool) dialect.Reply {
	adopted := func(call conversation.ToolCall) bool { return main && call.Subagent }
	adopts := len(t.held.Calls) > 0 && adopted(t.held.Calls[0])
	part := dialect.Reply{Usage: t.held.Usage}
	switch {
	case adopts && !t.adopting:
		part.Text = dialect.Adopted
	case !adopts && !t.begun:
		part = t.held
	case !adopts && t.adopting:
		part.Text = dialect.Returned
	default:
		part.Text = dialect.Continued
	}
	part.Calls = t.held.Calls
	if end := slices.IndexFunc(part.Calls, func(call conversation.ToolCall) bool { return adopted(call) != adopts }); end >= 0 {
		part.Calls = part.Calls[:end]
	}
	return part
}

// handOver notes that the CLI is given a part.
func (t *thread) handOver(part *dialect.Reply, main bool) {
	t.adopting = main && len(part.Calls) > 0 && part.Calls[0].Subagent
	t.held.Calls, t.begun = t.held.Calls[len(part.Calls):], t.begun || !t.adopting
}
