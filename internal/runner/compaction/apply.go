package compaction

import (
	"slices"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/conversation"
)

// These are part of the journal's format, because a view is derived anew at every start.
const (
	tombstoneBytes = 120
	snipMarker     = "\n[The rest was removed to fit the context window.]"
	// SummaryMarker opens the message that stands for the middle.
	SummaryMarker = "[Summary of earlier messages]\n"
)

// Snip returns a copy of a history in which some messages are shorter. seqs is in order.
func Snip(history []conversation.Message, seqs []int64, keep int) []conversation.Message {
	history = slices.Clone(history)
	for i := range history {
		if _, found := slices.BinarySearch(seqs, history[i].Seq); found {
			history[i] = snipped(history[i], keep)
		}
	}
	return history
}

func snipped(m conversation.Message, keep int) conversation.Message {
	switch {
	case len(m.Text) <= max(keep, tombstoneBytes)+len(snipMarker)+min(keep, 1):
	case keep <= 0:
		m.Text = clip.Head(m.Text, tombstoneBytes) + snipMarker
	default:
		m.Text = clip.Head(m.Text, keep/2) + snipMarker + "\n" + clip.Tail(m.Text, keep/2)
	}
	m.Reasoning, m.Opaque, m.Calls = "", conversation.Opaque{}, slices.Clone(m.Calls)
	for i := range m.Calls {
		if len(m.Calls[i].Arguments) > minSaving {
			m.Calls[i].Arguments = "{}"
		}
	}
	m.Attachments = dropped(m.Attachments, func(string) bool { return true })
	m.Revision, m.Snipped = m.Revision+1, true
	return m
}

func saving(m *conversation.Message, keep int) int {
	shorter := snipped(*m, keep)
	return sizeOf(m) - sizeOf(&shorter)
}

// Lineages returns those of some messages, in order, and the highest revision among them.
func Lineages(messages []conversation.Message) (lineages []int64, highest int64) {
	for i := range messages {
		m := &messages[i]
		lineages, highest = append(append(lineages, m.Seq), m.Joined...), max(highest, m.Revision)
	}
	slices.Sort(lineages)
	return lineages, highest
}

// Compact returns a copy of a history in which a summary follows the first request, in place of some lineages. The summary
// is an assistant message, so that tool output never has the authority of the user.
func Compact(history []conversation.Message, lineages []int64, summary string, seq int64) []conversation.Message {
	var kept []conversation.Message
	for i := range history {
		if _, replaced := slices.BinarySearch(lineages, history[i].Seq); !replaced {
			kept = append(kept, history[i])
		}
	}
	return slices.Insert(kept, min(len(kept), 1), conversation.Message{
		Seq: seq, Revision: 1, Role: conversation.Assistant, Text: SummaryMarker + summary, Summary: true,
	})
}

// Fit truncates a summary to the step's Room.
func (s *Step) Fit(summary string) string { return clip.Ellipsis(summary, s.Room-len(SummaryMarker)) }
