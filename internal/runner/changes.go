package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/runner/journal"
)

const (
	// scanPatience bounds how long the list of a turn's changes holds up its end.
	scanPatience = 2 * time.Minute
	// A sandbox that has never connected may still be pulling its image. One that has gone gets the
	// time of its first restart.
	sandboxStart   = 90 * time.Second
	sandboxRestart = 15 * time.Second
)

// changeReport is what a turn changed in the workspace, or why that is not known.
type changeReport struct {
	changed journal.FilesChanged
	err     error
}

// ranTools reports whether a turn may have changed the workspace.
func ranTools(turn *journal.Turn) bool { return turn.InWorkspace }

// baseline returns a turn's BeforeTool, which has the sandbox record the workspace as it is. A turn that
// has run tools makes no second record: if the first was lost, a later one would hide that its report is incomplete.
func (r *Runner) baseline(name string) func(context.Context) error {
	var asked bool
	var author string
	r.journal.View(func(state *journal.State) {
		turn := state.Turn(name)
		asked, author = !r.binding.Workspace || ranTools(turn), turn.By
	})
	return func(ctx context.Context) error {
		if asked {
			return nil
		}
		asked = true
		err := r.Sandbox.BeginTurn(ctx, name, author)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			return r.journal.Append(journal.For(name, unlisted(err))...)
		}
		return nil
	}
}

func unlisted(cause error) *journal.Warning {
	return &journal.Warning{Message: fmt.Sprintf("The turn may have changed files that are not listed: %v.", cause)}
}

// scan asks the sandbox what a turn has changed. It may take long, so the turn's goroutine calls it.
func (r *Runner) scan(ctx context.Context, name string) (report changeReport) {
	var needed bool
	r.journal.View(func(state *journal.State) { needed = ranTools(state.Turn(name)) })
	if !needed {
		return report
	}
	ctx, cancel := context.WithTimeout(ctx, scanPatience)
	defer cancel()
	report.err = r.awaitSandbox(ctx)
	if report.err != nil {
		return report
	}
	changes, truncated, err := r.Sandbox.Changes(ctx, name)
	report.changed.Truncated, report.err = truncated, err
	for _, change := range changes {
		report.changed.Files = append(report.changed.Files,
			live.FileChange{Path: change.Path, Change: change.Kind, Diff: change.Diff, NoDiff: change.NoDiff})
	}
	return report
}

func (r *Runner) awaitSandbox(ctx context.Context) error {
	if r.Sandbox == nil {
		return errors.New("the pod has no sandbox")
	}
	patience := sandboxStart
	if r.sandboxSeen.Load() {
		patience = sandboxRestart
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if r.Sandbox.Await(ctx) != nil {
		return errors.New("the sandbox is not running")
	}
	return nil
}

func (c *changeReport) bodies() []journal.Body {
	switch {
	case c.err != nil:
		return []journal.Body{unlisted(c.err), &journal.FilesChanged{Truncated: true}}
	case len(c.changed.Files) > 0 || c.changed.Truncated:
		return []journal.Body{new(c.changed)}
	}
	return nil
}

func (c *changeReport) dropDiffs() {
	for i := range c.changed.Files {
		if file := &c.changed.Files[i]; file.Diff != "" {
			file.Diff, file.NoDiff = "", journal.NoRoomForDiff
		}
	}
}
