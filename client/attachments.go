package client

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/inbox"
	"parley.dev/parley/internal/protocol/conversation"
)

// AttachmentsOnlyPrompt is a prompt for a turn that has files and no text, because every turn needs one.
const AttachmentsOnlyPrompt = "See what is attached."

// CheckAttachment refuses, with ErrInvalid, a file that no turn could have. A size that is not known may be negative.
func CheckAttachment(name string, size int64) error {
	if err := inbox.CheckAttachment(name, size); err != nil {
		return &kindError{ErrInvalid, err}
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
	if err := inbox.CheckDigest(digest); err != nil {
		return nil, &kindError{ErrInvalid, err}
	}
	response, err := s.call(ctx, http.MethodGet, "proxy/attachments/"+digest, nil, nil)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}
