package forge_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	sdk "code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/forge"
	"parley.dev/parley/internal/forge/marker"
	"parley.dev/parley/test/gitea"
)

func TestMain(m *testing.M) {
	code := m.Run()
	gitea.StopShared()
	os.Exit(code)
}

func fixed(token string) func() (string, error) { return func() (string, error) { return token, nil } }

func openGitea(t *testing.T, url, token string) *forge.Repository {
	repository, err := forge.Open(forge.Config{Type: forge.Gitea, URL: url, Token: fixed(token)})
	require.NoError(t, err)
	return repository
}

// project is a public repository, and a bot that can write to it with the scopes that the docs name.
func project(t *testing.T) (repo gitea.Repo, bot *gitea.User, repository *forge.Repository) {
	server := gitea.Shared(t)
	repo, bot = server.User(t, "owner").Repo("app", false), server.User(t, "bot")
	repo.Grant(bot, "write")
	return repo, bot, openGitea(t, repo.URL, bot.NewToken("read:user", "write:issue", "write:repository")+"\n")
}

func TestGiteaTellsWhoCanWriteWhetherOrNotTheBotIsAnAdministrator(t *testing.T) {
	t.Parallel()
	repo, bot, repository := project(t)
	server := gitea.Shared(t)
	writer, reader, stranger := server.User(t, "writer"), server.User(t, "reader"), server.User(t, "stranger")
	repo.Grant(writer, "write")
	repo.Grant(reader, "read")
	for _, access := range []sdk.AccessMode{"write", "admin"} {
		repo.Grant(bot, access)
		for login, want := range map[string]bool{
			repo.Owner: true, writer.Login: true, reader.Login: false, stranger.Login: false, "nobody": false,
		} {
			can, err := repository.CanWrite(t.Context(), login)
			require.NoError(t, err)
			assert.Equal(t, want, can, "%s, asked by a bot with %s access", login, access)
		}
	}
}

func TestAMemberOfATeamThatOnlyReadsIsNeverTakenForAWriter(t *testing.T) {
	t.Parallel()
	server := gitea.Shared(t)
	owner, bot, writer, reader := server.User(t, "owner"), server.User(t, "bot"), server.User(t, "writer"), server.User(t, "reader")
	org := owner.Login + "-org"
	_, _, err := owner.API.CreateOrg(sdk.CreateOrgOption{Name: org})
	require.NoError(t, err)
	_, _, err = owner.API.CreateOrgRepo(org, sdk.CreateRepoOption{Name: "app", Private: true})
	require.NoError(t, err)
	repo := owner.Open(org, "app")
	repo.Grant(bot, "write")
	repository := openGitea(t, repo.URL, bot.NewToken("read:user", "write:issue", "read:repository", "read:organization"))
	join := func(user *gitea.User, access sdk.AccessMode) int64 {
		team, _, err := owner.API.CreateTeam(org, sdk.CreateTeamOption{
			Name: string(access), Permission: access, IncludesAllRepositories: true,
			Units: []sdk.RepoUnitType{sdk.RepoUnitCode, sdk.RepoUnitIssues, sdk.RepoUnitPulls},
		})
		require.NoError(t, err)
		_, err = owner.API.AddTeamMember(team.ID, user.Login)
		require.NoError(t, err)
		return team.ID
	}
	check := func(user *gitea.User, want bool) {
		can, err := repository.CanWrite(t.Context(), user.Login)
		require.NoError(t, err)
		assert.Equal(t, want, can, user.Login)
	}

	writers := join(writer, "write")
	check(writer, true)
	join(reader, "read")
	_, err = repository.CanWrite(t.Context(), reader.Login)
	require.ErrorContains(t, err, "Add the bot to the team write")
	_, err = owner.API.AddTeamMember(writers, bot.Login)
	require.NoError(t, err)
	check(writer, true)
	_, err = repository.CanWrite(t.Context(), reader.Login)
	require.ErrorContains(t, err, "Make the bot an administrator")
	repo.Grant(bot, "admin")
	check(owner, true)
	check(writer, true)
	check(reader, false)
}

