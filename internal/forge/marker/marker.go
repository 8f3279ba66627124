// Package marker writes and reads the hidden line by which Parley knows its own comments and pull requests.
package marker

import (
	"net/url"
	"strings"
)

const (
	opening = "<!-- parley:"
	closing = " -->"
	// defused is still a comment in HTML, and is no marker.
	defused = "<!-- (parley):"
)

// Add returns the text under a marker for the key, or under none if the key is empty. Markers in the text are defused.
// The marker comes first, where no unclosed code block can expose it.
func Add(key, text string) string {
	text = strings.ReplaceAll(text, opening, defused)
	if key == "" {
		return text
	}
	return opening + url.QueryEscape(key) + closing + "\n\n" + text
}

// Split undoes Add. Only a marker at the start counts, so a person who quotes Parley is not taken for it.
func Split(body string) (key, text string) {
	rest, marked := strings.CutPrefix(body, opening)
	escaped, text, closed := strings.Cut(rest, closing)
	key, err := url.QueryUnescape(escaped)
	if !marked || !closed || err != nil {
		return "", body
	}
	return key, strings.TrimLeft(text, "\r\n")
}
