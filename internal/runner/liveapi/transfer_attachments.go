package liveapi

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"parley.dev/parley/internal/protocol/archive"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/attachment"
)

// exportAttachments writes each digest once. The files are in order of digest.
func (s *Server) exportAttachments(out *archive.Writer, files []conversation.Attachment) error {
	if len(files) > archive.MaxAttachments {
		return fmt.Errorf("an archive holds at most %d attachments", archive.MaxAttachments)
	}
	var written string
	for _, file := range files {
		if file.Digest == written {
			continue
		}
		switch err := s.exportAttachment(out, file.Digest); {
		case err == nil:
			written = file.Digest
		case !errors.Is(err, fs.ErrNotExist):
			return err
		case file.Described():
			return fmt.Errorf("attachment %q (%s) is missing from the volume: upload it again", file.Name, file.Digest)
		}
	}
	return nil
}

func (s *Server) exportAttachment(out *archive.Writer, digest string) error {
	content, size, err := s.openAttachment(digest)
	if err != nil {
		return err
	}
	defer content.Close()
	return out.Attachment(digest, size, content)
}

// stagedAttachments holds those of an archive until all of it has been checked.
type stagedAttachments struct {
	store    *attachment.Store
	byDigest map[string]*attachment.Upload
}

func (a *stagedAttachments) add(content io.Reader) error {
	upload, err := a.store.Receive(content)
	if err != nil {
		return err
	}
	if a.byDigest[upload.Digest] != nil {
		upload.Discard()
		return fmt.Errorf("%w: it has attachment %s twice", archive.ErrInvalid, upload.Digest)
	}
	a.byDigest[upload.Digest] = upload
	return nil
}

// check compares the files with what the archive's journal says of them. A false size or type would get past the limits
// of a model's request.
func (a *stagedAttachments) check(named []conversation.Attachment) error {
	if len(named) > archive.MaxAttachments {
		return fmt.Errorf("%w: its journal names more than %d attachments", archive.ErrInvalid, archive.MaxAttachments)
	}
	found := map[string]bool{}
	for _, file := range named {
		upload := a.byDigest[file.Digest]
		if upload != nil {
			found[file.Digest] = true
		}
		switch {
		case !file.Described():
		case upload == nil:
			return fmt.Errorf("%w: it lacks attachment %.200q (%s)", archive.ErrInvalid, file.Name, file.Digest)
		case upload.MediaType != file.MediaType || upload.Size != file.Size || upload.Width != file.Width || upload.Height != file.Height:
			return fmt.Errorf("%w: attachment %.200q is %s, but its journal says %s", archive.ErrInvalid, file.Name, upload.Facts(), file.Facts())
		}
	}
	if len(found) < len(a.byDigest) {
		return fmt.Errorf("%w: it has an attachment that its journal does not name", archive.ErrInvalid)
	}
	return nil
}

// commit gives each file its paths too. If the import fails later, the files are uploads that no turn names.
func (a *stagedAttachments) commit(named []conversation.Attachment) error {
	for _, upload := range a.byDigest {
		if err := upload.Commit(); err != nil {
			return err
		}
	}
	for _, file := range named {
		if !file.Described() {
			continue
		}
		if err := a.store.Link(file.FileRef); err != nil {
			return err
		}
	}
	return nil
}

func (a *stagedAttachments) discard() {
	for _, upload := range a.byDigest {
		upload.Discard()
	}
}
