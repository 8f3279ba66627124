package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"parley.dev/parley/api/live"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/safe"
	"parley.dev/parley/internal/cli/screen"
)

// maxDepth ends the copy of a folder that a sandbox says has no bottom.
const maxDepth = 128

// workspace is the part of a session that cp reads. All that it returns is untrusted.
type workspace interface {
	ListFiles(ctx context.Context, folder string) (*live.Directory, error)
	OpenFile(ctx context.Context, file string) (io.ReadCloser, error)
}

func (a *app) cp() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cp SESSION:PATH TARGET",
		Short: "Copy a file or a folder out of a session's workspace",
		Long: `Copy a file or a folder out of a session's workspace. PATH is relative to /workspace.

A folder's content goes into TARGET. A file becomes TARGET, or goes into it if that is a folder, or
with - goes to standard output. Links in a folder are skipped, and nothing is written outside TARGET.
If something could not be copied, the rest still is, and the exit status is 8.`,
		Example: `  kubectl parley cp fix-login:report.md .
  kubectl parley cp fix-login:src ./src
  kubectl parley cp fix-login:go.mod - | head`,
		Args: takes(2, 2),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			values, directive := a.completing(sessionNames, nil)(cmd, args, typed)
			for i := range values {
				values[i], directive = strings.Replace(values[i], "\t", ":\t", 1), directive|cobra.ShellCompDirectiveNoSpace
			}
			return values, directive
		},
	}
	return a.verb(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		session, source, ok := strings.Cut(args[0], ":")
		if !ok || session == "" || args[1] == "" {
			return usagef("cp copies from SESSION:PATH to a local path, and not the other way")
		}
		return a.copy(ctx, c.Session(session), source, args[1])
	})
}

func (a *app) copy(ctx context.Context, from workspace, source, target string) error {
	source = path.Clean(strings.TrimPrefix(path.Clean(source)+"/", "/workspace/"))
	if !fs.ValidPath(source) {
		return usagef("%s is outside the workspace", source)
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
	tree := &treeCopy{app: a, from: from, source: source, root: root}
	if err := tree.folder(ctx, ".", listing); err != nil {
		return err
	} else if tree.failed {
		return fmt.Errorf("the copy is %w", errIncomplete)
	}
	return nil
}

func (a *app) copyFile(ctx context.Context, from workspace, source, target string) error {
	write := download(ctx, from, source)
	if target == "-" && screen.IsTerminal(a.out) {
		var content strings.Builder
		if err := write(&content); err != nil {
			return err
		}
		_, err := io.WriteString(a.out, safe.Exact(content.String()))
		return err
	} else if target == "-" {
		return write(a.out)
	}
	name, entry := path.Base(source), live.File{}
	if parent, err := from.ListFiles(ctx, path.Dir(source)); err == nil {
		if at := slices.IndexFunc(parent.Entries, func(file live.File) bool { return file.Name == name }); at >= 0 {
			entry = parent.Entries[at]
		}
	}
	if os.IsPathSeparator(target[len(target)-1]) {
		if err := os.MkdirAll(target, 0o777); err != nil {
			return err
		}
	}
	if info, err := os.Stat(target); err != nil || !info.IsDir() {
		return save(target, modeOf(entry), write)
	}
	root, err := os.OpenRoot(target)
	if err != nil {
		return err
	}
	defer root.Close()
	return saveIn(root, name, modeOf(entry), write)
}

func download(ctx context.Context, from workspace, file string) func(io.Writer) error {
	return func(out io.Writer) error {
		content, err := from.OpenFile(ctx, file)
		if err != nil {
			return err
		}
		defer content.Close()
		_, err = io.Copy(out, content)
		return err
	}
}

func modeOf(file live.File) fs.FileMode {
	if file.Executable {
		return 0o777
	}
	return 0o666
}

// treeCopy is the copy of one folder. It writes only through root, which no name or link can leave.
type treeCopy struct {
	app    *app
	from   workspace
	source string
	root   *os.Root
	failed bool
}

// folder returns only an error that the other files would meet too.
func (t *treeCopy) folder(ctx context.Context, folder string, listing *live.Directory) error {
	if listing.Truncated {
		t.fail(folder, errors.New("it has more entries than can be listed"))
	}
	for _, entry := range listing.Entries {
		err := t.entry(ctx, folder, entry)
		if err != nil && (ctx.Err() != nil || errors.Is(err, client.ErrUnavailable)) {
			return err
		} else if err != nil {
			t.fail(folder+"/"+entry.Name, err)
		}
	}
	return nil
}

func (t *treeCopy) entry(ctx context.Context, folder string, entry live.File) error {
	if !filepath.IsLocal(entry.Name) || entry.Name == "." || filepath.Base(entry.Name) != entry.Name {
		return errors.New("that is not a file's name")
	}
	name := path.Join(folder, entry.Name)
	switch entry.Type {
	case live.TypeFile:
		return saveIn(t.root, name, modeOf(entry), download(ctx, t.from, path.Join(t.source, name)))
	case live.TypeDirectory:
		if strings.Count(name, "/") >= maxDepth {
			return fmt.Errorf("it is more than %d folders deep", maxDepth)
		}
		if err := t.root.MkdirAll(name, 0o777); err != nil {
			return err
		}
		listing, err := t.from.ListFiles(ctx, path.Join(t.source, name))
		if err != nil {
			return err
		}
		return t.folder(ctx, name, listing)
	}
	t.app.note("skipped %s: it is a link or a special file", safe.Line(name))
	return nil
}

func (t *treeCopy) fail(name string, err error) {
	t.failed = true
	t.app.note("%s", safe.Line(fmt.Sprintf("could not copy %s: %v", strings.TrimPrefix(name, "./"), err)))
}
