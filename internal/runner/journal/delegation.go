package journal

import (
	"slices"
	"strings"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/harness/delegation"
)

// DelegationStarted opens the group of the call in flight. It is committed with the call's start.
type DelegationStarted struct {
	CallID   string               `json:"callID"`
	Subtasks []delegation.Subtask `json:"subtasks"`
}

// DelegateStarted adds a prompt to a child's history.
type DelegateStarted struct {
	Prompt string `json:"prompt"`
}

// DelegateFinished is a child's last event in its group. Each has exactly one, even if it never started.
type DelegateFinished struct {
	Reason  conversation.StopReason `json:"reason"`
	Message string                  `json:"message,omitempty"`
}

// DelegationFinished closes the group. It is committed with the call's result.
type DelegationFinished struct {
	Status   string           `json:"status"`
	Children []DelegateRecord `json:"children"`
}

// DelegateRecord is how a child ended one subtask.
type DelegateRecord struct {
	ID      string                  `json:"id"`
	Label   string                  `json:"label"`
	Resumed bool                    `json:"resumed,omitempty"`
	Reason  conversation.StopReason `json:"reason"`
}

// Group is the children of one call.
type Group struct {
	CallID   string
	Children []*Child
}

// Child is one subtask, and how far it has come.
type Child struct {
	Subtask delegation.Subtask
	Thread
	// History is nil for a resumed child until Journal.Recall has read it.
	History *History
	Started bool
	// Reason is empty until the child has ended.
	Reason  conversation.StopReason
	Message string
}

// Delegate is what the state keeps of every child that a session has had.
type Delegate struct {
	// First is the number of the event that opened its first group.
	First int64
}

// Delegate returns a child of any turn, or nil.
func (s *State) Delegate(id string) *Delegate { return s.delegates[id] }

// Child returns nil if there is no such child, or no group.
func (g *Group) Child(id string) *Child {
	if g == nil {
		return nil
	}
	if at := slices.IndexFunc(g.Children, func(child *Child) bool { return child.ID == id }); at >= 0 {
		return g.Children[at]
	}
	return nil
}

// Outcomes returns how each child stands.
func (g *Group) Outcomes() (outcomes []delegation.Outcome) {
	for _, child := range g.Children {
		outcomes = append(outcomes, delegation.Outcome{
			Label: child.Label, ID: child.ID, Reason: child.Reason, Message: child.Message, Answer: child.Output,
		})
	}
	return outcomes
}

// Closing returns the events that end the group, in which every child that has not ended does so with
// stop, and the result for its call, in a room of some bytes.
func (g *Group) Closing(turn string, stop *conversation.StopError, room int) (events []Event, result string, failed bool) {
	outcomes, finished := g.Outcomes(), &DelegationFinished{}
	for i, child := range g.Children {
		if outcome := &outcomes[i]; outcome.Reason == "" {
			outcome.Reason, outcome.Message = stop.Reason, stop.Message
			events = append(events, child.Ending(turn, stop)...)
		}
		finished.Children = append(finished.Children, DelegateRecord{child.ID, child.Label, child.Subtask.Resumed, outcomes[i].Reason})
	}
	finished.Status = delegation.StatusOf(outcomes)
	return append(events, For(turn, finished)...), delegation.Report(outcomes, room), finished.Status == delegation.Failed
}

// Ending returns a child's last events.
func (c *Child) Ending(turn string, stop *conversation.StopError) []Event {
	why := strings.TrimSpace("the subtask ended first. " + stop.Message)
	return c.For(turn, append(c.settling(c.Pending, why), &DelegateFinished{Reason: stop.Reason, Message: stop.Message})...)
}

func (s *State) applyToGroup(t *Turn, e *Event) {
	switch body := e.Body.(type) {
	case *DelegationStarted:
		t.Group = &Group{CallID: body.CallID}
		for _, subtask := range body.Subtasks {
			child := &Child{Subtask: subtask, Thread: Thread{ID: subtask.ID, Label: subtask.Label}}
			if s.delegates[child.ID] == nil {
				s.delegates[child.ID], child.History = &Delegate{First: e.Seq}, &History{}
			}
			t.Group.Children = append(t.Group.Children, child)
		}
	case *DelegateStarted:
		t.Group.Child(e.Thread).Started = true
	case *DelegateFinished:
		child := t.Group.Child(e.Thread)
		child.Reason, child.Message, child.History = body.Reason, body.Message, nil
	case *DelegationFinished:
		t.Group = nil
	}
}
