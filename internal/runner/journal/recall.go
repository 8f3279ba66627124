package journal

import (
	"fmt"
	"slices"
)

// notADelta selects the events that the state of a finished turn is made from.
const notADelta = `kind NOT IN ('text_delta', 'reasoning_delta', 'tool_delta', '` + runKind + `')`

// Turn returns a copy of any turn, or nil if there is none of that name.
func (j *Journal) Turn(name string) (*Turn, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if held := j.state.Turn(name); held != nil && !held.abridged {
		turn := *held
		turn.Warnings, turn.Pending, turn.Running, turn.Approval, turn.Group = slices.Clone(turn.Warnings), nil, nil, nil, nil
		turn.joinedBy, turn.results = nil, nil
		if request := held.Awaiting(); request != nil {
			turn.Approval = new(*request)
		}
		return &turn, nil
	}
	span, known := j.state.SpanOf(name)
	if !known {
		return nil, nil
	}
	alone := newState()
	alone.keepsWholeAnswers = true
	err := j.replay(span, func(e *Event) bool { return e.Turn == name }, alone.fold)
	if turn := alone.Turn(name); err == nil && turn.Joined != "" {
		joined, _ := j.state.SpanOf(turn.Joined)
		err = j.replay(joined, func(e *Event) bool { return e.Turn == turn.Joined }, alone.fold)
		if answering := alone.Turn(turn.Joined); answering != nil {
			turn.Output, turn.Provider = answering.Output, answering.Provider
		}
	}
	return alone.Turn(name), err
}

// Recall reads the history of a resumed child back into the state.
func (j *Journal) Recall(turn, id string) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	child, history := j.state.Turn(turn).Group.Child(id), &History{}
	if child.History != nil {
		return nil
	}
	err := j.replay(Span{j.state.Delegate(id).First, j.state.Seq}, func(e *Event) bool { return e.Thread == id }, history.apply)
	if err == nil {
		child.History = history
	}
	return err
}

func (j *Journal) replay(span Span, wanted func(*Event) bool, apply func(*Event)) error {
	return j.store.scan(fmt.Sprintf("seq BETWEEN %d AND %d AND %s", span.First, span.Last, notADelta), func(e *Event) error {
		if wanted(e) {
			apply(e)
		}
		return nil
	})
}
