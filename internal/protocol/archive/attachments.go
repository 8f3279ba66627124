package archive

import (
	"archive/tar"
	"crypto/sha256"
	"fmt"
	"io"
	"strings"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/conversation"
)

// MaxAttachments is the most attachments that an archive may have.
const MaxAttachments = 100_000

// Attachment adds the bytes of a digest.
func (w *Writer) Attachment(digest string, size int64, content io.Reader) error {
	name := strings.TrimPrefix(digest, conversation.DigestPrefix)
	return w.add(attachmentPrefix, &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: size, ModTime: w.at}, content)
}

// attachment visits the entry of one digest, and then checks that its bytes have that digest.
func (r *Reader) attachment(header *tar.Header, name string, visit func(io.Reader) error) error {
	digest := conversation.DigestPrefix + name
	r.attachments++
	switch {
	case header.Typeflag != tar.TypeReg || !conversation.ValidDigest(digest):
		return fmt.Errorf("%w: %.200q is not a file that is named after its digest", ErrInvalid, header.Name)
	case header.Size > live.MaxAttachmentBytes:
		return fmt.Errorf("%w: %q is larger than %d MiB", ErrInvalid, header.Name, live.MaxAttachmentBytes>>20)
	case r.attachments > MaxAttachments:
		return fmt.Errorf("%w: it has more than %d attachments", ErrInvalid, MaxAttachments)
	}
	hash := sha256.New()
	content := io.TeeReader(entry{r.tar}, hash)
	if err := visit(content); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, content); err != nil {
		return err
	}
	if conversation.DigestOf(hash) != digest {
		return fmt.Errorf("%w: the bytes of %q do not have that digest", ErrInvalid, header.Name)
	}
	return nil
}
