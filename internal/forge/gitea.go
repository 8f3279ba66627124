package forge

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"code.gitea.io/sdk/gitea"

	"parley.dev/parley/internal/forge/repourl"
)

type giteaAPI struct {
	repourl.Address
	http   *http.Client
	server string
}

// with returns a client for one call, because the SDK keeps the context in the client.
func (g *giteaAPI) with(ctx context.Context) *gitea.Client {
	escaping := *g.http
	escaping.Transport = asciiJSON{g.http.Transport}
	// Only the check of the server's version can fail, and an empty version turns that off.
	client, _ := gitea.NewClient(g.server, gitea.SetHTTPClient(&escaping), gitea.SetContext(ctx), gitea.SetGiteaVersion(""))
	return client
}

func giteaPages[Raw, Item any](convert func(*Raw) Item, fetch func(gitea.ListOptions) ([]*Raw, *gitea.Response, error)) ([]Item, error) {
	seen := 0
	return allPages(convert, func(page int) ([]*Raw, int, error) {
		batch, response, err := fetch(gitea.ListOptions{Page: page, PageSize: pageSize})
		if err != nil {
			return nil, 0, err
		}
		// Some lists have no Link header, and the server may lower the page's size. All have a total.
		seen += len(batch)
		total, _ := strconv.Atoi(response.Header.Get("X-Total-Count"))
		if len(batch) == 0 || seen >= total {
			return batch, response.NextPage, nil
		}
		return batch, page + 1, nil
	})
}

func giteaLogin(user *gitea.User) string {
	if user == nil {
		return ""
	}
	return user.UserName
}

func (g *giteaAPI) login(ctx context.Context) (string, error) {
	user, _, err := g.with(ctx).GetMyUserInfo()
	return giteaLogin(user), err
}

func (g *giteaAPI) defaultBranch(ctx context.Context) (string, error) {
	repository, _, err := g.with(ctx).GetRepo(g.Owner, g.Name)
	if err != nil {
		return "", err
	}
	return repository.DefaultBranch, nil
}

func giteaPull(pull *gitea.PullRequest) PullRequest {
	if pull == nil || pull.Head == nil || pull.Base == nil {
		return PullRequest{}
	}
	return PullRequest{
		Number: pull.Index, URL: pull.HTMLURL, Title: pull.Title, Body: pull.Body, Author: giteaLogin(pull.Poster),
		Head: pull.Head.Ref, Base: pull.Base.Ref, Commit: pull.Head.Sha, Open: pull.State == gitea.StateOpen,
		// Any reader can push a pull request with AGit. Its head is in this repository, under refs/pull.
		Fork: pull.Head.RepoID != pull.Base.RepoID || strings.HasPrefix(pull.Head.Ref, "refs/"),
	}
}

func (g *giteaAPI) pull(ctx context.Context, number int64) (PullRequest, error) {
	pull, _, err := g.with(ctx).GetPullRequest(g.Owner, g.Name, number)
	return giteaPull(pull), err
}

func (g *giteaAPI) openPulls(ctx context.Context, _ string) ([]PullRequest, error) {
	return giteaPages(giteaPull, func(page gitea.ListOptions) ([]*gitea.PullRequest, *gitea.Response, error) {
		return g.with(ctx).ListRepoPullRequests(g.Owner, g.Name, gitea.ListPullRequestsOptions{ListOptions: page, State: gitea.StateOpen})
	})
}

func (g *giteaAPI) createPull(ctx context.Context, pull PullRequest) (PullRequest, error) {
	request := gitea.CreatePullRequestOption{Title: pull.Title, Body: pull.Body, Head: pull.Head, Base: pull.Base}
	created, _, err := g.with(ctx).CreatePullRequest(g.Owner, g.Name, request)
	return giteaPull(created), err
}

func (g *giteaAPI) editPull(ctx context.Context, pull PullRequest) (PullRequest, error) {
	request := gitea.EditPullRequestOption{Title: pull.Title, Body: &pull.Body}
	edited, _, err := g.with(ctx).EditPullRequest(g.Owner, g.Name, pull.Number, request)
	return giteaPull(edited), err
}

