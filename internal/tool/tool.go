// Package tool holds the tools that an agent may call: what the model is told of each, the checks on
// its arguments, and where it runs. Whatever a model gets wrong comes back to it as a result.
package tool

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/conversation"
)

// Result is what a call returns to the model.
type Result struct {
	Output  string
	IsError bool
}

// Failure returns an error result.
func Failure(format string, args ...any) Result {
	return Result{Output: "Error: " + fmt.Sprintf(format, args...), IsError: true}
}

// Tool is one tool.
type Tool struct {
	Spec conversation.ToolSpec
	// ready waits until the tool can run.
	ready  func(context.Context) error
	schema *jsonschema.Resolved
	run    func(ctx context.Context, args json.RawMessage, stream func(string)) Result
}

// describe makes a tool whose arguments are those of a struct.
func describe[Input any](name, description string) (*Tool, error) {
	schema, err := jsonschema.For[Input](nil)
	if err != nil {
		return nil, fmt.Errorf("describing %s: %w", name, err)
	}
	// Models add arguments that they know from other tools, and some servers refuse the keyword.
	schema.AdditionalProperties = nil
	t := &Tool{Spec: conversation.ToolSpec{Name: name, Description: description}}
	if t.Spec.Schema, err = json.Marshal(schema); err != nil {
		return nil, fmt.Errorf("describing %s: %w", name, err)
	}
	if t.schema, err = schema.Resolve(nil); err != nil {
		return nil, fmt.Errorf("describing %s: %w", name, err)
	}
	return t, nil
}

// Set is the tools of one binding.
type Set []*Tool

// Specs describes the tools to a model.
func (s Set) Specs() []conversation.ToolSpec {
	var specs []conversation.ToolSpec
	for _, t := range s {
		specs = append(specs, t.Spec)
	}
	return specs
}

func (s Set) find(name string) *Tool {
	for _, t := range s {
		if t.Spec.Name == name {
			return t
		}
	}
	return nil
}

// Await waits until a call can run. It comes before the intent is recorded, so that a call which
// never began is not reported as having an unknown outcome.
func (s Set) Await(ctx context.Context, call conversation.ToolCall) error {
	if t := s.find(call.Name); t != nil {
		return t.ready(ctx)
	}
	return nil
}

// Run checks a call and runs it, passing on its output as it comes.
func (s Set) Run(ctx context.Context, call conversation.ToolCall, stream func(string)) Result {
	t := s.find(call.Name)
	switch {
	case t == nil && len(s) == 0:
		return Failure("unknown tool %q. This agent has no tools.", call.Name)
	case t == nil:
		var names []string
		for _, spec := range s.Specs() {
			names = append(names, spec.Name)
		}
		return Failure("unknown tool %q. The tools are: %s.", call.Name, strings.Join(names, ", "))
	case call.Broken != "":
		return Failure("the call was not run: %s.", call.Broken)
	}
	args, err := t.validate(call.Arguments)
	if err != nil {
		return Failure("bad arguments for %s: %s", call.Name, clip.Ellipsis(err.Error(), 1024))
	}
	return t.run(ctx, args, stream)
}

// validate returns the arguments as they were checked, in which an integer written as 2.0 has become 2.
func (t *Tool) validate(arguments string) (json.RawMessage, error) {
	var members map[string]any // the validator takes decoded JSON
	if err := json.Unmarshal([]byte(arguments), &members); err != nil {
		return nil, err
	}
	// Models send null for an argument that they mean to leave out.
	maps.DeleteFunc(members, func(_ string, value any) bool { return value == nil })
	if err := t.schema.Validate(members); err != nil {
		return nil, err
	}
	return json.Marshal(members)
}
