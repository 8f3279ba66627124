package forge_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/forge"
	"parley.dev/parley/test/github"
)

const (
	repoPath = "/repos/{owner}/{repo}"
	token    = "ghp_the-token"
)

type routes = map[string]github.Handler

func openGitHub(t *testing.T, handlers routes) *forge.Repository {
	repository, err := forge.Open(forge.Config{Type: forge.GitHub, URL: github.Serve(t, handlers) + "/acme/app.git", Token: fixed(token)})
	require.NoError(t, err)
	return repository
}

func TestGitHubsCommentIsFoundOnALaterPage(t *testing.T) {
	t.Parallel()
	var calls []string
	record := func(status int, reply string) github.Handler {
		return func(_ http.Header, r *http.Request, body string) (int, string) {
			assert.Equal(t, "Bearer "+token, r.Header.Get("Authorization"))
			calls = append(calls, strings.TrimSpace(r.Method+" "+r.PathValue("comment_id")+" "+body))
			return status, reply
		}
	}
	comment := func(id int, author string) string {
		return fmt.Sprintf(`{"id":%d,"user":{"login":%q},"body":"<!-- parley:run -->\r\n\r\nworking","html_url":"url-%[1]d"}`, id, author)
	}
	repository := openGitHub(t, routes{
		"GET /user": github.Reply(200, `{"login":"Bot"}`),
		"GET " + repoPath + "/issues/{issue_number}/comments": func(header http.Header, r *http.Request, _ string) (int, string) {
			if r.URL.Query().Get("page") == "2" {
				return 200, "[" + comment(2, "bot") + "," + comment(2, "bot") + "," + comment(3, "bot") + "]"
			}
			header.Set("Link", fmt.Sprintf(`<http://%s%s?page=2>; rel="next"`, r.Host, r.URL.Path))
			return 200, "[" + comment(1, "mallory") + "]"
		},
		"POST " + repoPath + "/issues/{issue_number}/comments": record(201, comment(4, "bot")),
		"PATCH " + repoPath + "/issues/comments/{comment_id}":  record(200, comment(2, "bot")),
		"DELETE " + repoPath + "/issues/comments/{comment_id}": record(204, ""),
	})
	for _, step := range [][2]string{{"run", "url-2"}, {"new", "url-4"}} {
		url, err := repository.PutComment(t.Context(), 7, step[0], "done")
		require.NoError(t, err)
		assert.Equal(t, step[1], url)
	}
	assert.Equal(t, []string{
		"DELETE 3", `PATCH 2 {"body":"<!-- parley:run -->\n\ndone"}`, `POST  {"body":"<!-- parley:new -->\n\ndone"}`,
	}, calls)
}

func TestGitHubsPullRequestsAndReviewsAreRead(t *testing.T) {
	t.Parallel()
	pull := func(headRepo int) string {
		return fmt.Sprintf(`{"number":7,"html_url":"url","title":"Fix","body":"<!-- parley:k -->\n\nWhy","state":"open","user":{"login":"bot"},
			"head":{"ref":"fix","sha":"abc","repo":{"id":%d,"pushed_at":"2030-01-02T03:04:05Z"}},
			"base":{"ref":"main","repo":{"id":1}}}`, headRepo)
	}
	expect := func(want string, status int) github.Handler {
		return func(_ http.Header, _ *http.Request, body string) (int, string) {
			assert.JSONEq(t, want, body)
			return status, pull(1)
		}
	}
	repository := openGitHub(t, routes{
		"GET " + repoPath + "/pulls": func(_ http.Header, r *http.Request, _ string) (int, string) {
			assert.Equal(t, "acme:fix", r.URL.Query().Get("head"))
			return 200, "[" + pull(2) + "," + pull(1) + "]"
		},
		"POST " + repoPath + "/pulls":                expect(`{"title":"Fix","body":"<!-- parley:k -->\n\nWhy","head":"fix","base":"main"}`, 201),
		"PATCH " + repoPath + "/pulls/{pull_number}": expect(`{"title":"Fix","body":"<!-- parley:k -->\n\nWhy"}`, 200),
		"GET " + repoPath + "/pulls/{pull_number}":   github.Reply(200, pull(2)),
		"GET " + repoPath + "/pulls/{pull_number}/reviews": github.Reply(200,
			`[{"id":4,"state":"PENDING"},{"id":5,"state":"COMMENTED","user":{"login":"ann"},"body":"Hm","commit_id":"abc"}]`),
		"GET " + repoPath + "/pulls/{pull_number}/reviews/{review_id}/comments": github.Reply(200,
			`[{"path":"a.go","original_line":3,"diff_hunk":"@@","body":"No"}]`),
	})
	ctx := t.Context()
	want := forge.PullRequest{
		Number: 7, URL: "url", Title: "Fix", Body: "Why", Key: "k", Author: "bot", Head: "fix", Base: "main", Commit: "abc", Open: true,
		PushedAt: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC),
	}
	created, err := repository.CreatePullRequest(ctx, want)
	require.NoError(t, err)
	edited, err := repository.EditPullRequest(ctx, want)
	require.NoError(t, err)
	found, err := repository.FindPullRequest(ctx, "fix")
	require.NoError(t, err)
	assert.Equal(t, []*forge.PullRequest{&want, &want, &want}, []*forge.PullRequest{&created, &edited, found})
	fork, err := repository.PullRequest(ctx, 7)
	require.NoError(t, err)
	assert.True(t, fork.Fork)
	_, err = repository.CreatePullRequest(ctx, forge.PullRequest{Head: "mallory:fix"})
	require.ErrorContains(t, err, "must be a branch of this repository")

	reviews, err := repository.Reviews(ctx, 7)
	require.NoError(t, err)
	assert.Equal(t, []forge.Review{{ID: 5, Author: "ann", Body: "Hm", Commit: "abc"}}, reviews)
	comments, err := repository.LineComments(ctx, 7, 5)
	require.NoError(t, err)
	assert.Equal(t, []forge.LineComment{{Path: "a.go", Line: 3, Hunk: "@@", Body: "No"}}, comments)
}

