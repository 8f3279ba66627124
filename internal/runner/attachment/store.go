// Package attachment keeps the files of a session's messages on its volume, by digest. Its folder has
//
//	.HEX          the bytes whose SHA-256 is HEX
//	.HEX.json     their description, which is written first
//	PREFIX/NAME   a symbolic link to the bytes for each name that they have, below the start of HEX
//	.upload-*     a file that is still arriving
package attachment

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/conversation"
)

const (
	descriptionSuffix = ".json"
	partialPrefix     = ".upload-"
	// maxNameBytes is the longest name that file systems take.
	maxNameBytes      = 255
	maxExtensionBytes = 32
)

// Store is a folder that the runner writes, and that the sandbox mounts read-only under the same path.
// It is safe for concurrent use.
type Store struct {
	Dir string
	// Headroom is the free space that must be left on the volume.
	Headroom int64
	// MaxBytes, unless it is 0, limits all the files together. It is for a volume that does not enforce its own size.
	MaxBytes int64

	mu sync.Mutex
	// arriving holds the names of the partial files that are in use.
	arriving map[string]bool
	// used counts the bytes of the files, once measured is true.
	used     int64
	measured bool
	// expiry is when Collect may next find something to remove. It is zero if nothing can expire.
	expiry time.Time
}

// Open returns the bytes of a digest. The error is fs.ErrNotExist if the store does not have them.
func (s *Store) Open(digest string) (*os.File, error) {
	if !conversation.ValidDigest(digest) {
		return nil, fs.ErrNotExist
	}
	return os.Open(s.blob(digest))
}

// Describe returns what Put returned for a digest, without reading the bytes. The error is fs.ErrNotExist if the store
// does not have them.
func (s *Store) Describe(digest string) (described conversation.Attachment, err error) {
	if !conversation.ValidDigest(digest) {
		return described, fs.ErrNotExist
	}
	if _, err := os.Stat(s.blob(digest)); err != nil {
		return described, err
	}
	data, err := os.ReadFile(s.blob(digest) + descriptionSuffix)
	if err == nil {
		err = json.Unmarshal(data, &described)
	}
	return described, err
}

// Path is where tools read an attachment that the journal names. It ends in the attachment's name, as far as a file
// system takes that.
func (s *Store) Path(ref conversation.FileRef) string {
	return filepath.Join(s.linkFolder(ref.Digest), fileName(ref.Name))
}

// Link makes Path lead to the bytes. It does not wait for the disk, so a runner repeats it when it starts.
func (s *Store) Link(ref conversation.FileRef) error {
	if !conversation.ValidDigest(ref.Digest) {
		return fs.ErrNotExist
	}
	path, target := s.Path(ref), filepath.Join("..", filepath.Base(s.blob(ref.Digest)))
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return markFull(err)
	}
	err := os.Symlink(target, path)
	if !errors.Is(err, fs.ErrExist) {
		return markFull(err)
	}
	existing, err := os.Readlink(path)
	if err == nil && existing != target {
		return fmt.Errorf("%s is taken by a file with other bytes", path)
	}
	return err
}

func (s *Store) blob(digest string) string {
	return filepath.Join(s.Dir, "."+strings.TrimPrefix(digest, conversation.DigestPrefix))
}

func (s *Store) linkFolder(digest string) string {
	return filepath.Join(s.Dir, fmt.Sprintf("%.16s", strings.TrimPrefix(digest, conversation.DigestPrefix)))
}

// fileName makes any text one element of a path. A long name keeps its extension, by which programs tell a file's type.
// Two names may become one, which does no harm, because the files of a folder all have the same bytes.
func fileName(name string) string {
	name = strings.NewReplacer("/", "_", "\x00", "_").Replace(name)
	if name == "" || name == "." || name == ".." {
		return "attachment"
	}
	if len(name) <= maxNameBytes {
		return name
	}
	extension := filepath.Ext(name)
	if len(extension) > maxExtensionBytes {
		extension = ""
	}
	return clip.Head(name, maxNameBytes-len(extension)) + extension
}