func (g *giteaAPI) reviews(ctx context.Context, number int64) ([]Review, error) {
	convert := func(r *gitea.PullReview) Review {
		if r.State == gitea.ReviewStatePending || r.State == gitea.ReviewStateRequestReview {
			return Review{}
		}
		return Review{ID: r.ID, Author: giteaLogin(r.Reviewer), Body: r.Body, Commit: r.CommitID, SubmittedAt: r.Submitted}
	}
	reviews, err := giteaPages(convert, func(page gitea.ListOptions) ([]*gitea.PullReview, *gitea.Response, error) {
		return g.with(ctx).ListPullReviews(g.Owner, g.Name, number, gitea.ListPullReviewsOptions{ListOptions: page})
	})
	return slices.DeleteFunc(reviews, func(r Review) bool { return r.ID == 0 }), err
}

func (g *giteaAPI) lineComments(ctx context.Context, number, review int64) ([]LineComment, error) {
	convert := func(c *gitea.PullReviewComment) LineComment {
		return LineComment{Path: c.Path, Line: int64(cmp.Or(c.LineNum, c.OldLineNum)), Hunk: c.DiffHunk, Body: c.Body}
	}
	return giteaPages(convert, func(gitea.ListOptions) ([]*gitea.PullReviewComment, *gitea.Response, error) {
		return g.with(ctx).ListPullReviewComments(g.Owner, g.Name, number, review)
	})
}

func (g *giteaAPI) committer(ctx context.Context, _ int64, commit string) (string, error) {
	found, _, err := g.with(ctx).GetSingleCommit(g.Owner, g.Name, commit)
	if err != nil || found == nil || found.RepoCommit == nil || found.RepoCommit.Committer == nil {
		return "", err
	}
	return found.RepoCommit.Committer.Email, nil
}

func giteaComment(c *gitea.Comment) comment {
	if c == nil {
		return comment{}
	}
	return comment{id: c.ID, author: giteaLogin(c.Poster), body: c.Body, url: c.HTMLURL}
}

func (g *giteaAPI) comments(ctx context.Context, number int64) ([]comment, error) {
	comments, err := giteaPages(giteaComment, func(page gitea.ListOptions) ([]*gitea.Comment, *gitea.Response, error) {
		return g.with(ctx).ListIssueComments(g.Owner, g.Name, number, gitea.ListIssueCommentOptions{ListOptions: page})
	})
	// Gitea gives this status for an issue that does not exist, too.
	if hasStatus(err, http.StatusInternalServerError) {
		if _, _, missing := g.with(ctx).GetIssue(g.Owner, g.Name, number); IsNotFound(missing) {
			return nil, missing
		}
	}
	return comments, err
}

func (g *giteaAPI) createComment(ctx context.Context, number int64, body string) (comment, error) {
	created, _, err := g.with(ctx).CreateIssueComment(g.Owner, g.Name, number, gitea.CreateIssueCommentOption{Body: body})
	return giteaComment(created), err
}

func (g *giteaAPI) editComment(ctx context.Context, id int64, body string) error {
	_, _, err := g.with(ctx).EditIssueComment(g.Owner, g.Name, id, gitea.EditIssueCommentOption{Body: body})
	return err
}

func (g *giteaAPI) deleteComment(ctx context.Context, id int64) error {
	_, err := g.with(ctx).DeleteIssueComment(g.Owner, g.Name, id)
	return err
}

// labelsAdded makes its own request, because the SDK cannot decode a timeline that has a label.
func (g *giteaAPI) labelsAdded(ctx context.Context, number int64, login string, from, to time.Time) ([]string, error) {
	query := url.Values{
		"since": {from.UTC().Format(time.RFC3339)}, "before": {to.UTC().Format(time.RFC3339)}, "limit": {strconv.Itoa(pageSize)},
	}
	address := fmt.Sprintf("%s/api/v1/repos/%s/issues/%d/timeline?%s", g.server, g.FullName(), number, query.Encode())
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := g.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var timeline []struct {
		Type, Body string
		User       gitea.User
		Label      gitea.Label
	}
	if err := json.NewDecoder(response.Body).Decode(&timeline); err != nil {
		return nil, err
	}
	var added []string
	for _, entry := range timeline {
		// The body of a removal is empty.
		if entry.Type == "label" && entry.Body != "" && strings.EqualFold(entry.User.UserName, login) {
			added = append(added, entry.Label.Name)
		}
	}
	return added, nil
}
