package gitea

import (
	"encoding/base64"
	"time"

	sdk "code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/require"
)

// Repo is a repository, as one user acts on it.
type Repo struct {
	Owner, Name string
	// URL is the clone URL, under the server's RootURL.
	URL string

	user *User
}

// Repo creates a repository whose branch main has a README.md.
func (u *User) Repo(name string, private bool) Repo {
	u.t.Helper()
	_, _, err := u.API.CreateRepo(sdk.CreateRepoOption{Name: name, Private: private, AutoInit: true, Readme: "Default"})
	require.NoError(u.t, err)
	return u.Open(u.Login, name)
}

// Open returns a repository that exists.
func (u *User) Open(owner, name string) Repo {
	return Repo{Owner: owner, Name: name, URL: u.server.RootURL + "/" + owner + "/" + name + ".git", user: u}
}

// As returns the repository as another user acts on it.
func (r Repo) As(user *User) Repo { return user.Open(r.Owner, r.Name) }

func (r Repo) must(_ *sdk.Response, err error) {
	r.user.t.Helper()
	require.NoError(r.user.t, err)
}

// Grant makes a user a collaborator, with the access read, write or admin.
func (r Repo) Grant(user *User, access sdk.AccessMode) {
	r.must(r.user.API.AddCollaborator(r.Owner, r.Name, user.Login, sdk.AddCollaboratorOption{Permission: &access}))
}

// Webhook sends the events of issues and pull requests, with their comments, labels and reviews, to the URL.
func (r Repo) Webhook(url, secret string) {
	_, response, err := r.user.API.CreateRepoHook(r.Owner, r.Name, sdk.CreateHookOption{
		Type: sdk.HookTypeGitea, Active: true, Events: []string{"issues", "issue_comment", "pull_request"},
		Config: map[string]string{"url": url, "secret": secret, "content_type": "json"},
	})
	r.must(response, err)
}

// Fork returns the user's new fork.
func (r Repo) Fork() Repo {
	_, response, err := r.user.API.CreateFork(r.Owner, r.Name, sdk.CreateForkOption{})
	r.must(response, err)
	return r.user.Open(r.user.Login, r.Name)
}

// Commit adds a new file to a branch, and returns the commit. A branch that does not exist starts from main.
func (r Repo) Commit(branch, path, content string) string {
	return r.CommitBy("", branch, path, content)
}

// CommitBy is Commit with the committer's email address. An empty one stands for the user's own.
func (r Repo) CommitBy(committer, branch, path, content string) string {
	options := sdk.FileOptions{Message: "Add " + path, BranchName: branch, Committer: sdk.Identity{Email: committer}}
	if _, _, err := r.user.API.GetRepoBranch(r.Owner, r.Name, branch); err != nil {
		options.BranchName, options.NewBranchName = "main", branch
	}
	file := sdk.CreateFileOptions{FileOptions: options, Content: base64.StdEncoding.EncodeToString([]byte(content))}
	created, response, err := r.user.API.CreateFile(r.Owner, r.Name, path, file)
	r.must(response, err)
	return created.Commit.SHA
}

// File returns a file's content at a branch or a commit.
func (r Repo) File(ref, path string) string {
	content, response, err := r.user.API.GetFile(r.Owner, r.Name, ref, path)
	r.must(response, err)
	return string(content)
}

// Issue opens an issue, and returns its number.
func (r Repo) Issue(title, body string) int64 {
	issue, response, err := r.user.API.CreateIssue(r.Owner, r.Name, sdk.CreateIssueOption{Title: title, Body: body})
	r.must(response, err)
	return issue.Index
}

// Comment comments on an issue or a pull request.
func (r Repo) Comment(number int64, body string) {
	_, response, err := r.user.API.CreateIssueComment(r.Owner, r.Name, number, sdk.CreateIssueCommentOption{Body: body})
	r.must(response, err)
}

// Comments returns the bodies of one user's comments on an issue or a pull request, oldest first.
func (r Repo) Comments(number int64, author *User) []string {
	comments, response, err := r.user.API.ListIssueComments(r.Owner, r.Name, number, sdk.ListIssueCommentOptions{})
	r.must(response, err)
	var bodies []string
	for _, comment := range comments {
		if comment.Poster.UserName == author.Login {
			bodies = append(bodies, comment.Body)
		}
	}
	return bodies
}

// Label creates a label, and puts it on an issue or a pull request.
func (r Repo) Label(number int64, name string) {
	label, response, err := r.user.API.CreateLabel(r.Owner, r.Name, sdk.CreateLabelOption{Name: name, Color: "#336699"})
	r.must(response, err)
	_, response, err = r.user.API.AddIssueLabels(r.Owner, r.Name, number, sdk.IssueLabelsOption{Labels: []int64{label.ID}})
	r.must(response, err)
}

// Close closes an issue or a pull request.
func (r Repo) Close(number int64) {
	_, response, err := r.user.API.EditIssue(r.Owner, r.Name, number, sdk.EditIssueOption{State: new(sdk.StateClosed)})
	r.must(response, err)
}

// PullRequest opens one against main, and returns its number. The head is a branch, or OWNER:BRANCH for that of a fork.
func (r Repo) PullRequest(head, title, body string) int64 {
	request := sdk.CreatePullRequestOption{Head: head, Base: "main", Title: title, Body: body}
	pull, response, err := r.user.API.CreatePullRequest(r.Owner, r.Name, request)
	r.must(response, err)
	return pull.Index
}

// PullRequests returns the open ones.
func (r Repo) PullRequests() []*sdk.PullRequest {
	pulls, response, err := r.user.API.ListRepoPullRequests(r.Owner, r.Name, sdk.ListPullRequestsOptions{State: sdk.StateOpen})
	r.must(response, err)
	return pulls
}

// LineComment is a review's comment on a line of a file's new version.
type LineComment struct {
	Path string
	Line int64
	Body string
}

// Review submits a review of the head, in the state APPROVED, COMMENT or REQUEST_CHANGES.
func (r Repo) Review(number int64, state sdk.ReviewStateType, body string, comments ...LineComment) {
	review := sdk.CreatePullReviewOptions{State: state, Body: body}
	for _, c := range comments {
		review.Comments = append(review.Comments, sdk.CreatePullReviewComment{Path: c.Path, NewLineNum: c.Line, Body: c.Body})
	}
	_, response, err := r.user.API.CreatePullReview(r.Owner, r.Name, number, review)
	r.must(response, err)
}

// Merge merges a pull request, once Gitea has found that it can.
func (r Repo) Merge(number int64) {
	require.Eventually(r.user.t, func() bool {
		merged, _, err := r.user.API.MergePullRequest(r.Owner, r.Name, number, sdk.MergePullRequestOption{Style: sdk.MergeStyleMerge})
		return err == nil && merged
	}, patience, 200*time.Millisecond, "Gitea did not merge #%d", number)
}
