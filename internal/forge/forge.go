// Package forge talks to the API of GitHub or Gitea about one repository. The runner publishes with it, and the trigger
// program checks senders and reports outcomes.
package forge

import "context"

// Repository is one repository of a forge, as the bot's account sees it.
type Repository interface {
	// Bot returns the login of the account that makes the calls.
	Bot(ctx context.Context) (string, error)
	// CanWrite reports whether a user has write access.
	CanWrite(ctx context.Context, login string) (bool, error)
	// DefaultBranch returns the name of the default branch.
	DefaultBranch(ctx context.Context) (string, error)

	// PullRequest returns the pull request of that number.
	PullRequest(ctx context.Context, number int64) (PullRequest, error)
	// FindPullRequest returns the open pull request from a branch of this repository, or nil.
	FindPullRequest(ctx context.Context, head string) (*PullRequest, error)
	// CreatePullRequest opens one from the Title, Body, Head and Base.
	CreatePullRequest(ctx context.Context, pull PullRequest) (PullRequest, error)
	// EditPullRequest changes the Title and the Body of the one with that Number.
	EditPullRequest(ctx context.Context, pull PullRequest) (PullRequest, error)

	// PutComment leaves an issue or a pull request with exactly one comment of the bot's that has this key, and gives it the
	// text. It is safe to repeat after any failure. It returns the comment's URL.
	PutComment(ctx context.Context, number int64, key, text string) (string, error)
}

// PullRequest is what Parley knows of a pull request.
type PullRequest struct {
	Number      int64
	URL         string
	Title, Body string
	Author      string
	// Head and Base are names of branches, and Commit is the head's.
	Head, Base, Commit string
	// Fork says that the head is in another repository.
	Fork bool
	Open bool
}
