package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"parley.dev/parley/internal/protocol/sandbox"
)

// merger puts a staged file or folder at a path of the workspace, and leaves all else there as it is.
// It finds every conflict before it changes anything, and undoes its renames if one of them fails.
type merger struct {
	root   *os.Root
	target string
	// staging is the folder that holds sandbox.MergeRoot.
	staging string
	moves   []move
	// movedTo is by the name in the tar.
	movedTo map[string]string
}

// move is one rename. A folder that the workspace lacks is moved whole.
type move struct {
	from, to string
	// backup is a hard link to the file that is replaced. It is empty if there is no such file.
	backup string
}

func merge(s *sandbox.FileStream, root *os.Root, asked string) error {
	target, err := source{root}.resolve(asked)
	if err != nil {
		return err
	}
	m := &merger{root: root, target: target, movedTo: map[string]string{}}
	return unpack(s, root, destination{place: m.place, pathOf: m.pathOf})
}

func (m *merger) place(_ *os.Root, staging string) error {
	m.staging = staging
	staged, err := m.root.Lstat(path.Join(staging, sandbox.MergeRoot))
	if err != nil {
		return err
	}
	if err := m.plan(sandbox.MergeRoot, staged.IsDir(), m.target); err != nil {
		return err
	}
	if err := m.root.MkdirAll(path.Dir(m.target), 0o755); err != nil {
		return err
	}
	for i, next := range m.moves {
		if next.backup != "" {
			_ = m.root.Link(next.to, next.backup) // on a volume without hard links, this one move cannot be undone
		}
		if err := m.root.Rename(next.from, next.to); err != nil {
			return m.undo(m.moves[:i], &fs.PathError{Op: "rename", Path: next.to, Err: errors.Unwrap(err)})
		}
	}
	return nil
}

// plan follows a link only where a folder is to go, and only within the workspace. A file replaces a link, as with tar.
func (m *merger) plan(name string, isFolder bool, to string) (err error) {
	if isFolder {
		if to, err = (source{m.root}).resolve(to); err != nil {
			return err
		}
	}
	next := move{from: path.Join(m.staging, name), to: to}
	existing, err := m.root.Lstat(to)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case isFolder && existing.IsDir():
		return m.planEntries(name, to)
	case isFolder:
		return fmt.Errorf("%s is a file in the workspace, and a folder cannot replace it", to)
	case existing.IsDir():
		return fmt.Errorf("%s is a folder in the workspace, and a file cannot replace it", to)
	default:
		next.backup = path.Join(m.staging, strconv.Itoa(len(m.moves)))
	}
	m.moves, m.movedTo[name] = append(m.moves, next), to
	return nil
}

func (m *merger) planEntries(name, to string) error {
	entries, err := source{m.root}.entries(path.Join(m.staging, name), 0)
	for _, entry := range entries {
		if err := m.plan(path.Join(name, entry.Name()), entry.IsDir(), path.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return err
}

func (m *merger) undo(done []move, cause error) error {
	var failed error
	for _, last := range slices.Backward(done) {
		if last.backup != "" {
			failed = errors.Join(failed, m.root.Rename(last.backup, last.to))
		} else {
			failed = errors.Join(failed, m.root.Rename(last.to, last.from))
		}
	}
	if failed != nil {
		return errors.New("only some of the files were copied: " + failure(cause).Error)
	}
	return cause
}

// pathOf returns "" for a folder that was there before, which keeps its own mode.
func (m *merger) pathOf(name string) string {
	for moved := name; moved != "."; moved = path.Dir(moved) {
		if to, ok := m.movedTo[moved]; ok {
			return to + strings.TrimPrefix(name, moved)
		}
	}
	return ""
}
