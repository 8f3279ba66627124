package event

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types/ref"

	"parley.dev/parley/internal/clip"
)

const (
	maxExpressionCharacters = 4096
	// maxCost bounds one expression. A unit is about one step, or ten bytes of text that a function reads or makes.
	maxCost = 1_000_000
	// evaluationTimeout bounds all the expressions of an event, in case their cost understates the work.
	evaluationTimeout = 5 * time.Second
	maxErrorBytes     = 400
)

// The variables that hold an event's data.
const (
	varBody    = "body"
	varHeaders = "headers"
	varEvent   = "event"
)

// variables are the values that an expression sees, by name.
type variables map[string]any

// position is a place in a field of a trigger. Lines and columns count from 1.
type position struct {
	field        string
	line, column int
}

func startOf(field string) position { return position{field, 1, 1} }

// after returns the position that follows a text which starts at p.
func (p position) after(text string) position {
	if end := strings.LastIndexByte(text, '\n'); end >= 0 {
		p.line += strings.Count(text, "\n")
		p.column, text = 1, text[end+1:]
	}
	p.column += utf8.RuneCountInString(text)
	return p
}

func (p position) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: line %d, column %d: %s", p.field, p.line, p.column, clip.Ellipsis(fmt.Sprintf(format, args...), maxErrorBytes))
}

// expression is a compiled expression of CEL. It is safe for concurrent use.
type expression struct {
	at      position
	program cel.Program
	// untrusted says that the value may hold an event's text.
	untrusted bool
}

// compileExpression refuses an expression that cannot give one of the wanted types, if any are named.
func compileExpression(env *cel.Env, at position, text string, wanted ...*cel.Type) (*expression, error) {
	if length := utf8.RuneCountInString(text); length > maxExpressionCharacters {
		return nil, at.errorf("the expression has %d characters, and the limit is %d", length, maxExpressionCharacters)
	}
	tree, issues := env.Parse(text)
	if issues.Err() == nil {
		orderLoops(tree.NativeRep())
		tree, issues = env.Check(tree)
	}
	if issues.Err() != nil {
		first := issues.Errors()[0]
		if line := first.Location.Line(); line > 1 {
			at.line, at.column = at.line+line-1, 1
		}
		at.column += max(first.Location.Column(), 0)
		return nil, at.errorf("%s", strings.Replace(first.Message, " (in container '')", "; "+describeVariables(env), 1))
	}
	if got := tree.OutputType(); len(wanted) > 0 && !slices.ContainsFunc(wanted, got.IsAssignableType) {
		return nil, at.errorf("the expression must give a %s, and gives %s", wanted[0], got)
	}
	program, err := env.Program(tree, cel.CostTracking(callCosts{}), cel.CostLimit(maxCost), cel.InterruptCheckFrequency(16))
	if err != nil {
		return nil, at.errorf("%v", err)
	}
	return &expression{at: at, program: program, untrusted: mayQuoteEvent(ast.NavigateAST(tree.NativeRep()))}, nil
}

func describeVariables(env *cel.Env) string {
	var names []string
	for _, variable := range env.Variables() {
		if variable.Type().Kind() != cel.TypeKind {
			names = append(names, variable.Name())
		}
	}
	slices.Sort(names)
	return "the variables are " + strings.Join(names, " and ")
}

// mayQuoteEvent is false for an expression in which the event at most chooses between the author's own texts.
func mayQuoteEvent(node ast.NavigableExpr) bool {
	if node.Kind() == ast.CallKind && node.AsCall().FunctionName() == operators.Conditional {
		return slices.ContainsFunc(node.Children()[1:], mayQuoteEvent)
	}
	return slices.ContainsFunc(ast.MatchDescendants(node, ast.KindMatcher(ast.IdentKind)), func(name ast.NavigableExpr) bool {
		// A leading dot names a variable from the root scope.
		return slices.Contains([]string{varBody, varHeaders, varEvent}, strings.TrimPrefix(name.AsIdent(), "."))
	})
}

func (e *expression) evaluate(ctx context.Context, values variables) (ref.Val, error) {
	if ctx.Err() != nil {
		return nil, e.at.errorf("the event's expressions took more than %s", evaluationTimeout)
	}
	value, _, err := e.program.ContextEval(ctx, map[string]any(values))
	switch {
	case err == nil:
		return value, nil
	case strings.HasPrefix(err.Error(), "no such key"):
		return nil, e.at.errorf("%v; for a field that may be missing, use has(body.name) or body.?name.orValue('')", err)
	default:
		return nil, e.at.errorf("%v", err)
	}
}

func evaluationContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), evaluationTimeout)
}
