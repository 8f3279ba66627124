package chain_test

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/model/chain"
	"parley.dev/parley/internal/runner/model/provider"
	"parley.dev/parley/internal/runner/model/wires"
	"parley.dev/parley/test/model"
)

const staleTimeout = 10 * time.Second

var hang = model.Reply{Gate: "never"}

func status(code int) model.Reply { return model.Reply{Status: code, Body: "fault"} }

func retryAfter(code int, seconds string) model.Reply {
	return model.Reply{Status: code, Header: map[string]string{"Retry-After": seconds}}
}

// session is a conversation on a chain of real clients, each of whose models is named as its provider.
type session struct {
	t       *testing.T
	chain   chain.Chain
	server  model.Server
	network *model.Network
	state   chain.State
	history []conversation.Message
	// shown is the text that a follower would see, and discarded what failed attempts spent.
	shown     string
	discarded conversation.Usage
	shrinks   int
	retries   []chain.Retry
	// allow is asked before each request, as a budget is.
	allow func() error
	// seen counts the requests that asked has returned.
	seen int
}

// onChain runs a test on a fake clock, with one provider for each letter of names.
func onChain(t *testing.T, names string, test func(*testing.T, *session)) {
	synctest.Test(t, func(t *testing.T) {
		s := &session{t: t, chain: chain.Chain{Jitter: func() float64 { return 0.5 }}, allow: func() error { return nil }}
		s.network = model.NewNetwork(&s.server)
		defer s.network.Close()
		defer s.chain.Close()
		var configs []link.Provider
		for i, name := range strings.Split(names, "") {
			config := link.Provider{
				Name: name, Model: name, API: []link.API{link.ChatCompletions, link.Responses, link.Messages}[i%3],
				BaseURL: "http://127.0.0.1/v1", Stream: true, StaleTimeout: staleTimeout, MaxAttempts: 3,
			}
			configs, s.chain.Clients = append(configs, config), append(s.chain.Clients, s.newClient(config))
		}
		s.state = chain.NewState(configs, 5)
		test(t, s)
	})
}

func (s *session) Text(delta string) { s.shown += delta }
func (s *session) Reasoning(string)  {}
func (s *session) Warn(string)       {}

func (s *session) Request(context.Context, *link.Provider) (provider.Request, error) {
	return provider.Request{Messages: s.history, Tools: []conversation.ToolSpec{{Name: "bash"}}}, s.allow()
}

func (s *session) Shrink(context.Context, *link.Provider) (bool, error) {
	s.shrinks--
	return s.shrinks >= 0, nil
}

func (s *session) Discard(failed chain.Answer) error {
	s.shown = ""
	s.discarded.Add(failed.Usage)
	return nil
}

func (s *session) AnnounceRetry(retry chain.Retry) error {
	s.retries = append(s.retries, retry)
	return nil
}

// UpdateChain keeps only what survives JSON, as after a restart.
func (s *session) UpdateChain(change func(chain.State) chain.State) (chain.State, error) {
	next := change(s.state)
	data, err := json.Marshal(next)
	require.NoError(s.t, err)
	s.state = chain.State{}
	require.NoError(s.t, json.Unmarshal(data, &s.state))
	require.True(s.t, next.Equal(s.state))
	return s.state, nil
}

// next queues replies, after which the provider answers.
func (s *session) next(name string, replies ...model.Reply) {
	s.server.Add(model.Script{Model: name, Replies: replies})
}

func (s *session) always(name string, reply model.Reply) {
	s.server.Add(model.Script{Model: name, Replies: []model.Reply{reply}, Repeat: true})
}

// turn runs a turn, tool calls included, and returns the provider that answered or why it stopped.
func (s *session) turn() string {
	outcome, _ := s.turnWithMessage()
	return outcome
}

func (s *session) turnWithMessage() (outcome, message string) {
	s.state = s.state.StartTurn(time.Now())
	s.history = append(s.history, conversation.Message{Role: conversation.User, Text: "hi"})
	for {
		answer, err := s.chain.Call(s.t.Context(), s)
		if err != nil {
			var stop *conversation.StopError
			require.ErrorAs(s.t, err, &stop)
			return string(stop.Reason), stop.Message
		}
		s.history = append(s.history, answer.Message)
		if len(answer.Message.Calls) == 0 {
			return answer.Provider, ""
		}
		for _, call := range answer.Message.Calls {
			s.history = append(s.history, conversation.Message{Role: conversation.Tool, CallID: call.ID, Text: "ok"})
		}
	}
}

// asked returns the provider of each request since it was last called, in order.
func (s *session) asked() (names string) {
	for _, request := range s.server.Requests("")[s.seen:] {
		require.Empty(s.t, request.Refused)
		names += request.Model
		s.seen++
	}
	return names
}

func (s *session) cooldown(i int) time.Duration {
	return max(time.Until(cmp.Or(s.state.Providers[i].CooldownUntil, time.Now())), 0)
}

// pass moves the fake clock.
func pass(d time.Duration) { <-time.After(d) }

// configure replaces the primary's client, and keeps the state.
func (s *session) configure(stream bool, maxAttempts int) {
	config := s.chain.Clients[0].Provider
	config.Stream, config.MaxAttempts = stream, maxAttempts
	s.chain.Close()
	s.chain.Clients[0] = s.newClient(config)
}

func (s *session) newClient(config link.Provider) *provider.Client {
	client, err := wires.NewClient(config, nil)
	require.NoError(s.t, err)
	client.Dial = s.network.Dial
	return client
}
