package compaction

import (
	"fmt"
	"strings"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/conversation"
)

// minLine is the shortest length at which a truncated message is still useful.
const minLine = 80

// AsText renders messages as at most room bytes of text. It first cuts the middle out of the longest, and then leaves out
// the oldest. An earlier summary may take up to half, because it covers the most history.
func AsText(messages []conversation.Message, room int) string {
	var summary string
	var lines []string
	var sizes []int
	for i := range messages {
		if m := &messages[i]; m.Summary {
			summary = "Earlier: " + strings.TrimPrefix(strings.TrimPrefix(m.Text, SummaryMarker), "Earlier: ") + "\n"
		} else {
			lines = append(lines, lineOf(m))
			sizes = append(sizes, len(lines[len(lines)-1]))
		}
	}
	var text strings.Builder
	text.WriteString(ends(summary, max(room/2, room-sum(sizes))))
	room -= text.Len()
	first := len(lines)
	for needed := 0; first > 0 && needed+min(sizes[first-1], minLine) <= room; first-- {
		needed += min(sizes[first-1], minLine)
	}
	each := level(sizes[first:], room)
	for _, line := range lines[first:] {
		text.WriteString(ends(line, each))
	}
	return text.String()
}

// Digest returns a fallback summary for a step, made without a model.
func (s *Step) Digest() string { return AsText(s.Middle, s.Room-len(SummaryMarker)) }

func lineOf(m *conversation.Message) string {
	line := string(m.Role) + ": " + m.Text
	for _, call := range m.Calls {
		line += fmt.Sprintf(" (called %s with %s)", call.Name, call.Arguments)
	}
	for i := range m.Attachments {
		line += fmt.Sprintf(" (attached %s: %s)", m.Attachments[i].Name, m.Attachments[i].Facts())
	}
	return line + "\n"
}

func ends(text string, room int) string {
	const gap = " [...] "
	if len(text) <= room || room < len(gap) {
		return clip.Head(text, room)
	}
	room -= len(gap)
	return clip.Head(text, room*2/3) + gap + clip.Tail(text, room/3)
}
