package event

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"time"

	"parley.dev/parley/api/v1alpha1"
)

const (
	maxRevisionBytes = 255
	// agentCommitter is the address that the runner gives git in a workspace.
	agentCommitter = "agent@parley.invalid"
)

var (
	commitID = regexp.MustCompile(`^(?:[0-9a-f]{40}|[0-9a-f]{64})$`)
	// badRef matches what git refuses in the name of a ref.
	badRef = regexp.MustCompile(`[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|\.lock(?:/|$)|[/.]$`)
)

// chooseRevision returns what to check out for an event of a pull request, and describes the head in the event.
func chooseRevision(ctx context.Context, lookup Lookup, now time.Time, d *delivery, event *judged) (string, error) {
	if d.head != nil && d.head.Fork && !event.asked {
		return "", d.skip(ReasonFork, "the code is a fork's, and runs only when someone with write access asks, with a mention or a label")
	}
	if err := checkCommitter(ctx, lookup, d); err != nil {
		return "", err
	}
	head, err := headOf(ctx, lookup, now, d)
	if err != nil {
		return "", err
	}
	reviewed := event.Commit
	event.Branch, event.BaseBranch, event.Commit, event.Fork = head.Branch, head.Base, head.Commit, head.Fork
	// A closed pull request's branch may be gone.
	branch := "refs/heads/" + head.Branch
	if !head.Fork && d.thread.State == "open" && len(branch) <= maxRevisionBytes && !badRef.MatchString(branch) {
		return branch, nil
	}
	event.Commit = cmp.Or(reviewed, head.Commit)
	if !commitID.MatchString(event.Commit) {
		return "", errors.New("the pull request's head is no commit")
	}
	return event.Commit, nil
}

// checkCommitter skips an agent's push, which would start the turn that pushes again. The sender does not tell, because an
// Agent may push with any account.
func checkCommitter(ctx context.Context, lookup Lookup, d *delivery) error {
	if d.action != actionPushed {
		return nil
	}
	committer, err := lookup.Committer(ctx, d.thread.Number, d.head.Commit)
	if committer == agentCommitter {
		return d.skip(ReasonAgentCommit, "an agent made the commit that was pushed; mention the bot to have it run")
	}
	return err
}

// headOf returns the head that the event is to run on. That of a fork is never one that came after the event.
func headOf(ctx context.Context, lookup Lookup, now time.Time, d *delivery) (Head, error) {
	if d.head != nil && d.action != actionPushed {
		return *d.head, nil
	}
	current, err := lookup.Head(ctx, d.thread.Number)
	switch {
	case err != nil:
		return Head{}, err
	case d.action == actionPushed:
		// Pushes can arrive in any order, so each stands for the newest. One that is too late for its burst has no work left.
		if current.Commit != d.head.Commit && now.Sub(d.at) > pushSettle {
			return Head{}, d.skip(v1alpha1.ReasonSuperseded, "a later push has replaced this commit")
		}
		head := *d.head
		head.Commit = current.Commit
		return head, nil
	case current.Fork && (current.PushedAt.IsZero() || !current.PushedAt.Before(d.at)):
		return Head{}, d.skip(ReasonFork, "the fork may have been pushed to after the comment; ask again, or ask in a review")
	}
	return current, nil
}
