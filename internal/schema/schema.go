// Package schema compiles JSON Schemas that strangers wrote, and checks values against them in bounded time.
package schema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/frame"
)

const (
	maxCauseBytes = 2 << 10
	location      = "urn:parley:schema"
)

// Schema is a schema that is known to be sound.
type Schema struct {
	compiled *jsonschema.Schema
	matcher  *matcher
}

// noLoader replaces the validator's own, which reads files.
type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a $ref may point only into the schema itself")
}

// Compile checks a schema. One that names no draft is of 2020-12.
func Compile(text json.RawMessage) (*Schema, error) {
	document, err := Decode(text)
	if err == nil {
		err = CheckSize(document)
	}
	if err != nil {
		return nil, fmt.Errorf("it %w", err)
	}
	s := &Schema{matcher: &matcher{patterns: map[string]*pattern{}}}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	compiler.UseRegexpEngine(s.matcher.compile)
	if err := compiler.AddResource(location, document); err != nil {
		return nil, errors.New(brief(err))
	}
	if s.compiled, err = compiler.Compile(location); err != nil {
		return nil, cmp.Or(s.matcher.failure, errors.New(brief(err)))
	}
	if err := checkCost(s.compiled); err != nil {
		return nil, err
	}
	return s, nil
}

// Decode returns JSON in the form that Validate takes. Its error lacks a subject, as in "nests too deep".
func Decode(text json.RawMessage) (any, error) {
	if frame.TooDeep(text) {
		return nil, fmt.Errorf("nests more than %d levels", frame.MaxDepth)
	}
	if hasHugeNumber(text) {
		return nil, errors.New("has a number with more than 1,000 digits")
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("is not valid JSON: %w", err)
	}
	return value, nil
}

// AllowsObject reports whether the schema's type, if it has one, includes objects.
func (s *Schema) AllowsObject() bool {
	for part := s.compiled; part != nil; part = part.Ref {
		if part.Types != nil && !slices.Contains(part.Types.ToStrings(), "object") {
			return false
		}
	}
	return true
}

// Validate returns a *Misfit for a value that does not fit. Any other error means that it could not be checked.
func (s *Schema) Validate(value any) error {
	err := s.matcher.within(patternBudget, func() error { return s.compiled.Validate(value) })
	if cause, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return &Misfit{cause}
	}
	return err
}

// Misfit says how a value does not fit a schema. Its text may quote the value.
type Misfit struct{ cause *jsonschema.ValidationError }

func (m *Misfit) Error() string { return brief(m.cause) }

// Rule returns the place in the schema of the first rule that was broken. It quotes nothing of the value.
func (m *Misfit) Rule() string {
	cause := m.cause
	for len(cause.Causes) > 0 {
		cause = cause.Causes[0]
	}
	rule := append([]string{strings.TrimPrefix(cause.SchemaURL, location)}, cause.ErrorKind.KeywordPath()...)
	return clip.Ellipsis(strings.Join(rule, "/"), maxCauseBytes)
}

// brief puts the validator's list on one line, without the name that the schema was given here.
func brief(err error) string {
	text := err.Error()
	if _, causes, listed := strings.Cut(text, "\n"); listed {
		text = causes
	}
	text = strings.NewReplacer(location, "", "at '': ", "", "\n", "; ", "- ", "").Replace(text)
	return clip.Ellipsis(strings.Join(strings.Fields(text), " "), maxCauseBytes)
}
