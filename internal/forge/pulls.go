package forge

import (
	"context"
	"fmt"
	"strings"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/forge/marker"
)

// MaxTitleBytes is within what both forges take. A longer title is cut.
const MaxTitleBytes = 255

// PullRequest returns the pull request of that number.
func (r *Repository) PullRequest(ctx context.Context, number int64) (PullRequest, error) {
	pull, err := r.api.pull(ctx, number)
	return pull.unmarked(), failed(fmt.Sprintf("reading pull request %d", number), err)
}

// FindPullRequest returns the open pull request from a branch of this repository, or nil.
func (r *Repository) FindPullRequest(ctx context.Context, head string) (*PullRequest, error) {
	pulls, err := r.api.openPulls(ctx, head)
	if err != nil {
		return nil, failed("listing pull requests", err)
	}
	for _, pull := range pulls {
		if pull.Head == head && !pull.Fork {
			return new(pull.unmarked()), nil
		}
	}
	return nil, nil
}

// CreatePullRequest opens one from the Title, Body, Key, Head and Base.
// A forge refuses a second open one for the same Head and Base, so after a failure FindPullRequest tells what happened.
func (r *Repository) CreatePullRequest(ctx context.Context, pull PullRequest) (PullRequest, error) {
	// Both forges read OWNER:BRANCH as a branch of a fork.
	if strings.Contains(pull.Head, ":") {
		return PullRequest{}, &Error{Doing: "opening a pull request", Cause: "the head must be a branch of this repository"}
	}
	created, err := r.api.createPull(ctx, pull.marked())
	return created.unmarked(), failed("opening a pull request", err)
}

// EditPullRequest sets the Title, the Body and the Key of the one with that Number.
// Leave the Key empty for one that a person opened: triggers ignore the author of a pull request that has a marker.
func (r *Repository) EditPullRequest(ctx context.Context, pull PullRequest) (PullRequest, error) {
	edited, err := r.api.editPull(ctx, pull.marked())
	return edited.unmarked(), failed(fmt.Sprintf("editing pull request %d", pull.Number), err)
}

// Reviews returns a pull request's submitted reviews.
func (r *Repository) Reviews(ctx context.Context, number int64) ([]Review, error) {
	reviews, err := r.api.reviews(ctx, number)
	return reviews, failed(fmt.Sprintf("listing the reviews of pull request %d", number), err)
}

// LineComments returns a review's comments on the code.
func (r *Repository) LineComments(ctx context.Context, number, review int64) ([]LineComment, error) {
	comments, err := r.api.lineComments(ctx, number, review)
	return comments, failed(fmt.Sprintf("reading a review of pull request %d", number), err)
}

// Committer returns the email address of the committer of a pull request's commit, or "" if the forge does not show that commit.
func (r *Repository) Committer(ctx context.Context, number int64, commit string) (string, error) {
	address, err := r.api.committer(ctx, number, commit)
	if IsNotFound(err) {
		return "", nil
	}
	return address, failed(fmt.Sprintf("reading a commit of pull request %d", number), err)
}

func (p PullRequest) marked() PullRequest {
	p.Title = clip.Ellipsis(strings.Join(strings.Fields(p.Title), " "), MaxTitleBytes)
	p.Body = compose(p.Key, p.Body)
	return p
}

func (p PullRequest) unmarked() PullRequest {
	p.Key, p.Body = marker.Split(p.Body)
	return p
}
