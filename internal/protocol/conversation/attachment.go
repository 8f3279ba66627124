package conversation

import (
	"fmt"
	"strings"

	"parley.dev/parley/api/live"
)

// The media types that Parley tells apart.
const (
	PNG    = "image/png"
	JPEG   = "image/jpeg"
	GIF    = "image/gif"
	WebP   = "image/webp"
	PDF    = "application/pdf"
	Text   = "text/plain"
	Binary = "application/octet-stream"
)

// FileRef is how a turn names an attachment.
type FileRef struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
}

// Attachment is a file of a message. The journal holds this description, and the session's attachment store the bytes.
type Attachment struct {
	FileRef
	MediaType string `json:"mediaType,omitempty"`
	Size      int64  `json:"size,omitempty"`
	// Width and Height are an image's, in pixels. Pages is a PDF's, or 0 if it is not known.
	Width  int `json:"width,omitempty"`
	Height int `json:"height,omitempty"`
	Pages  int `json:"pages,omitempty"`

	// Dropped is true once context reduction has taken the file out of the model's view.
	Dropped bool `json:"-"`
	// Weight is set only in a copy that has been weighed for one provider.
	Weight Weight `json:"-"`
}

// Weight is what an attachment adds to a request.
type Weight struct {
	// Context is the bytes of text that would take as much of the context window.
	Context int
	// Media is the bytes that are sent of an image or a PDF.
	Media int
}

// IsImage reports whether the file is an image in a format that models take.
func (a *Attachment) IsImage() bool { return strings.HasPrefix(a.MediaType, "image/") }

// Facts words the file's type and size for a model.
func (a *Attachment) Facts() string {
	facts := fmt.Sprintf("%s, %d bytes", a.MediaType, a.Size)
	switch {
	case a.Width > 0:
		facts += fmt.Sprintf(", %dx%d pixels", a.Width, a.Height)
	case a.Pages > 1:
		facts += fmt.Sprintf(", %d pages", a.Pages)
	}
	return facts
}

// Public returns the live API's form of an attachment.
func (a *Attachment) Public() live.Attachment {
	return live.Attachment{Name: a.Name, Digest: a.Digest, MediaType: a.MediaType, Size: a.Size}
}

// Refs returns the names and digests of some attachments.
func Refs(attachments []Attachment) (refs []FileRef) {
	for _, attachment := range attachments {
		refs = append(refs, attachment.FileRef)
	}
	return refs
}
