package forge_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/test/github"
)

func TestGitHubsClosedPullRequestIsRecalledWithoutReadingTheOldOnes(t *testing.T) {
	t.Parallel()
	now := time.Now().UTC()
	pull := func(number int, author string, age time.Duration) string {
		return fmt.Sprintf(`[{"number":%d,"state":"closed","user":{"login":%q},"body":"<!-- parley:key -->","updated_at":%q}]`,
			number, author, now.Add(-age).Format(time.RFC3339))
	}
	pages := []string{pull(9, "mallory", 0), pull(8, "bot", time.Hour), pull(1, "bot", 48*time.Hour)}
	repository := openGitHub(t, routes{
		"GET /user": github.Reply(200, `{"login":"bot"}`),
		"GET " + repoPath + "/pulls": func(header http.Header, r *http.Request, _ string) (int, string) {
			query := r.URL.Query()
			assert.Equal(t, []string{"all", "updated", "desc"}, []string{query.Get("state"), query.Get("sort"), query.Get("direction")})
			header.Set("Link", fmt.Sprintf(`<http://%s%s?page=%d>; rel="next"`, r.Host, r.URL.Path, 5-len(pages)))
			page := pages[0]
			pages = pages[1:]
			return 200, page
		},
	})
	found, err := repository.RecallPullRequest(t.Context(), now, func(key string) bool { return key == "key" })
	require.NoError(t, err)
	require.NotNil(t, found)
	assert.EqualValues(t, 8, found.Number)
	assert.False(t, found.Open)
}
