package live

// The limits of attachments.
const (
	// MaxAttachmentBytes is the limit of one file.
	MaxAttachmentBytes = 32 << 20
	// MaxAttachments is how many files one turn may have.
	MaxAttachments = 32
)

// Attachment is a file that came with a prompt or with a tool's result. The session's volume holds its bytes.
type Attachment struct {
	// Name is empty in the answer to an upload, because only a turn gives a file its name.
	Name string `json:"name,omitempty"`
	// Digest is "sha256:" and the SHA-256 of the bytes, in lower-case hex.
	Digest string `json:"digest"`
	// MediaType is found from the bytes, never from the name. It is image/png, image/jpeg, image/gif, image/webp,
	// application/pdf, text/plain or application/octet-stream.
	MediaType string `json:"mediaType"`
	Size      int64  `json:"size"`
}
