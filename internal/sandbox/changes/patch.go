package changes

import (
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

const (
	contextLines = 3
	// maxLines, of both versions together, bounds the memory of one diff.
	maxLines = 1_000_000
)

// version is one side of a patch. The zero value is a file that does not exist.
type version struct {
	mode uint32
	text string
}

// id is git's name for the content. patch needs it to tell an empty file from none.
func (v version) id() string {
	if v.mode == 0 {
		return strings.Repeat("0", 12)
	}
	sum := sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(v.text), v.text))
	return hex.EncodeToString(sum[:6])
}

// patch writes git's headers, since a plain unified diff cannot tell of a mode, a link or an empty file.
func patch(path string, before, after version) string {
	exists := before.mode != 0 && after.mode != 0
	if exists && (before.mode == modeLink) != (after.mode == modeLink) {
		return patch(path, before, version{}) + patch(path, version{}, after)
	}
	var out strings.Builder
	from, to, mode := label("a/"+path), label("b/"+path), ""
	fmt.Fprintf(&out, "diff --git %s %s\n", from, to)
	switch {
	case before.mode == 0:
		from = "/dev/null"
		fmt.Fprintf(&out, "new file mode %o\n", after.mode)
	case after.mode == 0:
		to = "/dev/null"
		fmt.Fprintf(&out, "deleted file mode %o\n", before.mode)
	case before.mode != after.mode:
		fmt.Fprintf(&out, "old mode %o\nnew mode %o\n", before.mode, after.mode)
	default:
		mode = fmt.Sprintf(" %o", after.mode)
	}
	if !exists || before.text != after.text {
		fmt.Fprintf(&out, "index %s..%s%s\n", before.id(), after.id(), mode)
	}
	if before.text != after.text {
		fmt.Fprintf(&out, "--- %s\n+++ %s\n", from, to)
		writeHunks(&out, slices.Collect(strings.Lines(before.text)), slices.Collect(strings.Lines(after.text)))
	}
	return out.String()
}

// label quotes a name with a space too, which git does not: patch cannot split the header otherwise.
func label(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' }) {
		return quote(name)
	}
	return name
}

// quote writes a name as a C string, which git, patch and strconv.Unquote all read.
func quote(name string) string {
	out := []byte{'"'}
	for _, b := range []byte(name) {
		switch {
		case b == '"' || b == '\\':
			out = append(out, '\\', b)
		case b < ' ' || b > '~':
			out = fmt.Appendf(out, `\%03o`, b)
		default:
			out = append(out, b)
		}
	}
	return string(out) + `"`
}

// writeHunks stands in for udiff.ToUnified, whose time grows with the edits times the file's length.
func writeHunks(out *strings.Builder, a, b []string) {
	for rest := edits(a, b); len(rest) > 0; {
		count := 1
		for count < len(rest) && rest[count].Start-rest[count-1].End <= 2*contextLines {
			count++
		}
		first, last := rest[0], rest[count-1]
		lead, trail := min(contextLines, first.Start), min(contextLines, len(a)-last.End)
		fmt.Fprintf(out, "@@ -%s +%s @@\n", lineRange(first.Start-lead, last.End+trail), lineRange(first.ReplStart-lead, last.ReplEnd+trail))
		at := first.Start - lead
		for _, edit := range rest[:count] {
			writeLines(out, ' ', a[at:edit.Start])
			writeLines(out, '-', a[edit.Start:edit.End])
			writeLines(out, '+', b[edit.ReplStart:edit.ReplEnd])
			at = edit.End
		}
		writeLines(out, ' ', a[at:at+trail])
		rest = rest[count:]
	}
}

func lineRange(start, end int) string {
	switch end - start {
	case 0:
		return fmt.Sprintf("%d,0", start)
	case 1:
		return fmt.Sprint(end)
	}
	return fmt.Sprintf("%d,%d", start+1, end-start)
}

func writeLines(out *strings.Builder, sign byte, lines []string) {
	for _, line := range lines {
		out.WriteByte(sign)
		out.WriteString(line)
		if !strings.HasSuffix(line, "\n") {
			out.WriteString("\n\\ No newline at end of file\n")
		}
	}
}

// edits cuts the texts at their anchors. The library bounds its time by giving up after a hundred
// edits, and on its own would replace all that lies between the first fifty and the last.
func edits(a, b []string) (all []lcs.Diff) {
	var from anchor
	for _, to := range append(anchors(a, b), anchor{len(a), len(b)}) {
		if x, y := a[from.a:to.a], b[from.b:to.b]; !slices.Equal(x, y) {
			for _, d := range lcs.DiffLines(x, y) {
				all = append(all, lcs.Diff{Start: from.a + d.Start, End: from.a + d.End, ReplStart: from.b + d.ReplStart, ReplEnd: from.b + d.ReplEnd})
			}
		}
		from = anchor{to.a + 1, to.b + 1}
	}
	return all
}

// anchor is a line that occurs once in each text, by its place in each.
type anchor struct{ a, b int }

// anchors returns the most anchors that are in the same order in both texts, as patience diff does.
func anchors(a, b []string) []anchor {
	type tally struct{ inA, inB, placeInB int32 }
	tallies := make(map[string]tally)
	for _, line := range a {
		tallies[line] = tally{inA: tallies[line].inA + 1}
	}
	for place, line := range b {
		if t, shared := tallies[line]; shared {
			tallies[line] = tally{t.inA, t.inB + 1, int32(place)}
		}
	}
	type link struct {
		anchor
		previous *link
	}
	// ends[n] is the chain of n+1 anchors that ends earliest in b.
	var ends []*link
	for place, line := range a {
		t := tallies[line]
		if t.inA != 1 || t.inB != 1 {
			continue
		}
		next := &link{anchor: anchor{place, int(t.placeInB)}}
		n, _ := slices.BinarySearchFunc(ends, next.b, func(end *link, b int) int { return end.b - b })
		if n > 0 {
			next.previous = ends[n-1]
		}
		if n == len(ends) {
			ends = append(ends, nil)
		}
		ends[n] = next
	}
	chain := make([]anchor, len(ends))
	for n := len(ends) - 1; n >= 0; n-- {
		if chain[n] = ends[n].anchor; n > 0 {
			ends[n-1] = ends[n].previous
		}
	}
	return chain
}
