package runner

import (
	"errors"
	"io/fs"
	"log/slog"
	"time"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/logsafe"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/attachment"
	"parley.dev/parley/internal/runner/journal"
)

// claimAttachments describes the files that a turn names, and gives each its path. It reads none of them.
func claimAttachments(store *attachment.Store, refs []conversation.FileRef) ([]conversation.Attachment, *conversation.StopError) {
	var files []conversation.Attachment
	for _, ref := range refs {
		file, err := store.Describe(ref.Digest)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, conversation.Stop(conversation.Rejected,
				"The session does not have attachment %q (%s): it was never uploaded to this session, or no turn named it within %.0f hours. "+
					"Upload it, and send the turn again under a new name.", ref.Name, ref.Digest, live.UploadLifetime.Hours())
		}
		if err == nil {
			err = store.Link(ref)
		}
		if err != nil {
			return nil, conversation.Stop(conversation.Rejected,
				"Attachment %q cannot be used: %v. Upload it again, and send the turn under a new name.", ref.Name, err)
		}
		file.FileRef = ref
		files = append(files, file)
	}
	return files, nil
}

// linkAttachments restores the paths that a crash may have lost. A file without one still reaches the model.
func (r *Runner) linkAttachments(files []conversation.Attachment) {
	for _, file := range files {
		if !file.Described() {
			continue
		}
		if err := r.Attachments.Link(file.FileRef); err != nil {
			slog.Warn("tools will not find an attachment", "cause", logsafe.Cause(err))
		}
	}
}

// Uploaded has the runner take note of when a new upload expires.
func (r *Runner) Uploaded() { r.tasks.wake() }

// collectUploads removes the uploads that have expired. The goroutine that accepts turns calls it, so no file can go
// between the check of a turn and its acceptance. The channel fires at the next expiry, and is nil if there is none.
func (r *Runner) collectUploads(desired *link.Desired) <-chan time.Time {
	// In these two cases the manager does not send the spec's turns.
	if desired.JournalID == "" || desired.Mode == link.Close {
		return nil
	}
	if expiry := r.Attachments.Expiry(); !r.uploadsCollected || !expiry.IsZero() && !expiry.After(time.Now()) {
		r.uploadsCollected = true
		if err := r.Attachments.Collect(time.Now(), r.attachmentUses(desired)); err != nil {
			slog.Warn("removing the uploads that no turn names", "cause", logsafe.Cause(err))
		}
	}
	if expiry := r.Attachments.Expiry(); !expiry.IsZero() {
		return time.After(time.Until(expiry))
	}
	return nil
}

func (r *Runner) attachmentUses(desired *link.Desired) map[string]attachment.Use {
	uses := map[string]attachment.Use{}
	for _, turn := range desired.Turns {
		for _, ref := range turn.Attachments {
			uses[ref.Digest] = attachment.Pending
		}
	}
	r.journal.View(func(state *journal.State) {
		for _, file := range state.Attachments() {
			uses[file.Digest] = attachment.Recorded
		}
	})
	return uses
}
