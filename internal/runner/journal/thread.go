package journal

import (
	"cmp"
	"slices"
	"strings"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/conversation"
)

// Thread is how far one model has come with one request: a turn's own, or a child's.
type Thread struct {
	// ID and Label are empty for a turn's own.
	ID, Label string
	Output    string
	// Pending are the calls of the last reply that have no result. Running has the ids of those that have started.
	Pending []conversation.ToolCall
	Running []string
	// Approval is nil unless a pending call has asked, and has yet to start.
	Approval *Approval
	// Wait is nil unless the caller has been given pending calls. results holds those of its results that are not in the history yet.
	Wait    *CallerWait
	results []live.CallerResult
	// Answered is true once the model has given its final answer, and Cut while that is incomplete.
	Answered, Cut bool
	// Replies counts the model's replies, and Cuts those in a row that were cut.
	Replies, Cuts int
	Repetition    Repetition

	// onTrial is true while the view has reductions that no reply has followed.
	onTrial bool
	// streamed and deltas are of the message that is arriving.
	streamed strings.Builder
	deltas   int64
}

// Streamed is the text of a reply that has not been committed or discarded.
func (t *Thread) Streamed() string { return t.streamed.String() }

// For returns events of this thread of a turn.
func (t *Thread) For(turn string, bodies ...Body) []Event { return ForThread(turn, t.ID, bodies...) }

func (t *Thread) apply(e *Event) {
	t.Repetition.apply(e, t.Pending)
	t.onTrial = t.onTrial || isTrial(e.Body)
	switch body := e.Body.(type) {
	case *ReductionUndone:
		t.onTrial = false
	case *TextDelta:
		t.streamed.WriteString(body.Text)
		t.deltas += 1 + body.Joined
	case *ToolDelta:
		t.deltas++
	case *Replied:
		t.endMessage()
		t.takeReply(body)
		t.onTrial = false
	case *ReplyDiscarded:
		t.endMessage()
	case *Guidance:
		t.Answered = t.Answered && body.Attached
	case *Steered:
		t.Answered, t.Cut, t.Cuts = false, false, 0
	case *ApprovalRequested:
		t.takeRequest(body)
	case *ApprovalDecided:
		t.takeDecision(body)
	case *CallerAsked:
		t.beginWait(e, body)
	case *CallerAnswered:
		t.endWait(body)
	case *ToolStarted:
		t.Running = append(t.Running, body.CallID)
		t.endRequest(body.CallID)
	case *ToolFinished:
		t.endRequest(body.CallID)
		if t.Streamed() == "" {
			t.endMessage()
		}
		t.Running = slices.DeleteFunc(t.Running, func(id string) bool { return id == body.CallID })
		t.Pending = slices.DeleteFunc(t.Pending, func(call conversation.ToolCall) bool { return call.ID == body.CallID })
		t.results = slices.DeleteFunc(slices.Clone(t.results), func(result live.CallerResult) bool { return result.CallID == body.CallID })
	case *TurnFinished:
		t.endMessage()
		t.Approval, t.Wait, t.results = nil, nil, nil
	}
}

func (t *Thread) endMessage() { t.streamed, t.deltas = strings.Builder{}, 0 }

// stamp writes the count of deltas into the event that ends their message, because the deltas of a
// finished turn are not read back.
func (t *Thread) stamp(body Body) {
	switch body := body.(type) {
	case *Replied:
		body.Deltas = t.deltas
	case *ToolFinished:
		if t.Streamed() == "" && slices.Contains(t.Running, body.CallID) {
			body.Deltas = t.deltas
		}
	}
}

// takeReply keeps the model's last words as the output, joined to those that they continue.
func (t *Thread) takeReply(reply *Replied) {
	t.Replies++
	if t.Cut {
		t.Output += reply.Message.Text
	} else {
		t.Output = cmp.Or(reply.Message.Text, t.Output)
	}
	if !reply.Joins {
		t.Pending, t.Approval = nil, nil
	}
	t.Pending = append(t.Pending, reply.Message.Calls...)
	t.Answered = len(t.Pending) == 0
	t.Cut = reply.Cut && t.Answered
	if t.Cut {
		t.Cuts++
	} else {
		t.Cuts = 0
	}
}
