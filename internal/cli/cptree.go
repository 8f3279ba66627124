package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"parley.dev/parley/api/live"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/safe"
)

// maxDepth ends the copy of a folder that a sandbox says has no bottom.
const maxDepth = 128

// treeCopy is the copy of one folder. It writes only through root, which no name or link can leave.
type treeCopy struct {
	copyReport
	from   workspace
	source string
	root   *os.Root
}

// folder returns only an error that the other files would meet too.
func (t *treeCopy) folder(ctx context.Context, folder string, listing *live.Directory) error {
	if listing.Truncated {
		t.fail(folder, errors.New("it has more entries than can be listed"))
	}
	written := writtenFiles{}
	for _, entry := range listing.Entries {
		err := t.entry(ctx, folder, entry, written)
		if err != nil && (ctx.Err() != nil || errors.Is(err, client.ErrUnavailable)) {
			return err
		} else if err != nil {
			t.fail(folder+"/"+entry.Name, err)
		}
	}
	return nil
}

func (t *treeCopy) entry(ctx context.Context, folder string, entry live.File, written writtenFiles) error {
	if !isFileName(entry.Name) {
		return errors.New("that is not a file's name on this system")
	}
	name := path.Join(folder, entry.Name)
	old, err := t.root.Lstat(name)
	exists := err == nil
	if exists && written.has(old) {
		return errors.New("this file system takes its name for that of another entry")
	}
	switch {
	case entry.Type == live.TypeFile:
		err = saveEntry(t.root, name, entry, download(ctx, t.from, path.Join(t.source, name)))
	case entry.Type == live.TypeDirectory:
		err = t.subfolder(ctx, name, entry)
	case entry.Type != live.TypeSymlink:
		t.skip(name, live.OmittedSpecial)
		return nil
	case !staysInside(folder, entry.Target):
		t.skip(name, fmt.Sprintf("it is a link to %q, which may lead outside the copy", entry.Target))
		return nil
	case exists && old.Mode().Type() != fs.ModeSymlink:
		t.skip(name, fmt.Sprintf("it is a link to %q, and would replace a local file or folder", entry.Target))
		return nil
	default:
		err = t.link(name, entry.Target)
	}
	if info, statErr := t.root.Lstat(name); err == nil && statErr == nil {
		written.add(info)
	}
	return err
}

// subfolder gives the owner full access to a folder while it fills it. One that was already there then gets its own mode back.
func (t *treeCopy) subfolder(ctx context.Context, name string, entry live.File) error {
	if strings.Count(name, "/") >= maxDepth {
		return fmt.Errorf("it is more than %d folders deep", maxDepth)
	}
	const ownerAll = 0o700
	if err := t.root.Mkdir(name, modeOf(entry)); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := t.root.Lstat(name)
	if err != nil {
		return err
	} else if !info.IsDir() {
		return errors.New("a file or a link is in the folder's place")
	}
	if info.Mode()&ownerAll == ownerAll {
		return t.fill(ctx, name, entry)
	}
	if err := t.root.Chmod(name, info.Mode()|ownerAll); err != nil {
		return err
	}
	return errors.Join(t.fill(ctx, name, entry), t.root.Chmod(name, info.Mode()))
}

func (t *treeCopy) fill(ctx context.Context, name string, entry live.File) error {
	listing, err := t.from.ListFiles(ctx, path.Join(t.source, name))
	if err != nil {
		return err
	}
	if err := t.folder(ctx, name, listing); err != nil {
		return err
	}
	return t.root.Chtimes(name, entry.Modified, entry.Modified)
}

func (t *treeCopy) link(name, target string) error {
	partial := partialName(name)
	if err := t.root.Symlink(target, partial); err != nil {
		return err
	}
	if err := t.root.Rename(partial, name); err != nil {
		return errors.Join(err, t.root.Remove(partial))
	}
	return nil
}

// staysInside reports whether a link in a folder of the copy points into the copy. A ".." may only come
// first, because after another link it would climb from wherever that one leads.
func staysInside(folder, target string) bool {
	parts := strings.Split(target, "/")
	for len(parts) > 0 && (parts[0] == ".." || parts[0] == ".") {
		parts = parts[1:]
	}
	if target == "" || path.IsAbs(target) || filepath.VolumeName(target) != "" || filepath.ToSlash(target) != target {
		return false
	}
	return !slices.Contains(parts, "..") && filepath.IsLocal(path.Join(folder, target))
}

// copyReport tells the user what a copy of a folder leaves out.
type copyReport struct {
	app    *app
	failed bool
}

func (r *copyReport) skip(name, reason string) {
	r.app.note("%s", safe.Line("skipped "+name+": "+reason))
}

// outcome is an error if something could not be copied.
func (r *copyReport) outcome() error {
	if r.failed {
		return fmt.Errorf("the copy is %w", errIncomplete)
	}
	return nil
}

func (r *copyReport) fail(name string, err error) {
	r.failed = true
	r.app.note("%s", safe.Line(fmt.Sprintf("could not copy %s: %v", strings.TrimPrefix(name, "./"), err)))
}

// writtenFiles is what the copy has put in one folder, by size and time. On a file system that ignores
// case, it keeps the second of two names from replacing the first.
type writtenFiles map[[2]int64][]fs.FileInfo

func keyOf(info fs.FileInfo) [2]int64 { return [2]int64{info.Size(), info.ModTime().UnixNano()} }

func (w writtenFiles) add(info fs.FileInfo) { w[keyOf(info)] = append(w[keyOf(info)], info) }

func (w writtenFiles) has(info fs.FileInfo) bool {
	return slices.ContainsFunc(w[keyOf(info)], func(other fs.FileInfo) bool { return os.SameFile(info, other) })
}
