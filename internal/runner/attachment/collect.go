package attachment

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/conversation"
)

// Use says who names a digest.
type Use int

// The values of Use.
const (
	// Unused is for a file that nothing names. It is removed after live.UploadLifetime.
	Unused Use = iota
	// Pending is for one that only a turn of the spec names. That turn may yet be withdrawn.
	Pending
	// Recorded is for one that the journal names. It is kept for good.
	Recorded
)

// Expiry returns when Collect should run next, or the zero time if nothing can expire.
func (s *Store) Expiry() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.expiry
}

// Collect removes the unused files whose lifetime is over, and the partial files that no upload is writing.
func (s *Store) Collect(now time.Time, uses map[string]Use) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expiry = time.Time{}
	entries, err := os.ReadDir(s.Dir)
	for _, entry := range entries {
		err = errors.Join(err, s.collect(entry, now, uses))
	}
	if err != nil {
		s.expireAt(now.Add(live.UploadLifetime))
	}
	return err
}

func (s *Store) collect(entry fs.DirEntry, now time.Time, uses map[string]Use) error {
	name, path := entry.Name(), filepath.Join(s.Dir, entry.Name())
	if strings.HasPrefix(name, partialPrefix) && !s.arriving[name] {
		return s.remove(path)
	}
	digest := conversation.DigestPrefix + strings.TrimSuffix(strings.TrimPrefix(name, "."), descriptionSuffix)
	if !conversation.ValidDigest(digest) || uses[digest] == Recorded {
		return nil
	}
	if uses[digest] == Pending {
		s.expireAt(now.Add(live.UploadLifetime))
		return nil
	}
	// The bytes decide for their description too, so that the two go together. They come first in the folder.
	info, err := os.Stat(s.blob(digest))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err == nil && now.Sub(info.ModTime()) < live.UploadLifetime {
		s.expireAt(info.ModTime().Add(live.UploadLifetime))
		return nil
	}
	return errors.Join(os.RemoveAll(s.linkFolder(digest)), s.remove(path))
}

func (s *Store) expireAt(at time.Time) {
	if s.expiry.IsZero() || at.Before(s.expiry) {
		s.expiry = at
	}
}