func TestGitHubTellsWhoCanWrite(t *testing.T) {
	t.Parallel()
	repository := openGitHub(t, routes{
		"GET " + repoPath: github.Reply(200, `{"default_branch":"main"}`),
		"GET " + repoPath + "/collaborators/{username}/permission": func(_ http.Header, r *http.Request, _ string) (int, string) {
			if r.PathValue("username") == "app[bot]" {
				return 404, `{"message":"Not Found"}`
			}
			return 200, fmt.Sprintf(`{"permission":%q}`, r.PathValue("username"))
		},
	})
	for login, want := range map[string]bool{"admin": true, "write": true, "read": false, "none": false, "app[bot]": false} {
		can, err := repository.CanWrite(t.Context(), login)
		require.NoError(t, err)
		assert.Equal(t, want, can, login)
	}
}

func TestAnAppsTokenIsMintedForOneRepositoryAndRenewed(t *testing.T) {
	t.Parallel()
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	require.NoError(t, err)
	asApp := func(handle github.Handler) github.Handler {
		return func(header http.Header, r *http.Request, body string) (int, string) {
			signed := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
			_, err := jwt.Parse(signed, func(*jwt.Token) (any, error) { return key.Public(), nil },
				jwt.WithIssuer("42"), jwt.WithValidMethods([]string{"RS256"}), jwt.WithExpirationRequired(), jwt.WithIssuedAt())
			assert.NoError(t, err)
			return handle(header, r, body)
		}
	}
	lifetimes, minted := []time.Duration{time.Minute, time.Hour, time.Hour}, 0
	server := github.Serve(t, routes{
		"GET /app":                          asApp(github.Reply(200, `{"slug":"parley"}`)),
		"GET " + repoPath + "/installation": asApp(github.Reply(200, `{"id":9}`)),
		"POST /app/installations/{installation_id}/access_tokens": asApp(func(_ http.Header, r *http.Request, body string) (int, string) {
			assert.Equal(t, "9", r.PathValue("installation_id"))
			assert.JSONEq(t, `{"repositories":["app"]}`, body)
			expires := time.Now().Add(lifetimes[minted]).Format(time.RFC3339)
			minted++
			return 201, fmt.Sprintf(`{"token":"ghs_%d","expires_at":%q}`, minted, expires)
		}),
		"GET " + repoPath: func(_ http.Header, r *http.Request, _ string) (int, string) {
			if r.Header.Get("Authorization") != "Bearer ghs_3" {
				return 401, `{"message":"Bad credentials"}`
			}
			return 200, `{"default_branch":"main"}`
		},
	})
	var told []string
	app := &forge.App{ID: 42, Minted: func(token string) { told = append(told, token) }, PrivateKey: func() ([]byte, error) {
		return pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}), nil
	}}
	repository, err := forge.Open(forge.Config{Type: forge.GitHub, URL: server + "/acme/app", App: app})
	require.NoError(t, err)

	for _, want := range []string{"ghs_1", "ghs_2", "ghs_2"} {
		got, err := repository.Token(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	bot, err := repository.Bot(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "parley[bot]", bot)
	_, err = repository.DefaultBranch(t.Context())
	assert.True(t, forge.IsRetryable(err), "a revoked token is replaced: %v", err)
	_, err = repository.DefaultBranch(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"ghs_1", "ghs_2", "ghs_3"}, told)

	repository, err = forge.Open(forge.Config{Type: forge.GitHub, URL: github.Serve(t, nil) + "/acme/app", App: app})
	require.NoError(t, err)
	_, err = repository.DefaultBranch(t.Context())
	require.EqualError(t, err, "getting a token: the App 42 is not installed on acme/app")
}

func TestAFailureSaysItsCauseAndWhetherToRetry(t *testing.T) {
	t.Parallel()
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer other.Close()
	for _, test := range []struct {
		status             int
		header, body, want string
		retry              bool
	}{
		{401, "", `{"message":"Bad credentials: ` + token + `"}`, "401 Unauthorized (Bad credentials: [token]). Check that the token", false},
		{403, "", `{"message":"Resource not accessible"}`, "Check the token's scopes", false},
		{403, "X-RateLimit-Remaining: 0", `{}`, "403", true},
		{403, "", `{"message":"You have exceeded a secondary rate limit"}`, "rate limit", true},
		{429, "Retry-After: 7", ``, "429", true},
		{422, "", `{"message":"Validation Failed","errors":[{"message":"No commits"}]}`, "(Validation Failed No commits)", false},
		{502, "", `<html>`, "the forge answered 502 Bad Gateway", true},
		{307, "Location: " + other.URL, ``, "redirects to another server", false},
		{200, "Content-Type: text/html", `{}`, "the reply is not JSON", false},
	} {
		_, err := openGitHub(t, routes{"GET " + repoPath: func(header http.Header, _ *http.Request, _ string) (int, string) {
			if name, value, found := strings.Cut(test.header, ": "); found {
				header.Set(name, value)
			}
			return test.status, test.body
		}}).DefaultBranch(t.Context())
		require.ErrorContains(t, err, test.want)
		assert.Equal(t, test.retry, forge.IsRetryable(err), "%v", err)
	}

	broken := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer broken.Close()
	_, err := openGitea(t, broken.URL+"/acme/app", token).DefaultBranch(t.Context())
	assert.True(t, forge.IsRetryable(err), "%v", err)
}
