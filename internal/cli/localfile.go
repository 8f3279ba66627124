package cli

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"parley.dev/parley/internal/cli/safe"
	"parley.dev/parley/internal/cli/screen"
)

// saveIn writes a file whole or not at all. It replaces a link of that name, and never follows one.
func saveIn(root *os.Root, name string, mode fs.FileMode, write func(io.Writer) error) error {
	partial := partialName(name)
	file, err := root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	err = errors.Join(write(file), file.Close())
	if err == nil {
		err = root.Rename(partial, name)
	}
	if err != nil {
		return errors.Join(err, root.Remove(partial))
	}
	return nil
}

// isFileName reports whether a name from a session names an entry of a folder on this system, and nothing beyond it.
func isFileName(name string) bool {
	return filepath.IsLocal(name) && name != "." && filepath.Base(name) == name
}

// openTargetFolder opens a target that is a folder, and creates one that ends in a separator. It returns nil for any other.
func openTargetFolder(target string) (*os.Root, error) {
	if os.IsPathSeparator(target[len(target)-1]) {
		if err := os.MkdirAll(target, 0o777); err != nil {
			return nil, err
		}
	}
	if info, err := os.Stat(target); err == nil && info.IsDir() {
		return os.OpenRoot(target)
	}
	return nil, nil
}

// printFile writes a file to standard output. A terminal gets marks in place of control characters.
func (a *app) printFile(write func(io.Writer) error) error {
	if !screen.IsTerminal(a.out) {
		return write(a.out)
	}
	var content strings.Builder
	if err := write(&content); err != nil {
		return err
	}
	_, err := io.WriteString(a.out, safe.Exact(content.String()))
	return err
}

// partialName returns an unused name beside a file.
func partialName(name string) string {
	return filepath.Join(filepath.Dir(name), ".parley-"+rand.Text())
}

// save is saveIn for a path that the user chose, who may mean a link, a device or a named pipe.
func save(path string, mode fs.FileMode, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		if screen.IsTerminal(file) {
			return usagef("%s is a terminal", path)
		}
		return write(file)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer root.Close()
	return saveIn(root, filepath.Base(path), mode, write)
}
