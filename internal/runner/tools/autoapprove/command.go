package autoapprove

import (
	"regexp"
	"slices"
	"strings"
)

// command is a program's name and its arguments.
type command []word

func (c command) program() string { return c[0].text }

// shellWords are the builtins and keywords of bash, dash and BusyBox that can start a command, write a file, or change
// what a later command means. Even printf and read can, since the name of a variable may hold a command.
var shellWords = strings.Fields(`
	. : alias bg bind break builtin caller chdir command compgen complete compopt continue coproc declare dirs disown enable
	eval exec exit export fc fg function getopts hash help history jobs let local logout mapfile popd printf pushd read
	readarray readonly return select set shift shopt source suspend time times trap typeset ulimit umask unalias unset wait`)

// inert reports whether the shell itself does nothing for the command but to run it.
func (c command) inert() bool {
	if program := c.program(); program == "test" || program == "[" {
		// These two operators take the name of a variable.
		return !slices.ContainsFunc(c, func(w word) bool { return w.expands || w.text == "-v" || w.text == "-R" })
	}
	return !slices.Contains(shellWords, c.program())
}

// matches compares the command with a pattern, word by word. A word that expands can become anything, so only a
// pattern's last * takes it.
func (c command) matches(pattern string) bool {
	wanted := strings.Fields(pattern)
	if len(wanted) > 1 && wanted[len(wanted)-1] == "*" {
		wanted = wanted[:len(wanted)-1]
		c = c[:min(len(c), len(wanted))]
	}
	return slices.EqualFunc(c, wanted, func(w word, want string) bool { return !w.expands && matchesWord(want, w.text) })
}

func matchesWord(pattern, text string) bool {
	if !strings.Contains(pattern, "*") {
		return text == pattern
	}
	matched, _ := regexp.MatchString(`(?s)^`+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")+`$`, text) // false if it is invalid
	return matched
}
