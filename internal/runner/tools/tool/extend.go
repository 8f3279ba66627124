package tool

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"parley.dev/parley/internal/protocol/conversation"
)

// Remote returns a tool whose server checks the arguments. Its schema is untrusted, so the runner never validates against
// it.
func Remote(spec conversation.ToolSpec, class Class, answer func(context.Context, json.RawMessage) Result) *Tool {
	return &Tool{
		Spec: spec, exact: true, subject: Subject{Names: []string{spec.Name}, Class: class}, ready: func(context.Context) error { return nil },
		run: func(ctx context.Context, args json.RawMessage, _ func(string)) Result { return answer(ctx, args) },
	}
}

// Local returns a tool that the runner answers itself, with arguments that fit its schema.
func Local(spec conversation.ToolSpec, class Class, answer func(context.Context, json.RawMessage) Result) *Tool {
	t := Remote(spec, class, answer)
	t.schema = compileOnce(spec.Schema)
	return t
}

// Journaled returns a local tool that is told each call's id. The id is empty for a call that is not in the journal.
func Journaled(spec conversation.ToolSpec, class Class, answer func(context.Context, string, json.RawMessage) Result) *Tool {
	t := Local(spec, class, nil)
	t.exact, t.run, t.journaled = false, nil, answer
	return t
}

// AnyJournaled reports whether a tool needs its calls to be in the journal before they run.
func (s Set) AnyJournaled() bool {
	return slices.ContainsFunc(s, func(t *Tool) bool { return t.journaled != nil })
}

// AlsoTakes lets the tool have arguments that its schema does not list.
func (t *Tool) AlsoTakes(names []string) *Tool {
	t.undeclared = names
	return t
}

// WaitsWith makes the tool wait for whatever another tool of a set waits for.
func (t *Tool) WaitsWith(set Set, name string) *Tool {
	if other := set.find(name); other != nil {
		t.ready = other.ready
	}
	return t
}

// Annotate adds a note to the results of one tool. watch is called before each run, and what it returns after.
func (s Set) Annotate(name string, watch func() (note func() string)) {
	t := s.find(name)
	if t == nil {
		return
	}
	run := t.run
	t.run = func(ctx context.Context, args json.RawMessage, stream func(string)) Result {
		note := watch()
		result := run(ctx, args, stream)
		if text := note(); text != "" {
			result.Output = strings.TrimSuffix(result.Output, "\n") + "\n" + text
		}
		return result
	}
}

// NotForChildren hides the tool, and any alias of it, from delegated children.
func (t *Tool) NotForChildren() *Tool {
	t.subject.ParentOnly = true
	return t
}

// OnlyReads reports whether every call that a gate lets through reads, and none asks.
func (s Set) OnlyReads(gate Gate) bool {
	return !slices.ContainsFunc(s.Offered(gate), func(t *Tool) bool {
		return t.subject.Class != ClassRead || gate.Judge(t.subject).Rule == MustAsk
	})
}

// Alias returns the last tool of a chain of names under the first, or nil if there is no such tool.
func (s Set) Alias(chain []string, description string) *Tool {
	base := s.find(chain[len(chain)-1])
	if base == nil {
		return nil
	}
	alias := *base
	alias.Spec.Name, alias.Spec.Description, alias.subject.Names = chain[0], cmp.Or(description, base.Spec.Description), chain
	return &alias
}

// Chain returns a tool's name, and then that of each tool that it stands for. It is nil for no tool.
func (s Set) Chain(name string) []string {
	if t := s.find(name); t != nil {
		return t.subject.Names
	}
	return nil
}

// Runs returns the tool that a call to this name would really run.
func (s Set) Runs(name string) string {
	if chain := s.Chain(name); chain != nil {
		return chain[len(chain)-1]
	}
	return name
}

// Names lists the tools.
func (s Set) Names() (names []string) {
	for _, t := range s {
		names = append(names, t.Spec.Name)
	}
	return names
}
