package journal

import (
	"slices"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/conversation"
)

const (
	snipKeepBytes = 120
	snipMarker    = "\n[The rest was removed to fit the context window.]"
	// snipAboveBytes is the least saving that is worth a snip.
	snipAboveBytes = 512
)

// ChooseSnips picks messages that hold about half of the history's bytes: tool results first, then
// the messages of earlier turns, each oldest first. It returns none if nothing is left to shorten.
func (s *State) ChooseSnips(current *Turn) []int64 {
	wanted := 0
	for i := range s.History {
		wanted += s.History[i].Size()
	}
	wanted /= 2
	var chosen []int64
	for _, results := range []bool{true, false} {
		for i := range s.History {
			m := &s.History[i]
			if wanted > 0 && (m.Role == conversation.Tool) == results && (results || m.Seq < current.StartSeq) && snipped(*m).Size()+snipAboveBytes < m.Size() {
				chosen = append(chosen, m.Seq)
				wanted -= m.Size()
			}
		}
	}
	slices.Sort(chosen)
	return chosen
}

// snip works on a copy, because a request may still hold the history.
func (s *State) snip(seqs []int64) {
	s.History = slices.Clone(s.History)
	for i, message := range s.History {
		if _, found := slices.BinarySearch(seqs, message.Seq); found {
			s.History[i] = *snipped(message)
		}
	}
}

func snipped(m conversation.Message) *conversation.Message {
	if len(m.Text) > snipKeepBytes+len(snipMarker) {
		m.Text = clip.Head(m.Text, snipKeepBytes) + snipMarker
	}
	m.Reasoning, m.Opaque, m.Calls = "", conversation.Opaque{}, slices.Clone(m.Calls)
	for i := range m.Calls {
		if len(m.Calls[i].Arguments) > snipAboveBytes {
			m.Calls[i].Arguments = "{}"
		}
	}
	return &m
}
