package schema

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	// patternBudget is the time that all the patterns of a schema have for one value.
	patternBudget = 2 * time.Second
	// maxBacktracking lets a repeated group run over a string of some hundred KiB, in 16 MiB of memory.
	maxBacktracking = 2 << 20
	// maxPatternBytes is for all the different patterns of a schema. A compiled one takes up to 120 times its length.
	maxPatternBytes = 32 << 10
	// maxGroupDepth bounds the time to compile a pattern, which grows with the cube of its nesting.
	maxGroupDepth = 32
)

// dialects are the ways to read a pattern, in order. JSON Schema recommends the first, which refuses much that people
// write, such as \_ and [[:alpha:]]. One engine runs them all, so the same limits hold for each.
var dialects = []regexp2.RegexOptions{regexp2.ECMAScript | regexp2.Unicode, regexp2.RE2, regexp2.ECMAScript}

var (
	// groupToken matches a parenthesis, or an escape or a class, in which parentheses are only characters.
	groupToken = regexp.MustCompile(`(?s)[()]|\\.|\[(?:\\.|[^\\\]])*\]`)
	// comments matches what starts a comment, or allows them. One can hide any token.
	comments = regexp.MustCompile(`\(\?(#|[a-zA-Z+-]*[xX])`)
)

// matcher compiles and runs the patterns of one schema. The validator lets a match say only yes or no, so the matcher
// keeps the failure of one that was given up.
type matcher struct {
	// patterns has those of the schema by their source, and size is the length of those sources.
	patterns map[string]*pattern
	size     int

	mu         sync.Mutex
	validating bool
	left       time.Duration
	// failure is the first limit that was passed, in the compilation or in the present validation.
	failure error
}

// compile is the validator's engine. During a validation it is asked about values that have "format": "regex".
func (m *matcher) compile(source string) (jsonschema.Regexp, error) {
	if m.validating {
		return nil, m.checkSyntax(source)
	}
	if known := m.patterns[source]; known != nil {
		return known, nil
	}
	m.size += len(source)
	if m.size > maxPatternBytes {
		m.failure = fmt.Errorf("its patterns are longer than %d KiB in all", maxPatternBytes>>10)
		return nil, m.failure
	}
	compiled, err := compilePattern(source)
	if err != nil {
		return nil, err
	}
	m.patterns[source] = &pattern{compiled, m}
	return m.patterns[source], nil
}

func (m *matcher) checkSyntax(source string) error {
	if len(source) > maxPatternBytes {
		return fmt.Errorf("it is longer than %d KiB", maxPatternBytes>>10)
	}
	var invalid error
	m.spend(source, func() error {
		_, invalid = compilePattern(source)
		return nil
	})
	return invalid
}

func compilePattern(source string) (compiled *regexp2.Regexp, err error) {
	if groupDepth(source) > maxGroupDepth {
		return nil, fmt.Errorf("its groups nest more than %d levels", maxGroupDepth)
	}
	for _, dialect := range dialects {
		compiled, err = regexp2.Compile(source, dialect, regexp2.OptionMaxBacktrackingStackSize(maxBacktracking))
		if err == nil {
			break
		}
	}
	return compiled, err
}

// groupDepth may be too high for a pattern with comments, and is never too low.
func groupDepth(source string) (deepest int) {
	if comments.MatchString(source) {
		return strings.Count(source, "(")
	}
	depth := 0
	for _, token := range groupToken.FindAllString(source, -1) {
		switch token {
		case "(":
			depth++
		case ")":
			depth = max(depth-1, 0)
		}
		deepest = max(deepest, depth)
	}
	return deepest
}

// within runs a validation. A match that was given up outranks its result, which "not" may have inverted.
func (m *matcher) within(budget time.Duration, validate func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.validating, m.left, m.failure = true, budget, nil
	if err := validate(); m.failure == nil {
		return err
	}
	return m.failure
}

// spend charges some work on a pattern to the budget. It does no work once that is used up.
func (m *matcher) spend(source string, work func() error) {
	if m.failure != nil {
		return
	}
	start := time.Now()
	err := work()
	m.left -= time.Since(start)
	if err != nil || m.left <= 0 {
		m.failure = fmt.Errorf("the pattern %.200q takes too much time or memory to match", source)
	}
}

type pattern struct {
	*regexp2.Regexp
	matcher *matcher
}

// MatchString implements jsonschema.Regexp.
func (p *pattern) MatchString(text string) (matched bool) {
	p.matcher.spend(p.String(), func() (err error) {
		p.MatchTimeout = p.matcher.left
		matched, err = p.Regexp.MatchString(text)
		return err
	})
	return matched
}
