package forge

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"

	"github.com/google/go-github/v93/github"

	"parley.dev/parley/internal/forge/repourl"
)

type githubAPI struct {
	repourl.Address
	client *github.Client
	// app is nil if the bot is a user's account.
	app *appTokens
}

func newGitHubClient(client *http.Client, root *url.URL) (*github.Client, error) {
	base := root.String() + "/"
	return github.NewClient(github.WithHTTPClient(client), github.WithURLs(&base, &base), github.WithDisableRateLimitCheck())
}

func githubPages[Raw, Item any](convert func(*Raw) Item, fetch func(github.ListOptions) ([]*Raw, *github.Response, error)) ([]Item, error) {
	return allPages(convert, func(page int) ([]*Raw, int, error) {
		batch, response, err := fetch(github.ListOptions{Page: page, PerPage: pageSize})
		if err != nil {
			return nil, 0, err
		}
		return batch, response.NextPage, nil
	})
}

func (g *githubAPI) login(ctx context.Context) (string, error) {
	if g.app != nil {
		return g.app.login(ctx)
	}
	user, _, err := g.client.Users.Get(ctx, "")
	return user.GetLogin(), err
}

// canWrite reads the base role, in which maintain is write and triage is read.
func (g *githubAPI) canWrite(ctx context.Context, login string) (bool, error) {
	level, _, err := g.client.Repositories.GetPermissionLevel(ctx, g.Owner, g.Name, url.PathEscape(login))
	return level.GetPermission() == "admin" || level.GetPermission() == "write", err
}

func (g *githubAPI) defaultBranch(ctx context.Context) (string, error) {
	repository, _, err := g.client.Repositories.Get(ctx, g.Owner, g.Name)
	return repository.GetDefaultBranch(), err
}

func githubPull(pull *github.PullRequest) PullRequest {
	head, base := pull.GetHead(), pull.GetBase()
	return PullRequest{
		Number: int64(pull.GetNumber()), URL: pull.GetHTMLURL(), Title: pull.GetTitle(), Body: pull.GetBody(),
		Author: pull.GetUser().GetLogin(), Head: head.GetRef(), Base: base.GetRef(), Commit: head.GetSHA(),
		Fork:     head.GetRepo() == nil || head.GetRepo().GetID() != base.GetRepo().GetID(),
		PushedAt: head.GetRepo().GetPushedAt().Time, Open: pull.GetState() == "open",
	}
}

func (g *githubAPI) pull(ctx context.Context, number int64) (PullRequest, error) {
	pull, _, err := g.client.PullRequests.Get(ctx, g.Owner, g.Name, int(number))
	return githubPull(pull), err
}

func (g *githubAPI) openPulls(ctx context.Context, head string) ([]PullRequest, error) {
	return githubPages(githubPull, func(page github.ListOptions) ([]*github.PullRequest, *github.Response, error) {
		options := &github.PullRequestListOptions{State: "open", Head: g.Owner + ":" + head, ListOptions: page}
		return g.client.PullRequests.List(ctx, g.Owner, g.Name, options)
	})
}

func (g *githubAPI) createPull(ctx context.Context, pull PullRequest) (PullRequest, error) {
	request := github.CreatePullRequest{Title: &pull.Title, Body: &pull.Body, Head: pull.Head, Base: pull.Base}
	created, _, err := g.client.PullRequests.Create(ctx, g.Owner, g.Name, request)
	return githubPull(created), err
}

func (g *githubAPI) editPull(ctx context.Context, pull PullRequest) (PullRequest, error) {
	request := &github.PullRequest{Title: &pull.Title, Body: &pull.Body}
	edited, _, err := g.client.PullRequests.Edit(ctx, g.Owner, g.Name, int(pull.Number), request)
	return githubPull(edited), err
}

func (g *githubAPI) reviews(ctx context.Context, number int64) ([]Review, error) {
	convert := func(r *github.PullRequestReview) Review {
		return Review{
			ID: r.GetID(), Author: r.GetUser().GetLogin(), Body: r.GetBody(),
			Commit: r.GetCommitID(), SubmittedAt: r.GetSubmittedAt().Time,
		}
	}
	return githubPages(convert, func(page github.ListOptions) ([]*github.PullRequestReview, *github.Response, error) {
		reviews, response, err := g.client.PullRequests.ListReviews(ctx, g.Owner, g.Name, int(number), &page)
		return slices.DeleteFunc(reviews, func(r *github.PullRequestReview) bool { return r.GetState() == "PENDING" }), response, err
	})
}

func (g *githubAPI) lineComments(ctx context.Context, number, review int64) ([]LineComment, error) {
	convert := func(c *github.PullRequestComment) LineComment {
		line := cmp.Or(c.GetLine(), c.GetOriginalLine())
		return LineComment{Path: c.GetPath(), Line: int64(line), Hunk: c.GetDiffHunk(), Body: c.GetBody()}
	}
	return githubPages(convert, func(page github.ListOptions) ([]*github.PullRequestComment, *github.Response, error) {
		return g.client.PullRequests.ListReviewComments(ctx, g.Owner, g.Name, int(number), review, &page)
	})
}

// committer reads the pull request's list, which ends at 250 commits. Reading one commit would take the right to the code.
func (g *githubAPI) committer(ctx context.Context, number int64, commit string) (string, error) {
	ifWanted := func(c *github.RepositoryCommit) string {
		if c.GetSHA() != commit {
			return ""
		}
		return c.GetCommit().GetCommitter().GetEmail()
	}
	addresses, err := githubPages(ifWanted, func(page github.ListOptions) ([]*github.RepositoryCommit, *github.Response, error) {
		return g.client.PullRequests.ListCommits(ctx, g.Owner, g.Name, int(number), &page)
	})
	return cmp.Or(addresses...), err
}

func githubComment(c *github.IssueComment) comment {
	return comment{id: c.GetID(), author: c.GetUser().GetLogin(), body: c.GetBody(), url: c.GetHTMLURL()}
}

func (g *githubAPI) comments(ctx context.Context, number int64) ([]comment, error) {
	return githubPages(githubComment, func(page github.ListOptions) ([]*github.IssueComment, *github.Response, error) {
		return g.client.Issues.ListComments(ctx, g.Owner, g.Name, int(number), &github.IssueListCommentsOptions{ListOptions: page})
	})
}

func (g *githubAPI) createComment(ctx context.Context, number int64, body string) (comment, error) {
	created, _, err := g.client.Issues.CreateComment(ctx, g.Owner, g.Name, int(number), github.IssueCommentRequest{Body: body})
	return githubComment(created), err
}

func (g *githubAPI) editComment(ctx context.Context, id int64, body string) error {
	_, _, err := g.client.Issues.UpdateComment(ctx, g.Owner, g.Name, id, github.IssueCommentRequest{Body: body})
	return err
}

func (g *githubAPI) deleteComment(ctx context.Context, id int64) error {
	_, err := g.client.Issues.DeleteComment(ctx, g.Owner, g.Name, id)
	return err
}
