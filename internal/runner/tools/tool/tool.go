// Package tool holds the tools that an agent may call: what the model is told of each, the gate that
// every call passes, the checks on its arguments, and where it runs. Whatever a model gets wrong comes
// back to it as a result.
package tool

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner/tools/autoapprove"
	"parley.dev/parley/internal/schema"
)

// Result is what a call returns to the model.
type Result struct {
	Output  string
	IsError bool
	// Stopped is true for an error that came once the call had been told to stop.
	Stopped bool
	// Attachments are the images and documents among the output.
	Attachments []conversation.Attachment
	// Plugin is the one that answered, for a virtual tool.
	Plugin string
	// AgentsFile is the AGENTS.md of the folder that the call worked in, unless that is the workspace's own.
	AgentsFile string
}

// Failure returns an error result.
func Failure(format string, args ...any) Result {
	return Result{Output: "Error: " + fmt.Sprintf(format, args...), IsError: true}
}

// Tool is one tool.
type Tool struct {
	Spec    conversation.ToolSpec
	subject Subject
	// ready waits until the tool can run.
	ready func(context.Context) error
	// schema is nil for a tool whose server checks the arguments.
	schema func() (*schema.Schema, error)
	// undeclared names the arguments that the tool uses and its schema does not list.
	undeclared []string
	// exact passes arguments on as the model wrote them: decoding would round a large number.
	exact bool
	run   func(ctx context.Context, args json.RawMessage, stream func(string)) Result
	// journaled takes the place of run, for a tool that keeps records of its own under each call's id.
	journaled func(ctx context.Context, callID string, args json.RawMessage) Result
}

// describe makes a tool whose arguments are those of a struct.
func describe[Input any](name string, class Class, description string) (*Tool, error) {
	described, err := jsonschema.For[Input](nil)
	if err != nil {
		return nil, fmt.Errorf("describing %s: %w", name, err)
	}
	// Some servers refuse the keyword. The runner refuses unknown arguments without it.
	described.AdditionalProperties = nil
	t := &Tool{Spec: conversation.ToolSpec{Name: name, Description: description}, subject: Subject{Names: []string{name}, Class: class}}
	if t.Spec.Schema, err = json.Marshal(described); err != nil {
		return nil, fmt.Errorf("describing %s: %w", name, err)
	}
	t.schema = compileOnce(t.Spec.Schema)
	return t, nil
}

// compileOnce waits for a tool's first call, so that an idle runner does not hold its compiled schema.
func compileOnce(text json.RawMessage) func() (*schema.Schema, error) {
	return sync.OnceValues(func() (*schema.Schema, error) { return schema.Compile(text) })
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

// Offered returns the tools that a gate does not deny.
func (s Set) Offered(gate Gate) Set {
	return slices.DeleteFunc(slices.Clone(s), func(t *Tool) bool { return gate.Judge(t.subject).Rule == Denied })
}

// Judge returns what becomes of a call. One that could not run is denied, so that nobody is asked
// about it. The reason for a denial is worded for the model.
func (s Set) Judge(gate Gate, call conversation.ToolCall) Verdict {
	var verdict Verdict
	if t := s.find(call.Name); t != nil {
		verdict = gate.Judge(t.subject)
		if verdict.Rule == Denied {
			return Verdict{Denied, fmt.Sprintf("the tool %s is not permitted, because %s.", call.Name, verdict.Why)}
		}
	}
	t, args, fault := s.Offered(gate).check(call)
	if fault != "" {
		return Verdict{Denied, fault}
	}
	var bash sandbox.Bash
	if verdict.Rule == MustAsk && s.Runs(call.Name) == sandbox.ToolBash && json.Unmarshal(args, &bash) == nil {
		return gate.JudgeCommand(t.subject, autoapprove.Line{Text: bash.Command, Elsewhere: bash.Workdir != ""})
	}
	return verdict
}

// Run runs a call that Judge has let through, passing on its output as it comes.
func (s Set) Run(ctx context.Context, call conversation.ToolCall, stream func(string)) Result {
	t, args, fault := s.check(call)
	if fault != "" {
		return Failure("%s", fault)
	}
	var result Result
	if t.journaled != nil {
		result = t.journaled(ctx, call.ID, args)
	} else {
		result = t.run(ctx, args, stream)
	}
	result.Stopped = result.IsError && ctx.Err() != nil
	return result
}

// check returns a call's tool and arguments, or what the model got wrong.
func (s Set) check(call conversation.ToolCall) (t *Tool, args json.RawMessage, fault string) {
	t = s.find(call.Name)
	switch {
	case t == nil && len(s) == 0:
		return nil, nil, fmt.Sprintf("unknown tool %q. This agent has no tools.", call.Name)
	case t == nil:
		return nil, nil, fmt.Sprintf("unknown tool %q. The tools are: %s.", call.Name, strings.Join(s.Names(), ", "))
	case call.Broken != "":
		return nil, nil, fmt.Sprintf("the call was not run: %s.", call.Broken)
	}
	args, err := t.validate(call.Arguments)
	if err != nil {
		return nil, nil, fmt.Sprintf("bad arguments for %s: %s", call.Name, clip.Ellipsis(err.Error(), 1024))
	}
	return t, args, ""
}
