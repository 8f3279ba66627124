package plugin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/tidwall/gjson"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/schema"
)

const (
	noParameters   = `{"type":"object","properties":{}}`
	maxSchemaBytes = 16 << 10
	// maxSchemaValues bounds a schema with its references written out, and so the work of checking a call.
	maxSchemaValues = 10_000
)

var (
	localReference = regexp.MustCompile(`^#/(\$defs|definitions)/([\w.-]+)$`)
	knownDraft     = regexp.MustCompile(`^(https://json-schema\.org/draft/2020-12/schema|https?://json-schema\.org/draft-07/schema#)$`)
)

func (r *reader) parameters(n *node) json.RawMessage {
	if r.err != nil || !r.is(n, anObject) || len(n.children) == 0 {
		return json.RawMessage(noParameters)
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, []byte(n.Raw))
	if err == nil {
		err = r.checkSchema(n, compact.Bytes())
	}
	if err != nil {
		r.fail(n, "%s: %s", n.path, clip.Ellipsis(err.Error(), 400))
	}
	return compact.Bytes()
}

func checkSchema(root *node, data []byte) error {
	if len(data) > maxSchemaBytes {
		return fmt.Errorf("the schema is larger than %d KiB", maxSchemaBytes>>10)
	}
	if draft := root.byKey["$schema"]; draft != nil && !knownDraft.MatchString(draft.Str) {
		return errors.New("$schema must be draft-07 or 2020-12, or left out")
	}
	if err := (&expansion{root: root, open: map[*node]bool{}}).walk(root); err != nil {
		return err
	}
	// A provider that is sent a malformed schema refuses the whole request.
	if _, err := schema.Compile(data); err != nil {
		return fmt.Errorf("not a JSON Schema: %w", err)
	}
	if declared := root.byKey["type"]; declared == nil || declared.Str != "object" {
		return errors.New(`the schema must have "type": "object"`)
	}
	return nil
}

// expansion follows a schema's references, which some providers write out in full.
type expansion struct {
	root   *node
	open   map[*node]bool
	values int
}

func (e *expansion) walk(n *node) error {
	e.values++
	if e.values > maxSchemaValues {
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
		case child.Type != gjson.String:
		case child.key == "$dynamicRef", child.key == "$id" && n != e.root:
			return fmt.Errorf("%q is not supported; use $ref and $defs", child.path)
		case child.key == "$ref":
			next = e.definition(child.Str)
			if next == nil {
				return fmt.Errorf("the $ref %q must name one of the schema's own $defs, as #/$defs/NAME; nothing is fetched", child.Str)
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
	if match == nil || e.root.byKey[match[1]] == nil {
		return nil
	}
	return e.root.byKey[match[1]].byKey[match[2]]
}