func TestACommentIsEditedInPlaceAndOnlyTheBotsOwnCounts(t *testing.T) {
	t.Parallel()
	repo, bot, repository := project(t)
	number := repo.Issue("A bug", "")
	repo.Comment(number, marker.Add("run", "an imitation"))
	put := func(key, text string) string {
		url, err := repository.PutComment(t.Context(), number, key, text)
		require.NoError(t, err)
		return url
	}

	first := put("run", "working")
	assert.Contains(t, first, "#issuecomment-")
	repo.As(bot).Comment(number, marker.Add("run", "a request that was thought lost"))
	put("other", marker.Add("run", "the model's text"))
	assert.Equal(t, first, put("run", "done"))
	assert.Equal(t, first, put("run", "done"))
	assert.Equal(t, []string{"<!-- parley:run -->\n\ndone", "<!-- parley:other -->\n\n<!-- (parley):run -->\n\nthe model's text"},
		repo.Comments(number, bot))

	// Each shift moves the characters against the ends of Gitea's reads.
	for shift := range 24 {
		text := strings.Repeat("a", shift) + strings.Repeat("é日😀", 7000)
		put("run", text)
		stored := repo.Comments(number, bot)[0]
		require.Zero(t, strings.Count(stored, "\uFFFD"), "shift %d", shift)
		require.Len(t, stored, len(marker.Add("run", text)), "shift %d", shift)
	}

	put("run", "```\n"+strings.Repeat("é", 70_000))
	long := repo.Comments(number, bot)[0]
	assert.LessOrEqual(t, len(long), forge.MaxBodyBytes)
	assert.True(t, strings.HasSuffix(long, "é\n```\n\n*The rest was cut, because it is too long to post here.*"))
}

func TestAPullRequestIsOpenedFoundEditedAndReviewed(t *testing.T) {
	t.Parallel()
	repo, bot, repository := project(t)
	ctx := t.Context()
	stranger := gitea.Shared(t).User(t, "stranger")
	repo.As(stranger).Fork().Commit("fix", "theirs.txt", "theirs\n")
	theirs := repo.As(stranger).PullRequest(stranger.Login+":fix", "Theirs", "")
	commit := repo.Commit("fix", "a.txt", "one\ntwo\n")

	found, err := repository.FindPullRequest(ctx, "fix")
	require.NoError(t, err)
	assert.Nil(t, found, "a fork's branch of the same name")
	fork, err := repository.PullRequest(ctx, theirs)
	require.NoError(t, err)
	assert.True(t, fork.Fork)

	base, err := repository.DefaultBranch(ctx)
	require.NoError(t, err)
	request := forge.PullRequest{Title: "Fix\nit", Body: "Why", Key: "a key -->", Head: "fix", Base: base}
	pull, err := repository.CreatePullRequest(ctx, request)
	require.NoError(t, err)
	assert.Equal(t, forge.PullRequest{
		Number: 2, URL: strings.TrimSuffix(repo.URL, ".git") + "/pulls/2", Title: "Fix it", Body: "Why", Key: "a key -->",
		Author: bot.Login, Head: "fix", Base: "main", Commit: commit, Open: true,
	}, pull)
	_, err = repository.CreatePullRequest(ctx, request)
	require.ErrorContains(t, err, "already exists")
	assert.False(t, forge.IsRetryable(err))

	pull.Body = "Because"
	_, err = repository.EditPullRequest(ctx, pull)
	require.NoError(t, err)
	found, err = repository.FindPullRequest(ctx, "fix")
	require.NoError(t, err)
	require.NotNil(t, found)
	assert.Equal(t, []string{"Because", "a key -->"}, []string{found.Body, found.Key})

	repo.Review(pull.Number, "REQUEST_CHANGES", "Nearly", gitea.LineComment{Path: "a.txt", Line: 2, Body: "Not two"})
	for i := range gitea.MaxPage {
		repo.Review(pull.Number, "COMMENT", fmt.Sprint("Remark ", i))
	}
	reviews, err := repository.Reviews(ctx, pull.Number)
	require.NoError(t, err)
	require.Len(t, reviews, gitea.MaxPage+1)
	assert.Equal(t, []string{repo.Owner, "Nearly", commit}, []string{reviews[0].Author, reviews[0].Body, reviews[0].Commit})
	comments, err := repository.LineComments(ctx, pull.Number, reviews[0].ID)
	require.NoError(t, err)
	require.Len(t, comments, 1)
	assert.Equal(t, forge.LineComment{Path: "a.txt", Line: 2, Body: "Not two", Hunk: comments[0].Hunk}, comments[0])
	assert.Contains(t, comments[0].Hunk, "+two")
}

func TestGiteasRefusalsNameTheirCause(t *testing.T) {
	t.Parallel()
	server := gitea.Shared(t)
	repo, bot := server.User(t, "owner").Repo("app", true), server.User(t, "bot")

	_, err := openGitea(t, repo.URL, "0123456789abcdef").Bot(t.Context())
	require.ErrorContains(t, err, "looking up the bot's account: the forge answered 401")
	assert.NotContains(t, err.Error(), "0123456789abcdef")
	assert.False(t, forge.IsRetryable(err))

	_, err = openGitea(t, repo.URL, bot.NewToken("read:issue")).Bot(t.Context())
	require.ErrorContains(t, err, "read:user")

	_, err = openGitea(t, repo.URL, bot.Token).CanWrite(t.Context(), repo.Owner)
	require.ErrorContains(t, err, "that the bot can see the repository")
}
