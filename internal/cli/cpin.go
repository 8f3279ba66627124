package cli

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"parley.dev/parley/api/live"
	"parley.dev/parley/client"
)

// streamMode is the mode of a file that comes from a pipe, whose own says nothing about its content.
const streamMode = 0o644

// copyIn copies a local file or folder into a workspace. It follows a link that is the source itself.
func (a *app) copyIn(ctx context.Context, source string, to *client.Session, target string) error {
	// A stream has neither a name nor a mode.
	name, mode := "", fs.ModeNamedPipe
	if source != "-" {
		info, err := os.Stat(source)
		if err != nil {
			return usageError{err}
		}
		name, mode = filepath.Base(source), info.Mode()
	}
	target, err := destination(ctx, to, target, name, mode.IsDir())
	if err != nil {
		return err
	}
	var content io.ReadCloser
	switch mode.Type() {
	case fs.ModeDir:
		return a.copyFolderIn(ctx, source, to, target)
	case fs.ModeNamedPipe:
		mode = streamMode
		content, err = a.open(ctx, source)
	case 0:
		// The client tells the size of a file, so one that is too large is refused before it is sent.
		content, err = os.Open(source)
	default:
		return usagef("%s is not a file, a folder or a pipe", source)
	}
	if err != nil {
		return err
	}
	defer content.Close()
	return to.WriteFile(ctx, target, content, mode.Perm())
}

// destination returns the path that a source of this name gets in the workspace, by the rules of cp -r.
func destination(ctx context.Context, to workspace, target, name string, isFolder bool) (string, error) {
	intoFolder := strings.HasSuffix(target, "/") || strings.HasSuffix(target, "/.")
	target, err := workspacePath(target)
	if err != nil {
		return "", err
	}
	switch _, err := to.ListFiles(ctx, target); {
	case err == nil:
		intoFolder = true
	case errors.Is(err, client.ErrInvalid) && (isFolder || intoFolder):
		return "", err
	case !errors.Is(err, client.ErrInvalid) && !errors.Is(err, client.ErrNotFound):
		return "", err
	}
	switch {
	case intoFolder && name == "":
		return "", usagef("%s is a folder, and standard input has no name: give the file's path", target)
	// The sources .. and / have no name either, and stand for their content.
	case intoFolder && isFileName(name):
		return path.Join(target, name), nil
	}
	return target, nil
}

func (a *app) copyFolderIn(ctx context.Context, source string, to *client.Session, target string) error {
	root, err := os.OpenRoot(source)
	if err != nil {
		return err
	}
	defer root.Close()
	reader, writer := io.Pipe()
	tree := &treePack{copyReport: copyReport{app: a}, root: root, out: tar.NewWriter(writer)}
	packed := make(chan error, 1)
	go func() {
		err := tree.pack()
		writer.CloseWithError(err)
		packed <- err
	}()
	err = to.Unpack(ctx, target, reader)
	_ = reader.Close() // this ends a pack that nothing reads
	if failed := <-packed; failed != nil && !errors.Is(failed, io.ErrClosedPipe) {
		return failed
	} else if err != nil {
		return err
	}
	return tree.outcome()
}

// treePack writes a local folder as a tar stream. It reads only through root, so it sends nothing from outside that folder.
type treePack struct {
	copyReport
	root *os.Root
	out  *tar.Writer
}

func (t *treePack) pack() error {
	if err := t.entry("."); err != nil {
		return err
	}
	return t.out.Close()
}

// folder returns only an error that has spoiled the stream. It does without fs.WalkDir, which refuses names that are not UTF-8.
func (t *treePack) folder(name string) error {
	folder, err := t.root.Open(name)
	if err != nil {
		t.fail(name, err)
		return nil
	}
	entries, err := folder.Readdirnames(0)
	_ = folder.Close() // it was only read
	if err != nil {
		t.fail(name, err)
	}
	for _, entry := range entries {
		if err := t.entry(path.Join(name, entry)); err != nil {
			return err
		}
	}
	return nil
}

func (t *treePack) entry(name string) error {
	info, err := t.root.Lstat(name)
	if err != nil {
		t.fail(name, err)
		return nil
	}
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm())}
	switch {
	case info.Mode().IsRegular():
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
		return t.file(header)
	case info.Mode().Type() == fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		return t.link(header)
	case !info.IsDir():
		t.skip(name, live.OmittedSpecial)
		return nil
	}
	header.Typeflag = tar.TypeDir
	if err := t.out.WriteHeader(header); err != nil {
		return err
	}
	return t.folder(name)
}

func (t *treePack) file(header *tar.Header) error {
	content, err := t.root.Open(header.Name)
	if err != nil {
		t.fail(header.Name, err)
		return nil
	}
	defer content.Close()
	if err := t.out.WriteHeader(header); err != nil {
		return err
	}
	if _, err = io.CopyN(t.out, content, header.Size); errors.Is(err, io.EOF) {
		return fmt.Errorf("%s became shorter while it was being copied", header.Name)
	}
	return err
}

func (t *treePack) link(header *tar.Header) error {
	target, err := t.root.Readlink(header.Name)
	if err != nil {
		t.fail(header.Name, err)
		return nil
	}
	header.Linkname = filepath.ToSlash(target)
	return t.out.WriteHeader(header)
}
