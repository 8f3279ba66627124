package server_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/sandbox/sandboxtest"
)

const (
	newRepository = "git init -q; git config user.name Parley; git config user.email agent@parley.invalid; "
	commit        = "git commit -q --allow-empty -m m && git log -1 --format='%an <%ae> %cn'"
	uncredited    = "Parley <agent@parley.invalid> Parley\n"
)

func TestACommitCreditsTheAuthorOfItsTurn(t *testing.T) {
	b := start(t)
	b.ok(sh(newRepository))
	for _, turn := range []struct{ author, want string }{
		{"ada@example.com", "ada@example.com <ada@example.com> Parley\n"},
		{"", uncredited},
		{"oidc:Zoë #1", "oidc:Zoë #1 <oidc%3AZo%C3%AB+%231@parley.invalid> Parley\n"},
		{"...", uncredited},
		{"a\"\n[x]\\<b>c", "a\" [x]\\ b c <a%22%0A%5Bx%5D%5C%3Cb%3Ec@parley.invalid> Parley\n"},
	} {
		require.NoError(t, b.BeginTurn(t.Context(), "turn", turn.author))
		assert.Equal(t, turn.want, b.ok(sh(commit)))
	}
	_, _, err := b.Changes(t.Context(), "turn")
	require.NoError(t, err)
	assert.Equal(t, uncredited, b.ok(sh(commit)))
}

func TestAProcessThatOutlivesATurnCreditsTheNextAuthor(t *testing.T) {
	b := start(t)
	require.NoError(t, b.BeginTurn(t.Context(), "first", "ada"))
	b.ok(sh(newRepository + "mkfifo ask answer; (cat ask; " + commit + " >answer) >/dev/null 2>&1 &"))
	require.NoError(t, b.BeginTurn(t.Context(), "second", "bob"))
	assert.Equal(t, "bob <bob@parley.invalid> Parley\n", b.ok(sh("echo >ask; cat answer")))
}

func TestAnAgentsOwnIdentityIsKeptWhole(t *testing.T) {
	for _, env := range [][]string{
		{"GIT_AUTHOR_NAME=Bot"}, {"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=user.name", "GIT_CONFIG_VALUE_0=Bot"},
		{"GIT_CONFIG_PARAMETERS='core.pager=cat' 'user.name=Bot'"},
	} {
		b := box{sandboxtest.Start(t, env...), t}
		require.NoError(t, b.BeginTurn(t.Context(), "first", "ada"))
		assert.Contains(t, b.ok(sh(newRepository+commit)), "Bot <agent@parley.invalid>", env)
	}
}
