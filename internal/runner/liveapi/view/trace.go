package view

import (
	"cmp"
	"regexp"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/journal"
)

// maxMarks is as many events as an OpenTelemetry span keeps.
const maxMarks = 128

// toolName fits every tool's name. A model may call any text.
var toolName = regexp.MustCompile(`^[-A-Za-z0-9_.]{1,128}$`)

// Trace returns the spans of the turn that an event ends, or of the model call that it records. It is nil
// for any other event. Without content, it holds none of the conversation's text.
func Trace(j *journal.Journal, seq int64, content bool) (*link.Trace, error) {
	t := &tracer{agents: map[string]*agent{}, calls: map[string]*toolCall{}}
	if content {
		t.room = link.MaxTraceTextBytes
	}
	err := each(j, seq, seq, func(e *journal.Event) {
		if _, ends := e.Body.(*journal.TurnFinished); ends {
			t.turn = e.Turn
		} else if call, ok := journal.CallOf(e.Body); ok {
			t.model(e, call, 0)
		}
	})
	if err == nil && t.turn != "" {
		err = t.read(j)
	}
	if err != nil || len(t.spans) == 0 {
		return nil, err
	}
	trace := &link.Trace{Omitted: t.omitted}
	for _, span := range t.spans {
		trace.Spans = append(trace.Spans, *span)
	}
	return trace, nil
}

func each(j *journal.Journal, first, last int64, visit func(*journal.Event)) error {
	for after := first - 1; after < last; {
		page, err := j.Read(after)
		if err != nil || len(page.Events) == 0 {
			return err
		}
		for i := range page.Events {
			if page.Events[i].Seq <= last {
				visit(&page.Events[i])
			}
		}
		after = page.Through
	}
	return nil
}

// tracer folds the events of one turn into spans.
type tracer struct {
	turn    string
	spans   []*link.Span
	omitted int
	// room is how much more text the trace may hold.
	room int
	// agents are by thread, and calls by id. Both hold what has not ended.
	agents map[string]*agent
	calls  map[string]*toolCall
	// delegating is the span of the call whose children are at work.
	delegating int64
}

type agent struct {
	*link.Span
	// answer is the model's last words.
	answer string
}

type toolCall struct {
	conversation.ToolCall
	// span is nil until the call starts.
	span *link.Span
}

func (t *tracer) read(j *journal.Journal) error {
	turn, err := j.Turn(t.turn)
	if err != nil {
		return err
	}
	root := t.add(&link.Span{
		ID: turn.FinishSeq, Kind: link.SpanAgent, Start: cmp.Or(turn.StartedAt, turn.FinishedAt), End: turn.FinishedAt, Usage: turn.Usage,
	})
	t.conclude(root, turn.Reason, turn.Message, turn.Output)
	if t.room > 0 {
		accepted, err := acceptanceOf(j, t.turn)
		if err != nil {
			return err
		}
		root.Content.Input = t.text(accepted.Prompt)
	}
	t.agents[""] = &agent{Span: root}
	return each(j, cmp.Or(turn.StartSeq, turn.FinishSeq), turn.FinishSeq, t.take)
}

func (t *tracer) take(e *journal.Event) {
	if e.Turn != t.turn {
		return
	}
	in := t.agentOf(e)
	if call, ok := journal.CallOf(e.Body); ok {
		t.model(e, call, in.ID)
		if e.Thread != "" {
			in.Usage.Add(call.Usage)
		}
	}
	switch body := e.Body.(type) {
	case *journal.Replied:
		in.answer = cmp.Or(body.Message.Text, in.answer)
		for _, call := range body.Message.Calls {
			t.calls[call.ID] = &toolCall{ToolCall: call}
		}
	case *journal.ToolStarted:
		t.tool(e, body.CallID, in.ID)
	case *journal.ToolFinished:
		span := t.tool(e, body.CallID, in.ID)
		span.End, span.Failure, span.Content.Output = e.Time, failureOf(body, span.ID != e.Seq), t.text(body.Output)
		delete(t.calls, body.CallID)
	case *journal.DelegationStarted:
		t.delegating = t.tool(e, body.CallID, in.ID).ID
	case *journal.DelegateStarted:
		in.Content.Input = t.text(body.Prompt)
	case *journal.DelegateFinished:
		in.End = e.Time
		t.conclude(in.Span, body.Reason, body.Message, in.answer)
		delete(t.agents, e.Thread)
	case *journal.TurnPaused:
		in.mark(e, "paused")
	case *journal.TurnResumed:
		in.mark(e, "resumed")
	case *journal.ApprovalRequested:
		in.mark(e, "approval_requested")
	case *journal.CallerAsked:
		in.mark(e, "caller_asked")
	case *journal.CallerAnswered:
		in.mark(e, "caller_answered")
	case *journal.ApprovalDecided:
		in.mark(e, "approval_decided")
	}
}

// agentOf starts a child's span at its first event.
func (t *tracer) agentOf(e *journal.Event) *agent {
	if t.agents[e.Thread] == nil {
		t.agents[e.Thread] = &agent{
			Span: t.add(&link.Span{ID: e.Seq, Parent: t.delegating, Kind: link.SpanAgent, Start: e.Time, Delegate: e.Thread}),
		}
	}
	return t.agents[e.Thread]
}

func (a *agent) mark(e *journal.Event, name string) {
	if len(a.Marks) < maxMarks {
		a.Marks = append(a.Marks, link.Mark{Name: name, Time: e.Time})
	}
}

func (t *tracer) conclude(span *link.Span, reason conversation.StopReason, message, answer string) {
	span.Reason, span.Content.Message, span.Content.Output = reason, t.text(message), t.text(answer)
	if reason.Failed() {
		span.Failure = string(reason)
	}
}

func (t *tracer) model(e *journal.Event, call journal.Call, parent int64) {
	span := t.add(&link.Span{
		ID: e.Seq, Parent: parent, Kind: link.SpanModel, Start: call.Started, End: call.Started.Add(call.Took),
		Failure: call.Failure, Usage: call.Usage, Provider: call.Provider, Attempt: call.Attempt,
	})
	switch body := e.Body.(type) {
	case *journal.Replied:
		span.Content.Output = t.text(body.Message.Text)
	case *journal.Spent:
		span.Purpose = body.Purpose
	}
}

// tool returns a call's span, which it starts if this event is the call's first.
func (t *tracer) tool(e *journal.Event, id string, parent int64) *link.Span {
	call := cmp.Or(t.calls[id], &toolCall{})
	if call.span == nil {
		call.span = t.add(&link.Span{ID: e.Seq, Parent: parent, Kind: link.SpanTool, Start: e.Time, Tool: "unknown", CallID: id})
		call.span.Content.Input = t.text(call.Arguments)
		if toolName.MatchString(call.Name) {
			call.span.Tool = call.Name
		}
	}
	return call.span
}

func failureOf(result *journal.ToolFinished, started bool) string {
	switch {
	case !result.IsError:
		return ""
	case result.Blocked:
		return "Blocked"
	case !started:
		return "NotRun"
	}
	return "ToolError"
}

// add keeps the first spans, so that each has its parent.
func (t *tracer) add(span *link.Span) *link.Span {
	if len(t.spans) < link.MaxSpans {
		t.spans = append(t.spans, span)
	} else {
		t.omitted++
	}
	return span
}

// text is the one way by which the conversation gets into a span.
func (t *tracer) text(text string) string {
	if t.room < link.MaxSpanTextBytes {
		return ""
	}
	kept := clip.Ellipsis(text, link.MaxSpanTextBytes)
	t.room -= len(kept)
	return kept
}
