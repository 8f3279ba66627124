package screen

import (
	"iter"
	"strings"

	"github.com/rivo/uniseg"
)

// cells yields each character of a line with its width, and each change of colour with none.
func cells(line string) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for rest := line; rest != ""; {
			cell, width := "", 0
			if rest[0] == '\x1b' {
				end := max(strings.IndexByte(rest, 'm'), 0) + 1
				cell, rest = rest[:end], rest[end:]
			} else {
				cell, rest, width, _ = uniseg.FirstGraphemeClusterInString(rest, -1)
			}
			if !yield(cell, width) {
				return
			}
		}
	}
}

// Width is the number of columns that a line takes.
func Width(line string) (total int) {
	for _, width := range cells(line) {
		total += width
	}
	return total
}

// Fold cuts a line into rows that fit a width.
func Fold(line string, limit int) (rows []string) {
	start, at, used := 0, 0, 0
	for cell, width := range cells(line) {
		if used+width > limit && used > 0 {
			rows, start, used = append(rows, line[start:at]), at, 0
		}
		at, used = at+len(cell), used+width
	}
	return append(rows, line[start:])
}
