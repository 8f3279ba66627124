package openai

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway"
	"parley.dev/parley/test/scenario"
)

// post is one request to a gateway of its own.
type post struct {
	path, body string
	header     http.Header
}

// hangUp says when a caller hangs up: after the gateway's first successful request that matches, once wait has returned.
type hangUp struct {
	matches func(*http.Request) bool
	wait    func()
}

func writesTheTurn(request *http.Request) bool {
	return strings.HasPrefix(request.URL.Query().Get("fieldManager"), "parley-client/turn/") || strings.HasSuffix(request.URL.Path, "/turns")
}

func readsTheTurn(request *http.Request) bool {
	// A REST caller's turn is found, and then detached, with a read of the session.
	return strings.HasSuffix(request.URL.Path, "/log") || strings.HasSuffix(request.URL.Path, "/agentsessions/rest")
}

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) { return t(request) }

// serve returns when the gateway has done all that it does about the request.
func (r *rig) serve(p post, when *hangUp) *httptest.ResponseRecorder {
	ctx, disconnect := context.WithCancel(r.Context())
	defer disconnect()
	answer := r.serveWatched(ctx, p, func(request *http.Request) {
		if when != nil && ctx.Err() == nil && when.matches(request) {
			when.wait()
			disconnect()
		}
	})
	assert.Equal(r.T, when != nil, ctx.Err() != nil, "whether the caller hung up: %s", answer.Body)
	return answer
}

// serveWatched calls succeeded after each successful request that the gateway makes.
func (r *rig) serveWatched(ctx context.Context, p post, succeeded func(*http.Request)) *httptest.ResponseRecorder {
	config := r.As("")
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return transport(func(request *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(request)
			if err == nil && response.StatusCode == http.StatusOK {
				succeeded(request)
			}
			return response, err
		})
	})
	callers, err := gateway.SharedToken(config, r.token)
	require.NoError(r.T, err)
	handler, err := gateway.New(gateway.Options{Callers: callers, Namespace: r.Namespace})
	require.NoError(r.T, err)
	request := httptest.NewRequestWithContext(ctx, http.MethodPost, "http://127.0.0.1"+p.path, strings.NewReader(p.body))
	request.Header = p.header.Clone()
	request.Header.Set("Authorization", "Bearer "+r.token)
	request.Header.Set("Content-Type", "application/json")
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, request)
	return answer
}

func TestARequestWithAKeyRunsOnceWhoeverHangsUp(t *testing.T) {
	const chat, response = `{"model": "a", "messages": [{"role": "user", "content": "Go."}]`, `{"model": "a", "input": "Go."`
	for name, p := range map[string]post{
		"chat":                {path: "/v1/chat/completions", body: chat + `}`},
		"chat stream":         {path: "/v1/chat/completions", body: chat + `, "stream": true}`},
		"response":            {path: "/v1/responses", body: response + `}`},
		"response stream":     {path: "/v1/responses", body: response + `, "stream": true}`},
		"background":          {path: "/v1/responses", body: response + `, "background": true}`},
		"background stream":   {path: "/v1/responses", body: response + `, "background": true, "stream": true}`},
		"conversation":        {path: "/v1/responses", body: response + `, "conversation": "conv"}`},
		"conversation stream": {path: "/v1/responses", body: response + `, "conversation": "conv", "stream": true}`},
		"rest":                {path: "/v1/sessions/rest/turns", body: `{"prompt": "Go."}`},
		"rest wait":           {path: "/v1/sessions/rest/turns", body: `{"prompt": "Go.", "wait": true}`},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, scenario.NoWorkspace)
			if strings.HasPrefix(name, "conversation") || strings.HasPrefix(name, "rest") {
				r.Session(name[:4], "a")
			}
			r.Script("a", r.Held("Once"))
			p.header = http.Header{"Idempotency-Key": {"k"}}
			firstCall := func() { r.AwaitRequest("a", 1) }

			// The first caller goes before the gateway has seen the turn accepted, and a duplicate after that.
			r.serve(p, &hangUp{writesTheTurn, firstCall})
			r.serve(p, &hangUp{readsTheTurn, firstCall})
			r.Release("Once")
			sessions := r.sessions()
			require.Len(t, sessions, 1)
			r.lastTurn(sessions[0].Name, v1alpha1.TurnCompleted)

			answer := r.serve(p, nil)
			assert.Less(t, answer.Code, http.StatusMultipleChoices)
			assert.Contains(t, answer.Body.String(), `"Once"`)
			assert.Equal(t, []string{"Go."}, r.Prompts("a"))
			assert.Len(t, r.sessions(), 1)
		})
	}
}

