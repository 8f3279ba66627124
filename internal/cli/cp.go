package cli

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"parley.dev/parley/api/live"
	"parley.dev/parley/client"
)

// maxLinks is how many links cp follows to learn the mode of a file.
const maxLinks = 40

// workspace is the part of a session that cp reads. All that it returns is untrusted.
type workspace interface {
	ListFiles(ctx context.Context, folder string) (*live.Directory, error)
	OpenFile(ctx context.Context, file string) (io.ReadCloser, error)
}

func (a *app) cp() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cp SOURCE TARGET",
		Short: "Copy a file or a folder into or out of a session's workspace",
		Long: `Copy a file or a folder into or out of a session's workspace. One side is SESSION:PATH, where PATH is
relative to /workspace. The other is a local path, or - for a file on standard input or output.

Into the workspace, it works as cp -r does. SOURCE goes into TARGET if that is a folder or ends in /,
and otherwise becomes TARGET. FOLDER/. copies a folder's content. Links stay links.

Out of the workspace, a folder's content goes into TARGET. A file becomes TARGET, or goes into it if
that is a folder. Nothing is written outside TARGET, and links that may lead out of it are skipped.

Permissions are kept, and special files are skipped with a note. If something could not be read, the
rest is still copied, and the exit status is 8.`,
		Example: `  kubectl parley cp ./fixtures fix-login:test/
  git diff | kubectl parley cp - fix-login:local.patch
  kubectl parley cp fix-login:report.md .
  kubectl parley cp fix-login:src ./src
  kubectl parley cp fix-login:go.mod - | head`,
		Args: takes(2, 2), ValidArgsFunction: a.completeCopy,
	}
	return a.verb(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		source, target := locate(args[0], args[1], filepath.VolumeName)
		switch {
		case source.session != "" && target.session != "":
			return usagef("both paths name a session: write a local path that has a colon as ./PATH")
		case source.session != "" && target.path != "":
			s := c.Session(source.session)
			defer a.showWake(ctx, s)()
			return a.copy(ctx, s, source.path, target.path)
		case target.session != "" && source.path != "":
			s := c.Session(target.session)
			defer a.showWake(ctx, s)()
			return a.copyIn(ctx, source.path, s, target.path)
		}
		return usagef("cp takes one local path and one SESSION:PATH")
	})
}

// location is one side of a copy. A local one has no session.
type location struct{ session, path string }

