// Package forge talks to the API of GitHub or Gitea about one repository. The runner publishes with it, and the trigger
// program checks senders and reports outcomes.
package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"parley.dev/parley/internal/forge/repourl"
)

// The kinds of forge, as the API's ForgeType spells them.
const (
	GitHub = "GitHub"
	Gitea  = "Gitea"
)

// Config says which repository to open, and as whom.
type Config struct {
	// Type is GitHub or Gitea.
	Type string
	// URL is the repository's clone URL.
	URL string
	// APIURL is the root of the API. If it is empty, it follows from URL.
	APIURL string
	// HTTP makes the requests. Whatever its policy, no redirect is followed to another server.
	HTTP *http.Client
	// Token returns the current token of the bot's account. Set either it or App.
	Token func() (string, error)
	App   *App
}

// PullRequest is what Parley knows of a pull request.
type PullRequest struct {
	Number int64
	URL    string
	// Body is without the marker.
	Title, Body string
	// Key is that of the body's marker, which says that Parley opened the pull request. Anyone can write a marker, so
	// check Author too before trusting it.
	Key    string
	Author string
	// Head and Base are names of branches, and Commit is the head's.
	Head, Base, Commit string
	// Fork says that the head is no branch of this repository.
	Fork bool
	// PushedAt is when the head's repository was last pushed to. It is zero if that repository is gone, and on
	// Gitea, whose times lag behind a push and miss one with AGit.
	PushedAt time.Time
	Open     bool
}

// Review is a submitted review of a pull request.
type Review struct {
	ID           int64
	Author, Body string
	// Commit is the one that was reviewed.
	Commit      string
	SubmittedAt time.Time
}

// LineComment is a review's comment on a place in the code.
type LineComment struct {
	Path string
	// Line is zero if the forge gives none. Hunk is the part of the diff that ends at the place.
	Line       int64
	Hunk, Body string
}

type comment struct {
	id                int64
	author, body, url string
}

// api is what differs between the forges. Bodies pass through it as the forge stores them.
type api interface {
	login(ctx context.Context) (string, error)
	canWrite(ctx context.Context, login string) (bool, error)
	defaultBranch(ctx context.Context) (string, error)

	pull(ctx context.Context, number int64) (PullRequest, error)
	// openPulls may return those of other heads too.
	openPulls(ctx context.Context, head string) ([]PullRequest, error)
	// pullsUpdatedSince returns closed ones too.
	pullsUpdatedSince(ctx context.Context, since time.Time) ([]PullRequest, error)
	createPull(ctx context.Context, pull PullRequest) (PullRequest, error)
	editPull(ctx context.Context, pull PullRequest) (PullRequest, error)
	reviews(ctx context.Context, number int64) ([]Review, error)
	lineComments(ctx context.Context, number, review int64) ([]LineComment, error)
	committer(ctx context.Context, number int64, commit string) (string, error)

	comments(ctx context.Context, number int64) ([]comment, error)
	createComment(ctx context.Context, number int64, body string) (comment, error)
	editComment(ctx context.Context, id int64, body string) error
	deleteComment(ctx context.Context, id int64) error
}

// Repository is one repository of a forge, as the bot's account sees it. It is safe for concurrent use.
// Keep it for as long as its Config holds, because it remembers an App's token and the bot's login.
// Every error of its methods is an *Error.
type Repository struct {
	api    api
	tokens tokenSource

	mu sync.Mutex
	// bot is the login of the account that has botToken.
	bot, botToken string
}

// Open checks the Config, and makes no request.
func Open(config Config) (*Repository, error) {
	address, err := repourl.Parse(config.URL)
	switch {
	case err != nil:
		return nil, err
	case config.Type != GitHub && config.Type != Gitea:
		return nil, fmt.Errorf("the forge's type is %q, and must be GitHub or Gitea", config.Type)
	case (config.Token == nil) == (config.App == nil):
		return nil, errors.New("a forge takes either a token or a GitHub App")
	case config.App != nil && config.Type != GitHub:
		return nil, errors.New("an App goes only with GitHub")
	}
	derived := address.GitHubAPI()
	if config.Type == Gitea {
		derived = address.GiteaAPI()
	}
	root, err := url.Parse(strings.TrimRight(cmp.Or(config.APIURL, derived), "/"))
	if err != nil || root.Host == "" || root.User != nil || (root.Scheme != "https" && root.Scheme != "http") {
		return nil, errors.New("the API's URL must start with https:// or http://, and hold no password")
	}

	r := &Repository{tokens: tokenFunc(config.Token)}
	var app *appTokens
	if config.App != nil {
		app, err = newAppTokens(*config.App, config.HTTP, root, address)
		if err != nil {
			return nil, err
		}
		r.tokens = app
	}
	client := authorized(config.HTTP, root, r.tokens)
	if config.Type == Gitea {
		r.api = &giteaAPI{http: client, server: strings.TrimSuffix(root.String(), "/api/v1"), Address: address}
		return r, nil
	}
	hub, err := newGitHubClient(client, root)
	if err != nil {
		return nil, err
	}
	r.api = &githubAPI{client: hub, app: app, Address: address}
	return r, nil
}

// Token returns a token that is good for some minutes at least. It is also git's password, for the user GitUser.
func (r *Repository) Token(ctx context.Context) (string, error) {
	token, err := r.tokens.token(ctx)
	return token, failed("getting a token", err)
}

// Discard forgets a token that git's server has refused, so that an App mints another.
func (r *Repository) Discard(token string) { r.tokens.discard(token) }

// Bot returns the login of the account that makes the calls. That of a GitHub App ends in [bot].
func (r *Repository) Bot(ctx context.Context) (string, error) {
	token, err := r.Token(ctx)
	if err != nil {
		return "", err
	}
	r.mu.Lock()
	bot, known := r.bot, r.botToken == token
	r.mu.Unlock()
	if known {
		return bot, nil
	}
	bot, err = r.api.login(ctx)
	if err != nil {
		return "", failed("looking up the bot's account", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.bot, r.botToken = bot, token
	return bot, nil
}

// CanWrite reports whether a user has write access.
func (r *Repository) CanWrite(ctx context.Context, login string) (bool, error) {
	can, err := r.api.canWrite(ctx, login)
	if IsNotFound(err) {
		// Either the user is unknown or the bot cannot see the repository, and only the first is an answer.
		_, err = r.DefaultBranch(ctx)
		return false, err
	}
	return can, failed("looking up a user's access", err)
}

// DefaultBranch returns the name of the default branch.
func (r *Repository) DefaultBranch(ctx context.Context) (string, error) {
	branch, err := r.api.defaultBranch(ctx)
	return branch, failed("reading the repository", err)
}

// LabelsAdded returns the labels that a user put on an issue or a pull request between two times, both included.
// It is for Gitea, whose webhooks do not say.
func (r *Repository) LabelsAdded(ctx context.Context, number int64, login string, from, to time.Time) ([]string, error) {
	doing := fmt.Sprintf("reading the timeline of #%d", number)
	server, isGitea := r.api.(*giteaAPI)
	if !isGitea {
		return nil, &Error{Doing: doing, Cause: "the event is Gitea's, and the forge's type is GitHub"}
	}
	labels, err := server.labelsAdded(ctx, number, login, from, to)
	return labels, failed(doing, err)
}
