package event

import (
	"cmp"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/ext"
)

const (
	// orderFunction has a name that an author cannot write.
	orderFunction = "@ordered"
	// maxStringBytes bounds what join and replace make. A call is charged only after it has run, which is too late for them.
	maxStringBytes = 4 << 20
)

// newEnvironment returns CEL with optional values, string functions, sort, and the given declarations.
func newEnvironment(declarations ...cel.EnvOption) (*cel.Env, error) {
	item, text, texts := cel.TypeParamType("T"), cel.StringType, cel.ListType(cel.StringType)
	return cel.NewEnv(append([]cel.EnvOption{
		cel.OptionalTypes(),
		cel.CrossTypeNumericComparisons(true),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		// Later versions add format, whose result has no bound.
		ext.Strings(ext.StringsVersion(0)),
		cel.Function("join",
			cel.MemberOverload("list_join", []*cel.Type{texts}, text, cel.FunctionBinding(join)),
			cel.MemberOverload("list_join_string", []*cel.Type{texts, text}, text, cel.FunctionBinding(join))),
		cel.Function("replace",
			cel.MemberOverload("string_replace_string_string", []*cel.Type{text, text, text}, text, cel.FunctionBinding(replace)),
			cel.MemberOverload("string_replace_string_string_int", []*cel.Type{text, text, text, cel.IntType}, text,
				cel.FunctionBinding(replace))),
		cel.Function("sort", cel.MemberOverload("list_sort", []*cel.Type{cel.ListType(item)}, cel.ListType(item),
			cel.UnaryBinding(func(list ref.Val) ref.Val { return sorted(list.(traits.Lister)) }))),
		cel.Function(orderFunction, cel.Overload("ordered", []*cel.Type{item}, item, cel.UnaryBinding(ordered))),
	}, declarations...)...)
}

func join(args ...ref.Val) ref.Val {
	var separator types.String
	if len(args) > 1 {
		separator = args[1].(types.String)
	}
	var parts []string
	size := 0
	for _, item := range items(args[0].(traits.Lister)) {
		part, ok := item.(types.String)
		if !ok {
			return types.NewErr("join takes a list of strings, and this one has a %s", item.Type().TypeName())
		}
		if size += len(part) + len(separator); size > maxStringBytes {
			return types.NewErr("join would make more than %d MiB of text", maxStringBytes>>20)
		}
		parts = append(parts, string(part))
	}
	return types.String(strings.Join(parts, string(separator)))
}

func replace(args ...ref.Val) ref.Val {
	text, from, to := string(args[0].(types.String)), string(args[1].(types.String)), string(args[2].(types.String))
	count := strings.Count(text, from)
	if len(args) > 3 && args[3].(types.Int) >= 0 {
		count = min(count, int(args[3].(types.Int)))
	}
	if len(text)+count*(len(to)-len(from)) > maxStringBytes {
		return types.NewErr("replace would make more than %d MiB of text", maxStringBytes>>20)
	}
	return types.String(strings.Replace(text, from, to, count))
}

// items returns a list's elements or a map's keys.
func items(collection traits.Iterable) []ref.Val {
	var all []ref.Val
	for next := collection.Iterator(); next.HasNext() == types.True; {
		all = append(all, next.Next())
	}
	return all
}

// sorted orders values that cannot be compared by the names of their types.
func sorted(collection traits.Iterable) traits.Lister {
	all := items(collection)
	slices.SortStableFunc(all, func(a, b ref.Val) int {
		if comparer, ok := a.(traits.Comparer); ok {
			if order, ok := comparer.Compare(b).(types.Int); ok {
				return int(order)
			}
		}
		return cmp.Compare(a.Type().TypeName(), b.Type().TypeName())
	})
	return types.NewRefValList(types.DefaultTypeAdapter, all)
}

type orderedMap struct{ traits.Mapper }

func (m orderedMap) Iterator() traits.Iterator { return sorted(m.Mapper).Iterator() }

func ordered(value ref.Val) ref.Val {
	if mapper, ok := value.(traits.Mapper); ok {
		return orderedMap{mapper}
	}
	return value
}

// orderLoops makes each loop over a map take its keys in order. CEL's order is random, which would give a redelivered
// event another id or prompt.
func orderLoops(tree *ast.AST) {
	factory, id := ast.NewExprFactory(), ast.MaxID(tree)
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		if node.Kind() != ast.ComprehensionKind {
			return
		}
		id++
		outer, inner := node.AsComprehension().IterRange(), factory.NewUnspecifiedExpr(id)
		if offsets, ok := tree.SourceInfo().GetOffsetRange(outer.ID()); ok {
			tree.SourceInfo().SetOffsetRange(id, offsets)
		}
		inner.SetKindCase(outer)
		outer.SetKindCase(factory.NewCall(outer.ID(), orderFunction, inner))
	}))
}

// callCosts charges a call by the size of its values. CEL's own costs need static types, which a JSON body lacks.
type callCosts struct{}

func (callCosts) CallCost(function, _ string, args []ref.Val, result ref.Val) *uint64 {
	if function == overloads.Matches || len(args) == 0 {
		return nil
	}
	cost := 1 + textCost(result)
	for _, arg := range args {
		cost += textCost(arg)
	}
	// A loop adds each element to its result with +, so only the right side of an operator counts.
	walked := args[len(args)-1]
	if function == "join" {
		walked = args[0]
	}
	if _, isList := walked.(traits.Lister); (isList && function != overloads.Size) || function == orderFunction {
		if collection, ok := walked.(traits.Sizer); ok {
			cost += uint64(collection.Size().(types.Int))
		}
	}
	return &cost
}

func textCost(value ref.Val) uint64 {
	switch text := value.(type) {
	case types.String:
		return uint64(len(text) / 10)
	case types.Bytes:
		return uint64(len(text) / 10)
	}
	return 0
}
