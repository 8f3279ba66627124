// Package safe makes text from a model, a tool or a sandbox harmless to a terminal.
//
// No function lets a control character through, whatever surrounds it. So a sequence is harmless even
// if it arrives in pieces that are made safe one by one.
package safe

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// sequence matches within a line only, so one that never ends cannot swallow an answer.
var sequence = regexp.MustCompile(`(?:\x1b\[|\x{9b})[0-?]*[ -/]*[@-~]` +
	`|(?:\x1b[\]PX^_]|[\x{90}\x{98}\x{9d}-\x{9f}])[^\a\x1b\x{9c}\r\n]*(?:\a|\x1b\\|\x{9c})` +
	`|\x1b[ -/]*[0-~]`)

// Unsafe reports whether a terminal would act on a character, other than as white space.
func Unsafe(r rune) bool {
	return r != '\n' && r != '\t' && unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r)
}

// Text is for what is only read, such as an answer or a tool's output. It drops escape sequences and
// control characters, and ends lines with a line feed.
func Text(s string) string {
	if strings.ContainsFunc(s, Unsafe) {
		s = sequence.ReplaceAllString(strings.ReplaceAll(s, "\r\n", "\n"), "")
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return '\n'
		case Unsafe(r):
			return -1
		}
		return r
	}, s)
}

// Exact is for what is judged, such as a command or a diff. It hides nothing: each control or invisible
// character becomes a visible mark.
func Exact(s string) string {
	var out strings.Builder
	for _, r := range s {
		switch {
		case r < ' ' && Unsafe(r):
			out.WriteRune('␀' + r)
		case Unsafe(r) || r > unicode.MaxASCII && unicode.In(r, unicode.Cf, unicode.Zl, unicode.Zp):
			fmt.Fprintf(&out, "<%U>", r)
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

var whiteSpace = strings.NewReplacer("\n", "␊", "\t", "␉")

// Line is Exact for what must stay on one line, such as a file's name.
func Line(s string) string { return whiteSpace.Replace(Exact(s)) }

// JSON escapes the characters that encoding/json leaves as they are. The document's value is the same.
func JSON(document []byte) []byte {
	out := make([]byte, 0, len(document))
	for _, r := range string(document) {
		if Unsafe(r) {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = append(out, string(r)...)
		}
	}
	return out
}