func TestARequestWithNoKeyThatHangsUpEarlyIsLoggedAsCancelledAndItsRetryIsRefused(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	r.Script("a", r.Held("never"))
	p := post{path: "/v1/responses", body: `{"model": "a", "input": "Go."}`, header: http.Header{}}
	r.serve(p, &hangUp{writesTheTurn, func() {}})
	sessions := r.sessions()
	require.Len(t, sessions, 1)
	name := r.lastTurn(sessions[0].Name, v1alpha1.TurnCancelled).Turns[0].Name
	assert.Equal(t, "Go.", r.session(sessions[0].Name).Events(client.LogOptions{Turn: name})[0].Text)

	p.header.Set("X-Stainless-Retry-Count", "1")
	assert.Contains(t, r.serve(p, nil).Body.String(), "already_sent")
}

func TestAKeyHoldsAfterStatusHasForgottenItsTurn(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	r.Agent("b", scenario.NoWorkspace)
	first := r.respond(ask("a", "One."), key("1"))
	second := r.respond(ask("a", "Two.", after(first)), key("2"))
	for i := range 11 {
		r.respond(ask("a", "More.", in(first.Conversation.ID)), key(fmt.Sprint("more-", i)))
	}
	assert.Equal(t, first.ID, r.respond(ask("a", "One."), key("1")).ID)
	assert.Equal(t, second.ID, r.respond(ask("a", "Two.", after(first)), key("2")).ID)
	refused(t, r.respondErr(ask("a", "Other.", after(first)), key("2")), http.StatusConflict, "idempotency_key_reused", "")
	refused(t, r.respondErr(ask("b", "Two.", in(first.Conversation.ID)), key("2")), http.StatusConflict, "idempotency_key_reused", "")
	assert.Equal(t, "a", r.session(first.Conversation.ID).Get().Spec.AgentRef.Name)

	require.NoError(t, r.session(first.Conversation.ID).Handle().Close(r.Context()))
	refused(t, r.respondErr(ask("a", "One."), key("1")), http.StatusConflict, "session_closed", "")
	assert.Equal(t, echo+"More.", r.respond(ask("a", "More.", in(first.Conversation.ID)), key("more-10")).OutputText())
	assert.Len(t, r.Requests("a"), 13)
}

// busyConversation returns a conversation that is in a turn of agent "a" until "Long" is released, and a request for agent "b".
func (r *rig) busyConversation() (*scenario.Session, post) {
	r.Agent("b", scenario.NoWorkspace)
	r.Script("a", r.Held("Long"))
	s := r.Session("conv", "a", scenario.Turn("long", "Work."))
	s.AwaitTurn("long", v1alpha1.TurnRunning)
	body := `{"model": "b", "input": "Go.", "conversation": "conv"}`
	return s, post{path: "/v1/responses", body: body, header: http.Header{"Idempotency-Key": {"k"}}}
}

func writesTheSwitch(request *http.Request) bool {
	return strings.HasPrefix(request.URL.Query().Get("fieldManager"), "parley-client/switch/")
}

func TestAHangUpDoesNotWithdrawTheSwitchOfARequestWithAKey(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	s, p := r.busyConversation()
	var first sync.WaitGroup
	defer first.Wait()
	hungUp := make(chan struct{})
	first.Go(func() { r.serve(p, &hangUp{writesTheSwitch, func() { close(hungUp) }}) })
	<-hungUp
	s.AwaitCondition(v1alpha1.ConditionAgentBound, "False", v1alpha1.ReasonBinding)
	r.Release("Long")
	first.Wait()

	assert.Equal(t, "b", s.Get().Spec.AgentRef.Name)
	assert.Contains(t, r.serve(p, nil).Body.String(), echo+"Go.")
	assert.Equal(t, []string{"Go."}, r.Prompts("b"))
}

func TestASwitchThatIsWithdrawnDoesNotUseUpTheKeyOfARequestBehindIt(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	s, p := r.busyConversation()
	s.Edit(scenario.SwitchTo("b"))
	// The request has decided how to go on by the time that it first watches the session.
	var withdraw sync.Once
	answer := r.serveWatched(r.Context(), p, func(request *http.Request) {
		if request.URL.Query().Get("watch") == "true" {
			withdraw.Do(func() {
				s.Edit(scenario.SwitchTo("a"))
				r.Release("Long")
			})
		}
	})
	assert.Equal(t, http.StatusConflict, answer.Code)
	assert.Contains(t, answer.Body.String(), "another writer changed")

	s.Completed("long")
	assert.Contains(t, r.serve(p, nil).Body.String(), echo+"Go.")
	assert.Equal(t, []string{"Go."}, r.Prompts("b"))
}
