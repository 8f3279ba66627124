package filetree

import (
	"archive/tar"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Pack writes a section, and flushes it. What it cannot copy is a snapshot.Refusal, after which the tar can still be closed.
func Pack(out *tar.Writer, trees ...Tree) error {
	p := &packer{out: out, buffer: make([]byte, bufferBytes), links: map[inode]*linked{}}
	for _, tree := range trees {
		root, err := outside.lstat(tree.root())
		if err != nil {
			return notCopyable(tree.Name, err)
		}
		p.tree, p.owners = tree, ownersBelow(&root)
		if err := p.entry(outside, tree.root(), tree.Name, 0); err != nil {
			return err
		}
	}
	end := &tar.Header{Typeflag: typeEnd, Name: endName, PAXRecords: map[string]string{recordCount: p.count.String()}}
	if err := out.WriteHeader(end); err != nil {
		return err
	}
	return out.Flush()
}

// owners says whose files can be made again. Owners are not stored: a file gets them from the process and from the volume.
type owners struct{ user, group, volumeUser, volumeGroup uint32 }

// ownersBelow allows for a volume that passes on its group, and for one that gives every file the same user, as an NFS export may.
func ownersBelow(root *unix.Stat_t) owners {
	return owners{uint32(os.Geteuid()), uint32(os.Getegid()), root.Uid, root.Gid} //nolint:gosec // an id has 32 bits
}

func (o owners) hasUser(stat *unix.Stat_t) bool {
	return stat.Uid == o.user || stat.Uid == o.volumeUser && stat.Uid != 0
}

func (o owners) check(stat *unix.Stat_t) error {
	if !o.hasUser(stat) || stat.Gid != o.group && stat.Gid != o.volumeGroup {
		return fmt.Errorf("it belongs to %d:%d, and could be made again only for %d:%d", stat.Uid, stat.Gid, o.user, o.group)
	}
	return nil
}

type inode struct{ device, number uint64 }

// linked is a file whose other names are still to come.
type linked struct {
	first string
	left  uint64
}

type packer struct {
	out       *tar.Writer
	buffer    []byte
	tree      Tree
	owners    owners
	count     count
	links     map[inode]*linked
	linkBytes int
}

// entry writes what is called base in a folder, and name in the tar.
func (p *packer) entry(in folder, base, name string, depth int) error {
	stat, err := in.lstat(base)
	if err == nil && depth > 0 {
		err = p.admit(&stat, name, depth)
	}
	if err != nil {
		return notCopyable(name, err)
	}
	header := &tar.Header{Name: name, Mode: int64(stat.Mode & modeBits), ModTime: time.Unix(stat.Mtim.Unix()), Format: tar.FormatPAX}
	switch kind := stat.Mode & unix.S_IFMT; {
	case kind == unix.S_IFDIR:
		return p.folder(in, base, &stat, header, depth)
	case p.isLink(&stat, header):
		header.Typeflag = tar.TypeLink
	case kind == unix.S_IFREG:
		return p.file(in, base, &stat, header)
	case kind == unix.S_IFLNK:
		header.Typeflag = tar.TypeSymlink
		err = in.access(base, 0, 0, func() error {
			n, err := unix.Readlinkat(int(in.fd), base, p.buffer)
			header.Linkname = string(p.buffer[:max(n, 0)])
			return err
		})
	case kind == unix.S_IFIFO, kind == unix.S_IFSOCK:
		header.Typeflag = map[uint32]byte{unix.S_IFIFO: tar.TypeFifo, unix.S_IFSOCK: typeSocket}[kind]
		err = in.access(base, 0, 0, func() (err error) {
			header.PAXRecords, err = in.xattrsOf(base).read(p.buffer)
			return err
		})
	default:
		err = errors.New("it is a device")
	}
	if err != nil {
		return notCopyable(name, err)
	}
	return p.write(header)
}

func (p *packer) admit(stat *unix.Stat_t, name string, depth int) error {
	switch {
	case p.count.entries >= maxEntries:
		return fmt.Errorf("the volume has more than %d files and folders", maxEntries)
	case depth > maxDepth:
		return fmt.Errorf("it is more than %d folders deep", maxDepth)
	case len(name) > maxPathBytes:
		return fmt.Errorf("its path has more than %d KiB", maxPathBytes>>10)
	case p.linkBytes > maxLinkBytes:
		return fmt.Errorf("the paths of the files with hard links have more than %d MiB", maxLinkBytes>>20)
	}
	return p.owners.check(stat)
}

// isLink reports whether a file has been written under another name, which it then puts in the header.
func (p *packer) isLink(stat *unix.Stat_t, header *tar.Header) bool {
	if stat.Nlink < 2 {
		return false
	}
	id := inode{stat.Dev, stat.Ino}
	file := p.links[id]
	if file == nil {
		p.links[id] = &linked{header.Name, uint64(stat.Nlink) - 1} //nolint:unconvert // it has 32 bits on arm64
		p.linkBytes += len(header.Name)
		return false
	}
	if file.left--; file.left == 0 {
		delete(p.links, id)
		p.linkBytes -= len(file.first)
	}
	header.Linkname = file.first
	return true
}

func (p *packer) write(header *tar.Header) error {
	p.count.add(header.Size)
	return p.out.WriteHeader(header)
}

// open also reads the extended attributes, which takes the same permission.
func (p *packer) open(in folder, base string, stat *unix.Stat_t, header *tar.Header) (fd descriptor, err error) {
	err = in.access(base, stat.Mode, unix.S_IRUSR, func() (err error) {
		if fd, err = in.open(base, unix.O_RDONLY|unix.O_NONBLOCK); err != nil {
			return err
		}
		if header.PAXRecords, err = fd.xattrs().read(p.buffer); err != nil {
			fd.close()
		}
		return err
	})
	if err != nil {
		return fd, notCopyable(header.Name, err)
	}
	return fd, nil
}

func (p *packer) folder(in folder, base string, stat *unix.Stat_t, header *tar.Header, depth int) error {
	fd, err := p.open(in, base, stat, header)
	if err != nil {
		return err
	}
	defer fd.close()
	inner := folder{fd, stat.Mode}
	names, err := inner.names(p.buffer)
	if err != nil {
		return notCopyable(header.Name, err)
	}
	header.Typeflag = tar.TypeDir
	if !p.owners.hasUser(stat) {
		if header.PAXRecords == nil {
			header.PAXRecords = map[string]string{}
		}
		header.PAXRecords[recordForeign] = "true"
	}
	if err := p.write(header); err != nil {
		return err
	}
	for _, name := range names {
		if depth == 0 && p.tree.LeaveOut != nil && p.tree.LeaveOut(name) {
			continue
		}
		if err := p.entry(inner, name, header.Name+"/"+name, depth+1); err != nil {
			return err
		}
	}
	return nil
}
