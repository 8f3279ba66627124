package forge

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"code.gitea.io/sdk/gitea"
	"github.com/google/go-github/v93/github"

	"parley.dev/parley/internal/forge/marker"
)

// This file finds out whether a write took effect, when its reply was lost.

// clockSlack allows for a forge whose clock is behind.
const clockSlack = 6 * time.Hour

// RecallPullRequest returns the bot's pull request whose key matches, or nil. It must have been written after a time, and may
// have been closed or merged since. Its branch may then be gone, so the search does not go by the head.
func (r *Repository) RecallPullRequest(ctx context.Context, since time.Time, matches func(key string) bool) (*PullRequest, error) {
	bot, err := r.Bot(ctx)
	if err != nil {
		return nil, err
	}
	pulls, err := r.api.pullsUpdatedSince(ctx, since.Add(-clockSlack))
	if err != nil {
		return nil, failed("listing pull requests", err)
	}
	for _, pull := range pulls {
		if pull = pull.unmarked(); strings.EqualFold(pull.Author, bot) && matches(pull.Key) {
			return &pull, nil
		}
	}
	return nil, nil
}

// RecallComment returns the URL of the bot's comment that has a key, and whether there is one.
func (r *Repository) RecallComment(ctx context.Context, number int64, key string) (url string, found bool, err error) {
	bot, err := r.Bot(ctx)
	if err != nil {
		return "", false, err
	}
	comments, err := r.api.comments(ctx, number)
	if err != nil {
		return "", false, failed(fmt.Sprintf("listing the comments on #%d", number), err)
	}
	for _, c := range comments {
		if marked, _ := marker.Split(c.body); marked == key && strings.EqualFold(c.author, bot) {
			return c.url, true, nil
		}
	}
	return "", false, nil
}

func (g *giteaAPI) pullsUpdatedSince(ctx context.Context, since time.Time) ([]PullRequest, error) {
	return giteaPages(giteaPull, func(page gitea.ListOptions) ([]*gitea.PullRequest, *gitea.Response, error) {
		options := gitea.ListPullRequestsOptions{ListOptions: page, State: gitea.StateAll, Sort: "recentupdate"}
		pulls, response, err := g.with(ctx).ListRepoPullRequests(g.Owner, g.Name, options)
		pulls = slices.DeleteFunc(pulls, func(pull *gitea.PullRequest) bool {
			return pull == nil || pull.Updated == nil || pull.Updated.Before(since)
		})
		if err == nil && len(pulls) == 0 {
			response.NextPage = 0
		}
		return pulls, response, err
	})
}

func (g *githubAPI) pullsUpdatedSince(ctx context.Context, since time.Time) ([]PullRequest, error) {
	return githubPages(githubPull, func(page github.ListOptions) ([]*github.PullRequest, *github.Response, error) {
		options := &github.PullRequestListOptions{State: "all", Sort: "updated", Direction: "desc", ListOptions: page}
		pulls, response, err := g.client.PullRequests.List(ctx, g.Owner, g.Name, options)
		pulls = slices.DeleteFunc(pulls, func(pull *github.PullRequest) bool { return pull.GetUpdatedAt().Before(since) })
		if err == nil && len(pulls) == 0 {
			response.NextPage = 0
		}
		return pulls, response, err
	})
}
