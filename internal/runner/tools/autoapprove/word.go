package autoapprove

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// word is one word of a command.
type word struct {
	// text is what the program gets, unless the word expands.
	text string
	// expands is true if the shell replaces the word with any number of words that the line does not show: it has a
	// glob, a tilde or a variable.
	expands bool
}

// plainVariable leaves out every form of expansion that can assign, or run a command.
var plainVariable = regexp.MustCompile(`^\$(\?|[A-Za-z_]\w*|\{[A-Za-z_]\w*\})$`)

func (r *reader) word(node *syntax.Word) (w word, understood bool) {
	// A bracket alone is the name of the builtin test, and no glob.
	if node.Lit() == "[" {
		return word{text: "["}, true
	}
	// Brace expansion makes text that the shell reads again: {Z..a} holds a backquote. And before a redirection,
	// {a[...]} is a variable, whose subscript bash evaluates.
	source := r.source(node)
	special := strings.Contains(source, ",") || strings.Contains(source, "..") || source != "{}" && strings.HasPrefix(source, "{")
	if special && slices.ContainsFunc(node.Parts, opensBrace) {
		return w, false
	}
	understood = r.parts(&w, node.Parts, false)
	return w, understood
}

func opensBrace(part syntax.WordPart) bool {
	literal, unquoted := part.(*syntax.Lit)
	return unquoted && strings.Contains(literal.Value, "{")
}

func (r *reader) source(node syntax.Node) string {
	return r.text[node.Pos().Offset():node.End().Offset()]
}

func (r *reader) parts(w *word, parts []syntax.WordPart, quoted bool) bool {
	for _, part := range parts {
		understood := false
		switch part := part.(type) {
		case *syntax.Lit:
			understood = w.addLiteral(part.Value, quoted)
		case *syntax.SglQuoted:
			w.text, understood = w.text+part.Value, !part.Dollar
		case *syntax.DblQuoted:
			understood = !part.Dollar && r.parts(w, part.Parts, true)
		case *syntax.ParamExp:
			w.expands, understood = true, plainVariable.MatchString(r.source(part))
		}
		if !understood {
			return false
		}
	}
	return true
}

// addLiteral removes the backslashes that the shell would.
func (w *word) addLiteral(literal string, quoted bool) (understood bool) {
	var text strings.Builder
	for i := 0; i < len(literal); i++ {
		switch c := literal[i]; {
		case c == '\\' && i+1 == len(literal):
			return false
		case c == '\\' && (!quoted || strings.IndexByte("$`\"\\", literal[i+1]) >= 0):
			i++
		case c == '$' && (!quoted || i+1 < len(literal)):
			// A shell may know an expansion that the parser takes for text.
			return false
		case !quoted && strings.IndexByte("*?[", c) >= 0:
			w.expands = true
		case !quoted && c == '~' && (i == 0 || literal[i-1] == '=' || literal[i-1] == ':'):
			w.expands = true
		}
		text.WriteByte(literal[i])
	}
	w.text += text.String()
	return true
}
