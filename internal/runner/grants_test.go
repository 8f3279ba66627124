package runner

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/test/model"
)

func TestListedCommandsRunAndTheNextOneAsks(t *testing.T) {
	s := newAskingSession(t)
	s.want.Binding.Policy.AutoApprove = []string{"ls *", "echo *"}
	call := s.park("ls -a && echo listed", "echo x > written")

	assert.JSONEq(t, `{"command":"echo x > written"}`, call.Input)
	assert.Contains(t, s.logged(live.ToolResult)[0].Text, "listed")
	assert.Len(t, s.logged(live.ApprovalRequested), 1)
}

// allowForSession ends the turn "one", in which a call was allowed for the session and then made again.
func (s *session) allowForSession() {
	s.t.Helper()
	s.decide(link.Approval{ID: s.park("echo x >> log", "echo x >> log").ID, Allow: true, ForSession: true})
	assert.Equal(s.t, conversation.Done, s.finished("one").Reason)
}

// asks reports whether a new turn's command waits for a decision.
func (s *session) asks(turn, command string) bool {
	s.t.Helper()
	s.script(turn, model.Bash(command))
	s.send(turn)
	got := s.await("a request or an end", func(o *link.Observed) bool {
		return turnOf(o.Journal, turn).Awaiting != nil || turnOf(o.Journal, turn).Reason != ""
	})
	s.cancel(turn)
	s.finished(turn)
	return turnOf(got.Journal, turn).Awaiting != nil
}

func TestACallThatIsAllowedForTheSessionNeverAsksAgain(t *testing.T) {
	s := newAskingSession(t)
	s.allowForSession()
	s.want.Approvals = nil
	s.crash()

	assert.False(t, s.asks("same", "echo x >> log"))
	assert.Equal(t, "x\nx\nx\n", s.workspaceFile("log"))
	assert.True(t, s.asks("other", "echo  x >> log"))
	decision := s.logged(live.ApprovalDecided)[0].Approval
	assert.Equal(t, &live.Approval{ID: decision.ID, Decision: "Allow", By: "ada", ForSession: true}, decision)

	s.want.Permissions = link.Edit
	assert.False(t, s.asks("narrowed", "echo x >> log"))
	assert.Equal(t, "x\nx\nx\n", s.workspaceFile("log"), "a grant answers a question, and lifts no refusal")
}

func TestAGrantIsForOneAgentOfOneSession(t *testing.T) {
	s := newAskingSession(t)
	s.allowForSession()
	s.want.Binding.Identity = s.agent("second").Identity
	assert.True(t, s.asks("switched", "echo x >> log"))

	s.want.Binding.Identity = s.agent("first").Identity
	assert.False(t, s.asks("back", "echo x >> log"))

	s.want.SessionUID = "the next owner of the volume"
	assert.True(t, s.asks("adopted", "echo x >> log"))
}
