package envtest

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
	"parley.dev/parley/test/scenario"
)

type interceptor struct {
	next      http.RoundTripper
	intercept func(*http.Request, http.RoundTripper) (*http.Response, error)
}

func (i interceptor) RoundTrip(request *http.Request) (*http.Response, error) {
	return i.intercept(request, i.next)
}

// intercepted returns a user's client, whose requests all go through intercept.
func intercepted(c *scenario.Case, user string, intercept func(*http.Request, http.RoundTripper) (*http.Response, error)) *parley.Client {
	config := c.As(user)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return interceptor{next, intercept} })
	client, err := parley.New(config, c.Namespace)
	require.NoError(c.T, err)
	return client
}

// withoutLiveAPI sends the live API's requests to a group that has no APIService.
func withoutLiveAPI(request *http.Request, next http.RoundTripper) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.URL.Path = strings.Replace(request.URL.Path, live.Group, "absent.parley.dev", 1)
	return next.RoundTrip(request)
}

func privateSession(c *scenario.Case, owner string, turns ...v1alpha1.Turn) *v1alpha1.AgentSession {
	return &v1alpha1.AgentSession{
		ObjectMeta: c.Meta("s"), Spec: v1alpha1.AgentSessionSpec{AgentRef: v1alpha1.AgentRef{Name: "a"}, Owner: owner, Turns: turns},
	}
}

func TestTheClientPostsAPrivateSessionsFirstTurnsAndCancelsInItsUsersName(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	c.Agent("b", scenario.NoWorkspace)
	c.Script("a", c.Held("First."), c.Held("never"))
	alice, ctx := c.Grant("parley-user", "alice"), c.Context()
	require.NoError(t, alice.CheckPrivate(ctx, ""))
	require.ErrorIs(t, c.Grant("parley-viewer", "viewer").CheckPrivate(ctx, ""), parley.ErrForbidden)
	one, two := v1alpha1.Turn{Name: "one", Prompt: "One."}, v1alpha1.Turn{Name: "two", Prompt: "Two."}
	s, err := alice.Create(ctx, privateSession(c, "alice", one, two))
	require.NoError(t, err)

	queued, err := s.Turn("two").Detach(ctx)
	require.NoError(t, err)
	assert.Equal(t, "Queued", queued.Phase)
	c.Release("First.")
	result, err := s.Turn("one").Stream(ctx, func(*live.Event) error { return nil })
	require.NoError(t, err)
	assert.Equal(t, "First.", result.Output)
	require.NoError(t, s.Turn("two").Cancel(ctx))
	result, _ = s.Turn("two").Wait(ctx)
	assert.Equal(t, []string{"Cancelled", "alice", "alice"}, []string{result.Phase, result.By, result.CancelledBy})
	require.NoError(t, s.Switch(ctx, "b"))
	result, err = s.Ask(ctx, "Three.")
	require.NoError(t, err)
	assert.Equal(t, "b", result.Agent)
}

func TestWithNoLiveAPIAPrivateSessionFailsAtOnceAndIsNotLeft(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	client := intercepted(c, "", withoutLiveAPI)
	require.ErrorIs(t, client.CheckPrivate(c.Context(), ""), parley.ErrNoLiveAPI)
	_, err := client.Create(c.Context(), privateSession(c, ownUserName(c), v1alpha1.Turn{Name: "one", Prompt: "One."}))
	require.ErrorIs(t, err, parley.ErrNoLiveAPI)
	assert.False(t, c.Exists("s", &v1alpha1.AgentSession{}))
}

func TestAPostWhoseAnswerIsLostIsResentOrCanBeCancelled(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", asksFirst)
	s := &scenario.Session{Case: c, Name: "s"}
	_, err := c.Parley("").Create(c.Context(), privateSession(c, ownUserName(c), v1alpha1.Turn{Name: "one", Prompt: "run: echo ran"}))
	require.NoError(t, err)
	ctx, hangUp := context.WithCancel(c.Context())
	var decisions atomic.Int32
	lossy := intercepted(c, "", func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if strings.HasSuffix(request.URL.Path, "/turns") {
			hangUp()
			return nil, context.Canceled
		}
		response, err := next.RoundTrip(request)
		if err == nil && strings.HasSuffix(request.URL.Path, "/approvals") && decisions.Add(1) == 1 {
			return nil, errors.Join(errors.New("the answer was lost"), response.Body.Close())
		}
		return response, err
	}).Session("s")

	require.NoError(t, lossy.Deny(ctx, pendingCall(s, "one").ID, "Not today."))
	assert.EqualValues(t, 2, decisions.Load())
	result, err := lossy.Turn("one").Wait(ctx)
	require.NoError(t, err)
	assert.Contains(t, result.Output, "Not today.")

	_, err = lossy.Send(ctx, v1alpha1.Turn{Name: "two", Prompt: "Late."})
	var unconfirmed *parley.UnconfirmedError
	require.ErrorAs(t, err, &unconfirmed)
	require.NoError(t, unconfirmed.Turn.Cancel(c.Context()))
	assert.Equal(t, v1alpha1.TurnCancelled, s.Finished("two").Phase)
}

