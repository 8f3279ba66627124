package journal

import (
	"cmp"
	"maps"
	"slices"

	"parley.dev/parley/internal/protocol/conversation"
)

func attachmentsOf(body Body) []conversation.Attachment {
	switch body := body.(type) {
	case *TurnAccepted:
		return body.Attachments
	case *Steered:
		return body.Attachments
	case *ToolFinished:
		return body.Attachments
	}
	return nil
}

// Attachments returns every file that an event names, in order of digest. A digest comes once for each of its names.
func (s *State) Attachments() []conversation.Attachment {
	return slices.SortedFunc(maps.Keys(s.attachments), func(a, b conversation.Attachment) int {
		return cmp.Or(cmp.Compare(a.Digest, b.Digest), cmp.Compare(a.Name, b.Name), cmp.Compare(a.MediaType, b.MediaType))
	})
}

func (s *State) noteAttachments(e *Event) {
	for _, file := range attachmentsOf(e.Body) {
		if s.attachments == nil {
			s.attachments = map[conversation.Attachment]bool{}
		}
		s.attachments[file] = true
	}
}
