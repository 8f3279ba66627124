package harness

import (
	"strings"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/attachment"
)

// AttachmentNote lists attachments with the paths at which tools read them. It is empty if there are none.
func AttachmentNote(store *attachment.Store, attachments []conversation.Attachment) string {
	if len(attachments) == 0 {
		return ""
	}
	lines := []string{"Attached files, which are read-only and outside the workspace:"}
	for i := range attachments {
		lines = append(lines, "- "+store.Path(attachments[i].FileRef)+" ("+attachments[i].Facts()+")")
	}
	return strings.Join(lines, "\n")
}
