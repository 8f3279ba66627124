package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/sandbox/rooted"
)

// pageBytes leaves room in a result for the notes that follow a page.
const pageBytes = sandbox.MaxOutputBytes - 512

func (c *call) resolve(name string) (string, error) {
	return rooted.Resolve(c.root, c.root.Readlink, name)
}

// locateFile resolves the path that a call works on, and remembers it.
func (c *call) locateFile(given string) (name string, err error) {
	c.subject, err = c.resolve(given)
	return c.subject, err
}

// nearestAgentsFile returns the AGENTS.md that is closest above what the call worked on, unless that is the workspace's own.
func (c *call) nearestAgentsFile() string {
	for folder := path.Clean(c.subject); folder != "." && !c.inAttachments; folder = path.Dir(folder) {
		name := path.Join(folder, sandbox.AgentsFile)
		if info, err := c.root.Lstat(name); err == nil && !info.IsDir() {
			return name
		}
	}
	return ""
}

// open opens a regular file. It does not block on a pipe.
func (c *call) open(name string) (*os.File, fs.FileInfo, error) {
	file, err := c.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = fmt.Errorf("%s is a folder, not a file", name)
	case !info.Mode().IsRegular():
		err = fmt.Errorf("%s is not a regular file", name)
	default:
		return file, info, nil
	}
	return nil, nil, errors.Join(err, file.Close())
}

// readFile returns a page of whole lines, and says where the next begins.
func (c *call) readFile(ctx context.Context, in sandbox.ReadFile) error {
	name, err := c.locateFile(in.Path)
	if err != nil {
		return err
	}
	if in.Offset < 0 || in.Limit < 0 {
		return errors.New("offset and limit cannot be negative")
	}
	file, info, err := c.open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if isMedia(file) {
		return c.sendMedia(ctx, name, file, info.Size())
	}
	lines := newLineReader()
	lines.reset(file)
	if lines.binary {
		return binaryFile(name)
	}
	first, room, last := max(in.Offset, 1), pageBytes, 0
	var note string
	err = lines.each(ctx, pageBytes+2*utf8.UTFMax, func(number int, raw []byte) bool {
		last = number
		if number < first {
			return true
		}
		line := clip.Head(string(raw), pageBytes+utf8.UTFMax)
		shown := escaped(line)
		switch {
		case number > first && (len(shown) > room || number-first == in.Limit):
			c.out.printf("[The file goes on: read from offset %d.]", number)
			return false
		case len(shown) > room:
			c.out.printf("%s\n[Line %d is cut at %d bytes.]\n", clip.Head(shown, pageBytes), number, pageBytes)
			room = 0
		default:
			c.out.printf("%s", shown)
			room -= len(shown)
		}
		if shown != line {
			note = `The file is not UTF-8 text. Each byte that is not is shown as \xNN, and edits can add only ASCII.`
		} else if lines.utf16 && strings.Contains(line, "\uFFFD") {
			note = "The file is UTF-16. Anything in it that is not valid is shown as \uFFFD."
		}
		return true
	})
	if err != nil {
		return rooted.About(name, err)
	}
	if first > max(last, 1) {
		return fmt.Errorf("%s has only %d lines", name, last)
	}
	if note != "" {
		c.out.note(note)
	}
	return nil
}

// entries returns those of a folder, in order of name.
func (c *call) entries(name string) ([]fs.DirEntry, error) {
	folder, err := c.root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	entries, err := folder.ReadDir(-1)
	if err != nil {
		return nil, rooted.About(name, err)
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return c.withoutStoreFiles(name, entries), nil
}

// follow returns where an entry leads, and the type of what is there.
func (c *call) follow(name string, mode fs.FileMode) (string, fs.FileMode, error) {
	if mode&fs.ModeSymlink == 0 {
		return name, mode, nil
	}
	target, err := c.resolve(name)
	if err != nil {
		return "", mode, err
	}
	info, err := c.root.Stat(target)
	if err != nil {
		return "", mode, err
	}
	return target, info.Mode(), nil
}

func (c *call) listDir(_ context.Context, in sandbox.ListDir) error {
	name, err := c.locateFile(in.Path)
	if err != nil {
		return err
	}
	entries, err := c.entries(name)
	if err != nil {
		return err
	}
	if len(entries) == 0 {
		c.out.printf("The folder is empty.")
	}
	room, anyEscaped := pageBytes, false
	for i, entry := range entries {
		shown := escapedName(entry.Name())
		anyEscaped = anyEscaped || shown != entry.Name()
		if _, mode, _ := c.follow(path.Join(name, entry.Name()), entry.Type()); mode.IsDir() {
			shown += "/"
		}
		room -= len(shown) + 1
		if room < 0 {
			c.out.printf("[Stopped at %d of %d entries: use glob_search for the rest.]\n", i, len(entries))
			break
		}
		c.out.printf("%s\n", shown)
	}
	if anyEscaped {
		c.out.note(escapedNames)
	}
	return nil
}
