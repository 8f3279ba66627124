package runner

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/journal"
)

// posts holds the posted turns and decisions that wait for the goroutine that decides, in the order of their arrival.
//
// That goroutine takes each under one desired state, and reports afterwards. So a pod that has answered a request to stop
// accepts no turn, and one that accepted a turn first says so in its answer.
type posts struct {
	mu      sync.Mutex
	waiting []*post
}

type post struct {
	*link.Post
	// done is closed once seq or err is set.
	done chan struct{}
	seq  int64
	err  error
}

// Post returns the number of the event that holds a turn, a decision or results. Posting any again returns the same number.
// It is for a runner whose journal is readable.
func (r *Runner) Post(ctx context.Context, posted *link.Post) (seq int64, err error) {
	p := &post{Post: posted, done: make(chan struct{})}
	r.posts.mu.Lock()
	r.posts.waiting = append(r.posts.waiting, p)
	r.posts.mu.Unlock()
	r.tasks.wake()
	select {
	case <-p.done:
		return p.seq, p.err
	case <-ctx.Done():
		r.posts.take(func(other *post) bool { return other == p })
		return 0, context.Cause(ctx)
	}
}

func (ps *posts) take(wanted func(*post) bool) (taken []*post) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.waiting = slices.DeleteFunc(ps.waiting, func(p *post) bool {
		take := wanted(p)
		if take {
			taken = append(taken, p)
		}
		return take
	})
	return taken
}

// takePosts answers the posts whose spec has arrived. As with the spec's turns, none is taken until status names the journal.
func (r *Runner) takePosts(desired *link.Desired) {
	for _, p := range r.posts.take(func(p *post) bool {
		return p.SessionUID == desired.SessionUID && p.Generation <= desired.Generation && desired.JournalID != ""
	}) {
		switch {
		case p.Turn != nil:
			p.seq, p.err = r.takePostedTurn(p.Post, desired)
		case p.Results != nil:
			p.seq, p.err = r.takePostedResults(p.Results, desired)
		default:
			p.seq, p.err = r.takePostedDecision(p.Decision, desired)
		}
		close(p.done)
	}
}

func (r *Runner) takePostedTurn(p *link.Post, desired *link.Desired) (seq int64, refusal error) {
	name := p.Turn.Name
	known, err := r.journal.Turn(name)
	switch digest := p.Turn.ModelSettings.Digest(conversation.PromptDigest(p.Turn.Prompt, p.Turn.OutputSchema, p.Turn.Attachments...)); {
	case err != nil:
		return 0, err
	// A turn that was cancelled before its prompt came has no digest.
	case known != nil && cmp.Or(known.PromptDigest, digest) != digest:
		return 0, link.ErrNameReused
	case known != nil && (known.Started() || !known.Finished()) && known.ToolsDigest != journal.ToolsDigest(p.CallerTools):
		return 0, link.ErrNameReused
	case known != nil:
		return known.AcceptSeq, nil
	case desired.Mode == link.Pause || desired.Mode == link.Close || desired.Leaving == link.ForRest:
		return 0, link.ErrStopping
	}
	if err := r.checkCallerTools(p.CallerTools, desired); err != nil {
		return 0, err
	}
	err = r.journal.Update(func(state *journal.State) (events []journal.Event) {
		switch {
		case p.IfTurnCount != nil && *p.IfTurnCount != state.TurnCount():
			refusal = link.ErrPrecondition
		case len(state.Queue) >= link.MaxQueue:
			refusal = link.ErrQueueFull
		default:
			accepted := accepting(*p.Turn, desired)
			accepted.PostedAt, accepted.CallerTools = p.Generation, p.CallerTools
			events, _ = admitting(name, accepted, r.Attachments)
		}
		return events
	})
	r.journal.View(func(state *journal.State) {
		span, _ := state.SpanOf(name)
		seq = span.First
	})
	return seq, cmp.Or(err, refusal)
}

// takePostedDecision succeeds if the journal has this decision afterwards. So a post whose answer was lost can be repeated.
func (r *Runner) takePostedDecision(decision *link.Approval, desired *link.Desired) (seq int64, refusal error) {
	// A decision in the spec was admitted first, and so comes first.
	withDecision := *desired
	withDecision.Approvals = append(slices.Clone(desired.Approvals), *decision)
	err := r.journal.Update(func(state *journal.State) []journal.Event { return deciding(state, &withDecision, time.Now()) })
	if err != nil {
		return 0, err
	}
	taken, seq, err := r.journal.Decision(decision.ID)
	if taken == nil || taken.By != decision.By || taken.Allowed != decision.Allow || taken.ForSession != decision.ForSession {
		return 0, cmp.Or(err, link.ErrNotPending)
	}
	return seq, nil
}
