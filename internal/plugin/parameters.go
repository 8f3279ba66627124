package plugin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/google/jsonschema-go/jsonschema"
	metaschema "github.com/santhosh-tekuri/jsonschema/v6"

	"parley.dev/parley/internal/clip"
)

const (
	noParameters   = `{"type":"object","properties":{}}`
	maxSchemaBytes = 16 << 10
	// maxSchemaValues bounds a schema with its references written out, and so the work of checking a call.
	maxSchemaValues = 10_000
)

var localReference = regexp.MustCompile(`^#/(\$defs|definitions)/([\w.-]+)$`)

func (r *reader) parameters(n *node) json.RawMessage {
	if !r.is(n, anObject) || len(n.children) == 0 {
		return json.RawMessage(noParameters)
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, n.raw)
	if err == nil {
		err = checkSchema(compact.Bytes())
	}
	if err != nil {
		r.fail(n, "%s: %s", n.path, clip.Ellipsis(err.Error(), 400))
	}
	return compact.Bytes()
}

func checkSchema(data []byte) error {
	if len(data) > maxSchemaBytes {
		return fmt.Errorf("the schema is larger than %d KiB", maxSchemaBytes>>10)
	}
	if err := checkGrammar(data); err != nil {
		return err
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(data, &schema); err != nil {
		return fmt.Errorf("not a JSON Schema: %w", err)
	}
	if schema.Type != "object" {
		return errors.New(`the schema must have "type": "object"`)
	}
	// The references that count are those that the validator understood, and it may take keys in any case.
	understood, err := json.Marshal(&schema)
	if err != nil {
		return fmt.Errorf("not a JSON Schema: %w", err)
	}
	root, err := readDocument(understood)
	if err != nil {
		return err
	}
	if err := (&expansion{root: root, open: map[*node]bool{}}).walk(root); err != nil {
		return err
	}
	if _, err := schema.Resolve(nil); err != nil {
		return fmt.Errorf("not a JSON Schema: %w", err)
	}
	return nil
}

// checkGrammar holds a schema to its draft. A provider that is sent a malformed one refuses the whole request.
func checkGrammar(data []byte) error {
	draft := metaschema.Draft2020
	switch string(members(data)["$schema"]) {
	case "", `"https://json-schema.org/draft/2020-12/schema"`:
	case `"http://json-schema.org/draft-07/schema#"`, `"https://json-schema.org/draft-07/schema#"`:
		draft = metaschema.Draft7
	default:
		return errors.New("$schema must be draft-07 or 2020-12, or left out")
	}
	// The drafts are built into the library.
	compiler := metaschema.NewCompiler()
	compiler.UseLoader(metaschema.SchemeURLLoader{})
	grammar, err := compiler.Compile(draft.String())
	if err != nil {
		return err
	}
	value, err := metaschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		return err
	}
	err = grammar.Validate(value)
	if fault, ok := errors.AsType[*metaschema.ValidationError](err); ok {
		for len(fault.Causes) > 0 {
			fault = fault.Causes[0]
		}
		return fmt.Errorf("not a JSON Schema: %w", fault)
	}
	return err
}

// expansion follows a schema's references. The validator would follow a loop until the stack overflowed,
// which no caller can recover from.
type expansion struct {
	root   *node
	open   map[*node]bool
	values int
}

func (e *expansion) walk(n *node) error {
	if e.values++; e.values > maxSchemaValues {
		return fmt.Errorf("with each $ref written out, the schema has more than %d values", maxSchemaValues)
	}
	if e.open[n] {
		return fmt.Errorf("%q refers to itself through $ref", n.path)
	}
	e.open[n] = true
	defer delete(e.open, n)
	for _, child := range n.children {
		next := child
		switch {
		case child.kind != aString:
		case child.key == "$dynamicRef", child.key == "$id" && n != e.root:
			return fmt.Errorf("%q is not supported; use $ref and $defs", child.path)
		case child.key == "$ref":
			if next = e.definition(child.text); next == nil {
				return fmt.Errorf("the $ref %q must name one of the schema's own $defs, as #/$defs/NAME; nothing is fetched", child.text)
			}
		}
		if err := e.walk(next); err != nil {
			return err
		}
	}
	return nil
}

func (e *expansion) definition(reference string) *node {
	match := localReference.FindStringSubmatch(reference)
	if match == nil || e.root.child(match[1]) == nil {
		return nil
	}
	return e.root.child(match[1]).child(match[2])
}
