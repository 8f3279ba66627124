package external_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/harness/codex"
	"parley.dev/parley/internal/runner/harness/harnesstest"
	"parley.dev/parley/test/model"
)

const (
	// waiting is a command that runs until the test writes the file "go".
	waiting  = "touch started; while [ ! -e go ]; do sleep 0.05; done; echo ended"
	notBegun = "the user sent a new message first"
)

func TestASteerLetsTheRunningCallEndAndStopsThoseBehindIt(t *testing.T) {
	onEach(t, func(t *testing.T, s *harnesstest.Session) {
		s.Script("Clean up.", model.Bash(waiting, "touch deleted"))
		s.Script("Keep the files.", model.Reply{Text: "Kept."})
		s.Send("Clean up.")
		s.Eventually("the first call", func() bool { return exists(s, "started") })
		s.Steer("Keep the files.")
		s.Box.Write("go", "")

		assert.Equal(t, "Kept.", s.Finished().Output)
		assert.False(t, exists(s, "deleted"))
		assert.Len(t, s.Model.Requests(""), 2)
		assert.Equal(t, "uccttu", shape(s))
		assert.Regexp(t, "(?s)ended.*"+notBegun, strings.Join(told(s), "\n"))
		assert.Equal(t, "Keep the files.", strings.TrimSpace(s.LastRequest().Prompt()))
		assertEachCallHasOneResult(t, s, 2)
		assert.NotContains(t, texts(s.Events(live.Reply)), "Parley")
	})
}

func TestAReplyThatComesBehindASteerDoesNotRunAndTheSteerArrivesOnceThroughACrash(t *testing.T) {
	s := claude(t)
	late := model.Bash("touch deleted")
	late.Gate = "reply"
	s.Script("Clean up.", late)
	s.Script("Keep the files.", model.Reply{Gate: "never"}, model.Bash(waiting), model.Reply{Text: "Kept."})
	s.Send("Clean up.")
	s.Eventually("the request", func() bool { return len(s.Model.Requests("")) == 1 })
	s.Steer("Keep the files.")
	s.Model.Open("reply")
	for _, reached := range []func() bool{
		func() bool { return len(s.Model.Requests("")) == 2 }, func() bool { return exists(s, "started") },
	} {
		s.Eventually("the place of the crash", reached)
		s.Crash()
		s.Apply()
	}

	assert.Equal(t, "Kept.", s.Finished().Output)
	assert.False(t, exists(s, "deleted"))
	s.Answer("Next.")
	for _, request := range s.Model.Requests("")[1:] {
		assert.Equal(t, 1, strings.Count(string(request.Body), "Keep the files."))
		assert.Equal(t, 1, strings.Count(string(request.Body), "Clean up."))
		assert.Contains(t, string(request.Body), notBegun)
	}
}

func TestASteerBringsItsAttachment(t *testing.T) {
	t.Parallel()
	s := harnesstest.Start(t, catalog.Codex, codex.Driver{})
	s.Want.Permissions = link.ReadOnly
	shot := attach(s, "shot.png", picture(t, 60))
	s.Script("Fix it.", model.Reply{Calls: []model.Call{reading(s, "other")}, Gate: "reply"})
	s.Script("See this.", model.Reply{Calls: []model.Call{reading(s, s.Attachments.Path(shot))}}, model.Reply{Text: "Seen."})
	s.Send("Fix it.")
	s.Eventually("the request", func() bool { return len(s.Model.Requests("")) == 1 })
	s.Steer("See this.", shot)
	s.Model.Open("reply")

	assert.Equal(t, "Seen.", s.Finished().Output)
	assert.Contains(t, s.Model.Requests("")[1].Prompt(), s.Attachments.Path(shot))
	assert.Equal(t, []int{60}, widths(s.LastRequest()))
}

func TestASteerReachesAParkedTurn(t *testing.T) {
	s := claude(t)
	s.Want.Permissions = link.Ask
	s.Script("Clean up.", model.Bash("touch deleted", "touch deleted too"))
	s.Script("Keep the files.", model.Reply{Text: "Kept."})
	s.Send("Clean up.")
	s.Pending()
	s.Park()
	s.Steer("Keep the files.")

	assert.Equal(t, "Kept.", s.Finished().Output)
	assert.False(t, exists(s, "deleted"))
	assert.Equal(t, "uccttu", shape(s))
	assert.Equal(t, 2, strings.Count(strings.Join(told(s), ""), notBegun))
}

