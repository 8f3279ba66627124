package view

import (
	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/journal"
)

// transcriptBytes ends a page of long messages early.
const transcriptBytes = 4 << 20

// Transcript returns up to limit messages that follow an event.
func Transcript(j *journal.Journal, after int64, limit int) (*live.Transcript, error) {
	transcript, size := &live.Transcript{Messages: []live.Message{}}, 0
	for log := (&Log{Journal: j}); ; {
		page, err := j.Read(after)
		if err != nil || len(page.Events) == 0 {
			return transcript, err
		}
		for i := range page.Events {
			switch message, err := log.message(&page.Events[i]); {
			case err != nil:
				return nil, err
			case message == nil:
			case len(transcript.Messages) == limit || size > transcriptBytes:
				transcript.Next = message.Seq - 1
				return transcript, nil
			default:
				transcript.Messages, size = append(transcript.Messages, *message), size+len(message.Text)+len(message.Reasoning)
				for _, call := range message.Calls {
					size += len(call.Input)
				}
			}
		}
		after = page.Through
	}
}

func (l *Log) message(e *journal.Event) (m *live.Message, err error) {
	j := l.Journal
	m = &live.Message{Seq: e.Seq, Time: e.Time, Turn: e.Turn}
	switch body := e.Body.(type) {
	case *journal.TurnStarted:
		var accepted int64
		j.View(func(state *journal.State) { accepted = state.Turn(e.Turn).AcceptSeq })
		m.Role = live.RoleUser
		m.Text, err = promptAt(j, accepted)
	case *journal.Replied:
		m.Role, m.Text, m.Reasoning = live.RoleAssistant, body.Message.Text, body.Message.Reasoning
		l.calls = body.Message.Calls
		for i := range body.Message.Calls {
			m.Calls = append(m.Calls, callOf(&body.Message.Calls[i]))
		}
	case *journal.Guidance:
		m.Role, m.Text = live.RoleGuidance, body.Text
	case *journal.ToolFinished:
		m.Role, m.Text, m.CallID, m.IsError = live.RoleTool, body.Output, body.CallID, body.IsError
		var call *live.ToolCall
		call, err = l.call(e.Seq, body.CallID)
		m.Tool, m.Plugin, m.Blocked = call.Name, body.Plugin, body.Blocked
	default:
		return nil, nil
	}
	return m, err
}
