package toolkit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"time"

	"parley.dev/parley/internal/plugin"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner/tools/skill"
	"parley.dev/parley/internal/runner/tools/tool"
)

// rereadDelay is the pause before the workspace is read again from a sandbox that was away.
const rereadDelay = 100 * time.Millisecond

// contribution is what one reading of the workspace adds to a kit. A fault in a file is only a warning, because the turn
// may be the one that fixes it.
type contribution struct {
	instructions, warnings []string
	skills                 skillSet
	manifests              []*plugin.Manifest
	// interrupted is true if the sandbox went away during the reading, so that anything may be missing.
	interrupted bool
}

// awaitWorkspace reads the workspace whole. It waits for the sandbox for as long as a tool call would.
func (s *Source) awaitWorkspace(ctx context.Context, workspace fs.FS, mounted skillSet) (*contribution, error) {
	ctx, cancel := tool.WithSandboxWait(ctx)
	defer cancel()
	for {
		if read := s.readWorkspace(ctx, workspace, mounted); !read.interrupted {
			return read, nil
		}
		select {
		case <-time.After(rereadDelay):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (s *Source) readWorkspace(ctx context.Context, workspace fs.FS, mounted skillSet) *contribution {
	c := &contribution{skills: slices.Clone(mounted)}
	// One file is often a link to another, or only names it.
	told := []string{"", "@" + sandbox.AgentsFile}
	for _, name := range append([]string{sandbox.AgentsFile}, s.InstructionFiles...) {
		file, err := skill.ReadAgentsFile(workspace, name)
		c.warn("The workspace's instructions were left out", err)
		switch {
		case c.interrupted:
			return c
		case err != nil:
			c.instructions = append(c.instructions, readItYourself(name))
		case !slices.Contains(told, file.Text):
			c.instructions = append(c.instructions, "The workspace's "+name+" says:\n\n"+file.Text)
			c.warnings = append(c.warnings, file.Warnings...)
			told = append(told, file.Text)
		}
	}
	for _, source := range s.Skills {
		if source.Path == "" || c.interrupted {
			continue
		}
		name := path.Clean(source.Path)
		folder, err := fs.Sub(workspace, name)
		if err == nil {
			err = c.skills.add(skill.Load(name, folder))
		}
		c.warn("A skill was left out", err)
	}
	if s.DiscoverPlugins && !c.interrupted {
		var problems []error
		c.manifests, problems = plugin.Discover(ctx, workspace)
		c.warn("A plugin was left out", problems...)
		c.interrupted = c.interrupted || ctx.Err() != nil
	}
	return c
}

func (c *contribution) warn(what string, causes ...error) {
	c.warnings = append(c.warnings, warnings(what, causes)...)
	c.interrupted = c.interrupted || slices.ContainsFunc(causes, sandboxLost)
}

// sandboxLost includes a file that ended early, as one does when the sandbox stops while it is read.
func sandboxLost(err error) bool {
	return errors.Is(err, sandbox.ErrAway) || errors.Is(err, io.ErrUnexpectedEOF)
}

func readItYourself(name string) string {
	return fmt.Sprintf("The workspace has instructions in %s, which could not be given here. Read that file before you go on.", name)
}

// FolderInstructions returns the text to give the model for the AGENTS.md that a tool's result names. It returns nothing
// if known reports that the model already has that text. For a file longer than room, it only tells the model to read the
// file.
func (k *Kit) FolderInstructions(name string, room int, known func(text string) bool) (text string, warned []string) {
	if name == "" || k.workspace == nil {
		return "", nil
	}
	file, err := skill.ReadAgentsFile(k.workspace, name)
	text = fmt.Sprintf("%s has instructions for work in %s/. They outrank those of the folders above it:\n\n%s\n\n[End of %[1]s]",
		name, path.Dir(name), file.Text)
	if err == nil && (file.Text == "" || known(text)) {
		return "", nil
	}
	if err != nil || len(text) > room {
		text = readItYourself(name)
	}
	if known(text) {
		return "", nil
	}
	return text, append(file.Warnings, warnings("A folder's instructions were left out", []error{err})...)
}
