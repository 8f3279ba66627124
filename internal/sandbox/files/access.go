package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"parley.dev/parley/internal/protocol/filetree"
	"parley.dev/parley/internal/sandbox/rooted"
)

// The owner's permission bits.
const (
	ownerRead   fs.FileMode = 0o400
	ownerSearch fs.FileMode = 0o100
	ownerAll    fs.FileMode = 0o700
)

// source reads below a root, even where the sandbox's user has taken away its own permission. Except in
// resolve, a name must not pass through a link.
type source struct{ root *os.Root }

// withAccess runs an operation on a name. If it is denied, it runs once more while the owner may search
// the folders above the name and has the bits in need on the name itself. The modes are then put back.
func (s source) withAccess(name string, need fs.FileMode, operation func() error) error {
	// No request may see, or restore, a mode that another has changed for a moment.
	defer filetree.HoldModes()()
	if err := operation(); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	for end := range len(name) {
		if name[end] == '/' {
			// An os.Root opens each folder on its way, so it needs to read them too.
			defer s.grant(name[:end], ownerRead|ownerSearch)()
		}
	}
	defer s.grant(name, need)()
	return operation()
}

// grant adds bits to a mode, and returns what takes them away again. If it fails, so does the operation.
func (s source) grant(name string, need fs.FileMode) (revoke func()) {
	before, err := s.root.Lstat(name)
	if err != nil || before.Mode()&need == need || s.root.Chmod(name, before.Mode()|need) != nil {
		return func() {}
	}
	return func() {
		// A command may have replaced the file or set its mode meanwhile.
		if now, err := s.root.Lstat(name); err == nil && os.SameFile(before, now) && now.Mode().Perm() == before.Mode().Perm()|need {
			_ = s.root.Chmod(name, before.Mode()) // the same call has just worked
		}
	}
}

func (s source) lstat(name string) (info fs.FileInfo, err error) {
	err = s.withAccess(name, 0, func() (err error) {
		info, err = s.root.Lstat(name)
		return err
	})
	return info, err
}

func (s source) readlink(name string) (target string, err error) {
	err = s.withAccess(name, 0, func() (err error) {
		target, err = s.root.Readlink(name)
		return err
	})
	return target, err
}

// open returns a regular file and its size. It does not wait for a writer if a FIFO has taken the file's place.
func (s source) open(name string) (file *os.File, size int64, err error) {
	err = s.withAccess(name, ownerRead, func() (err error) {
		file, err = s.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is no longer a file", name)
	}
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

// entries returns up to limit entries of a folder, or all if limit is 0, in order of name.
func (s source) entries(name string, limit int) (infos []fs.FileInfo, err error) {
	err = s.withAccess(name, ownerRead|ownerSearch, func() error {
		folder, err := s.root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		defer folder.Close()
		infos, err = folder.Readdir(limit)
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return infos, err
}

// resolve follows the links in a path. Unlike an os.Root, it follows an absolute one that points into the root.
func (s source) resolve(asked string) (string, error) {
	return rooted.Resolve(s.root, s.readlink, asked)
}
