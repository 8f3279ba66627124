package harness

import (
	"slices"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/attachment"
	"parley.dev/parley/internal/runner/model/media"
)

// AttachmentNote lists attachments with the paths at which tools read them. It is empty if there are none.
func AttachmentNote(store *attachment.Store, attachments []conversation.Attachment) string {
	return media.Note(store, attachments)
}

// WithPaths returns messages whose attachments are named by their paths, if the agent's tools can read them.
func (f *Fitter) WithPaths(messages []conversation.Message) []conversation.Message {
	messages = slices.Clone(messages)
	for i := range messages {
		if len(messages[i].Attachments) > 0 && f.Media != nil && f.Media.Workspace {
			messages[i].Attachments = media.Located(f.Media.Store, messages[i].Attachments)
		}
	}
	return messages
}
