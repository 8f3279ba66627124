package live

import "time"

// The limits of attachments.
const (
	// MaxAttachmentBytes is the limit of one file.
	MaxAttachmentBytes = 32 << 20
	// MaxAttachments is how many files one turn may have.
	MaxAttachments = 32
	// MaxAttachmentNameCharacters is the limit of a file's name.
	MaxAttachmentNameCharacters = 255
	// UploadLifetime is how long a session keeps an upload that no turn names.
	UploadLifetime = 24 * time.Hour
)

// The limits of one copy into the workspace.
const (
	// MaxCopyBytes is the limit of its files together.
	MaxCopyBytes = 4 << 30
	// MaxCopyEntries is how many files, folders and links it may have.
	MaxCopyEntries = 200_000
	// MaxPathBytes is the limit of a path in the workspace.
	MaxPathBytes = 4096
)

// Copied is the answer to a copy into the workspace.
type Copied struct {
	// Entries counts the files, folders and links that were sent, and Bytes the content of the files.
	Entries int   `json:"entries"`
	Bytes   int64 `json:"bytes"`
}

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
