package screen

import (
	"strings"
	"unicode"

	"github.com/rivo/uniseg"
)

// Editor holds a prompt of any number of lines while it is typed. Its zero value is ready.
type Editor struct {
	// before and after are the text on each side of the cursor.
	before, after string
	killed        string
	history       []string
	// back is how far into the history the text is from, and draft what was typed before going there.
	back  int
	draft string
}

// Text is what has been typed.
func (e *Editor) Text() string { return e.before + e.after }

// Set replaces the text, and puts the cursor at its end.
func (e *Editor) Set(text string) { e.before, e.after, e.back = text, "", 0 }

// Remember adds an entry to the history.
func (e *Editor) Remember(text string) {
	if len(e.history) > 0 && e.history[len(e.history)-1] == text {
		return
	}
	e.history = append(e.history, text)
	if e.back > 0 {
		e.back++
	}
}

// Press applies a key. For one that sends the text, it returns that and empties the editor.
func (e *Editor) Press(key Key) (text string, sent bool) {
	switch key.Action {
	case Enter:
		if continued, ok := strings.CutSuffix(e.before, `\`); ok && e.after == "" {
			e.before = continued + "\n"
			break
		}
		fallthrough
	case Steer:
		text = e.Text()
		e.Set("")
		return text, true
	case Insert:
		e.before += key.Text
	case NewLine:
		e.before += "\n"
	case Yank:
		e.before += e.killed
	case Backspace:
		e.before = e.before[:e.previous()]
	case Delete, EndOfInput:
		e.after = e.Text()[e.next():]
	case DeleteWord:
		e.kill(e.wordStart(), len(e.before))
	case DeleteToStart:
		e.kill(e.lineStart(), len(e.before))
	case DeleteToEnd:
		e.kill(len(e.before), e.lineEnd())
	default:
		e.navigate(key.Action)
	}
	return "", false
}

func (e *Editor) navigate(action Action) {
	switch action {
	case Left:
		e.moveTo(e.previous())
	case Right:
		e.moveTo(e.next())
	case WordLeft:
		e.moveTo(e.wordStart())
	case WordRight:
		e.moveTo(len(e.Text()) - len(strings.TrimLeftFunc(strings.TrimLeftFunc(e.after, unicode.IsSpace), inWord)))
	case Home:
		e.moveTo(e.lineStart())
	case End:
		e.moveTo(e.lineEnd())
	case Up:
		e.changeLine(e.lineStart()-1, +1)
	case Down:
		e.changeLine(e.lineEnd()+1, -1)
	}
}

// changeLine goes to the line that holds an offset, or through the history if the text has none.
func (e *Editor) changeLine(offset, step int) {
	if offset >= 0 && offset <= len(e.Text()) {
		column := Width(e.before[e.lineStart():])
		e.moveTo(offset)
		e.moveTo(e.lineStart())
		if column > 0 {
			e.moveTo(len(e.before) + len(Fold(e.Text()[len(e.before):e.lineEnd()], column)[0]))
		}
		return
	}
	back := e.back + step
	if back < 0 || back > len(e.history) {
		return
	}
	if e.back == 0 {
		e.draft = e.Text()
	}
	e.Set(e.draft)
	if back > 0 {
		e.before, e.back = e.history[len(e.history)-back], back
	}
}

func (e *Editor) moveTo(offset int) {
	text := e.Text()
	e.before, e.after = text[:offset], text[offset:]
}

func (e *Editor) kill(from, to int) {
	if text := e.Text(); from < to {
		e.before, e.killed, e.after = text[:from], text[from:to], text[to:]
	}
}

func (e *Editor) previous() int {
	start, last := e.lineStart(), "\n"
	for cell := range cells(e.before[start:]) {
		last = cell
	}
	return max(len(e.before)-len(last), 0)
}

func (e *Editor) next() int {
	cell, _, _, _ := uniseg.FirstGraphemeClusterInString(e.after, -1)
	return len(e.before) + len(cell)
}

func (e *Editor) lineStart() int { return strings.LastIndexByte(e.before, '\n') + 1 }

func (e *Editor) lineEnd() int {
	rest, _, _ := strings.Cut(e.after, "\n")
	return len(e.before) + len(rest)
}

func (e *Editor) wordStart() int {
	return len(strings.TrimRightFunc(strings.TrimRightFunc(e.before, unicode.IsSpace), inWord))
}

func inWord(r rune) bool { return !unicode.IsSpace(r) }

// Frame shows the text behind a prompt, folded to a width.
func (e *Editor) Frame(prompt string, width int) Frame {
	indent := Width(prompt)
	// One column is kept for the cursor behind a full row.
	room := max(width-indent-1, 2)
	fold := func(text string) (rows []string) {
		for line := range strings.SplitSeq(strings.ReplaceAll(text, "\t", "    "), "\n") {
			rows = append(rows, Fold(line, room)...)
		}
		return rows
	}
	lead := fold(e.before)
	frame := Frame{Lines: fold(e.Text()), Cursor: &Position{len(lead) - 1, indent + Width(lead[len(lead)-1])}}
	for i := range frame.Lines {
		frame.Lines[i], prompt = prompt+frame.Lines[i], strings.Repeat(" ", indent)
	}
	return frame
}
