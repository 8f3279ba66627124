package screen

import (
	"bufio"
	"strings"

	"parley.dev/parley/internal/cli/safe"
)

// Key is one press of a key, or one paste.
type Key struct {
	Action Action
	// Text is set for Insert, and has no control character but line feeds and tabs.
	Text string
}

// Action is what a key asks for.
type Action int

// The values of Action.
const (
	Ignore Action = iota
	Insert
	Enter
	// Steer sends the text as Enter does, for the running turn.
	Steer
	NewLine
	Complete
	Interrupt
	EndOfInput
	Redraw
	Left
	Right
	WordLeft
	WordRight
	Home
	End
	Up
	Down
	Backspace
	Delete
	DeleteWord
	DeleteToStart
	DeleteToEnd
	Yank
)

const pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"

var bindings = map[string]Action{
	"\r": Enter, "\n": NewLine, "\x1b\r": NewLine, "\x1b[13;2u": NewLine, "\t": Complete,
	"\x03": Interrupt, "\x04": EndOfInput, "\x0c": Redraw, "\x13": Steer,
	"\x02": Left, "\x1b[D": Left, "\x1bOD": Left, "\x06": Right, "\x1b[C": Right, "\x1bOC": Right,
	"\x1bb": WordLeft, "\x1b[1;5D": WordLeft, "\x1b[1;3D": WordLeft, "\x1bf": WordRight, "\x1b[1;5C": WordRight, "\x1b[1;3C": WordRight,
	"\x01": Home, "\x1b[H": Home, "\x1bOH": Home, "\x1b[1~": Home, "\x05": End, "\x1b[F": End, "\x1bOF": End, "\x1b[4~": End,
	"\x10": Up, "\x1b[A": Up, "\x1bOA": Up, "\x0e": Down, "\x1b[B": Down, "\x1bOB": Down,
	"\x7f": Backspace, "\b": Backspace, "\x1b[3~": Delete, "\x17": DeleteWord, "\x1b\x7f": DeleteWord,
	"\x15": DeleteToStart, "\x0b": DeleteToEnd, "\x19": Yank,
}

// ReadKey waits for a key.
func ReadKey(in *bufio.Reader) (Key, error) {
	r, _, err := in.ReadRune()
	if err != nil {
		return Key{}, err
	}
	name := string(r)
	// A terminal sends a sequence in one piece, so an escape with nothing behind it is the key itself.
	if r == '\x1b' && in.Buffered() > 0 {
		if name, err = readSequence(in); err != nil {
			return Key{}, err
		}
	}
	switch action, bound := bindings[name]; {
	case name == pasteStart:
		return readPaste(in)
	case bound || safe.Unsafe(r):
		return Key{Action: action}, nil
	}
	return Key{Insert, name}, nil
}

func readSequence(in *bufio.Reader) (string, error) {
	name := "\x1b"
	for {
		r, _, err := in.ReadRune()
		name += string(r)
		opens := name == "\x1b[" || name == "\x1bO"
		if err != nil || !opens && (name[1] != '[' || r < ' ' || r >= '@') {
			return name, err
		}
	}
}

func readPaste(in *bufio.Reader) (Key, error) {
	var text strings.Builder
	for !strings.HasSuffix(text.String(), pasteEnd) {
		piece, err := in.ReadString('~')
		if err != nil {
			return Key{}, err
		}
		text.WriteString(piece)
	}
	return Key{Insert, safe.Text(strings.TrimSuffix(text.String(), pasteEnd))}, nil
}
