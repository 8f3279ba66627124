package server

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/sandbox"
)

const (
	maxMatches = 1000
	// A line is searched up to maxSearchedLine bytes, and shown up to maxShownLine.
	maxSearchedLine = 1 << 20
	maxShownLine    = 400
)

func (c *call) listDir(_ context.Context, in sandbox.ListDir) error {
	name, err := c.relative(in.Path)
	if err != nil {
		return err
	}
	dir, err := c.root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	entries, err := dir.ReadDir(-1)
	if err != nil {
		return err
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	for _, entry := range entries {
		if entry.IsDir() {
			c.out.printf("%s/\n", entry.Name())
		} else {
			c.out.printf("%s\n", entry.Name())
		}
	}
	if len(entries) == 0 {
		c.out.printf("The folder is empty.")
	}
	return nil
}

// search walks the files below start, outside .git and without following links. visit is given each
// file's path from the workspace and from start, and reports its matches through found, which says
// whether more are wanted.
func (c *call) search(ctx context.Context, start string, visit func(name, below string, found func(string) bool) error) error {
	start, err := c.relative(start)
	if err != nil {
		return err
	}
	matches := 0
	found := func(match string) bool {
		if matches++; matches > maxMatches {
			c.out.printf("[Stopped at %d matches: narrow the search.]", maxMatches)
			return false
		}
		c.out.printf("%s\n", match)
		return true
	}
	err = fs.WalkDir(c.root.FS(), start, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil && name == start:
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case matches > maxMatches:
			return fs.SkipAll
		case err != nil, entry.IsDir() && entry.Name() == ".git" && name != start:
			return fs.SkipDir
		case entry.IsDir():
			return nil
		}
		return visit(name, strings.TrimPrefix(name, start+"/"), found)
	})
	if err == nil && matches == 0 {
		c.out.printf("No matches.")
	}
	return err
}

func (c *call) globSearch(ctx context.Context, in sandbox.GlobSearch) error {
	matches, err := c.glob(in.Pattern)
	if err != nil {
		return err
	}
	return c.search(ctx, in.Path, func(name, below string, found func(string) bool) error {
		if matches(name, below) {
			found(name)
		}
		return nil
	})
}

// glob matches an absolute pattern from the workspace, and any other from where the search starts.
func (c *call) glob(pattern string) (func(name, below string) bool, error) {
	if !doublestar.ValidatePattern(pattern) {
		return nil, fmt.Errorf("%q is not a valid glob", pattern)
	}
	relative, err := c.relative(pattern)
	return func(name, below string) bool {
		if path.IsAbs(pattern) {
			return doublestar.MatchUnvalidated(relative, name)
		}
		return doublestar.MatchUnvalidated(relative, below)
	}, err
}

func (c *call) grepSearch(ctx context.Context, in sandbox.GrepSearch) error {
	if in.IgnoreCase {
		in.Pattern = "(?i)" + in.Pattern
	}
	expression, err := regexp.Compile(in.Pattern)
	if err != nil {
		return err
	}
	only, err := c.glob(in.Glob)
	if err != nil {
		return err
	}
	reader := bufio.NewReaderSize(nil, 64<<10)
	return c.search(ctx, in.Path, func(name, below string, found func(string) bool) error {
		if in.Glob != "" && !only(name, below) && !only(name, path.Base(name)) {
			return nil
		}
		file, err := c.open(name)
		if err != nil {
			return nil // a pipe, or a link that leads out, is not searched
		}
		defer file.Close()
		if reader.Reset(file); isBinary(reader) {
			return nil
		}
		return eachLine(ctx, reader, maxSearchedLine, func(number int, line []byte) bool {
			line = bytes.TrimRight(line, "\r\n")
			return !expression.Match(line) || found(fmt.Sprintf("%s:%d:%s", name, number, clip.Ellipsis(string(line), maxShownLine)))
		})
	})
}
