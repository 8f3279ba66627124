package runner

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/liveapi/view"
	"parley.dev/parley/test/model"
)

const (
	steeredPast = "Error: this call was not run, because the user sent a new message first."
	// waitForGo is a command that runs until the test writes the file "go".
	waitForGo = "echo $$ > pid; until [ -e go ]; do sleep 0.01; done"
)

// steer adds steers whose prompts are their names.
func (s *session) steer(names ...string) {
	s.t.Helper()
	for _, name := range names {
		s.want.Turns = append(s.want.Turns, link.Turn{Name: name, Prompt: name, Steer: true})
	}
	s.apply()
}

// timesTold counts a prompt in the last request.
func (s *session) timesTold(prompt string) int {
	return len(slices.DeleteFunc(s.lastRequest().Lines(), func(line string) bool { return line != "user: "+prompt }))
}

func TestASteerLetsTheRunningCallEndAndStopsTheNext(t *testing.T) {
	s := newWorkspaceSession(t)
	s.script("one", model.Bash(waitForGo+"; echo waited", "touch deleted"))
	s.send("one", "queued")
	s.box.AwaitPID("pid")
	s.steer("stop", "really")
	s.box.Write("go", "")

	one, stop := s.finished("one"), s.finished("stop")
	assert.NoFileExists(t, s.box.Workspace+"/deleted")
	assert.Contains(t, one.Output, "You said: really")
	assert.Equal(t, link.TurnSummary{
		Name: "stop", PromptDigest: stop.PromptDigest, Agent: "first", Provider: "primary", Joined: "one", Reason: conversation.Done,
		Output: one.Output, StartedAt: stop.StartedAt, FinishedAt: one.FinishedAt,
	}, stop)
	assert.Equal(t, "one", s.finished("really").Joined)
	assert.Empty(t, s.finished("queued").Joined)
	assert.Equal(t, []string{"one", "really", "queued"}, s.prompts())
	assert.Equal(t, []string{"waited\n", steeredPast}, s.results())
	assert.Equal(t, 1, s.timesTold("stop"))
	assert.Equal(t, &live.Steer{Name: "stop", Joined: "one"}, s.logged(live.Steered)[0].Steer)
}

func TestNoCallRunsOfAReplyThatWasUnderWay(t *testing.T) {
	s := newWorkspaceSession(t)
	reply := model.Bash("touch deleted")
	reply.Text, reply.Gate = "Deleting.", "reply"
	s.script("one", reply)
	s.send("one")
	s.streaming("one", "Deleting.")
	s.steer("stop")
	s.model.Open("reply")

	assert.Contains(t, s.finished("one").Output, "You said: stop")
	assert.Equal(t, []string{steeredPast}, s.results())
	assert.NoFileExists(t, s.box.Workspace+"/deleted")
}

func TestASteerDuringTheFinalAnswerGetsAnAnswerThatFitsTheSchema(t *testing.T) {
	s := newSession(t)
	s.script("one", model.Reply{Text: `{"n":1}`, Gate: "reply"})
	s.script("again", model.Reply{Text: `{"n":2}`})
	s.want.Turns = []link.Turn{{Name: "one", Prompt: "one", OutputSchema: []byte(`{"type":"object"}`)}}
	s.apply()
	s.streaming("one", `{"n":1}`)
	s.steer("again")
	s.model.Open("reply")

	assert.JSONEq(t, `{"n":2}`, string(s.finished("one").Structured))
}

func TestASteerIsAnOrdinaryTurnIfNoneRuns(t *testing.T) {
	s := newSession(t)
	s.run("one")
	s.steer("two")

	two := s.finished("two")
	assert.Empty(t, two.Joined)
	assert.Contains(t, two.Output, "You said: two")
	assert.EqualValues(t, 1, two.Usage.ModelCalls)
}

func TestASteerThatWasNotDeliveredRunsByItself(t *testing.T) {
	s := newSession(t)
	s.script("one", model.Reply{Text: "Working.", Gate: never})
	s.send("one")
	s.streaming("one", "Working.")
	s.steer("late")
	s.want.Turns = append(s.want.Turns, link.Turn{Name: "misdirected", Prompt: "misdirected", Steer: true, Agent: "second"})
	s.cancel("one")

	assert.Contains(t, s.finished("late").Output, "You said: late")
	assert.Empty(t, s.finished("late").Joined)
	assert.Equal(t, conversation.Rejected, s.finished("misdirected").Reason)
}

func TestCancellingASteerThatHasJoinedStopsItsTurn(t *testing.T) {
	s := newSession(t)
	s.script("steer", model.Reply{Text: "Working.", Gate: never})
	s.want.Turns = []link.Turn{{Name: "one", Prompt: "one"}}
	s.steer("steer")
	s.streaming("one", "Working.")
	s.cancel("steer")

	for _, name := range []string{"one", "steer"} {
		turn := s.finished(name)
		assert.Equal(t, conversation.Cancelled, turn.Reason)
		assert.Equal(t, `The entry of turn "steer" in spec.turns has cancel: true.`, turn.Message)
		assert.Equal(t, "Working.", turn.Output)
	}
	s.nextTurnWorks()
}

func TestASteerIsDeliveredOnceThroughCrashesBeforeAndAfter(t *testing.T) {
	s := newWorkspaceSession(t)
	s.script("one", model.Bash(waitForGo, "touch deleted"))
	s.script("steer", model.Reply{Text: "Working.", Gate: never})
	s.send("one")
	s.box.AwaitPID("pid")
	s.steer("steer")
	s.crash()
	s.apply()
	s.streaming("one", "Working.")
	s.crash()
	s.apply()

	assert.Equal(t, conversation.Done, s.finished("steer").Reason)
	assert.Equal(t, []string{outcomeUnknown, steeredPast}, s.results())
	assert.Equal(t, 1, s.timesTold("steer"))
}

