package repourl

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheAPIFollowsFromTheRepositorysURL(t *testing.T) {
	for url, want := range map[string][2]string{
		"https://GitHub.com/acme/app.git":          {"https://api.github.com", "https://github.com/api/v1"},
		"https://acme.ghe.com/acme/app":            {"https://api.acme.ghe.com", "https://acme.ghe.com/api/v1"},
		"https://me:secret@git.example/acme/app/":  {"https://git.example/api/v3", "https://git.example/api/v1"},
		"http://git.example:3000/a/b/acme/app.git": {"http://git.example:3000/a/b/api/v3", "http://git.example:3000/a/b/api/v1"},
	} {
		address, err := Parse(url)
		require.NoError(t, err)
		assert.Equal(t, want, [2]string{address.GitHubAPI(), address.GiteaAPI()})
		assert.True(t, address.Is("Acme/App"), url)
	}
}

func TestAURLThatNamesNoRepositoryIsRefusedWithoutBeingQuoted(t *testing.T) {
	for _, url := range []string{
		"git@secret:acme/app.git", "https://secret/app", "https://secret/../app", "https://secret/a%3Fb/app", "https://secret",
	} {
		_, err := Parse(url)
		require.ErrorContains(t, err, "the repository's URL must", url)
		assert.NotContains(t, err.Error(), "secret")
	}
}
