// Package structured holds a model's answer to a JSON Schema.
package structured

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/frame"
)

const (
	// MaxSchemaBytes is the largest schema, as JSON.
	MaxSchemaBytes = 64 << 10
	maxCauseBytes  = 2 << 10
	// searchPasses bounds the search of a text that is full of objects which never close.
	searchPasses = 64
	location     = "urn:parley:outputSchema"
)

// ErrNoJSON means that an answer has no object to check.
var ErrNoJSON = errors.New("it holds no JSON object")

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
	if types := gjson.GetBytes(schema, "type"); types.Exists() && !strings.Contains(types.Raw, `"object"`) {
		return nil, errors.New(`its type must be "object": put a list or a single value in a property`)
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
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(object))
	if err == nil {
		err = s.compiled.Validate(value)
	}
	if err != nil {
		return nil, fmt.Errorf("its JSON does not fit the schema: %w", brief(err))
	}
	return object, nil
}

func lastObject(text string) (last json.RawMessage) {
	for budget := searchPasses * len(text); budget > 0; {
		start := strings.IndexByte(text, '{')
		if start < 0 {
			break
		}
		rest := strings.NewReader(text[start:])
		decoder := json.NewDecoder(rest)
		var object json.RawMessage
		if err := decoder.Decode(&object); err == nil {
			last, text = object, text[start+int(decoder.InputOffset()):]
		} else if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			budget, text = budget-int(syntax.Offset), text[start+1:]
		} else {
			// The text ends inside this object. What is whole within it is only a part of an answer.
			break
		}
	}
	return last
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
