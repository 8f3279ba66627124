package harnesstest

import (
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/harness/driver"
)

// Pending waits for a call that has no decision.
func (s *Session) Pending() (request *link.PendingApproval) {
	s.T.Helper()
	s.Await("a request for approval", func(o *link.Observed) bool {
		last := o.Journal.Turns[len(o.Journal.Turns)-1]
		require.Empty(s.T, last.Reason, "the turn has ended: %s %s", last.Message, last.Output)
		request = last.Awaiting
		return request != nil && !slices.ContainsFunc(s.Want.Approvals, func(given link.Approval) bool { return given.ID == request.ID })
	})
	return request
}

// Decide answers a request, as the user "alice".
func (s *Session) Decide(request *link.PendingApproval, decision link.Approval) {
	decision.ID, decision.By = request.ID, "alice"
	s.Want.Approvals = append(s.Want.Approvals, decision)
	s.Apply()
}

// Park has the CLI end its run for the call that waits, as it does by itself after a while.
func (s *Session) Park() {
	s.T.Helper()
	s.Want.Mode = link.Pause
	s.Apply()
	s.Await("the end of the run", func(o *link.Observed) bool { return !o.Busy })
	s.Want.Mode = link.Run
}

// Classify returns what the gate takes one of the CLI's own tools for.
func (s *Session) Classify(tool string) driver.Action {
	return s.drivers[s.kind.Type].Classify(&driver.Run{}, tool, nil)
}

// Steer adds a turn that joins the running one.
func (s *Session) Steer(prompt string, attachments ...conversation.FileRef) {
	s.Want.Turns = append(s.Want.Turns,
		link.Turn{Name: fmt.Sprint("turn-", len(s.Want.Turns)+1), Prompt: prompt, Steer: true, Attachments: attachments})
	s.Apply()
}

// Post posts a turn or results. A turn is then added to the inbox too, where Finished looks for it.
func (s *Session) Post(posted link.Post) {
	s.T.Helper()
	s.Want.JournalID = s.Apply().Journal.ID
	s.Apply()
	posted.SessionUID, posted.Generation = s.Want.SessionUID, s.Want.Generation
	_, err := s.runner.Post(s.T.Context(), &posted)
	require.NoError(s.T, err)
	if posted.Turn != nil {
		s.Want.Turns = append(s.Want.Turns, *posted.Turn)
	}
}
