// Package attachment keeps the files of a session's messages on its volume, by digest.
package attachment

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/conversation"
)

const digestPrefix = "sha256:"

// ErrTooLarge is for a file past live.MaxAttachmentBytes.
var ErrTooLarge = fmt.Errorf("an attachment may have at most %d MiB", live.MaxAttachmentBytes>>20)

var digestPattern = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// Store is a folder that the runner writes, and that the sandbox mounts read-only under the same path.
type Store struct{ Dir string }

// Put stores all that a reader gives, or nothing. The result has no name.
func (s *Store) Put(r io.Reader) (conversation.Attachment, error) {
	file, err := os.CreateTemp(s.Dir, ".upload-")
	if err != nil {
		return conversation.Attachment{}, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(file, hash), io.LimitReader(r, live.MaxAttachmentBytes+1))
	if err == nil && size > live.MaxAttachmentBytes {
		err = ErrTooLarge
	}
	if err != nil {
		return conversation.Attachment{}, err
	}
	stored := describe(io.NewSectionReader(file, 0, size))
	stored.Digest = digestPrefix + hex.EncodeToString(hash.Sum(nil))
	if err := errors.Join(file.Chmod(0o444), file.Sync()); err != nil {
		return conversation.Attachment{}, err
	}
	return stored, os.Rename(file.Name(), s.blob(stored.Digest))
}

// Open returns the bytes of a digest. The error is fs.ErrNotExist if the store does not have them.
func (s *Store) Open(digest string) (*os.File, error) {
	if !digestPattern.MatchString(digest) {
		return nil, os.ErrNotExist
	}
	return os.Open(s.blob(digest))
}

// Path is where tools read an attachment of a turn that was accepted. It ends in the attachment's name.
func (s *Store) Path(ref conversation.FileRef) string {
	return filepath.Join(s.Dir, fmt.Sprintf("%.16s", strings.TrimPrefix(ref.Digest, digestPrefix)), ref.Name)
}

func (s *Store) blob(digest string) string {
	return filepath.Join(s.Dir, "."+strings.TrimPrefix(digest, digestPrefix))
}
