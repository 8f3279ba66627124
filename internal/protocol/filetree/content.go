package filetree

import (
	"archive/tar"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

const (
	numberBytes = 8
	// statBlockBytes is the unit of Stat_t.Blocks.
	statBlockBytes = 512
	// writebackBytes is how much of a file is written before the disk is told to start on it, so that little is left for Sync.
	writebackBytes = 4 << 20
)

// extent is a part of a file that is no hole.
type extent struct{ Offset, Length int64 }

// extentsOf returns one extent on a file system that does not tell of holes.
func extentsOf(file descriptor, size int64) (extents []extent, err error) {
	for end := int64(0); end < size; {
		start, err := unix.Seek(int(file), end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			break
		}
		if err == nil {
			end, err = unix.Seek(int(file), start, unix.SEEK_HOLE)
		}
		if err != nil {
			return nil, err
		}
		extents = append(extents, extent{start, end - start})
	}
	return extents, nil
}

func (p *packer) file(in folder, base string, stat *unix.Stat_t, header *tar.Header) error {
	file, err := p.open(in, base, stat, header)
	if err != nil {
		return err
	}
	defer file.close()
	extents := []extent{{0, stat.Size}}
	header.Typeflag, header.Size = tar.TypeReg, stat.Size
	if stat.Blocks*statBlockBytes < stat.Size {
		if extents, err = extentsOf(file, stat.Size); err != nil {
			return notCopyable(header.Name, err)
		}
		header.Typeflag, header.Size = typeSparse, numberBytes
		for _, e := range extents {
			header.Size += 2*numberBytes + e.Length
		}
	}
	if err := p.write(header); err != nil {
		return err
	}
	return p.content(file, header, stat.Size, extents)
}

// content gives the entry the size that it has declared, even if the file fails.
func (p *packer) content(file descriptor, header *tar.Header, size int64, extents []extent) error {
	numbers := func(values ...int64) error {
		if header.Typeflag != typeSparse {
			return nil
		}
		return binary.Write(p.out, binary.BigEndian, values)
	}
	if err := numbers(size); err != nil {
		return err
	}
	var unread error
	for _, e := range extents {
		if err := numbers(e.Offset, e.Length); err != nil {
			return err
		}
		for done := int64(0); done < e.Length; done += bufferBytes {
			block := p.buffer[:min(bufferBytes, e.Length-done)]
			if unread == nil {
				unread = file.readAt(block, e.Offset+done)
			}
			if _, err := p.out.Write(block); err != nil {
				return err
			}
		}
	}
	if unread != nil {
		return notCopyable(header.Name, unread)
	}
	return nil
}

func (u *unpacker) fill(file descriptor, header *tar.Header) error {
	if header.Typeflag == tar.TypeReg {
		return u.copyTo(file, extent{0, header.Size}, false)
	}
	var size int64
	if err := binary.Read(u.in.tar, binary.BigEndian, &size); err != nil || size < 0 {
		return damaged("%s has no size", quote(header.Name))
	}
	for end := int64(0); ; {
		var e extent
		err := binary.Read(u.in.tar, binary.BigEndian, &e)
		if errors.Is(err, io.EOF) {
			return retry(func() error { return unix.Ftruncate(int(file), size) })
		}
		if err != nil || e.Offset < end || e.Length < 0 || e.Length > size-e.Offset {
			return damaged("%s has a bad extent", quote(header.Name))
		}
		if err := u.copyTo(file, e, true); err != nil {
			return err
		}
		end = e.Offset + e.Length
	}
}

// copyTo leaves out the zeros of a sparse file, which may have come from a file system that does not tell of holes.
func (u *unpacker) copyTo(file descriptor, e extent, sparse bool) error {
	for done := int64(0); done < e.Length; {
		block := u.buffer[:min(bufferBytes, e.Length-done)]
		if _, err := io.ReadFull(u.in.tar, block); err != nil {
			return damaged("a file's content cannot be read: %v", err)
		}
		if !sparse || bytes.Count(block, []byte{0}) < len(block) {
			if err := file.writeAt(block, e.Offset+done); err != nil {
				return err
			}
		}
		if done += int64(len(block)); done%writebackBytes == 0 {
			_ = unix.SyncFileRange(int(file), e.Offset+done-writebackBytes, writebackBytes, unix.SYNC_FILE_RANGE_WRITE) // it is a hint
		}
	}
	return nil
}

func (u *unpacker) file(in folder, e entry) error {
	file, err := in.open(e.base, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return err
	}
	if err = u.fill(file, e.Header); err == nil {
		err = cmp.Or(u.disinherit(file.xattrs(), e), file.xattrs().write(e.PAXRecords, ""), file.chmod(e.mode()))
	}
	return cmp.Or(err, unix.Close(int(file)))
}
