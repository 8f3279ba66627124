package tool

import (
	"context"
	"encoding/json"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/protocol/conversation"
)

// OfCaller returns a tool that the turn's caller runs. Nothing says what it does, so it is held to the rules of the shell.
// A harness hands its calls over and never runs them, so only a command that calls a CLI's bridge by itself gets the failure.
func OfCaller(function live.Function) *Tool {
	spec := conversation.ToolSpec{Name: function.Name, Description: function.Description, Schema: function.Parameters}
	t := Remote(spec, ClassExecute, func(context.Context, json.RawMessage) Result {
		return Failure("the caller runs this tool, and only for a call in the model's reply.")
	})
	t.subject = CallerSubject(function.Name)
	return t
}

// CallerSubject returns one of a caller's tools as the gate sees it. A rule that allows an agent's tool of the same name
// does not allow this one.
func CallerSubject(name string) Subject {
	return Subject{Names: []string{name, catalog.CallerPrefix + name}, Class: ClassExecute, ParentOnly: true, ByCaller: true}
}

// ByCaller reports whether the turn's caller runs a tool.
func (s Set) ByCaller(name string) bool {
	t := s.find(name)
	return t != nil && t.subject.ByCaller
}
