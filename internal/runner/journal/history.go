package journal

import (
	"slices"
	"strings"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/compaction"
)

// Snipped shortens messages in the model's view of the history. Their events stay whole.
type Snipped struct {
	// Messages holds the numbers of the events that added them.
	Messages []int64 `json:"messages"`
	// Keep is how many bytes of each stay, or 0 for a tombstone.
	Keep int `json:"keep,omitempty"`
	// Drop, if it is set, holds the digests of the attachments that they lose. Their text then stays whole.
	Drop []string `json:"drop,omitempty"`
	// Again counts those among them that had been shortened before.
	Again int `json:"again,omitempty"`
	// Trial is true for a reduction that answers an overflow error. It stays only if a reply follows.
	Trial bool `json:"trial,omitempty"`
}

// Compacted puts a summary in the place of messages, in the model's view.
type Compacted struct {
	Summary string `json:"summary"`
	// Provider wrote the summary. It is empty for a plain digest.
	Provider string `json:"provider,omitempty"`
	// Lineages holds the numbers of the events that added the messages, and Revision the highest of theirs.
	Lineages []int64 `json:"lineages"`
	Revision int64   `json:"revision"`
	// Trial is as for Snipped.
	Trial bool `json:"trial,omitempty"`
}

// ReductionUndone puts the view back as it was before the trial reductions, which got no reply.
type ReductionUndone struct{}

// UndoingTrial returns the events that give up a thread's trial reductions, if it has any.
func (t *Thread) UndoingTrial() []Body {
	if !t.onTrial {
		return nil
	}
	return []Body{&ReductionUndone{}, &Warning{Message: "The shorter view got no answer either, so the model's view is as it was before."}}
}

func isTrial(body Body) bool {
	switch body := body.(type) {
	case *Snipped:
		return body.Trial
	case *Compacted:
		return body.Trial
	}
	return false
}

// History is a model's view of one thread. A reduction works on a copy, because a request may still
// hold the messages.
type History struct {
	compaction.View
	// Turns counts the requests before the current one since the last compaction.
	Turns int

	// beforeTrial is nil unless the view has reductions that may be undone.
	beforeTrial *History
}

// Snipping returns the event for a step that snips.
func (h *History) Snipping(step *compaction.Step) *Snipped {
	event := &Snipped{Messages: step.Snip, Keep: step.Keep, Drop: step.Drop}
	for i := range h.Messages {
		if h.Messages[i].Snipped && slices.Contains(step.Snip, h.Messages[i].Seq) {
			event.Again++
		}
	}
	return event
}

// apply does nothing to a history that is not in memory.
func (h *History) apply(e *Event) {
	if h == nil {
		return
	}
	if isTrial(e.Body) && h.beforeTrial == nil {
		h.beforeTrial = new(*h)
	}
	switch body := e.Body.(type) {
	case *ReductionUndone:
		if h.beforeTrial != nil {
			*h = *h.beforeTrial
		}
	case *DelegateStarted:
		h.ask(e, body.Prompt, nil)
	case *Steered:
		// Undoing a reduction must not take the steer with it.
		h.beforeTrial = nil
		h.say(e, 0, conversation.Message{Role: conversation.User, Text: body.Prompt, Attachments: body.Attachments, Steer: true})
	case *Replied:
		h.beforeTrial = nil
		if !body.Joins || !h.join(e, body) {
			h.say(e, body.Deltas, body.Message)
		}
	case *ToolFinished:
		h.say(e, body.Deltas, conversation.Message{
			Role: conversation.Tool, CallID: body.CallID, Text: body.Output, IsError: body.IsError, Attachments: body.Attachments,
		})
	case *Guidance:
		if !body.Attached {
			h.say(e, 0, conversation.Message{Role: conversation.User, Text: body.Text})
			return
		}
		if len(h.Messages) > 0 {
			last := &h.Messages[len(h.Messages)-1]
			last.Text, last.Joined = last.Text+"\n\n"+body.Text, append(last.Joined, e.Seq)
		}
	case *Snipped:
		if len(body.Drop) > 0 {
			h.Messages = compaction.Drop(h.Messages, body.Messages, body.Drop)
		} else {
			h.Messages = compaction.Snip(h.Messages, body.Messages, body.Keep)
		}
	case *Compacted:
		h.Messages, h.Turns = compaction.Compact(h.Messages, body.Lineages, body.Summary, e.Seq), 0
	}
}

// join reports whether there was a reply to add to.
func (h *History) join(e *Event, part *Replied) bool {
	at := len(h.Messages) - 1
	for at >= 0 && h.Messages[at].Role == conversation.Tool {
		at--
	}
	if at < 0 || h.Messages[at].Role != conversation.Assistant {
		return false
	}
	reply := &h.Messages[at]
	reply.Text, reply.Calls = strings.TrimSpace(reply.Text+"\n\n"+part.Message.Text), slices.Concat(reply.Calls, part.Message.Calls)
	reply.Joined, reply.Revision = append(reply.Joined, e.Seq), max(reply.Revision, part.Deltas+1)
	return true
}

func (h *History) ask(e *Event, prompt string, attachments []conversation.Attachment) {
	if h.Request != 0 {
		h.Turns++
	}
	h.Request = e.Seq
	h.say(e, 0, conversation.Message{Role: conversation.User, Text: prompt, Attachments: attachments})
}

func (h *History) say(e *Event, deltas int64, message conversation.Message) {
	message.Seq, message.Revision = e.Seq, deltas+1
	h.Messages = append(h.Messages, message)
}
