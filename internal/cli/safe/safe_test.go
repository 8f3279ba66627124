package safe

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestTextDropsSequencesAndKeepsWords(t *testing.T) {
	for text, want := range map[string]string{
		"\x1b[1;31mred\x1b[0m":                     "red",
		"a\x1b]0;title\ab\x1b]52;c;eA==\x1b\\c":    "abc",
		"a\u009b2Jb\u009d0;title\u009cc":           "abc",
		"a\x1bPq#0\x1b\\b\x1bcc\x1b(0d":            "abcd",
		"a\x1b]0;never ends\nthe next line\a":      "a0;never ends\nthe next line",
		"a\u202eb\u2066c\x00\x7f\bd":               "abcd",
		"one\r\ntwo\rthree\tfour":                  "one\ntwo\nthree\tfour",
		"raw \x9b2J":                               "raw \ufffd2J",
		"日本語, עברית and 👩\u200d💻 stay as they are": "日本語, עברית and 👩\u200d💻 stay as they are",
	} {
		assert.Equal(t, want, Text(text), "%q", text)
	}
}

func TestExactHidesNothing(t *testing.T) {
	assert.Equal(t, "ls ␛]0;$(rm x)␇␍<U+202E><U+200B><U+009B>\n\tend", Exact("ls \x1b]0;$(rm x)\a\r\u202e\u200b\u009b\n\tend"))
	assert.Equal(t, "a␊b␉c", Line("a\nb\tc"))
}

var pieces = rapid.SliceOf(rapid.SampledFrom([]string{
	"\x1b", "[", "]", "2J", "0;", "\a", "\\", "\r", "\n", "\x9b", "\xc2", "\u009b", "\u202e", "\xe2\x80", "\xae", "\x7f", "\x00", "x",
}))

func TestNoControlCharacterSurvivesAnySplit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		parts := pieces.Draw(t, "parts")
		at := rapid.IntRange(0, len(parts)).Draw(t, "at")
		for _, clean := range []func(string) string{Text, Exact, Line} {
			got := clean(strings.Join(parts[:at], "")) + clean(strings.Join(parts[at:], ""))
			require.True(t, utf8.ValidString(got))
			require.NotRegexp(t, `[\x00-\x08\x0b-\x1f\x7f-\x{9f}\x{202e}]`, got)
		}
	})
}

func TestJSONEscapesWithoutChangingTheValue(t *testing.T) {
	const value = "\x1b\x7f\u009b\u202e\\é"
	document, err := json.Marshal(value)
	require.NoError(t, err)
	document = JSON(document)
	assert.False(t, strings.ContainsFunc(string(document), Unsafe))
	var back string
	require.NoError(t, json.Unmarshal(document, &back))
	assert.Equal(t, value, back)
}
