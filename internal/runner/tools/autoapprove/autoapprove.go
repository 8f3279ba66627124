// Package autoapprove decides whether a command line may run without a person's decision.
//
// It accepts a small part of the shell's language, which bash and sh read alike: simple commands, joined by pipes, &&, ||,
// semicolons and line ends. In that part the shell starts only the programs that the line names, and writes no file.
// Whatever lies outside it is not judged, and waits for a person.
package autoapprove

import (
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

// maxLineBytes bounds the parser's time and depth. A longer line asks.
const maxLineBytes = 16 << 10

// Line is what a shell is given to run.
type Line struct {
	Text string
	// Elsewhere is true if the shell may start in another folder than the workspace.
	Elsewhere bool
}

// Allows reports whether every command of a line matches one of the patterns, and the shell does nothing else.
func Allows(patterns []string, line Line) bool {
	commands, understood := parse(line.Text)
	if !understood {
		return false
	}
	moved := line.Elsewhere || slices.ContainsFunc(commands, func(c command) bool { return c.program() == "cd" })
	return !slices.ContainsFunc(commands, func(c command) bool {
		// In another folder, ./build.sh is another program than the pattern means.
		relative := strings.Contains(c.program(), "/") && !strings.HasPrefix(c.program(), "/")
		return moved && relative || !c.inert() || !slices.ContainsFunc(patterns, c.matches)
	})
}

// parse returns the commands of a line, if the line is within the accepted part of the language.
func parse(text string) (commands []command, understood bool) {
	// The parser and the shells disagree on some of these, such as a carriage return.
	control := strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' })
	if len(text) > maxLineBytes || control || strings.Contains(text, "\\\n") {
		return nil, false
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash), syntax.KeepComments(true)).Parse(strings.NewReader(text), "")
	if err != nil || len(file.Last) > 0 {
		return nil, false
	}
	reader := &reader{text: text}
	for _, statement := range file.Stmts {
		if !reader.statement(statement) {
			return nil, false
		}
	}
	return reader.commands, len(reader.commands) > 0
}

// reader collects the commands of a line. Each of its methods reports whether it understood a node.
type reader struct {
	text     string
	commands []command
}

func (r *reader) statement(s *syntax.Stmt) bool {
	harmful := func(redirect *syntax.Redirect) bool { return !r.redirect(redirect) }
	if s.Background || s.Coprocess || s.Negated || len(s.Comments) > 0 || slices.ContainsFunc(s.Redirs, harmful) {
		return false
	}
	switch node := s.Cmd.(type) {
	case *syntax.BinaryCmd:
		return node.Op != syntax.PipeAll && r.statement(node.X) && r.statement(node.Y)
	case *syntax.CallExpr:
		return len(node.Assigns) == 0 && r.call(node.Args)
	}
	return false
}

func (r *reader) call(args []*syntax.Word) bool {
	var c command
	for _, arg := range args {
		w, understood := r.word(arg)
		if !understood {
			return false
		}
		c = append(c, w)
	}
	r.commands = append(r.commands, c)
	return len(c) > 0 && !c[0].expands
}

// redirect accepts input from a file, output to /dev/null, and the joining of standard output and standard error.
func (r *reader) redirect(redirect *syntax.Redirect) bool {
	if redirect.N != nil && !slices.Contains([]string{"0", "1", "2"}, redirect.N.Value) {
		return false
	}
	target, understood := r.word(redirect.Word)
	switch op := redirect.Op; {
	case !understood || target.expands:
		return false
	case op == syntax.RdrIn:
		// For /dev/tcp and /dev/udp, bash opens a connection.
		return target.text == "/dev/null" || !strings.HasPrefix(target.text, "/dev/")
	case op == syntax.RdrOut, op == syntax.AppOut:
		return target.text == "/dev/null"
	case op == syntax.DplOut:
		return redirect.Word.Lit() == "1" || redirect.Word.Lit() == "2"
	}
	return false
}
