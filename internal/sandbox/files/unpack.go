package files

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"parley.dev/parley/internal/protocol/filetree"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/sandbox/staging"
)

// holeBytes is the length of a run of zeros that is left as a hole, so that a sparse file stays small.
const holeBytes = 32 << 10

// destination says where the entries of a tar belong.
type destination struct {
	// place moves them there from the staging folder.
	place func(root *os.Root, folder string) error
	// pathOf returns where a folder then is, or "" to leave its attributes alone.
	pathOf func(name string) string
}

var intoWorkspace = destination{place: moveUp, pathOf: func(name string) string { return name }}

// attributes are what is set on an entry after it has been written.
type attributes struct {
	name     string
	mode     fs.FileMode
	modified time.Time
}

// unpack writes below a folder of its own, and puts the entries in place only when it is told to.
func unpack(s *sandbox.FileStream, root *os.Root, to destination) error {
	folder := staging.NewName()
	if err := cmp.Or(removeEach(root, staging.IsAbandoned), root.Mkdir(folder, ownerAll)); err != nil {
		return err
	}
	folders, err := stage(s, root, folder)
	if err == nil {
		err = to.place(root, folder)
	}
	if err := cmp.Or(err, removeAll(root, folder)); err != nil {
		return err
	}
	// A folder gets its mode last, and the deepest first: a read-only one can be neither filled nor moved.
	slices.SortStableFunc(folders, func(a, b attributes) int { return strings.Compare(b.name, a.name) })
	for _, folder := range folders {
		name := to.pathOf(folder.name)
		if name == "" {
			continue
		}
		if err := finishFolder(root, name, folder); err != nil {
			return err
		}
	}
	return sandbox.Send(s, sandbox.FileReply{})
}

// stage writes the entries of the tar, and returns the attributes that its folders have yet to get.
func stage(s *sandbox.FileStream, root *os.Root, folder string) ([]attributes, error) {
	staged, err := root.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	defer staged.Close()
	if err := sandbox.Send(s, sandbox.FileReply{}); err != nil {
		return nil, err
	}
	u := &unpacker{root: staged, buffer: make([]byte, holeBytes)}
	for entries := tar.NewReader(s); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = u.create(header, entries)
		}
		if err != nil {
			return nil, err
		}
	}
	return u.folders, awaitCommit(s)
}

type unpacker struct {
	root    *os.Root
	buffer  []byte
	folders []attributes
}

func (u *unpacker) create(header *tar.Header, content io.Reader) error {
	if err := u.root.MkdirAll(path.Dir(header.Name), 0o755); err != nil {
		return err
	}
	entry := attributes{header.Name, header.FileInfo().Mode() & (fs.ModePerm | fs.ModeSticky), header.ModTime}
	switch {
	case header.Typeflag == tar.TypeDir:
		u.folders = append(u.folders, entry)
		return u.root.MkdirAll(entry.name, ownerAll)
	case header.Typeflag == tar.TypeSymlink:
		return cmp.Or(u.root.Symlink(header.Linkname, entry.name), setTime(u.root, entry.name, entry.modified))
	case header.Typeflag == tar.TypeLink:
		return u.root.Link(header.Linkname, entry.name)
	case header.Typeflag == sandbox.TypeAppend:
		return u.appendTo(entry, content)
	case u.isHardLink(header) && u.root.Link(header.Linkname, entry.name) == nil:
		return nil
	}
	file, err := u.root.OpenFile(entry.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return cmp.Or(u.fill(file, content, header.Size), file.Chmod(entry.mode), file.Close(), setTime(u.root, entry.name, entry.modified))
}

func (u *unpacker) appendTo(entry attributes, content io.Reader) error {
	// The last piece left the file with its final mode, which may not let its owner write.
	if err := u.root.Chmod(entry.name, 0o600); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := u.root.OpenFile(entry.name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return cmp.Or(err, file.Chmod(entry.mode), file.Close())
}

// isHardLink reports whether a file is a hard link to an earlier one, which did not change between their two reads.
func (u *unpacker) isHardLink(header *tar.Header) bool {
	if header.Linkname == "" {
		return false
	}
	target, err := u.root.Lstat(header.Linkname)
	return err == nil && target.Mode() == header.FileInfo().Mode() && target.Size() == header.Size && target.ModTime().Equal(header.ModTime)
}

func (u *unpacker) fill(file *os.File, content io.Reader, size int64) error {
	for at := int64(0); at < size; at += holeBytes {
		block := u.buffer[:min(holeBytes, size-at)]
		if _, err := io.ReadFull(content, block); err != nil {
			return err
		}
		if bytes.Count(block, []byte{0}) == len(block) {
			continue
		}
		if _, err := file.WriteAt(block, at); err != nil {
			return err
		}
	}
	return file.Truncate(size)
}

// finishFolder keeps the set-group-ID bit that a folder has inherited from the volume.
func finishFolder(root *os.Root, name string, folder attributes) error {
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	return cmp.Or(setTime(root, name, folder.modified), root.Chmod(name, folder.mode|info.Mode()&fs.ModeSetgid))
}

// setTime stands in for Chtimes, which follows a link and overflows after the year 2262.
func setTime(root *os.Root, name string, modified time.Time) error {
	folder, err := root.Open(path.Dir(name))
	if err != nil {
		return err
	}
	defer folder.Close()
	at, err := unix.TimeToTimespec(modified)
	if err == nil {
		err = unix.UtimesNanoAt(int(folder.Fd()), path.Base(name), []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW)
	}
	if err != nil {
		return &fs.PathError{Op: "utimensat", Path: name, Err: err}
	}
	return nil
}

// moveUp first removes what is there, which in a session with no turns is a fresh checkout or an earlier import.
func moveUp(root *os.Root, folder string) error {
	if err := removeEach(root, func(name string) bool { return !staging.IsOwn(name) }); err != nil {
		return err
	}
	entries, err := source{root}.entries(folder, 0)
	for _, entry := range entries {
		if err := root.Rename(path.Join(folder, entry.Name()), entry.Name()); err != nil {
			return err
		}
	}
	return err
}

// removeEach removes the entries at the top of a root whose names match.
func removeEach(root *os.Root, matches func(name string) bool) error {
	entries, err := source{root}.entries(".", 0)
	for _, entry := range entries {
		if matches(entry.Name()) {
			err = cmp.Or(err, removeAll(root, entry.Name()))
		}
	}
	return err
}

// removeAll is RemoveAll for a tree that may have folders which their owner cannot read or write.
func removeAll(root *os.Root, name string) error {
	parent, err := root.Open(path.Dir(name))
	if err != nil {
		return err
	}
	defer parent.Close()
	return filetree.RemoveAll(parent, path.Base(name))
}
