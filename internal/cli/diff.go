package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/render"
	"parley.dev/parley/internal/cli/safe"
	"parley.dev/parley/internal/cli/screen"
)

// changes is what turns did to the workspace, in order.
type changes struct {
	Files     []live.FileChange `json:"files"`
	Truncated bool              `json:"filesTruncated,omitempty"`
}

func (a *app) diff() *cobra.Command {
	cmd := a.printing(&cobra.Command{
		Use:   "diff SESSION [TURN]",
		Short: "Print what a session or one turn changed, as a patch",
		Long: `Print what a session's finished turns changed in the workspace, or what one of them did.
For a steer, that is what the turn which it joined did.

A pipe or a file gets the exact bytes of a patch that git apply takes. A change that the patch lacks,
such as that of a binary file, is named on standard error, and the exit status is then 8.`,
		Example: `  kubectl parley diff fix-login
  kubectl parley diff fix-login | git apply`,
		Args: takes(1, 2), ValidArgsFunction: a.completing(sessionNames, turnNames(v1alpha1.TurnPhase.Finished)),
	})
	return a.verb(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		changed, err := changesOf(ctx, c.Session(args[0]), strings.Join(args[1:], ""))
		if err != nil {
			return err
		} else if a.output != "" {
			return errors.Join(printValue(a, changed), lacking(changed.unlisted()))
		}
		patch, lacks := changed.patch()
		if screen.IsTerminal(a.out) {
			err = a.printLines(func(style render.Style) []string { return style.Diff(patch) })
		} else {
			_, err = io.WriteString(a.out, patch)
		}
		return errors.Join(err, lacking(lacks))
	})
}

func lacking(lacks []string) error {
	if len(lacks) == 0 {
		return nil
	}
	return fmt.Errorf("the patch is %w. It lacks:\n  %s", errIncomplete, strings.Join(lacks, "\n  "))
}

// checkPatchFile finds a bad --diff before the turn runs, because with --rm there is no second try.
func checkPatchFile(path string) error {
	switch info, err := os.Stat(path); {
	case path == "-":
		return usagef("--diff takes a file: standard output is for the answer")
	case err == nil && info.IsDir():
		return usagef("--diff takes a file, and %s is a folder", path)
	// To open a named pipe and close it would end its reader.
	case path == "" || err == nil && !info.Mode().IsRegular():
		return nil
	}
	tried := errors.New("only tried")
	if err := save(path, 0o600, func(io.Writer) error { return tried }); !errors.Is(err, tried) {
		return usagef("the patch cannot be written to %s: %w", path, err)
	}
	return nil
}

func savePatch(path string, turn *live.Turn) error {
	patch, lacks := (&changes{turn.Files, turn.FilesTruncated}).patch()
	if err := save(path, 0o666, func(out io.Writer) error { _, err := io.WriteString(out, patch); return err }); err != nil {
		return fmt.Errorf("writing the patch: %w", err)
	}
	return lacking(lacks)
}

func changesOf(ctx context.Context, s *client.Session, name string) (*changes, error) {
	all := &changes{Files: []live.FileChange{}}
	add := func(turn *live.Turn) {
		all.Files, all.Truncated = append(all.Files, turn.Files...), all.Truncated || turn.FilesTruncated
	}
	if name != "" {
		turn, err := s.Turn(name).Result(ctx)
		if err == nil && turn.Joined != "" {
			turn, err = s.Turn(turn.Joined).Result(ctx)
		}
		if err != nil {
			return nil, err
		} else if !v1alpha1.TurnPhase(turn.Phase).Finished() {
			return nil, fmt.Errorf("turn %q is %s, and its changes are known only when it has finished", turn.Name, turn.Phase)
		}
		add(turn)
		return all, nil
	}
	for event, err := range s.Log(ctx, client.LogOptions{}) {
		if err != nil {
			return nil, err
		} else if event.Type == live.TurnFinished && event.Result != nil {
			add(event.Result)
		}
	}
	return all, nil
}

// patch joins the diffs file by file, and says what it has to leave out.
func (c *changes) patch() (patch string, lacks []string) {
	var paths []string
	histories := map[string][]live.FileChange{}
	for _, file := range c.Files {
		if histories[file.Path] == nil {
			paths = append(paths, file.Path)
		}
		histories[file.Path] = append(histories[file.Path], file)
	}
	var out strings.Builder
	for _, path := range paths {
		history := histories[path]
		gone := len(history) > 1 && history[len(history)-1].Change == string(v1alpha1.FileDeleted)
		switch gap := slices.IndexFunc(history, func(file live.FileChange) bool { return file.Diff == "" }); {
		// git apply removes files before it writes any, so it would keep one that is changed and then deleted.
		case gone && history[0].Change == string(v1alpha1.FileCreated):
		case gone:
			lacks = append(lacks, safe.Line(path)+": changed in one turn and deleted in another")
		case gap >= 0:
			lacks = append(lacks, safe.Line(path+": "+history[gap].NoDiff))
		default:
			for _, file := range history {
				out.WriteString(file.Diff)
			}
		}
	}
	return out.String(), append(lacks, c.unlisted()...)
}

func (c *changes) unlisted() []string {
	if !c.Truncated {
		return nil
	}
	return []string{"changes that a turn may have made and could not list: there were too many, or it could not read all of the workspace"}
}
