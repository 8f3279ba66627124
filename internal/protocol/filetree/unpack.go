package filetree

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"parley.dev/parley/internal/protocol/snapshot"
)

// Clear removes all that is in the trees.
func Clear(trees ...Tree) error {
	buffer := make([]byte, bufferBytes)
	for _, tree := range trees {
		if err := outside.empty(tree.root(), buffer); err != nil {
			return fmt.Errorf("emptying %s: %w", tree.Name, err)
		}
	}
	return nil
}

// Sync waits until all that was written to the trees is on the disk. They are on one volume.
func Sync(trees ...Tree) error {
	root, err := outside.enter(trees[0].root())
	if err == nil {
		defer root.fd.close()
		err = retry(func() error { return unix.Syncfs(int(root.fd)) })
	}
	return Explain(trees[0].Name, err)
}

// Explain turns an error of making an entry into a snapshot.Refusal, if trying again would not mend it.
func Explain(name string, err error) error {
	if err == nil || snapshot.AsRefusal(err) != nil {
		return err
	}
	switch number, _ := errors.AsType[unix.Errno](err); number {
	case unix.ENOSPC, unix.EDQUOT:
		return &snapshot.Refusal{Cause: snapshot.VolumeFull, Detail: "the volume has no room for " + quote(name)}
	case unix.ENOTSUP, unix.EPERM, unix.EINVAL, unix.EILSEQ, unix.ENAMETOOLONG, unix.EMLINK, unix.EXDEV, unix.EFBIG, unix.E2BIG, unix.ERANGE:
		return notCopyable(name, err)
	}
	return fmt.Errorf("making %s: %w", quote(name), err)
}

// Unpack reads a section into trees that Clear has emptied. It takes any failure to read for damage, so a caller whose stream
// can be cut must look at that first.
func Unpack(in *tar.Reader, trees ...Tree) error {
	u := &unpacker{in: &section{tar: in}, trees: map[string]Tree{}, buffer: make([]byte, bufferBytes)}
	for _, tree := range trees {
		u.in.roots, u.trees[tree.Name] = append(u.in.roots, tree.Name), tree
	}
	defer func() {
		for _, left := range u.open {
			left.fd.close()
		}
	}()
	for {
		e, err := u.in.next()
		if errors.Is(err, io.EOF) {
			return u.leave(0)
		}
		if err == nil {
			err = u.leave(e.depth)
		}
		if err != nil {
			return err
		}
		if err := u.create(e); err != nil {
			return Explain(e.Name, err)
		}
	}
}

type unpacker struct {
	in     *section
	trees  map[string]Tree
	buffer []byte
	// open has the folders from the root down. Each gets its attributes when it is left, so that none passes them on.
	open []filling
	// tree is the one that is being filled, and inherits says that its root has a default ACL.
	tree     Tree
	inherits bool
}

type filling struct {
	folder
	entry entry
}

func (u *unpacker) create(e entry) error {
	if e.depth == 0 {
		return u.root(e)
	}
	if e.depth == 1 {
		e.base = cmp.Or(u.tree.Renamed[e.base], e.base)
	}
	var err error
	in := u.open[e.depth-1].folder
	switch e.Typeflag {
	case tar.TypeDir:
		return u.folder(in, e)
	case tar.TypeLink:
		return u.link(in, e)
	case tar.TypeSymlink:
		err = retry(func() error { return unix.Symlinkat(e.Linkname, int(in.fd), e.base) })
	case tar.TypeFifo:
		err = u.special(in, e, unix.S_IFIFO)
	case typeSocket:
		err = u.special(in, e, unix.S_IFSOCK)
	default:
		err = u.file(in, e)
	}
	if err != nil {
		return err
	}
	return in.setTime(e)
}

func (u *unpacker) root(e entry) error {
	u.tree = u.trees[e.Name]
	e.base = u.tree.root()
	root, err := outside.enter(e.base)
	if err == nil {
		u.open, u.inherits = append(u.open, filling{root, e}), root.fd.xattrs().passesOnACL()
	}
	return err
}

// disinherit takes from a new entry the ACLs that it got from the root.
func (u *unpacker) disinherit(x xattrs, e entry) error {
	if e.depth > 1 || !u.inherits {
		return nil
	}
	return x.removeACLs()
}

func (u *unpacker) folder(in folder, e entry) error {
	if err := retry(func() error { return unix.Mkdirat(int(in.fd), e.base, unix.S_IRWXU) }); err != nil {
		return err
	}
	fd, err := in.open(e.base, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	u.open = append(u.open, filling{folder{fd, unix.S_IRWXU}, e})
	return u.disinherit(fd.xattrs(), e)
}

func (u *unpacker) special(in folder, e entry, kind uint32) error {
	if err := retry(func() error { return unix.Mknodat(int(in.fd), e.base, kind|0o600, 0) }); err != nil {
		return err
	}
	x := in.xattrsOf(e.base)
	return cmp.Or(u.disinherit(x, e), x.write(e.PAXRecords, ""), in.chmod(e.base, e.mode()))
}

// link finds its target through folders that may already have their modes.
func (u *unpacker) link(in folder, e entry) error {
	steps := strings.Split(e.Linkname, "/")
	tree, known := u.trees[steps[0]]
	if !known || len(steps) < 2 || slices.ContainsFunc(steps, func(step string) bool { return !isElement(step) }) {
		return damaged("%s is a hard link that leads out of the volume", quote(e.Name))
	}
	steps[1] = cmp.Or(tree.Renamed[steps[1]], steps[1])
	from, err := outside.enter(tree.root())
	for steps = steps[1:]; err == nil && len(steps) > 1; steps = steps[1:] {
		outer := from
		from, err = outer.enter(steps[0])
		outer.fd.close()
	}
	if err == nil {
		defer from.fd.close()
		err = from.access(steps[0], 0, 0, func() error { return unix.Linkat(int(from.fd), steps[0], int(in.fd), e.base, 0) })
	}
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return damaged("%s is a hard link to nothing", quote(e.Name))
	}
	return err
}

// leave finishes the folders that are at a depth or below it.
func (u *unpacker) leave(depth int) error {
	for len(u.open) > depth {
		last := u.open[len(u.open)-1]
		u.open = u.open[:len(u.open)-1]
		err := u.finish(last)
		last.fd.close()
		if err != nil {
			return Explain(last.entry.Name, err)
		}
	}
	return nil
}

func (u *unpacker) finish(f filling) error {
	e, in := f.entry, outside
	if e.depth > 0 {
		in = u.open[e.depth-1].folder
	} else if stat, err := outside.lstat(e.base); err != nil {
		return err
	} else if e.PAXRecords[recordForeign] != "" || !ownersBelow(&stat).hasUser(&stat) {
		// Only its owner can set anything else.
		return f.fd.xattrs().write(e.PAXRecords, userXattrs)
	}
	return cmp.Or(in.setTime(e), f.fd.xattrs().write(e.PAXRecords, ""), f.fd.chmod(e.mode()))
}

func (f folder) setTime(e entry) error {
	at, err := unix.TimeToTimespec(e.ModTime)
	if err != nil {
		return err
	}
	times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, at}
	return retry(func() error { return unix.UtimesNanoAt(int(f.fd), e.base, times, unix.AT_SYMLINK_NOFOLLOW) })
}