func TestASpecTurnNamesItsFirstAuthorAtOneLookUpForEachClient(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	c.Script("a", c.Held("never"))
	s := c.Session("s", "a")
	c.Grant("parley-user", "alice")
	bob := c.Grant("parley-user", "bob").Session("s")
	var lookUps atomic.Int32
	alice := intercepted(c, "alice", func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if strings.HasSuffix(request.URL.Path, "/selfsubjectreviews") {
			lookUps.Add(1)
		}
		return next.RoundTrip(request)
	}).Session("s")
	for _, name := range []string{"one", "two"} {
		for _, sender := range []*parley.Session{alice, bob} {
			_, err := sender.Send(c.Context(), v1alpha1.Turn{Name: name, Prompt: "Go."})
			require.NoError(t, err)
		}
	}
	require.NoError(t, bob.Turn("two").Cancel(c.Context()))

	result, err := alice.Turn("two").Result(c.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"alice", "bob"}, []string{result.By, result.CancelledBy})
	assert.Equal(t, "alice", s.Get().Spec.Turns[0].By)
	assert.EqualValues(t, 1, lookUps.Load())
}

func TestSharingAndCopyingAPrivateSessionLeaveItsOwnersMemoryBehind(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	alice, bob, ctx := c.Grant("parley-user", "alice"), c.Grant("parley-user", "bob"), c.Context()
	c.Private("s", "a", "alice", func(spec *sessionSpec) { spec.MemoryScope = "alice/work" })
	s := alice.Session("s")
	_, err := s.Ask(ctx, "One.")
	require.NoError(t, err)
	shared, err := s.Share(ctx, parley.ShareOptions{Add: []string{"bob"}, KeepMemoryScope: true})
	require.NoError(t, err)
	assert.Equal(t, "alice/work", shared.Session.Spec.MemoryScope)

	var archive bytes.Buffer
	require.NoError(t, s.Export(ctx, &archive))
	describe := func(copied *parley.Session, err error) []string {
		require.NoError(t, err)
		got, err := copied.Get(ctx)
		require.NoError(t, err)
		return append([]string{got.Spec.Owner, got.Spec.MemoryScope}, got.Spec.SharedWith...)
	}
	assert.Equal(t, []string{"bob", ""}, describe(bob.Import(ctx, &archive, parley.ImportOptions{})))
	assert.Equal(t, []string{"alice", "alice/work"}, describe(s.Fork(ctx, parley.ImportOptions{})))
	assert.Equal(t, []string{"", ""}, describe(s.Fork(ctx, parley.ImportOptions{Visibility: parley.Shared})))

	_, err = s.Share(ctx, parley.ShareOptions{Remove: []string{"bobb"}})
	require.ErrorIs(t, err, parley.ErrNotFound)
	shared, err = s.Share(ctx, parley.ShareOptions{Add: []string{"team", "team"}, Remove: []string{"bob"}})
	require.NoError(t, err)
	assert.Equal(t, "alice/work", shared.RemovedMemoryScope)
	assert.Equal(t, []string{"alice", "", "team"}, describe(s, nil))
}

func TestANamedTurnThatAnotherUserSendsAtTheSameMomentRunsOnce(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	s := c.Session("s", "a")
	c.Grant("parley-user", "alice")
	bob, turn := c.Grant("parley-user", "bob").Session("s"), v1alpha1.Turn{Name: "one", Prompt: "Go."}
	alice := intercepted(c, "alice", func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if request.Method == http.MethodPatch {
			_, err := bob.Send(c.Context(), turn)
			assert.NoError(t, err)
		}
		return next.RoundTrip(request)
	})
	_, err := alice.Session("s").Send(c.Context(), turn)
	require.NoError(t, err)

	assert.Equal(t, "bob", s.Completed("one").By)
	assert.Equal(t, []string{"Go."}, c.Prompts("a"))
}
