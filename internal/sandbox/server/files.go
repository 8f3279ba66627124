package server

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/sandbox"
)

const (
	maxEditBytes = 16 << 20
	// sniffBytes is how much of a file is searched for a zero byte, which marks it as binary.
	sniffBytes = 8000
)

// relative turns a path that a model gave into one below the workspace. os.Root then keeps symbolic
// links from leading out.
func (c *call) relative(name string) (string, error) {
	clean := path.Clean(name)
	for _, prefix := range []string{c.workspace, "/workspace"} {
		if rest, ok := strings.CutPrefix(clean+"/", prefix+"/"); ok {
			return path.Clean(rest), nil
		}
	}
	if !fs.ValidPath(clean) {
		return "", fmt.Errorf("%s is outside /workspace, and the file tools reach nothing else", name)
	}
	return clean, nil
}

// open opens a regular file. It does not block on a pipe.
func (c *call) open(name string) (*os.File, error) {
	file, err := c.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = notRegular(name, info)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func notRegular(name string, info fs.FileInfo) error {
	if info.IsDir() {
		return fmt.Errorf("%s is a folder, not a file", name)
	}
	return fmt.Errorf("%s is not a regular file", name)
}

func isBinary(reader *bufio.Reader) bool {
	start, _ := reader.Peek(sniffBytes) // a short file gives what it has
	return bytes.IndexByte(start, 0) >= 0
}

// eachLine visits the lines of a text, with their endings. It passes on at most limit bytes of each.
func eachLine(ctx context.Context, reader *bufio.Reader, limit int, visit func(number int, line []byte) bool) error {
	var line []byte
	for number := 1; ctx.Err() == nil; {
		piece, err := reader.ReadSlice('\n')
		line = append(line, piece[:min(len(piece), limit-len(line))]...)
		switch last := errors.Is(err, io.EOF); {
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case err != nil && !last:
			return err
		case len(line) == 0 || !visit(number, line) || last:
			return nil
		}
		number, line = number+1, line[:0]
	}
	return ctx.Err()
}

// readFile returns a page of whole lines, and says where the next begins.
func (c *call) readFile(ctx context.Context, in sandbox.ReadFile) error {
	name, err := c.relative(in.Path)
	if err != nil {
		return err
	}
	if in.Offset < 0 || in.Limit < 0 {
		return errors.New("offset and limit cannot be negative")
	}
	file, err := c.open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	reader := bufio.NewReaderSize(file, 64<<10)
	if isBinary(reader) {
		return fmt.Errorf("%s is a binary file", name)
	}
	const page = sandbox.MaxOutputBytes - 256
	first, room, last := max(in.Offset, 1), page, 0
	err = eachLine(ctx, reader, page+1, func(number int, line []byte) bool {
		switch last = number; {
		case number < first:
		case number > first && (len(line) > room || number-first == in.Limit):
			c.out.printf("[The file goes on: read from offset %d.]", number)
			return false
		case len(line) > room:
			c.out.printf("%s\n[Line %d is cut at %d bytes.]\n", clip.Head(string(line), page), number, page)
			room = 0
		default:
			c.out.printf("%s", line)
			room -= len(line)
		}
		return true
	})
	if err == nil && first > max(last, 1) {
		return fmt.Errorf("%s has only %d lines", name, last)
	}
	return err
}

func (c *call) writeFile(_ context.Context, in sandbox.WriteFile) error {
	name, err := c.relative(in.Path)
	if err != nil {
		return err
	}
	if strings.HasSuffix(in.Path, "/") {
		return fmt.Errorf("%s is a folder, not a file", in.Path)
	}
	if err := c.root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	if err := c.replace(name, in.Content); err != nil {
		return err
	}
	c.out.printf("Wrote %d bytes to %s.", len(in.Content), name)
	return nil
}

func (c *call) editFile(_ context.Context, in sandbox.EditFile) error {
	name, err := c.relative(in.Path)
	if err != nil {
		return err
	}
	if in.OldText == "" {
		return errors.New("old_text is empty; use write_file to create or replace a whole file")
	}
	file, err := c.open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxEditBytes+1))
	if err != nil {
		return err
	}
	text, old, replacement := string(data), in.OldText, in.NewText
	// Models write \n whatever the file has.
	if lines := strings.Count(text, "\n"); lines > 0 && strings.Count(text, "\r\n") == lines {
		toCRLF := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
		old, replacement = toCRLF.Replace(old), toCRLF.Replace(replacement)
	}
	count := strings.Count(text, old)
	switch {
	case max(len(text), len(text)+count*(len(replacement)-len(old))) > maxEditBytes:
		return fmt.Errorf("edit_file takes and makes files of up to %d MiB; use bash for %s", maxEditBytes>>20, name)
	case count == 0:
		return fmt.Errorf("old_text does not occur in %s; read the file and copy the text exactly", name)
	case count > 1 && !in.ReplaceAll:
		return fmt.Errorf("old_text occurs %d times in %s; give more of its surroundings, or set replace_all", count, name)
	case !in.ReplaceAll && strings.Index(text, old) != strings.LastIndex(text, old):
		return fmt.Errorf("old_text occurs more than once in %s, overlapping itself; give more of its surroundings", name)
	}
	if err := c.replace(name, strings.ReplaceAll(text, old, replacement)); err != nil {
		return err
	}
	c.out.printf("Replaced %d occurrence(s) in %s.", count, name)
	return nil
}

// replace writes a file whole or not at all, so that a full volume or a crash loses no content. It
// keeps the file's mode, and writes through a symbolic link.
func (c *call) replace(name, content string) error {
	name, info, err := c.follow(name)
	if err != nil {
		return err
	}
	// The folder is left as it is spelled, because ".." after a link is for the kernel to resolve.
	dir, _ := path.Split(name)
	temporary := dir + ".parley-" + rand.Text()[:8]
	file, err := c.root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err == nil && info != nil {
		err = file.Chmod(info.Mode().Perm())
	}
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = c.root.Rename(temporary, name)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("writing %s: %w", name, err), c.root.Remove(temporary))
	}
	return nil
}

// follow resolves the links at the end of a path. The info is nil for a file that does not exist yet.
func (c *call) follow(name string) (string, fs.FileInfo, error) {
	for range 16 {
		info, err := c.root.Lstat(name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return name, nil, nil
		case err != nil:
			return "", nil, err
		case info.Mode().IsRegular():
			return name, info, nil
		case info.Mode()&fs.ModeSymlink == 0:
			return "", nil, notRegular(name, info)
		}
		target, err := c.root.Readlink(name)
		if err != nil {
			return "", nil, err
		}
		if path.IsAbs(target) {
			return "", nil, fmt.Errorf("%s is a link to the absolute path %s, which the file tools do not follow", name, target)
		}
		dir, _ := path.Split(name)
		name = dir + target
	}
	return "", nil, fmt.Errorf("%s: too many levels of symbolic links", name)
}
