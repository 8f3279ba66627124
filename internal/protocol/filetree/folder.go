package filetree

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

var modesMu sync.Mutex

// HoldModes waits until no mode is changed for a moment, and lets no other goroutine change one until release is called.
// A program calls it before it exits, so that no such change lasts.
func HoldModes() (release func()) {
	modesMu.Lock()
	return modesMu.Unlock
}

// folder is an open folder, and its mode.
type folder struct {
	fd   descriptor
	mode uint32
}

// outside is the folder in which roots are looked up.
var outside = folder{unix.AT_FDCWD, unix.S_IRWXU}

// root is the tree's name in outside. Its last element may be a link.
func (t Tree) root() string { return t.Dir + "/" }

// access runs an operation on an entry. If that is denied, it runs once more while the owner may search the folder, and has the bits
// in need on the entry, whose mode is given. The operation must not wait for anything: a kill would leave the modes changed.
func (f folder) access(name string, mode, need uint32, operation func() error) (err error) {
	if err := retry(operation); !errors.Is(err, unix.EACCES) {
		return err
	}
	defer HoldModes()()
	if f.mode&unix.S_IXUSR == 0 {
		if err := f.fd.chmod(f.mode | unix.S_IXUSR); err != nil {
			return err
		}
		defer func() { err = cmp.Or(err, f.fd.chmod(f.mode)) }()
	}
	if mode&need != need {
		if err := f.chmod(name, mode|need); err != nil {
			return err
		}
		defer func() { err = cmp.Or(err, f.chmod(name, mode)) }()
	}
	return retry(operation)
}

func (f folder) chmod(name string, mode uint32) error {
	return retry(func() error { return unix.Fchmodat(int(f.fd), name, mode&modeBits, 0) })
}

func (f folder) lstat(name string) (stat unix.Stat_t, err error) {
	err = f.access(name, 0, 0, func() error { return unix.Fstatat(int(f.fd), name, &stat, unix.AT_SYMLINK_NOFOLLOW) })
	return stat, err
}

func (f folder) open(name string, flags int) (descriptor, error) {
	var fd int
	err := retry(func() (err error) {
		fd, err = unix.Openat(int(f.fd), name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
		return err
	})
	return descriptor(fd), err
}

// enter opens a folder, whatever its mode.
func (f folder) enter(name string) (inner folder, err error) {
	stat, err := f.lstat(name)
	if err != nil {
		return inner, err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return inner, unix.ENOTDIR
	}
	inner.mode = stat.Mode
	err = f.access(name, stat.Mode, unix.S_IRUSR, func() (err error) {
		inner.fd, err = f.open(name, unix.O_RDONLY|unix.O_DIRECTORY)
		return err
	})
	return inner, err
}

// names lists a folder once, in order.
func (f folder) names(buffer []byte) (names []string, err error) {
	for {
		var n int
		if err := retry(func() (err error) { n, err = unix.ReadDirent(int(f.fd), buffer); return err }); err != nil {
			return nil, err
		}
		if n == 0 {
			slices.Sort(names)
			return names, nil
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
}

// RemoveAll removes an entry of a folder, even one with folders that their owner can neither read nor write.
func RemoveAll(parent *os.File, name string) error {
	if err := (folder{descriptor(parent.Fd()), unix.S_IRWXU}).remove(name, make([]byte, 8<<10)); err != nil {
		return &fs.PathError{Op: "remove", Path: name, Err: err}
	}
	return nil
}

func (f folder) remove(name string, buffer []byte) error {
	err := retry(func() error { return unix.Unlinkat(int(f.fd), name, 0) })
	if errors.Is(err, unix.EISDIR) {
		// An empty folder can be removed even if it cannot be read.
		removeFolder := func() error { return unix.Unlinkat(int(f.fd), name, unix.AT_REMOVEDIR) }
		if err = retry(removeFolder); err != nil {
			err = cmp.Or(f.empty(name, buffer), retry(removeFolder))
		}
	}
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	return err
}

// empty leaves a folder with no entries, and open to its owner.
func (f folder) empty(name string, buffer []byte) error {
	inner, err := f.enter(name)
	if err != nil {
		return err
	}
	defer inner.fd.close()
	if inner.mode&unix.S_IRWXU != unix.S_IRWXU {
		inner.mode |= unix.S_IRWXU
		_ = inner.fd.chmod(inner.mode) // if that was needed, what follows fails
	}
	names, err := inner.names(buffer)
	for _, name := range names {
		err = cmp.Or(err, inner.remove(name, buffer))
	}
	return err
}

// descriptor is an open file. An os.File would cost several more system calls for each.
type descriptor int

// close is for a file that was not written.
func (d descriptor) close() { _ = unix.Close(int(d)) }

func (d descriptor) chmod(mode uint32) error {
	return retry(func() error { return unix.Fchmod(int(d), mode&modeBits) })
}

func (d descriptor) readAt(p []byte, offset int64) error {
	return d.whole(unix.Pread, p, offset)
}

func (d descriptor) writeAt(p []byte, offset int64) error {
	return d.whole(unix.Pwrite, p, offset)
}

func (d descriptor) whole(call func(int, []byte, int64) (int, error), p []byte, offset int64) error {
	for len(p) > 0 {
		switch n, err := call(int(d), p, offset); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return err
		case n == 0:
			return io.ErrUnexpectedEOF
		default:
			p, offset = p[n:], offset+int64(n)
		}
	}
	return nil
}

// retry is for network file systems, where the runtime's own signals interrupt calls.
func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
