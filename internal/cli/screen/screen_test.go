package screen

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// typeInto returns the texts that the keys sent.
func typeInto(t *testing.T, editor *Editor, keys string) (sent []string) {
	for in := bufio.NewReader(strings.NewReader(keys)); ; {
		key, err := ReadKey(in)
		if err != nil {
			require.ErrorIs(t, err, io.EOF)
			return sent
		}
		if text, ok := editor.Press(key); ok {
			sent = append(sent, text)
		}
	}
}

func TestKeysEditAsInAShell(t *testing.T) {
	for keys, want := range map[string]string{
		"ac\x1b[Db\x01<\x05>":                          "<abc>",
		"one two\x17three":                             "one three",
		"one two\x1bb\x0b\x01\x19 ":                    "two one ",
		"one two\x01\x1b[1;5C\x15":                     " two",
		"ae\u0301👩\u200d💻\x7f\x7f":                     "a",
		"日本\x1bOH\x1b[3~":                              "本",
		"one\\\rtwo\x1b\rthree\nfour":                  "one\ntwo\nthree\nfour",
		"one\n\x7ftwo":                                 "onetwo",
		"日本語\nab\x1b[A|\x1b[B|":                        "日|本語\nab|",
		"a\x1b[15~\x1bOP\x00\u009bb":                   "ab",
		"\x1b[200~one\r~two\x1b[2J\x03\r\n\x1b[201~!":  "one\n~two\n!",
		"\x7f\x1b[D\x1b[C\x1b[3~\x17\x1b[A\x1b[B\x0bx": "x",
	} {
		assert.Equal(t, []string{want}, typeInto(t, &Editor{}, keys+"\r"), "%q", keys)
	}
}

func TestHistoryKeepsTheDraft(t *testing.T) {
	var editor Editor
	for _, text := range []string{"old", "new", "new"} {
		editor.Remember(text)
	}
	typeInto(t, &editor, "draft\x1b[A\x1b[A\x1b[A")
	assert.Equal(t, "old", editor.Text())
	typeInto(t, &editor, "\x1b[B\x1b[B")
	assert.Equal(t, "draft", editor.Text())
}

func TestTheCursorFollowsWideTextAcrossRows(t *testing.T) {
	var editor Editor
	typeInto(t, &editor, "日本語のテ\nx\x01\x02\x02")
	assert.Equal(t, Frame{Lines: []string{"> 日本語", "  のテ", "  x"}, Cursor: &Position{1, 4}}, editor.Frame("> ", 10))
}

func TestAFrameNeverOutgrowsTheTerminal(t *testing.T) {
	lines := []string{"one", "\x1b[1mtwo and more\x1b[0m", "end"}
	rows, cursor := layOut(Frame{Lines: lines}, 8, 3)
	assert.Equal(t, []string{"more\x1b[0m", "end"}, rows)
	assert.Equal(t, Position{1, 3}, cursor)
	rows, cursor = layOut(Frame{Lines: lines, Cursor: &Position{0, 1}}, 8, 3)
	assert.Equal(t, []string{"one", "\x1b[1mtwo and "}, rows)
	assert.Equal(t, Position{0, 1}, cursor)
}

func TestAPipeGetsLinesAndNoFrame(t *testing.T) {
	var out strings.Builder
	s := New(&out)
	s.Print("one", "two")
	s.Draw(Frame{Lines: []string{"frame"}})
	assert.Equal(t, "one\ntwo\n", out.String())
}
