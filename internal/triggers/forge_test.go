package triggers

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/event"
	"parley.dev/parley/internal/forge"
	"parley.dev/parley/internal/triggers/plan"
	"parley.dev/parley/test/github"
)

// onGitHub returns a trigger for acme/app on a mock. test/envtest has the same source against a real Gitea.
func onGitHub(t *testing.T, handlers map[string]github.Handler) (*forges, *plan.Trigger) {
	secrets := NewSecrets(nil, "")
	secrets.recent.Add(types.NamespacedName{Name: "bot"}, secretRead{data: map[string][]byte{"key": []byte("a-token")}}, time.Hour)
	handlers["GET /user"] = github.Reply(200, `{"login":"bot"}`)
	return newForges(secrets), &plan.Trigger{Spec: v1alpha1.AgentTriggerSpec{Prompt: "{{ event.comments }}", Forge: &v1alpha1.TriggerForge{
		Type: v1alpha1.ForgeGitHub, URL: github.Serve(t, handlers) + "/acme/app", Events: []v1alpha1.ForgeEvent{v1alpha1.ForgeReview},
		TokenSecretRef: &v1alpha1.KeyRef{Name: "bot", Key: "key"},
	}}}
}

func TestAnEventWaitsOnlyForAFailureThatConcernsEverySender(t *testing.T) {
	t.Parallel()
	statuses := make(chan int, 1)
	source, trigger := onGitHub(t, map[string]github.Handler{
		"GET /repos/{owner}/{repo}/pulls/{pull_number}/reviews/{review_id}/comments": github.Reply(200,
			`[{"path":"a.go","line":9,"diff_hunk":"@@\n1\n2\n3\n4\n5\n6\n7","body":"No"}]`),
		"GET /repos/{owner}/{repo}/collaborators/{username}/permission": func(http.Header, *http.Request, string) (int, string) {
			return <-statuses, `{"permission":"write"}`
		},
	})
	payload := fmt.Sprintf(`{"action":"submitted","sender":{"login":"ann"},"repository":{"full_name":"acme/app"},
		"pull_request":{"number":7,"state":"open","head":{"ref":"fix","repo":{"id":1}},"base":{"repo":{"id":1}}},
		"review":{"id":3,"submitted_at":%q}}`, time.Now().Format(time.RFC3339))
	require.NoError(t, github.Check("pull-request-review-submitted", payload))
	reasonOf := func(_ event.Work, err error) string { return causeOf(trigger, err).Reason }

	statuses <- http.StatusForbidden
	assert.Equal(t, v1alpha1.ReasonForgeRefused, reasonOf(source.Receive(t.Context(), trigger, nil, []byte(payload))))

	statuses <- http.StatusBadGateway
	held, err := source.Receive(t.Context(), trigger, nil, []byte(payload))
	require.NoError(t, err)
	assert.Equal(t, event.Work{ID: "forge:acme/app#7:Review:3", Summary: "Review by ann: pull request #7", Unresolved: []byte(payload)}, held)
	statuses <- http.StatusTooManyRequests
	assert.Equal(t, v1alpha1.ReasonForgeUnavailable, reasonOf(source.Resolve(t.Context(), trigger, held)))
	statuses <- http.StatusForbidden
	_, err = source.Resolve(t.Context(), trigger, held)
	require.ErrorAs(t, err, new(*event.SkipError))

	statuses <- http.StatusOK
	work, err := source.Resolve(t.Context(), trigger, held)
	require.NoError(t, err)
	assert.Equal(t, []string{held.ID, "refs/heads/fix"}, []string{work.ID, work.Revision})
	assert.Empty(t, work.Unresolved)
	assert.Contains(t, work.Prompt, `[{"path":"a.go","line":9,"text":"No","diff":"2\n3\n4\n5\n6\n7"}]`)

	work.Subject = "acme/private#7"
	report := Report{Run: &plan.Run{}, Work: work}
	require.ErrorContains(t, source.Report(t.Context(), trigger, report), "another repository")
}

// pushed is the payload of ann's push of the commit "b".
func pushed() []byte {
	return fmt.Appendf(nil, `{"action":"synchronize","sender":{"login":"ann"},"repository":{"full_name":"acme/app"},"pull_request":
		{"number":7,"state":"open","updated_at":%q,"head":{"ref":"fix","sha":"b","repo":{"id":1}},"base":{"repo":{"id":1}}}}`,
		time.Now().Format(time.RFC3339))
}

