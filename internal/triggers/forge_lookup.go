package triggers

import (
	"context"
	"slices"
	"strings"
	"time"

	"parley.dev/parley/internal/event"
	"parley.dev/parley/internal/forge"
	"parley.dev/parley/internal/triggers/plan"
)

// diffLines is how much of a hunk goes with a comment. GitHub's hunk for a new file is the whole file up to the line.
const diffLines = 6

// lookup is the event.Lookup of one trigger. It connects only when it is asked, since most events need no answer.
type lookup struct {
	connections *connections
	trigger     *plan.Trigger
}

func (l *lookup) Bot(ctx context.Context) (string, error) {
	repository, err := l.connections.get(ctx, l.trigger)
	if err != nil {
		return "", err
	}
	return repository.Bot(ctx)
}

func (l *lookup) CanWrite(ctx context.Context, login string) (bool, error) {
	repository, err := l.connections.get(ctx, l.trigger)
	if err != nil {
		return false, err
	}
	return repository.CanWrite(ctx, login)
}

func (l *lookup) LabelsAdded(ctx context.Context, number int64, login string, from, to time.Time) ([]string, error) {
	repository, err := l.connections.get(ctx, l.trigger)
	if err != nil {
		return nil, err
	}
	return repository.LabelsAdded(ctx, number, login, from, to)
}

func (l *lookup) Head(ctx context.Context, number int64) (event.Head, error) {
	repository, err := l.connections.get(ctx, l.trigger)
	if err != nil {
		return event.Head{}, err
	}
	pull, err := repository.PullRequest(ctx, number)
	return event.Head{Branch: pull.Head, Base: pull.Base, Commit: pull.Commit, Fork: pull.Fork, PushedAt: pull.PushedAt}, err
}

func (l *lookup) Committer(ctx context.Context, number int64, commit string) (string, error) {
	repository, err := l.connections.get(ctx, l.trigger)
	if err != nil {
		return "", err
	}
	return repository.Committer(ctx, number, commit)
}

func (l *lookup) Review(ctx context.Context, ref event.ReviewRef) (comments []event.LineComment, commit string, err error) {
	repository, err := l.connections.get(ctx, l.trigger)
	if err != nil {
		return nil, "", err
	}
	reviews := []forge.Review{{ID: ref.ID}}
	if ref.ID == 0 {
		if reviews, err = repository.Reviews(ctx, ref.Number); err != nil {
			return nil, "", err
		}
		reviews = matchingReviews(reviews, ref)
	}
	for _, review := range reviews {
		found, err := repository.LineComments(ctx, ref.Number, review.ID)
		if err != nil {
			return nil, "", err
		}
		for _, comment := range found {
			hunk := strings.Split(strings.TrimRight(comment.Hunk, "\n"), "\n")
			diff := strings.Join(hunk[max(len(hunk)-diffLines, 0):], "\n")
			comments = append(comments, event.LineComment{Path: comment.Path, Line: comment.Line, Text: comment.Body, Diff: diff})
		}
		commit = review.Commit
	}
	return comments, commit, nil
}

// matchingReviews returns the sender's last review with that text from before the event. Times are in whole seconds, so
// there can be several, and then all count: a comment is better repeated than lost.
func matchingReviews(reviews []forge.Review, ref event.ReviewRef) []forge.Review {
	reviews = slices.DeleteFunc(reviews, func(review forge.Review) bool {
		sameText := strings.TrimSpace(review.Body) == strings.TrimSpace(ref.Body)
		return !sameText || !strings.EqualFold(review.Author, ref.Author) || review.SubmittedAt.After(ref.At)
	})
	if len(reviews) == 0 {
		return nil
	}
	last := slices.MaxFunc(reviews, func(a, b forge.Review) int { return a.SubmittedAt.Compare(b.SubmittedAt) })
	return slices.DeleteFunc(reviews, func(review forge.Review) bool { return review.SubmittedAt.Before(last.SubmittedAt) })
}
