package render

import (
	"fmt"
	"regexp"
	"strings"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/cli/safe"
)

// Diff colours a unified diff.
func (s Style) Diff(diff string) []string {
	lines, header := split(safe.Exact(diff)), false
	for i, line := range lines {
		// A removed line can look like a header, so a header is known by its place.
		header = strings.HasPrefix(line, "diff ") || header && !strings.HasPrefix(line, "@@")
		attr := Plain
		switch {
		case header:
			attr = Bold
		case strings.HasPrefix(line, "@@"):
			attr = Cyan
		case strings.HasPrefix(line, "+"):
			attr = Green
		case strings.HasPrefix(line, "-"):
			attr = Red
		}
		lines[i] = s.Paint(attr, line)
	}
	return lines
}

// hunks is a diff without its first header.
func hunks(diff string) string {
	if at := strings.Index(diff, "\n@@"); at >= 0 {
		return diff[at+1:]
	}
	return ""
}

// patch is what one file's diff says, in git's form.
type patch struct {
	// hunks are those of its text. A link's target is not text.
	hunks string
	// facts are the changes to its mode, and to what it links to.
	facts []string
}

var (
	linkHeader = regexp.MustCompile(`(?m)^(new file mode|deleted file mode|index \S+) 120000$`)
	// nextPatch divides the two patches of a file that became a link, or stopped being one.
	nextPatch = regexp.MustCompile(`(?m)^diff --git `)
)

func readPatch(diff string) (p patch) {
	for _, part := range nextPatch.Split(diff, -1) {
		header, _, _ := strings.Cut(part, "\n@@")
		if linkHeader.MatchString(header) {
			p.facts = append(p.facts, linkFacts(hunks(part))...)
			continue
		}
		p.hunks += hunks(part)
		switch {
		case strings.Contains(header, "\nnew mode 100755"):
			p.facts = append(p.facts, "made executable")
		case strings.Contains(header, "\nold mode 100755"):
			p.facts = append(p.facts, "no longer executable")
		case strings.Contains(header, "\nnew file mode 100755"):
			p.facts = append(p.facts, "executable")
		}
	}
	return p
}

func linkFacts(body string) (facts []string) {
	targets := map[byte][]string{}
	for _, line := range split(body) {
		if strings.HasPrefix(line, " ") {
			targets['-'], targets['+'] = append(targets['-'], line[1:]), append(targets['+'], line[1:])
		} else if line != "" {
			targets[line[0]] = append(targets[line[0]], line[1:])
		}
	}
	if before := targets['-']; before != nil {
		facts = append(facts, fmt.Sprintf("was a link to %q", strings.Join(before, "\n")))
	}
	if after := targets['+']; after != nil {
		facts = append(facts, fmt.Sprintf("a link to %q", strings.Join(after, "\n")))
	}
	return facts
}

// change is the line that names a changed file.
func (s Style) change(file *live.FileChange, p patch) string {
	details := p.facts
	if file.NoDiff != "" {
		details = append(details, "no diff: "+file.NoDiff)
	} else if p.hunks != "" || len(details) == 0 {
		details = append(details, fmt.Sprintf("+%d -%d", strings.Count(p.hunks, "\n+"), strings.Count(p.hunks, "\n-")))
	}
	detail := safe.Line(strings.Join(details, ", "))
	return s.Paint(Magenta, "± ") + s.Paint(Bold, safe.Line(file.Change+" "+file.Path)) + s.Paint(Dim, " ("+detail+")")
}
