package runner

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/test/model"
)

// recordJournal does what the manager does before it sends any turn.
func (s *session) recordJournal() {
	s.want.JournalID = s.apply().Journal.ID
	s.apply()
}

func (s *session) posting(name string) *link.Post {
	return &link.Post{SessionUID: s.want.SessionUID, Generation: s.want.Generation, Turn: &link.Turn{Name: name, Prompt: name, By: "ada"}}
}

func (s *session) post(posted *link.Post) error {
	_, err := s.runner.Post(s.t.Context(), posted)
	return err
}

func TestAPostWaitsForTheSpecThatItWasAdmittedUnder(t *testing.T) {
	s := newSession(t)
	s.recordJournal()
	early, abandoned := s.posting("one"), s.posting("abandoned")
	early.Generation++
	abandoned.Generation++
	gone, leave := context.WithCancel(t.Context())
	leave()
	_, err := s.runner.Post(gone, abandoned)
	require.ErrorIs(t, err, context.Canceled)
	posted := make(chan error)
	go func() { posted <- s.post(early) }()
	s.eventually("the post", func() bool {
		s.runner.posts.mu.Lock()
		defer s.runner.posts.mu.Unlock()
		return len(s.runner.posts.waiting) == 1
	})
	s.want.Binding = s.agent("second", "primary")
	s.apply()

	require.NoError(t, <-posted)
	assert.Equal(t, "second", s.finished("one").Agent)
	assert.Equal(t, []string{"one"}, s.prompts())
}

func TestAPostedTurnDoesNotStartUnderAnEarlierSpecAfterARestart(t *testing.T) {
	s := newSession(t)
	s.want.Mode, s.want.Generation = link.Finish, 10
	s.recordJournal()
	require.NoError(t, s.post(s.posting("one")))
	s.crash()

	s.want.Mode, s.want.Generation = link.Run, 1
	s.apply()
	assert.Zero(t, turnOf(s.quiet(), "one").StartedAt)
	s.want.Binding, s.want.Generation = s.agent("second", "primary"), 20
	s.apply()
	assert.Equal(t, "second", s.finished("one").Agent)
}

func TestAPodThatIsStoppingTakesNoNewPost(t *testing.T) {
	s := newSession(t)
	s.recordJournal()
	require.NoError(t, s.post(s.posting("one")))
	s.finished("one")
	s.want.Mode, s.want.Leaving = link.Finish, link.ForRest
	s.apply()

	require.ErrorIs(t, s.post(s.posting("two")), link.ErrStopping)
	require.NoError(t, s.post(s.posting("one")))
	assert.EqualValues(t, 1, s.quiet().TurnCount)
}

func TestAFullQueueRefusesAPostAndACancelUsesUpItsName(t *testing.T) {
	s := newSession(t)
	s.want.Mode, s.want.Turns = link.Finish, []link.Turn{{Name: "withdrawn", Cancel: true, CancelledBy: "bob"}}
	s.recordJournal()
	for i := range link.MaxQueue {
		require.NoError(t, s.post(s.posting(fmt.Sprint("t", i))))
	}

	require.ErrorIs(t, s.post(s.posting("more")), link.ErrQueueFull)
	require.NoError(t, s.post(s.posting("withdrawn")))
	result := s.logged(live.TurnFinished)[0].Result
	assert.Equal(t, []string{"withdrawn", "Cancelled", "bob"}, []string{result.Name, result.Phase, result.CancelledBy})
}

func TestAPostedDecisionGivesTheModelItsReason(t *testing.T) {
	s := newAskingSession(t)
	s.recordJournal()
	decision := &link.Post{SessionUID: s.want.SessionUID, Decision: &link.Approval{ID: "another", By: "ada", Reason: "Not today."}}
	call := s.park("touch ran")
	require.ErrorIs(t, s.post(decision), link.ErrNotPending)
	decision.Decision.ID = call.ID
	first, err := s.runner.Post(t.Context(), decision)
	require.NoError(t, err)

	assert.Contains(t, s.finished("one").Output, `was denied by "ada": Not today.`)
	repeat, err := s.runner.Post(t.Context(), decision)
	require.NoError(t, err)
	assert.Equal(t, first, repeat, "status may never follow the journal to a later event")
	decision.Decision.Allow = true
	require.ErrorIs(t, s.post(decision), link.ErrNotPending)
	decision.Decision.Allow, decision.Decision.By = false, "bob"
	require.ErrorIs(t, s.post(decision), link.ErrNotPending)
}

func TestASteerDoesNotJoinATurnUnderAnotherMemoryScope(t *testing.T) {
	s := newSession(t)
	s.want.MemoryScope = "ada"
	s.script("one", model.Reply{Text: "Working.", Gate: "reply"})
	s.send("one")
	s.streaming("one", "Working.")
	s.want.MemoryScope = ""
	s.steer("intruder")
	s.model.Open("reply")

	assert.Equal(t, "Working.", s.finished("one").Output)
	assert.Equal(t, conversation.Done, s.finished("intruder").Reason)
	assert.Empty(t, s.finished("intruder").Joined)
}
