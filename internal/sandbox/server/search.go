package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/sandbox/gitignore"
	"parley.dev/parley/internal/sandbox/rooted"
)

const (
	maxMatches = 1000
	// maxMatchBytes leaves room in a result for the notes, so that its middle is never dropped.
	maxMatchBytes      = sandbox.MaxOutputBytes - 8<<10
	maxIgnoreFileBytes = 1 << 20
)

// search is one walk over the files that a path and a glob choose. Its result says what it passed over.
type search struct {
	*call
	glob glob
	// visit is given each file that the glob matches, with the type of its entry.
	visit func(name string, mode fs.FileMode)

	omitted                omissions
	files, matches, bytes  int
	passedGit, escapedName bool
	// stoppedAt is the file whose match had no room.
	stoppedAt string
}

// ignoreRules is the .gitignore rules that hold in a folder.
type ignoreRules struct {
	rules []gitignore.Rule
	// off is true within an ignored folder that was asked for by name.
	off bool
}

func (i ignoreRules) ignores(name string, folder bool) bool {
	return !i.off && gitignore.Ignores(i.rules, name, path.Base(name), folder)
}

func (c *call) globSearch(ctx context.Context, in sandbox.GlobSearch) error {
	s := &search{call: c, omitted: omissions{}}
	s.visit = func(name string, _ fs.FileMode) { s.found(name, "") }
	return s.run(ctx, in.Path, in.Pattern)
}

// found reports a match, and returns whether more are wanted.
func (s *search) found(name, detail string) bool {
	name = s.shown(name)
	shown := escapedName(name)
	s.bytes += len(shown) + len(detail) + 1
	if s.matches == maxMatches || s.bytes > maxMatchBytes {
		s.stoppedAt = shown
		return false
	}
	s.matches++
	s.escapedName = s.escapedName || shown != name
	s.out.printf("%s%s\n", shown, detail)
	return true
}

func (s *search) run(ctx context.Context, given, pattern string) error {
	start, err := s.locateFile(given)
	if err != nil {
		return err
	}
	if _, err := s.root.Stat(start); err != nil {
		return err
	}
	s.glob, err = s.parseGlob(start, pattern)
	if errors.Is(err, errNoFolder) {
		s.out.printf("No matches, because %v.", err)
		return nil
	}
	if err != nil {
		return err
	}
	if _, around := rooted.Below(s.glob.folder, start); !around {
		start = s.glob.folder
	}
	s.subject = start
	info, err := s.root.Stat(start)
	switch {
	case err != nil:
	case info.IsDir():
		err = s.walk(ctx, start, s.rulesFor(start))
	default:
		s.consider(start, info.Mode())
	}
	if err != nil || ctx.Err() != nil {
		return errors.Join(err, ctx.Err())
	}
	s.conclude()
	return nil
}

// rulesFor returns the rules that a search starts with. There are none in a folder that was asked for and is ignored,
// or whose whole content is, as with dist/*.
func (s *search) rulesFor(start string) ignoreRules {
	const anyName = "\x00"
	above := s.rulesAbove(start)
	above.off = above.off || start != "." && s.rulesIn(start, above).ignores(start+"/"+anyName, false)
	return above
}

// rulesAbove returns what the folders above the start of a search say about it.
func (s *search) rulesAbove(start string) (above ignoreRules) {
	if start == "." {
		return above
	}
	parent := path.Dir(start)
	above = s.rulesIn(parent, s.rulesAbove(parent))
	above.off = above.off || above.ignores(start, true)
	return above
}

// rulesIn adds a folder's own rules to those from above, which stop at the top of a repository.
func (s *search) rulesIn(folder string, above ignoreRules) ignoreRules {
	if s.exists(path.Join(folder, ".git")) {
		above = ignoreRules{}
	}
	file, _, err := s.open(path.Join(folder, ".gitignore"))
	if err != nil {
		return above // rules that cannot be read hide nothing
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, maxIgnoreFileBytes))
	above.rules = slices.Concat(above.rules, gitignore.Parse(strings.TrimPrefix(folder+"/", "./"), text))
	return above
}

// walk returns an error only if the folder itself cannot be listed, or the context ends.
func (s *search) walk(ctx context.Context, folder string, above ignoreRules) error {
	entries, err := s.entries(folder)
	if err != nil {
		return err
	}
	rules := s.rulesIn(folder, above)
	for _, entry := range entries {
		if ctx.Err() != nil || s.stoppedAt != "" {
			return ctx.Err()
		}
		name, named := path.Join(folder, entry.Name()), s.glob.names(entry.Name())
		switch ignored := rules.ignores(name, entry.IsDir()); {
		case !entry.IsDir() && (named || !ignored):
			s.consider(name, entry.Type())
		case !entry.IsDir():
			if s.glob.matches(name) || entry.Type()&fs.ModeSymlink != 0 {
				s.omitted.add(gitIgnored, name)
			}
		case entry.Name() == ".git" && !named:
			s.passedGit = true
		case ignored && !named:
			s.omitted.add(gitIgnored, name+"/")
		default:
			if s.glob.matches(name) {
				s.omitted.add(onlyFiles, name+"/")
			}
			if s.walk(ctx, name, ignoreRules{rules.rules, rules.off || ignored}) != nil {
				s.omitted.add(unreadable, name+"/")
			}
		}
	}
	return nil
}

// consider visits a file if the glob matches it. A link to a folder is not entered, because it may form a loop.
func (s *search) consider(name string, mode fs.FileMode) {
	_, target, err := s.follow(name, mode)
	if target.IsDir() {
		s.omitted.add(linkedFolder, name+"/")
		return
	}
	if err != nil {
		s.omitted.add(brokenLink, name)
	}
	if s.glob.matches(name) {
		s.files++
		s.visit(name, mode)
	} else if why := s.glob.nearMiss(name); why != "" {
		s.omitted.add(why, name)
	}
}

func (s *search) conclude() {
	var notes []string
	if s.stoppedAt != "" {
		notes = append(notes, fmt.Sprintf("Stopped at %d matches: narrow the search. There are more in %s, and later files were not searched.",
			s.matches, clip.Ellipsis(s.stoppedAt, 256)))
	}
	if s.files > 0 {
		delete(s.omitted, onlyFiles)
	}
	notes = append(notes, s.omitted.notes()...)
	if s.escapedName {
		notes = append(notes, escapedNames)
	}
	if s.files == 0 && strings.ContainsAny(s.glob.pattern, `,|[(^$+ \`) {
		notes = append(notes, globSyntax)
	}
	if s.matches == 0 {
		s.out.printf("No matches.")
		if s.passedGit {
			notes = append(notes, ".git is searched only when it is given as path.")
		}
	}
	for _, note := range notes {
		s.out.note(note)
	}
}
