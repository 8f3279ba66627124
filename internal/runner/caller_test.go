package runner

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/test/model"
)

func functions(names ...string) *live.CallerTools {
	tools := &live.CallerTools{}
	for _, name := range names {
		tools.Functions = append(tools.Functions, live.Function{Name: name})
	}
	return tools
}

func callsTo(names ...string) (reply model.Reply) {
	for _, name := range names {
		reply.Calls = append(reply.Calls, model.Call{Name: name, Arguments: "{}"})
	}
	return reply
}

// postWithTools posts a turn whose prompt is its name.
func (s *session) postWithTools(name string, tools *live.CallerTools) error {
	if s.want.Binding.CallerTimeout == 0 {
		s.want.Binding.CallerTimeout = time.Hour
	}
	s.recordJournal()
	posted := s.posting(name)
	posted.CallerTools = tools
	return s.post(posted)
}

// asked waits for the nth time that the caller is given calls, and returns a result for each, which is its tool's name.
func (s *session) asked(n int) (results live.CallerResults) {
	s.t.Helper()
	s.await("calls for the caller", func(o *link.Observed) bool { return !o.Busy && len(s.logged(live.CallerAsked)) >= n })
	for _, call := range s.logged(live.CallerAsked)[n-1].Wait.Calls {
		results.Results = append(results.Results, live.CallerResult{CallID: call.ID, Output: call.Name})
	}
	return results
}

func (s *session) answer(results live.CallerResults) error {
	return s.post(&link.Post{SessionUID: s.want.SessionUID, Generation: s.want.Generation, Results: &link.Results{CallerResults: results}})
}

func TestCallersResultsAreTakenOnceAndOutlastACrash(t *testing.T) {
	s := newWorkspaceSession(t)
	reply := callsTo("first", "second")
	reply.Calls = []model.Call{reply.Calls[0], model.Bash("echo own").Calls[0], reply.Calls[1]}
	s.script("one", reply, model.Reply{Text: "Done."})
	require.NoError(t, s.postWithTools("one", functions("first", "second")))
	results := s.asked(1)
	require.Len(t, results.Results, 2)
	assert.Empty(t, s.logged(live.ApprovalRequested))
	require.ErrorIs(t, s.postWithTools("one", functions("first")), link.ErrNameReused)
	require.ErrorIs(t, s.answer(live.CallerResults{Results: results.Results[:1]}), link.ErrResultsRefused)

	s.crash()
	s.want.Mode = link.Pause
	s.apply()
	require.NoError(t, s.answer(results))
	s.crash()
	s.want.Mode = link.Run
	s.apply()

	assert.Equal(t, "Done.", s.finished("one").Output)
	assert.Equal(t, []string{"first", "own\n", "second"}, s.results())
	require.NoError(t, s.answer(results))
	assert.Len(t, s.logged(live.CallerAnswered), 1)
	results.Results[1].Output = "another"
	require.ErrorIs(t, s.answer(results), link.ErrCallAnswered)
	results.Results[0].CallID = "unknown"
	require.ErrorIs(t, s.answer(results), link.ErrUnknownCall)
}

func TestCallersToolsPassTheGate(t *testing.T) {
	s := newWorkspaceSession(t)
	s.want.Binding.ApprovalTimeout = time.Hour
	s.want.Binding.Policy = link.ToolPolicy{
		Allowed: []string{"caller"}, Disabled: []string{"caller__off"}, AlwaysAsk: []string{"caller__asks"},
	}
	require.ErrorIs(t, s.postWithTools("one", functions("bash")), link.ErrToolsRefused)
	denied := functions("off")
	denied.Required = true
	require.ErrorIs(t, s.postWithTools("one", denied), link.ErrToolsRefused)

	s.script("one", callsTo("free", "off", "asks"), model.Reply{Text: "Done."})
	require.NoError(t, s.postWithTools("one", functions("free", "off", "asks")))
	free := s.asked(1)
	require.Len(t, free.Results, 1)
	assert.Equal(t, []string{"free", "asks"}, s.lastRequest().Tools)
	require.NoError(t, s.answer(free))
	request := s.parked()
	assert.Equal(t, "caller__asks", request.Tool)
	s.decide(link.Approval{ID: request.ID, Allow: true})
	require.NoError(t, s.answer(s.asked(2)))

	assert.Contains(t, s.finished("one").Warnings[0], "functions of the caller's: off.")
	assert.Equal(t, []string{"free", "Error: the tool off is not permitted, because it is in the agent's tools.disabled.", "asks"},
		s.results())

	s.want.Permissions = link.ReadOnly
	require.NoError(t, s.postWithTools("two", functions("free")))
	s.finished("two")
	assert.Empty(t, s.lastRequest().Tools)
}

func TestRequiredCallIsDemandedOnceAndCallsMayComeSingly(t *testing.T) {
	s := newSession(t)
	tools := functions("f")
	tools.Required, tools.OneAtATime = true, true
	s.script("one", model.Reply{Text: "No."})
	s.script("You must call", callsTo("f", "f"), model.Reply{Text: "Done."}, model.Reply{Text: "Never."})
	require.NoError(t, s.postWithTools("one", tools))
	for n := 1; n <= 2; n++ {
		results := s.asked(n)
		require.Len(t, results.Results, 1)
		require.NoError(t, s.answer(results))
	}
	assert.Equal(t, "Done.", s.finished("one").Output)
	assert.NotContains(t, s.lastRequest().System, "You must call")

	require.NoError(t, s.postWithTools("two", tools))
	assert.Equal(t, conversation.OutputInvalid, s.finished("two").Reason)
}

func TestWaitForTheCallerEndsAtItsDeadlineOrANewMessage(t *testing.T) {
	for reason, end := range map[conversation.StopReason]func(*session){
		conversation.Timeout:   func(*session) {},
		conversation.Cancelled: func(s *session) { s.send("two") },
	} {
		t.Run(string(reason), func(t *testing.T) {
			s := newSession(t)
			if reason == conversation.Timeout {
				s.want.Binding.CallerTimeout = time.Millisecond
			}
			s.script("one", callsTo("f"))
			require.NoError(t, s.postWithTools("one", functions("f")))
			results := s.asked(1)
			end(s)

			turn := s.finished("one")
			assert.Equal(t, reason, turn.Reason)
			assert.Zero(t, turn.CallerDeadline)
			err := s.answer(results)
			require.ErrorIs(t, err, link.ErrCallEnded)
			require.ErrorContains(t, err, turn.Message)
			s.nextTurnWorks()
		})
	}
}
