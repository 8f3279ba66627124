// Package structured holds a model's answer to a JSON Schema.
package structured

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/frame"
)

const (
	// MaxSchemaBytes is the largest schema, as JSON.
	MaxSchemaBytes = 64 << 10
	maxCauseBytes  = 2 << 10
	location       = "urn:parley:outputSchema"
)

// ErrNoJSON means that an answer has no object to check.
var ErrNoJSON = errors.New("it holds no JSON object that is whole and valid")

// Schema is a schema that is known to be sound.
type Schema struct{ compiled *jsonschema.Schema }

// noLoader replaces the validator's own, which reads files.
type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a $ref may point only into the schema itself")
}

// Compile checks a schema. One that names no draft is of 2020-12.
func Compile(schema json.RawMessage) (*Schema, error) {
	if len(schema) > MaxSchemaBytes {
		return nil, fmt.Errorf("it has %d bytes, and the limit is 64 KiB", len(schema))
	}
	if frame.TooDeep(schema) {
		return nil, fmt.Errorf("it nests more than %d levels", frame.MaxDepth)
	}
	if hasHugeNumber(schema) {
		return nil, errors.New("it has a number with more than 1,000 digits")
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(schema))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	if err := compiler.AddResource(location, document); err != nil {
		return nil, brief(err)
	}
	compiled, err := compiler.Compile(location)
	if err != nil {
		return nil, brief(err)
	}
	if err := checkCost(compiled); err != nil {
		return nil, err
	}
	for s := compiled; s != nil; s = s.Ref {
		if s.Types != nil && !slices.Contains(s.Types.ToStrings(), "object") {
			return nil, errors.New(`its type must be "object": put a list or a single value in a property`)
		}
	}
	return &Schema{compiled}, nil
}

// Extract returns the last whole object in an answer, if it fits the schema.
func (s *Schema) Extract(answer string) (json.RawMessage, error) {
	object := lastObject(answer)
	if object == nil {
		return nil, ErrNoJSON
	}
	if frame.TooDeep(object) {
		return nil, fmt.Errorf("its JSON nests more than %d levels", frame.MaxDepth)
	}
	if hasHugeNumber(object) {
		return nil, errors.New("its JSON has a number with more than 1,000 digits")
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(object))
	if err == nil {
		err = s.compiled.Validate(value)
	}
	if cause, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return nil, &Misfit{cause}
	}
	return object, err
}

// Misfit is JSON that does not fit the schema. Its text quotes the answer, for the model.
type Misfit struct{ cause *jsonschema.ValidationError }

func (m *Misfit) Error() string { return "its JSON does not fit the schema: " + brief(m.cause).Error() }

// Discreet returns why an answer failed in words of the schema alone, for status and Events, which may
// be meant to hold no answer.
func Discreet(err error) string {
	misfit, ok := errors.AsType[*Misfit](err)
	if !ok {
		return err.Error()
	}
	cause := misfit.cause
	for len(cause.Causes) > 0 {
		cause = cause.Causes[0]
	}
	rule := strings.Join(append([]string{strings.TrimPrefix(cause.SchemaURL, location)}, cause.ErrorKind.KeywordPath()...), "/")
	return "its JSON does not fit the schema's rule " + clip.Ellipsis(rule, maxCauseBytes)
}

// brief puts the validator's list on one line, without the name that the schema was given here.
func brief(err error) error {
	text := err.Error()
	if _, causes, listed := strings.Cut(text, "\n"); listed {
		text = causes
	}
	text = strings.NewReplacer(location, "", "at '': ", "", "\n", "; ", "- ", "").Replace(text)
	return errors.New(clip.Ellipsis(strings.Join(strings.Fields(text), " "), maxCauseBytes))
}

// Request is what the model is told with the prompt. A provider may have no native mode, or may use the
// schema without showing it to the model.
func Request(schema json.RawMessage) string {
	return "Give your final answer as one JSON object that fits this JSON Schema:\n" + string(schema)
}

// Repair is what the model is told, once, after an answer that does not fit.
func Repair(cause error) string {
	return fmt.Sprintf("That answer cannot be used, because %v. Answer again with only a JSON object that fits the schema.", cause)
}