func locationOf(arg string) location {
	session, name, ok := strings.Cut(arg, ":")
	if !ok || session == "" || strings.ContainsAny(session, `/\`) {
		return location{path: arg}
	}
	return location{session, name}
}

// locate tells the two sides apart. On Windows c:x may be a drive or a session. It is a drive if the other side is a session,
// and if both sides are like that, the one with an absolute path is local.
func locate(first, second string, volumeName func(string) string) (source, target location) {
	source, target = locationOf(first), locationOf(second)
	if source.session == "" || target.session == "" {
		return source, target
	}
	sourceDrive, targetDrive := volumeName(first) != "", volumeName(second) != ""
	switch {
	case sourceDrive && (!targetDrive || strings.IndexAny(source.path, `/\`) == 0 && strings.IndexAny(target.path, `/\`) != 0):
		source = location{path: first}
	case targetDrive:
		target = location{path: second}
	}
	return source, target
}

// completeCopy offers sessions for one side and local files for the other.
func (a *app) completeCopy(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	switch {
	case len(args) > 1 || locationOf(typed).session != "":
		return nil, cobra.ShellCompDirectiveNoFileComp
	case len(args) == 1 && locationOf(args[0]).session != "" && filepath.VolumeName(args[0]) == "":
		return nil, cobra.ShellCompDirectiveDefault
	}
	values, directive := a.from(sessionNames)(cmd, args, typed)
	if len(args) == 0 && len(values) == 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	for i := range values {
		values[i] = strings.Replace(values[i], "\t", ":\t", 1)
	}
	return values, directive | cobra.ShellCompDirectiveNoSpace
}

func (a *app) copy(ctx context.Context, from workspace, source, target string) error {
	source, err := workspacePath(source)
	if err != nil {
		return err
	}
	listing, err := from.ListFiles(ctx, source)
	switch {
	case errors.Is(err, client.ErrInvalid):
		return a.copyFile(ctx, from, source, target)
	case err != nil:
		return err
	case target == "-":
		return usagef("%s is a folder, which cannot go to standard output", source)
	}
	if err := os.MkdirAll(target, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(target)
	if err != nil {
		return err
	}
	defer root.Close()
	tree := &treeCopy{copyReport: copyReport{app: a}, from: from, source: source, root: root}
	if err := tree.folder(ctx, ".", listing); err != nil {
		return err
	}
	return tree.outcome()
}

// workspacePath returns a path that the user gave, relative to the workspace.
func workspacePath(name string) (string, error) {
	name = relativePath(name)
	if path.IsAbs(name) || strings.HasPrefix(name+"/", "../") {
		return "", usagef("%s is outside the workspace", name)
	}
	return name, nil
}

func relativePath(name string) string {
	return path.Clean(strings.TrimPrefix(path.Clean(name)+"/", "/workspace/"))
}

// entryOf returns a file's entry in its folder, past any links. It is empty if the folder cannot be listed.
func entryOf(ctx context.Context, from workspace, name string) live.File {
	for range maxLinks {
		parent, err := from.ListFiles(ctx, path.Dir(name))
		if err != nil {
			break
		}
		at := slices.IndexFunc(parent.Entries, func(file live.File) bool { return file.Name == path.Base(name) })
		if at < 0 {
			break
		}
		switch entry := parent.Entries[at]; {
		case entry.Type != live.TypeSymlink:
			return entry
		case path.IsAbs(entry.Target):
			name = relativePath(entry.Target)
		default:
			name = path.Join(path.Dir(name), entry.Target)
		}
	}
	return live.File{}
}

func (a *app) copyFile(ctx context.Context, from workspace, source, target string) error {
	write := download(ctx, from, source)
	if target == "-" {
		return a.printFile(write)
	}
	entry := entryOf(ctx, from, source)
	folder, err := openTargetFolder(target)
	if err != nil {
		return err
	} else if folder != nil {
		defer folder.Close()
		return saveEntry(folder, path.Base(source), entry, write)
	}
	info, err := os.Stat(target)
	isDevice := err == nil && !info.Mode().IsRegular()
	if err := save(target, modeOf(entry), write); err != nil || isDevice {
		return err
	}
	return os.Chtimes(target, entry.Modified, entry.Modified)
}

// saveEntry is saveIn with the mode and the time of a workspace's file.
func saveEntry(root *os.Root, name string, entry live.File, write func(io.Writer) error) error {
	if err := saveIn(root, name, modeOf(entry), write); err != nil {
		return err
	}
	return root.Chtimes(name, entry.Modified, entry.Modified)
}

func download(ctx context.Context, from workspace, file string) func(io.Writer) error {
	return copyFrom(func() (io.ReadCloser, error) { return from.OpenFile(ctx, file) })
}

func copyFrom(open func() (io.ReadCloser, error)) func(io.Writer) error {
	return func(out io.Writer) error {
		content, err := open()
		if err != nil {
			return err
		}
		defer content.Close()
		_, err = io.Copy(out, content)
		return err
	}
}

// modeOf returns the permissions to create a file with. The umask then applies, as it does to cp.
func modeOf(file live.File) fs.FileMode {
	if mode, err := strconv.ParseUint(file.Mode, 8, 32); err == nil {
		return fs.FileMode(mode).Perm()
	}
	if file.Executable || file.Type == live.TypeDirectory {
		return 0o777
	}
	return 0o666
}
