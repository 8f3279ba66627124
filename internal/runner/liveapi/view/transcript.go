package view

import (
	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/history"
	"parley.dev/parley/internal/runner/journal"
)

// Transcript returns up to limit messages that follow an event: a child's, or for "" the session's own.
func Transcript(j *journal.Journal, thread string, after, limit int64) (*live.Transcript, error) {
	transcript, taken := &live.Transcript{Messages: []live.Message{}}, history.Page{Limit: limit}
	for log := (&Log{Journal: j}); ; {
		page, err := j.Read(after)
		if err != nil || len(page.Events) == 0 {
			return transcript, err
		}
		for i := range page.Events {
			if page.Events[i].Thread != thread {
				continue
			}
			switch message, err := log.Message(&page.Events[i]); {
			case err != nil:
				return nil, err
			case message == nil:
			case taken.Full():
				transcript.Next = message.Seq - 1
				return transcript, nil
			default:
				transcript.Messages = append(transcript.Messages, *message)
				taken.Add(TextBytes(message))
			}
		}
		after = page.Through
	}
}

// TextBytes is what a message counts toward the size of a page.
func TextBytes(message *live.Message) int64 {
	size := len(message.Text) + len(message.Reasoning)
	for _, call := range message.Calls {
		size += len(call.Input)
	}
	return int64(size)
}

// Message returns nil for an event that adds none to the transcript.
func (l *Log) Message(e *journal.Event) (m *live.Message, err error) {
	m = &live.Message{Seq: e.Seq, Time: e.Time, Turn: e.Turn, Lineage: lineage(e.Seq), Revision: 1}
	switch body := e.Body.(type) {
	case *journal.TurnStarted:
		var accepted *journal.TurnAccepted
		accepted, err = acceptanceOf(l.Journal, e.Turn)
		m.Role, m.Text, m.By, m.Attachments = live.RoleUser, accepted.Prompt, accepted.By, attachmentsOf(accepted.Attachments)
	case *journal.Steered:
		m.Role, m.Text, m.By, m.Attachments, m.Steer = live.RoleUser, body.Prompt, body.By, attachmentsOf(body.Attachments), body.Turn
	case *journal.DelegateStarted:
		m.Role, m.Text = live.RoleUser, body.Prompt
	case *journal.Replied:
		m.Role, m.Text, m.Reasoning = live.RoleAssistant, body.Message.Text, body.Message.Reasoning
		m.Revision += body.Deltas
		l.remember(e, body)
		for i := range body.Message.Calls {
			m.Calls = append(m.Calls, callOf(&body.Message.Calls[i]))
		}
	case *journal.Guidance:
		m.Role, m.Text = live.RoleGuidance, body.Text
	case *journal.ToolFinished:
		m.Role, m.Text, m.CallID, m.IsError = live.RoleTool, body.Output, body.CallID, body.IsError
		m.Attachments = attachmentsOf(body.Attachments)
		var call *live.ToolCall
		m.Revision += body.Deltas
		call, err = l.call(e, body.CallID)
		m.Tool, m.Plugin, m.Blocked = call.Name, body.Plugin, body.Blocked
	default:
		return nil, nil
	}
	return m, err
}
