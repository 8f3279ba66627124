package client

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/bounds"
	"parley.dev/parley/internal/protocol/conversation"
)

// CheckAttachment refuses, with ErrInvalid, a file that no turn could have. A size that is not known may be negative.
func CheckAttachment(name string, size int64) error {
	if err := bounds.CheckText(name); err != nil {
		return failure(ErrInvalid, "the attachment's name %w", err)
	}
	switch characters := utf8.RuneCountInString(name); {
	case name == "":
		return failure(ErrInvalid, "the attachment has no name")
	case characters > live.MaxAttachmentNameCharacters:
		return failure(ErrInvalid, "the name of attachment %.40q has %d characters, and the limit is %d",
			name, characters, live.MaxAttachmentNameCharacters)
	case name == "." || name == ".." || strings.ContainsFunc(name, func(r rune) bool { return r == '/' || r < ' ' || r == 0x7f }):
		return failure(ErrInvalid, "%q cannot be an attachment's name: it must be a file's name, with no slash or control character", name)
	case size > live.MaxAttachmentBytes:
		return failure(ErrInvalid, "attachment %q has %d bytes, and the limit is %d MiB", name, size, live.MaxAttachmentBytes>>20)
	}
	return nil
}

func checkAttachments(attachments []v1alpha1.Attachment) error {
	if len(attachments) > live.MaxAttachments {
		return failure(ErrInvalid, "the turn has %d attachments, and the limit is %d", len(attachments), live.MaxAttachments)
	}
	for _, attachment := range attachments {
		if err := CheckAttachment(attachment.Name, -1); err != nil {
			return err
		}
		if err := checkDigest(attachment.Digest); err != nil {
			return err
		}
	}
	return nil
}

func checkDigest(digest string) error {
	if !conversation.ValidDigest(digest) {
		return failure(ErrInvalid, `an attachment's digest is "sha256:" and 64 lower-case hex digits, not %.80q`, digest)
	}
	return nil
}

// Attach uploads a file to the session's volume, and returns its entry for Turn.Attachments. The session keeps all of
// the content or none. It removes the file if no turn names it within live.UploadLifetime. Repeating an upload is safe.
//
// A file past live.MaxAttachmentBytes, or one that the volume has no room for, is ErrInvalid.
func (s *Session) Attach(ctx context.Context, name string, content io.Reader) (v1alpha1.Attachment, error) {
	size := remaining(content)
	if err := CheckAttachment(name, size); err != nil {
		return v1alpha1.Attachment{}, err
	}
	query := url.Values{}
	if size >= 0 {
		// A file may grow while it is sent, as a log does.
		content = io.LimitReader(content, size)
		query.Set("size", strconv.FormatInt(size, 10))
	}
	hash := sha256.New()
	stored, err := upload[live.Attachment](ctx, s, "proxy/attachments", query, io.TeeReader(content, hash))
	if err != nil {
		return v1alpha1.Attachment{}, fmt.Errorf("uploading %q: %w", name, err)
	}
	if sent := conversation.DigestOf(hash); stored.Digest != sent {
		return v1alpha1.Attachment{}, failure(ErrUnavailable, "uploading %q: the session got %s in place of %s", name, stored.Digest, sent)
	}
	return v1alpha1.Attachment{Name: name, Digest: stored.Digest}, nil
}

// OpenAttachment returns the bytes of an upload, or of a file that a tool returned. A digest that the session lacks is
// ErrNotFound.
func (s *Session) OpenAttachment(ctx context.Context, digest string) (io.ReadCloser, error) {
	if err := checkDigest(digest); err != nil {
		return nil, err
	}
	response, err := s.call(ctx, http.MethodGet, "proxy/attachments/"+digest, nil, nil)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}
