package view

import (
	"fmt"
	"maps"
	"slices"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/model/chain"
)

const maxKeptCallBytes = 64 << 10

// ofAChild returns the type that a child's event has instead, or "" if the log does not have it. A
// follower that knows nothing of children then still joins the right text into the turn's answer.
func ofAChild(as live.EventType) live.EventType {
	if as == live.Reply {
		return live.DelegateReply
	}
	if as == live.ReplyDiscarded {
		return ""
	}
	return as
}

// Log turns a journal's events, taken in order from anywhere, into the log's.
type Log struct {
	Journal *journal.Journal
	// calls are those of the last reply in each thread, and group the last that was opened.
	calls map[string][]conversation.ToolCall
	group []live.Delegate
}

// Clone returns a Log that can go on without changing this one.
func (l *Log) Clone() Log {
	return Log{Journal: l.Journal, calls: maps.Clone(l.calls), group: l.group}
}

// ForgetLargeCalls bounds what a reader keeps between two pages. The calls are read again if they are needed.
func (l *Log) ForgetLargeCalls() {
	maps.DeleteFunc(l.calls, func(_ string, calls []conversation.ToolCall) bool {
		return (&conversation.Message{Calls: calls}).Size() > maxKeptCallBytes
	})
}

// Event returns nil for an event that the log does not have. An event keeps the journal's number.
func (l *Log) Event(e *journal.Event) (out *live.Event, err error) {
	out = &live.Event{Seq: e.Seq, Time: e.Time, Turn: e.Turn, Type: journal.KindOf(e.Body).Logged}
	if e.Thread != "" {
		out.Type = ofAChild(out.Type)
	}
	if out.Type == "" {
		return nil, nil
	}
	if e.Thread != "" {
		if out.Delegate, err = l.delegate(e); err != nil {
			return nil, err
		}
	}
	return out, l.describe(e, out)
}

// describe has a case for every kind of event that is logged. A test checks that.
func (l *Log) describe(e *journal.Event, out *live.Event) (err error) {
	switch body := e.Body.(type) {
	case *journal.TurnAccepted:
		out.Text, out.By, out.Attachments = body.Prompt, body.By, attachmentsOf(body.Attachments)
		if body.Steer {
			out.Steer = &live.Steer{Name: e.Turn}
		}
	case *journal.TurnJoined:
		out.Agent, out.Steer = body.Agent, &live.Steer{Name: e.Turn, Joined: body.Turn}
	case *journal.Steered:
		out.Text, out.By, out.Attachments = body.Prompt, body.By, attachmentsOf(body.Attachments)
		out.Steer = &live.Steer{Name: body.Turn, Joined: e.Turn}
	case *journal.TurnStarted:
		out.Agent = body.Agent
	case *journal.TextDelta:
		out.Text = body.Text
	case *journal.ReasoningDelta:
		out.Text = body.Text
	case *journal.Replied:
		out.Text, out.Cut, out.IgnoredSettings = body.Message.Text, body.Cut, body.Ignored
		l.remember(e, body)
	case *journal.RetryScheduled:
		out.Text = body.Cause
		out.Retry = &live.Retry{Provider: body.Provider, Attempt: body.Attempt, MaxAttempts: body.MaxAttempts, At: e.Time.Add(body.Wait)}
	case *journal.Guidance:
		out.Text = body.Text
	case *journal.ToolStarted:
		out.Call, err = l.call(e, body.CallID)
	case *journal.ToolDelta:
		out.Call, err = l.call(e, body.CallID)
		out.Text, out.Call.Input = body.Text, nil
	case *journal.ToolFinished:
		out.Call, err = l.call(e, body.CallID)
		out.Text, out.IsError, out.Blocked, out.Plugin = body.Output, body.IsError, body.Blocked, body.Plugin
		out.Stopped, out.Attachments = body.Stopped, attachmentsOf(body.Attachments)
	case *journal.ApprovalRequested:
		out.Call, err = l.call(e, body.CallID)
		out.Approval = &live.Approval{ID: body.ID, Tool: body.Runs, Deadline: body.Deadline}
	case *journal.ApprovalDecided:
		out.Approval = &live.Approval{ID: body.ID, Decision: "Deny", By: body.By, Reason: body.Reason, ForSession: body.ForSession}
		if body.Allowed {
			out.Approval.Decision = "Allow"
		}
	case *journal.CallerAsked:
		out.Usage = new(body.Spent.Public())
		out.Wait, err = l.wait(e, body)
	case *journal.CallerAnswered:
		out.Agent, out.By, out.Usage = body.Agent, body.By, new(body.Spent.Public())
	case *journal.FilesChanged:
		out.Files = body.Files
	case *journal.Bound:
		out.Agent, out.Provider = body.Identity.Agent, providerOf(body.Chain)
	case *journal.ChainChanged:
		out.Provider = providerOf(body.Chain)
	case *journal.Warning:
		out.Text = body.Message
	case *journal.CheckedOut:
		out.Text, out.Commit = body.Repository, body.Commit
	case *journal.SetupStarted:
		out.Agent, out.Text, out.Setup = body.Agent, body.Command, &live.SetupStep{Number: body.Number, Total: body.Total}
	case *journal.SetupDelta:
		out.Text = body.Text
	case *journal.SetupFinished:
		out.Agent, out.Text, out.IsError = body.Agent, body.Output, body.Error != ""
		out.Setup = &live.SetupStep{Number: body.Number, Total: body.Total, Error: body.Error}
	case *journal.HostContacted:
		out.Host = &live.Host{Name: body.Host, Port: body.Port, Refused: body.Refused, Credential: body.Credential}
		out.IsError = body.Refused != ""
	case *journal.HostsOmitted:
		out.Text, out.IsError = describeOmission(body), body.Refused
	case interface{ Note() *journal.PluginNote }:
		note := body.Note()
		out.Plugin, out.Text = note.Plugin, note.Text
		if note.CallID != "" {
			out.Call, err = l.call(e, note.CallID)
		}
	case *journal.Summarized:
		out.Summary = Summary(&body.Tally)
	case *journal.TurnFinished:
		out.Result, err = Turn(l.Journal, e.Turn)
		l.calls = nil
	case *journal.DelegationStarted:
		l.group = childrenOf(body)
		out.Delegation = &live.Delegation{Children: l.group}
	case *journal.DelegateStarted:
		out.Text = body.Prompt
	case *journal.DelegateFinished:
		out.Text, out.Delegate.StopReason = body.Message, string(body.Reason)
	case *journal.DelegationFinished:
		out.Delegation = &live.Delegation{Status: body.Status, Children: delegatesOf(body.Children)}
	case *journal.Snipped:
		out.Text = fmt.Sprintf("Shortened %s.", count(len(body.Messages), "message", "messages"))
	case *journal.Compacted:
		out.Text = fmt.Sprintf("A summary took the place of %s.", count(len(body.Lineages), "message", "messages"))
		out.Compaction = compactionOf(body)
	case *journal.Alert:
		out.Text = body.Message
	case *journal.MemoryWritten:
		out.Memory = memoryWriteOf(&body.Write)
	case *journal.MemoryFlushed:
		out.Text, out.IsError = describeFlush(body), body.Failed
	case *journal.TurnPaused, *journal.TurnResumed, *journal.ReplyDiscarded:
	default:
		err = fmt.Errorf("the log has no form for event %d, of the kind %s", e.Seq, journal.KindOf(body).Name)
	}
	return err
}

