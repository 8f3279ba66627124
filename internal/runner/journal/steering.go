package journal

import (
	"slices"

	"parley.dev/parley/internal/protocol/conversation"
)

// SteerFirst ends the sentence that tells a model why a call of its own did not run.
const SteerFirst = "the user sent a new message first."

// TurnJoined makes a steer a part of the running turn, with which it will end. The same commit has that turn's Steered,
// so a steer is delivered exactly once.
type TurnJoined struct {
	Turn  string `json:"turn"`
	Agent string `json:"agent"`
}

// Steered adds the prompt of a steer to the history of the turn that it joined.
type Steered struct {
	// Turn is the steer's name.
	Turn        string                    `json:"turn"`
	Prompt      string                    `json:"prompt"`
	By          string                    `json:"by,omitempty"`
	Attachments []conversation.Attachment `json:"attachments,omitempty"`
}

// Steers returns the queued turns that wait to join a running one. A steer for another agent is not among them: it
// keeps its place in the queue. So does one under another memory scope, whose author may have no right to the running one,
// and one that was sent for another revision.
func (s *State) Steers(running *Turn) []*Turn {
	var steers []*Turn
	for _, turn := range s.Queue {
		fits := (turn.WantAgent == "" || turn.WantAgent == running.Agent) && turn.MemoryScope == running.MemoryScope &&
			turn.Revision == running.Revision
		if turn.Steer && !turn.Started() && fits {
			steers = append(steers, turn)
		}
	}
	return steers
}

// Steering returns the events that deliver the waiting steers to a turn, or none if there are none. Its pending calls
// are not run. No call may be running, and no child at work.
func (s *State) Steering(t *Turn) []Event {
	steers := s.Steers(t)
	if len(steers) == 0 {
		return nil
	}
	events := For(t.Name, t.settling(t.Pending, SteerFirst)...)
	for _, steer := range steers {
		events = slices.Concat(events,
			For(steer.Name, &TurnJoined{Turn: t.Name, Agent: t.Agent}),
			For(t.Name, &Steered{Turn: steer.Name, Prompt: steer.Prompt, By: steer.By, Attachments: steer.Attachments}))
	}
	return events
}

// join finds no running turn when a steer is read back by itself.
func (s *State) join(steer *Turn, e *Event, joined *TurnJoined) {
	steer.Joined, steer.Agent, steer.StartedAt, steer.StartSeq = joined.Turn, joined.Agent, e.Time, e.Seq
	if running := s.byName[joined.Turn]; running != nil && running != steer && !running.Finished() {
		steer.endsWithAnother, running.joinedBy = true, append(running.joinedBy, steer)
	}
}

// releaseSteers gives the answer of a turn that has ended to those that joined it.
func (t *Turn) releaseSteers() {
	for _, steer := range t.joinedBy {
		steer.Output, steer.Provider, steer.endsWithAnother = t.Output, t.Provider, false
	}
	t.joinedBy = nil
}

// WithSteers returns the names of a turn and of those that have joined it.
func (t *Turn) WithSteers() []string {
	names := []string{t.Name}
	for _, steer := range t.joinedBy {
		names = append(names, steer.Name)
	}
	return names
}
