package attachment

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// ErrFull means that there is no room for a file.
var ErrFull = errors.New("the session's volume has no room for the file")

var errVolumeFull = fmt.Errorf("%w: delete files of the workspace, or raise spec.storage.size", ErrFull)

func markFull(err error) error {
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return errVolumeFull
	}
	return err
}

// meteredFile refuses a write that the store has no room for.
type meteredFile struct {
	store *Store
	file  *os.File
}

func (m *meteredFile) Write(data []byte) (int, error) {
	if err := m.store.take(int64(len(data))); err != nil {
		return 0, err
	}
	return m.file.Write(data)
}

func (s *Store) take(size int64) error {
	var volume unix.Statfs_t
	if err := unix.Statfs(s.Dir, &volume); err != nil {
		return err
	}
	if int64(volume.Bavail)*volume.Bsize-size < s.Headroom {
		return errVolumeFull
	}
	return s.Charge(size)
}

// Charge counts bytes against MaxBytes, or with a negative size gives them back. A copy into the workspace shares that limit.
func (s *Store) Charge(size int64) error {
	if s.MaxBytes == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.measure(); err != nil {
		return err
	}
	if size > 0 && s.used+size > s.MaxBytes {
		return fmt.Errorf("%w: the uploads to an Ephemeral session may together take half of spec.storage.size, which is %d bytes",
			ErrFull, s.MaxBytes)
	}
	s.used += size
	return nil
}

func (s *Store) measure() error {
	if s.measured {
		return nil
	}
	entries, err := os.ReadDir(s.Dir)
	s.used, s.measured = 0, err == nil
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			s.used += countedSize(info)
		}
	}
	return err
}

// remove deletes a file of the store's folder. The caller holds the lock.
func (s *Store) remove(path string) error {
	info, err := os.Lstat(path)
	if err == nil {
		err = os.Remove(path)
	}
	if err == nil {
		s.used -= countedSize(info)
	}
	return err
}

// countedSize is a file's part of MaxBytes.
func countedSize(info os.FileInfo) int64 {
	if info.IsDir() || strings.HasSuffix(info.Name(), descriptionSuffix) {
		return 0
	}
	return info.Size()
}