func (l *Log) remember(e *journal.Event, reply *journal.Replied) {
	if l.calls == nil {
		l.calls = map[string][]conversation.ToolCall{}
	}
	if !reply.Joins {
		l.calls[e.Thread] = nil
	}
	l.calls[e.Thread] = append(l.calls[e.Thread], reply.Message.Calls...)
}

// call looks back for the reply if the reader started after it, or has forgotten it.
func (l *Log) call(e *journal.Event, id string) (*live.ToolCall, error) {
	named := func(call conversation.ToolCall) bool { return call.ID == id }
	// A CLI reports the calls of one reply one by one, so the call may be in an earlier part of it.
	for before := e.Seq; !slices.ContainsFunc(l.calls[e.Thread], named); {
		reply, seq, err := journal.Latest[journal.Replied](l.Journal, e.Turn, e.Thread, before)
		if reply == nil {
			return &live.ToolCall{ID: id}, err
		}
		if slices.ContainsFunc(reply.Message.Calls, named) {
			l.remember(e, reply)
		} else if !reply.Joins {
			return &live.ToolCall{ID: id}, nil
		}
		before = seq - 1
	}
	calls := l.calls[e.Thread]
	return new(callOf(&calls[slices.IndexFunc(calls, named)])), nil
}

func (l *Log) wait(e *journal.Event, asked *journal.CallerAsked) (*live.CallerWait, error) {
	wait := &live.CallerWait{Calls: []live.ToolCall{}, Deadline: asked.Deadline}
	for _, id := range asked.CallIDs {
		call, err := l.call(e, id)
		if err != nil {
			return nil, err
		}
		wait.Calls = append(wait.Calls, *call)
	}
	return wait, nil
}

func describeOmission(omitted *journal.HostsOmitted) string {
	verb := "reached"
	if omitted.Refused {
		verb = "refused"
	}
	return fmt.Sprintf("More than %d hosts were %s. The rest are not logged until a turn starts or ends.", journal.MaxHosts, verb)
}

func providerOf(state chain.State) *live.Provider {
	if state.Active < 0 || state.Active >= len(state.Providers) {
		return nil
	}
	active := state.Providers[state.Active]
	return &live.Provider{
		Name: active.Name, Model: active.Model, Fallback: state.Active > 0, Position: state.Active,
		Error: state.Providers[max(state.Active-1, 0)].LastError, BreakerOpen: state.Open(),
	}
}
