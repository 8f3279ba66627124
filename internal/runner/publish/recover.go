package publish

import (
	"context"
	"time"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/forge"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/tools/tool"
)

const (
	// recoveryTimeout is how long a turn waits for a forge that does not answer, and retryEvery how often it asks meanwhile.
	recoveryTimeout = 30 * time.Second
	retryEvery      = 2 * time.Second

	notDone = "the call was interrupted, and the forge shows that it did not take effect. You may repeat it."
)

// Recover gives a result to each call that a crash left without one. It also tells the model of a write that took effect though
// its call was cancelled or failed. It must come before the turn's harness runs.
func (p *Publisher) Recover(ctx context.Context, turn string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	patient, stop := context.WithTimeout(ctx, recoveryTimeout)
	defer stop()
	for _, publication := range p.publications(func(state *journal.State, other *journal.Publication) bool {
		return other.Outcome == nil || state.Running(other)
	}) {
		learned, result := p.learn(patient, &publication)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		err := p.Journal.Update(func(state *journal.State) (events []journal.Event) {
			if learned != nil {
				events = journal.For("", learned)
			}
			return append(events, journal.For(turn, telling(state, &publication, result)...)...)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// learn returns a publication's result, and its outcome if that is news.
func (p *Publisher) learn(ctx context.Context, publication *journal.Publication) (*journal.PublishSettled, tool.Result) {
	switch {
	case publication.Outcome != nil:
		return nil, resultOf(publication.Outcome)
	case !p.hasForge() || !p.Config.Is(publication.Repository):
		return nil, tool.Failure("the call was interrupted, and its outcome is unknown, because the agent no longer has that forge.")
	}
	// Only a call that waits for its result is worth holding the turn up for.
	waited := p.turnOf(publication.CallID) != ""
	for {
		outcome, err := p.lookUp(ctx, publication)
		if err == nil {
			return &outcome, resultOf(&outcome)
		}
		if !waited || !forge.IsRetryable(err) {
			return nil, p.unknown(err)
		}
		select {
		case <-time.After(retryEvery):
		case <-ctx.Done():
			return nil, p.unknown(err)
		}
	}
}

// telling returns the events by which the model learns of a result.
func telling(state *journal.State, publication *journal.Publication, result tool.Result) []journal.Body {
	messages := state.History.Messages
	switch {
	case state.Running(publication):
		return []journal.Body{&journal.ToolFinished{CallID: publication.CallID, Output: result.Output, IsError: result.IsError}}
	// A note joins the last message, and must not pass for the model's own words.
	case result.IsError || len(messages) == 0 || messages[len(messages)-1].Role == conversation.Assistant:
		return nil
	}
	note := live.NotePrefix + "an earlier call whose outcome was unknown did take effect. " + result.Output
	return []journal.Body{&journal.Guidance{Text: note, Attached: true, Checkout: true}}
}

// lookUp asks the forge whether a write took effect.
func (p *Publisher) lookUp(ctx context.Context, publication *journal.Publication) (journal.PublishSettled, error) {
	outcome := failure(notDone)
	if publication.Head == "" {
		url, found, err := p.Git.Forge().RecallComment(ctx, publication.Number, publication.Key)
		if err != nil && !forge.IsNotFound(err) {
			return outcome, err
		}
		if found {
			outcome = commented(publication.Number, url)
		}
	} else {
		pull, err := p.Git.Forge().RecallPullRequest(ctx, publication.At, func(key string) bool {
			parsed, _ := parsePullKey(key)
			return parsed.call == publication.Key
		})
		if err != nil {
			return outcome, err
		}
		if pull != nil {
			outcome = p.wrotePull(pull, "The call succeeded, with pull request #%d")
		}
	}
	outcome.CallID = publication.CallID
	return outcome, nil
}
