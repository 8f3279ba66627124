package chat

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/shell"

	"parley.dev/parley/internal/cli/outgoing"
	"parley.dev/parley/internal/cli/render"
)

// attach adds files to the next prompt, all or none. With no argument it lists them.
func (c *chat) attach(typed string) {
	files := slices.Clone(c.files)
	for _, path := range pathsIn(typed) {
		err := files.Add(path)
		if errors.Is(err, outgoing.ErrFolder) {
			err = fmt.Errorf("%w. To copy it into the workspace: kubectl parley cp FOLDER %s:PATH", err, c.session.Name())
		}
		if err != nil {
			c.showError(fmt.Errorf("nothing was attached: %w", err))
			return
		}
	}
	c.files = files
	c.listFiles()
}

// detach takes a file off the next prompt, by its name or its path. With no argument it takes all.
func (c *chat) detach(typed string) {
	kept := slices.DeleteFunc(slices.Clone(c.files), func(file *outgoing.File) bool {
		return typed == "" || file.Name == typed || slices.ContainsFunc(pathsIn(typed), func(path string) bool {
			return file.Name == path || file.Path == filepath.Clean(path)
		})
	})
	if typed != "" && len(kept) == len(c.files) {
		c.showError(fmt.Errorf("%s is not attached: /attach lists what is", typed))
		return
	}
	c.files = kept
	c.listFiles()
}

func (c *chat) listFiles() {
	if len(c.files) == 0 {
		c.say(render.Plain, "  ", "Nothing is attached to the next prompt.")
		return
	}
	lines := []string{"The next prompt takes:"}
	for _, file := range c.files {
		size := "a pipe"
		if file.Size >= 0 {
			size = render.Size(file.Size)
		}
		lines = append(lines, fmt.Sprintf("+ %s (%s)", file.Path, size))
	}
	c.say(render.Plain, "  ", strings.Join(lines, "\n"))
}

// restoreFiles gives the files of a prompt that was not sent to the next one.
func (c *chat) restoreFiles(files outgoing.Files) {
	if len(c.files) == 0 {
		c.files = files
	} else if len(files) > 0 {
		c.say(render.Yellow, "! ", "The files of the prompt that was not sent are no longer attached.")
	}
}

// pathsIn reads one path as it is typed, or else the words of a shell. A terminal pastes dropped files as such words, or as URLs.
func pathsIn(typed string) []string {
	if typed == "" {
		return nil
	}
	whole := localPath(typed)
	if _, err := os.Stat(whole); err == nil {
		return []string{whole}
	}
	// On Windows a backslash escapes nothing.
	words, err := shell.Fields(filepath.ToSlash(typed), nil)
	for i := range words {
		words[i] = localPath(words[i])
	}
	if err != nil || len(words) == 0 {
		return []string{whole}
	}
	// The error should name a mistyped path whole, and not its first word.
	if _, err := os.Stat(words[0]); err != nil && len(words) > 1 && !strings.ContainsAny(typed, `"'`) {
		return []string{whole}
	}
	return words
}

func localPath(word string) string {
	if address, err := url.Parse(word); err == nil && address.Scheme == "file" && (address.Host == "" || address.Host == "localhost") {
		if drive := strings.TrimPrefix(address.Path, "/"); filepath.VolumeName(drive) != "" {
			return drive
		}
		return address.Path
	}
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(filepath.ToSlash(word), "~/") {
		return filepath.Join(home, word[1:])
	}
	return word
}
