package render

import (
	"fmt"
	"strings"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/cli/safe"
)

// Message shows one entry of a transcript under a heading.
func (s Style) Message(m *live.Message) []string {
	heading := fmt.Sprintf("## %s (%s)", m.Role, m.Turn)
	switch {
	case m.Steer != "":
		heading += ", steer " + m.Steer
	case m.Blocked:
		heading += ", blocked by plugin " + m.Plugin
	case m.IsError:
		heading += ", failed"
	case m.Plugin != "":
		heading += ", answered by plugin " + m.Plugin
	}
	if m.By != "" {
		heading += ", by " + codeSpan(m.By)
	}
	// Each part is rendered by itself, so a fence that a model left open ends with its message.
	lines := s.Markdown(safe.Line(heading))
	add := func(source string) { lines = append(append(lines, ""), s.Markdown(source)...) }
	if m.Role == live.RoleTool {
		add(fenced(safe.Text(m.Text)))
	} else if m.Text != "" {
		add(m.Text)
	}
	if len(m.Attachments) > 0 {
		var files strings.Builder
		for _, file := range m.Attachments {
			fmt.Fprintf(&files, "Attached: %s\n", describeAttachment(file))
		}
		// A fence keeps a name from being read as Markdown.
		add(fenced(files.String()))
	}
	for _, call := range m.Calls {
		add(fenced(safe.Exact(call.Name + nativeNote(&call) + " " + inputOf(&call))))
	}
	return lines
}

// Intervention is a transcript's line for a user's decision or cancel. It is empty for any other event.
func (s Style) Intervention(e *live.Event) []string {
	switch {
	case e.Type == live.ApprovalDecided && e.Approval != nil && e.Approval.By != "":
		return s.Markdown(by(verdict(e.Approval), codeSpan(e.Approval.By)) + ".")
	// A steer's outcome repeats that of the turn which it joined.
	case e.Type == live.TurnFinished && e.Result != nil && e.Result.CancelledBy != "" && e.Result.Joined == "":
		return s.Markdown(fmt.Sprintf("Turn %s was cancelled by %s.", codeSpan(e.Turn), codeSpan(e.Result.CancelledBy)))
	}
	return nil
}

// codeSpan keeps a name from being read as Markdown.
func codeSpan(name string) string {
	quote := "`"
	for strings.Contains(name, quote) {
		quote += "`"
	}
	if len(quote) > 1 {
		name = " " + name + " "
	}
	return quote + safe.Line(name) + quote
}

func fenced(text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fence + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence
}
