package external

import (
	"slices"
	"strings"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/compaction"
	"parley.dev/parley/internal/runner/harness"
	"parley.dev/parley/internal/runner/harness/dialect"
)

const (
	missedOpening = "This conversation has gone on in ways that you may not have seen. Here is that part, for background:\n<conversation>\n"
	missedClosing = "</conversation>\n\n"
	interrupted   = "The work on this request was interrupted, and its last calls may or may not have run. " +
		"Check before you repeat one, and finish it"
	// asSteered takes the place of the request, which would undo a steer that came after it.
	asSteered = ", as the user's latest messages say."
)

// prompt is what a run is told.
type prompt struct {
	text string
	// carries is true if it has earlier messages, and steers if it has a steer of this turn.
	carries, steers bool
	// before is the last event that is never told again once the CLI has replied: the last steer, or the one before the request.
	before int64
}

// unseen returns the messages that follow an event, and the calls whose results do. The CLI may never have been given those calls.
func unseen(messages []conversation.Message, through int64) (missed []conversation.Message) {
	late := map[string]bool{}
	for _, m := range messages {
		if m.Role == conversation.Tool && m.Seq > through {
			late[m.CallID] = true
		}
	}
	for i, m := range messages {
		// A summary is newer than what it stands for, which all came before the message after it.
		if !m.Summary && m.Seq > through || m.Summary && (i+1 == len(messages) || messages[i+1].Seq > through) {
			missed = append(missed, m)
			continue
		}
		m.Calls = slices.DeleteFunc(slices.Clone(m.Calls), func(call conversation.ToolCall) bool { return !late[call.ID] })
		if len(m.Calls) > 0 {
			missed = append(missed, m)
		}
	}
	return missed
}

// promptFor tells a CLI's session all that follows an event, with up to room bytes for earlier messages.
func (h *Harness) promptFor(view compaction.View, through int64, room int) prompt {
	missed := unseen(view.Messages, through)
	if len(missed) == 0 {
		return prompt{text: dialect.Resumed}
	}
	p, request := prompt{before: view.Request - 1}, ""
	for _, m := range view.Messages {
		switch {
		case m.Seq == view.Request:
			request = ":\n\n" + h.withAttachments(&m)
		case m.Steer && m.Seq > view.Request:
			request, p.before, p.steers = asSteered, m.Seq, m.Seq > through
		}
	}
	// Several steers may come at once, and even before the CLI has had the request.
	var said []string
	for last := len(missed) - 1; last >= 0 && missed[last].Role == conversation.User && missed[last].Seq >= view.Request &&
		!missed[last].Summary; last-- {
		said, missed = slices.Insert(said, 0, h.withAttachments(&missed[last])), missed[:last]
	}
	p.text = strings.Join(said, "\n\n")
	if said == nil {
		p.text = interrupted + request
	}
	p.carries = len(missed) > 0
	if p.carries {
		p.text = missedOpening + compaction.AsText(h.WithPaths(missed), room) + missedClosing + p.text
	}
	// A CLI would take it for one of its own commands, or for no prompt at all.
	if strings.HasPrefix(p.text, "/") || strings.TrimSpace(p.text) == "" {
		p.text = "The request: " + p.text
	}
	return p
}

// withAttachments returns a message's text, and where the CLI can read the files that a user sent with it.
func (h *Harness) withAttachments(m *conversation.Message) string {
	if m.Role != conversation.User || len(m.Attachments) == 0 {
		return m.Text
	}
	return m.Text + "\n\n" + harness.AttachmentNote(h.Attachments, m.Attachments)
}