func TestAnEventWaitsForAGitHubThatDoesNotAnswerInTime(t *testing.T) {
	t.Parallel()
	source, trigger := onGitHub(t, map[string]github.Handler{})
	trigger.Spec.Forge.Events = []v1alpha1.ForgeEvent{v1alpha1.ForgePullRequestPushed}
	expired, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	held, err := source.Receive(expired, trigger, nil, pushed())
	require.NoError(t, err)
	require.NotEmpty(t, held.Unresolved)
	_, err = source.Resolve(expired, trigger, held)
	assert.Equal(t, v1alpha1.ReasonForgeUnavailable, causeOf(trigger, err).Reason)
	assert.NotErrorAs(t, err, new(*event.SkipError))
}

func TestAnAgentsPushToGitHubStartsNoTurnWhateverItsAccount(t *testing.T) {
	t.Parallel()
	source, trigger := onGitHub(t, map[string]github.Handler{
		"GET /repos/{owner}/{repo}/collaborators/{username}/permission": github.Reply(200, `{"permission":"write"}`),
		"GET /repos/{owner}/{repo}/pulls/{pull_number}/commits": github.Reply(200, `[
			{"sha":"a","commit":{"committer":{"email":"ann@example.com"}}},
			{"sha":"b","commit":{"committer":{"email":"agent@parley.invalid"}}}]`),
	})
	trigger.Spec.Forge.Events = []v1alpha1.ForgeEvent{v1alpha1.ForgePullRequestPushed}
	_, err := source.Resolve(t.Context(), trigger, event.Work{Unresolved: pushed()})
	assert.Equal(t, event.ReasonAgentCommit, causeOf(trigger, err).Reason)
}

func TestAForgeThatHasRefusedTheBotIsNotAskedAgainAtOnce(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	source, trigger := onGitHub(t, map[string]github.Handler{
		"GET /repos/{owner}/{repo}": func(http.Header, *http.Request, string) (int, string) {
			if calls.Add(1) == 1 {
				return http.StatusBadGateway, ""
			}
			return http.StatusNotFound, ""
		},
	})
	connected, err := source.connections.get(t.Context(), trigger)
	require.NoError(t, err)
	require.True(t, forge.IsRetryable(connected.check(t.Context())))
	require.True(t, forge.IsNotFound(connected.check(t.Context())))
	require.True(t, forge.IsNotFound(connected.check(t.Context())))
	assert.EqualValues(t, 2, calls.Load())
}

func TestASessionOutlivesItsIssueWhileItsPullRequestIsOpen(t *testing.T) {
	t.Parallel()
	source, trigger := onGitHub(t, map[string]github.Handler{
		"GET /repos/{owner}/{repo}/pulls/{pull_number}": func(_ http.Header, r *http.Request, _ string) (int, string) {
			switch r.PathValue("pull_number") {
			case "2":
				return 200, `{"state":"closed"}`
			case "3":
				return 200, `{"state":"open"}`
			}
			return 502, ""
		},
	})
	closing := func(number int64, opened ...int64) error {
		session := &plan.Session{}
		session.Status.Workspace = &v1alpha1.WorkspaceStatus{PullRequests: opened}
		return source.CheckClose(t.Context(), trigger, event.Work{Close: true, Thread: &event.Thread{Number: number}}, session)
	}
	require.NoError(t, closing(1, 2))
	require.NoError(t, closing(3, 2, 3))
	assert.Equal(t, v1alpha1.ReasonPullRequestOpen, causeOf(trigger, closing(1, 2, 3)).Reason)
	assert.Equal(t, v1alpha1.ReasonForgeUnavailable, causeOf(trigger, closing(1, 4)).Reason)
}

func TestGiteasReviewIsTheSendersLastWithThatText(t *testing.T) {
	t.Parallel()
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	reviews := []forge.Review{
		{ID: 1, Author: "ann", SubmittedAt: at(1)},
		{ID: 2, Author: "ann", SubmittedAt: at(2)},
		{ID: 3, Author: "ann", SubmittedAt: at(2)},
		{ID: 4, Author: "bob", SubmittedAt: at(3)},
		{ID: 5, Author: "ann", SubmittedAt: at(3), Body: "Other"},
		{ID: 6, Author: "ann", SubmittedAt: at(4)},
	}
	want := []forge.Review{reviews[1], reviews[2]}
	assert.Equal(t, want, matchingReviews(reviews, event.ReviewRef{Author: "ann", At: at(3)}))
}