func TestASteerStopsASubagent(t *testing.T) {
	s := claude(t)
	s.Script("Do it.", model.Bash(waiting, "touch deleted"), model.Bash("touch deleted"))
	s.Script("Clean up.", model.Reply{Calls: []model.Call{delegating(s, "Do it.")}})
	s.Script("Keep the files.", model.Reply{Text: "Kept."})
	s.Send("Clean up.")
	s.Eventually("the subagent's call", func() bool { return exists(s, "started") })
	s.Steer("Keep the files.")
	s.Box.Write("go", "")

	assert.Equal(t, "Kept.", s.Finished().Output)
	assert.False(t, exists(s, "deleted"))
	assert.Len(t, s.Model.Requests(""), 3)
	assert.Contains(t, told(s)[0], "the user sent a new message")
}

func TestAProviderErrorBehindASteerKeepsTheCLIsSession(t *testing.T) {
	onEach(t, func(t *testing.T, s *harnesstest.Session) {
		s.Script("Clean up.", model.Bash(waiting))
		s.Script("Keep the files.", model.Reply{Status: 400, Body: `{"error":{"message":"bad"}}`})
		s.Send("Clean up.")
		s.Eventually("the call", func() bool { return exists(s, "started") })
		s.Steer("Keep the files.")
		s.Box.Write("go", "")
		turn := s.Finished()
		assert.Equal(t, []string{"ProviderError", ""}, []string{turn.StopReason, turn.Output})

		assert.Empty(t, s.Answer("Next.").Warnings)
		assert.Regexp(t, "^uctu+$", shape(s))
		assert.NotContains(t, s.LastRequest().Prompt(), "Clean up.")
		assert.Equal(t, 1, strings.Count(string(s.LastRequest().Body), "Keep the files."))
	})
}

// yielding starts a command that Codex stops waiting for, as it does for any after ten seconds.
func yielding(command string) model.Call {
	return model.Call{Name: "exec_command", Arguments: `{"cmd":"` + command + `","yield_time_ms":250}`}
}

func TestACommandThatCodexLeftRunningOutlivesAParkAndASteer(t *testing.T) {
	t.Parallel()
	s := harnesstest.Start(t, catalog.Codex, codex.Driver{})
	s.Want.Permissions = link.Ask
	s.Script("Build.", model.Reply{Calls: append([]model.Call{yielding(waiting + " >built")}, model.Bash("true", "true").Calls...)})
	s.Send("Build.")
	s.Decide(s.Pending(), allow)
	request := s.Pending()
	s.Park()
	s.Box.Write("AGENTS.md", "Mind the gap.")
	s.Decide(request, allow)
	s.Pending()
	s.Steer("Also this.")
	assert.True(t, s.Finished().Completed())

	s.Box.Write("go", "")
	s.Eventually("the command's end", func() bool { return exists(s, "built") })
	s.Answer("Next.")
	assert.Contains(t, s.LastRequest().System, "Mind the gap.")
}

func TestASteerLetsTheCallOfACodexSubagentEnd(t *testing.T) {
	t.Parallel()
	s := harnesstest.Start(t, catalog.Codex, codex.Driver{})
	s.Script("Help.", model.Bash("touch started; while [ ! -e go ]; do sleep 0.05; done; sleep 1; touch built"), model.Bash("touch deleted"))
	s.Script("Build.", model.Reply{Calls: []model.Call{delegating(s, "Help.")}}, model.Reply{Calls: model.Bash("true").Calls, Gate: "reply"})
	s.Send("Build.")
	s.Eventually("the subagent's call", func() bool { return exists(s, "started") })
	s.Steer("Also this.")
	s.Model.Open("reply")
	s.Box.Write("go", "")

	assert.True(t, s.Finished().Completed())
	assert.Equal(t, []bool{true, false}, []bool{exists(s, "built"), exists(s, "deleted")})
}
