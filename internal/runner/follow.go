package runner

import (
	"context"
	"fmt"
	"strings"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/runner/git"
	"parley.dev/parley/internal/runner/harness"
	"parley.dev/parley/internal/runner/journal"
)

// follow brings the checkout up to date, as the first step of a turn. It does so once, so the files never move under a
// model that has begun. The baseline of the turn's changes is taken later, and so leaves the move out.
func (r *Runner) follow(ctx context.Context, b *binding, work harness.Turn) error {
	var due bool
	var have journal.CheckedOut
	asked := git.Following{Agent: b.Identity.Agent}
	r.journal.View(func(state *journal.State) {
		turn := state.Turn(work.Name)
		due = turn.FollowDue && state.Checkout != nil
		if due {
			have, asked.Revision, asked.Epoch = *state.Checkout, state.RevisionFor(turn), state.Following.Seq
			asked.From = git.Position{Revision: have.Revision, Commit: have.Commit, Tip: state.Following.Tip}
		}
	})
	if !due {
		return nil
	}
	ctx, stop := work.UntilPaused(ctx, 0)
	defer stop()
	outcome, err := r.moveCheckout(ctx, b, have.Repository, asked)
	if err != nil {
		return err
	}

	var events []journal.Event
	if outcome.Move != "" || outcome.Revision != have.Revision {
		events = journal.For("", &journal.CheckedOut{Repository: have.Repository, Revision: outcome.Revision, Commit: outcome.Commit})
	}
	events = append(events, work.For(&journal.CheckoutFollowed{Commit: outcome.Commit, Tip: outcome.Tip})...)
	if outcome.Warning != "" {
		events = append(events, work.For(&journal.Warning{Message: outcome.Warning})...)
	}
	if outcome.Move != "" {
		outcome.Move += " Files that you read earlier may have changed."
	}
	if note := strings.TrimSpace(outcome.Move + " " + outcome.Warning); note != "" {
		events = append(events, work.For(&journal.Guidance{Text: live.NotePrefix + note, Attached: true, Checkout: true})...)
	}
	return r.journal.Append(events...)
}

// moveCheckout fails only if the context ends.
func (r *Runner) moveCheckout(ctx context.Context, b *binding, repository string, asked git.Following) (git.Outcome, error) {
	stays := git.Outcome{Position: asked.From}
	if !b.Workspace || !b.Git.Is(repository) {
		if asked.Revision != asked.From.Revision {
			stays.Warning = fmt.Sprintf("The workspace was last brought to commit %s. It cannot follow the change of workspace.revision, "+
				"because agent %q does not have %s as its workspace.git.", asked.From.Commit, asked.Agent, repository)
		}
		return stays, nil
	}
	if err := r.awaitSandbox(ctx); err != nil {
		stays.Warning = fmt.Sprintf("The workspace was last brought to commit %s, and may be out of date: %v.", asked.From.Commit, err)
		return stays, context.Cause(ctx)
	}
	return b.git.Follow(ctx, r.Sandbox, asked)
}