func TestASteerReachesAParkedTurnWhoseCallThenNeverRuns(t *testing.T) {
	for _, allowed := range []bool{false, true} {
		t.Run(fmt.Sprint("allowed at the same moment: ", allowed), func(t *testing.T) {
			s := newAskingSession(t)
			call := s.park("touch deleted", "touch deleted")
			s.stop()
			if allowed {
				s.want.Approvals = []link.Approval{{ID: call.ID, Allow: true, By: "ada"}}
			}
			s.steer("stop")

			assert.Contains(t, s.finished("one").Output, "You said: stop")
			assert.Equal(t, []string{steeredPast, steeredPast}, s.results())
			assert.Len(t, s.logged(live.ApprovalDecided), 1)
			assert.Empty(t, s.logged(live.TurnResumed))
		})
	}
}

func TestASteerStopsTheChildrenAndReachesTheirParent(t *testing.T) {
	s := newDelegatingSession(t)
	s.script("one", delegate(`{"subtasks":[{"prompt":"run: echo done"},{"prompt":"work"},{"prompt":"run: touch deleted"}]}`))
	s.script("work", model.Bash(waitForGo, "touch deleted"))
	s.send("one")
	s.box.AwaitPID("pid")
	s.steer("stop")
	s.box.Write("go", "")

	assert.Contains(t, s.finished("one").Output, "You said: stop")
	assert.NoFileExists(t, s.box.Workspace+"/deleted")
	outcomes := s.outcomes()
	assert.Equal(t, conversation.Done, outcomes[0].Reason)
	for _, outcome := range outcomes[1:] {
		assert.Equal(t, conversation.Cancelled, outcome.Reason)
		assert.Equal(t, "The user sent a new message.", outcome.Message)
	}
	assert.Len(t, s.logged(live.DelegateStarted), 2)
}

func TestASteerReachesAChildThatIsParked(t *testing.T) {
	s := newAskingSession(t)
	s.want.Binding.Delegation = &link.Delegation{MaxSubtasks: 8, MaxTurns: 20}
	s.script("one", delegate(`{"subtasks":[{"prompt":"run: touch deleted"}]}`))
	s.send("one")
	require.NotEmpty(t, s.parked().Delegate)
	s.steer("stop")

	assert.Contains(t, s.finished("one").Output, "You said: stop")
	assert.Equal(t, conversation.Cancelled, s.outcomes()[0].Reason)
	assert.Len(t, s.logged(live.ApprovalDecided), 1)
}

func TestAHaltAndAnAdoptionEndASteerOnce(t *testing.T) {
	s := newSession(t)
	s.want.Halt = true
	s.script("first steer", model.Reply{Status: 400})
	s.want.Turns = []link.Turn{{Name: "one", Prompt: "one"}, {Name: "a", Prompt: "first steer", Steer: true}}
	s.send("queued")
	assert.Equal(t, conversation.ProviderError, s.finished("a").Reason)
	assert.Equal(t, conversation.Cancelled, s.finished("queued").Reason)

	s.script("second steer", model.Reply{Text: "Working.", Gate: never})
	s.want.Turns = []link.Turn{{Name: "two", Prompt: "two"}, {Name: "b", Prompt: "second steer", Steer: true}}
	s.apply()
	s.streaming("two", "Working.")
	s.crash()
	s.want.SessionUID = "the next owner of the volume"
	s.apply()
	assert.Equal(t, conversation.Cancelled, s.finished("b").Reason)
}

func TestASteerThatIsReadBackHasItsTurnsWholeAnswer(t *testing.T) {
	s := newSession(t)
	long := strings.Repeat("word ", 8<<10)
	s.script("steer", model.Reply{Text: long})
	s.want.Turns = []link.Turn{{Name: "one", Prompt: "one"}}
	s.steer("steer")
	require.True(t, s.finished("steer").OutputTruncated)

	result, err := view.Turn(s.runner.journal, "steer")
	require.NoError(t, err)
	assert.Equal(t, []string{"steer", "one", long}, []string{result.Prompt, result.Joined, result.Output})
}

func TestASteerDuringASummaryIsInTheRequestThatFollows(t *testing.T) {
	s := newSession(t)
	s.want.Binding.Context = link.Compaction{CompactAfterTurns: 2, KeepMessages: 1}
	s.model.Add(model.Script{System: "You summarise", Replies: []model.Reply{{Text: "Summary.", Gate: "summary"}}})
	summarising := func() bool {
		return slices.ContainsFunc(s.model.Requests(""), func(r model.Request) bool { return strings.Contains(r.System, "You summarise") })
	}
	name := ""
	for i := 0; !summarising(); i++ {
		name = fmt.Sprint("t", i)
		s.want.Turns = []link.Turn{{Name: name, Prompt: strings.Repeat("word ", 400)}}
		s.apply()
		s.eventually("the turn's end or a summary", func() bool {
			observed, _ := s.runner.Observed.Get()
			return summarising() || turnOf(observed.Journal, name).Reason != ""
		})
	}
	s.steer("stop")
	before := len(s.prompts())
	s.model.Open("summary")

	assert.Equal(t, name, s.finished("stop").Joined)
	assert.Equal(t, []string{"stop"}, s.prompts()[before:])
}
