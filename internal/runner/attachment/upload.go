package attachment

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/conversation"
)

// ErrTooLarge is for a file past live.MaxAttachmentBytes.
var ErrTooLarge = fmt.Errorf("an attachment may have at most %d MiB", live.MaxAttachmentBytes>>20)

// Upload is a file that has arrived whole, and that the store does not have until Commit.
type Upload struct {
	// Attachment has no name.
	conversation.Attachment

	store *Store
	// partial is the file's path. It is empty after Commit or Discard.
	partial string
}

// Put stores all that a reader gives, or nothing. The result has no name.
func (s *Store) Put(r io.Reader) (conversation.Attachment, error) {
	upload, err := s.Receive(r)
	if err != nil {
		return conversation.Attachment{}, err
	}
	defer upload.Discard()
	return upload.Attachment, upload.Commit()
}

// Receive writes all that a reader gives to the volume. The caller must call Discard, whether or not it commits.
func (s *Store) Receive(r io.Reader) (*Upload, error) {
	file, err := s.createPartial()
	if err != nil {
		return nil, markFull(err)
	}
	upload := &Upload{store: s, partial: file.Name()}
	if err := cmp.Or(upload.fill(file, r), file.Close()); err != nil {
		upload.Discard()
		return nil, markFull(err)
	}
	return upload, nil
}

func (s *Store) createPartial() (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	file, err := os.CreateTemp(s.Dir, partialPrefix)
	if err != nil {
		return nil, err
	}
	if s.arriving == nil {
		s.arriving = map[string]bool{}
	}
	s.arriving[filepath.Base(file.Name())] = true
	return file, nil
}

func (u *Upload) fill(file *os.File, r io.Reader) error {
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(&meteredFile{u.store, file}, hash), io.LimitReader(r, live.MaxAttachmentBytes+1))
	if err != nil {
		return err
	}
	if size > live.MaxAttachmentBytes {
		return ErrTooLarge
	}
	u.Attachment = describe(file, size)
	u.Digest = conversation.DigestOf(hash)
	return cmp.Or(file.Chmod(0o444), file.Sync())
}

// Commit adds the file to the store, and returns once it is on disk. If the store has it already, its lifetime starts again.
func (u *Upload) Commit() error {
	s, now := u.store, time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	blob := s.blob(u.Digest)
	s.expireAt(now.Add(live.UploadLifetime))
	if _, err := s.Describe(u.Digest); err == nil {
		return cmp.Or(os.Chtimes(blob+descriptionSuffix, now, now), os.Chtimes(blob, now, now))
	}
	if err := writeDescription(blob+descriptionSuffix, u.Attachment); err != nil {
		return markFull(err)
	}
	if err := os.Rename(u.partial, blob); err != nil {
		return markFull(err)
	}
	delete(s.arriving, filepath.Base(u.partial))
	u.partial = ""
	return syncFolder(s.Dir)
}

// Discard removes what was not committed.
func (u *Upload) Discard() {
	if u.partial == "" {
		return
	}
	s := u.store
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.remove(u.partial) // Collect tries again
	delete(s.arriving, filepath.Base(u.partial))
	u.partial = ""
}

func writeDescription(path string, described conversation.Attachment) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	return cmp.Or(json.NewEncoder(file).Encode(described), file.Sync(), file.Close())
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
