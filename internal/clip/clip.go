// Package clip shortens text to a number of bytes without splitting a character.
package clip

import "unicode/utf8"

// Head returns the longest prefix of s that has at most limit bytes.
func Head(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	end := max(limit, 0)
	for back := 1; end > 0 && back < utf8.UTFMax && !utf8.RuneStart(s[end]); back++ {
		end--
	}
	return s[:end]
}

// Tail returns the longest suffix of s that has at most limit bytes.
func Tail(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	start := len(s) - max(limit, 0)
	for skipped := 1; start < len(s) && skipped < utf8.UTFMax && !utf8.RuneStart(s[start]); skipped++ {
		start++
	}
	return s[start:]
}

// Ellipsis is Head, with "..." inside the limit where it cut.
func Ellipsis(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return Head(Head(s, limit-3)+"...", limit)
}
