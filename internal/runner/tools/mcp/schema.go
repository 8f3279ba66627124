package mcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	schemas "parley.dev/parley/internal/schema"
)

const (
	maxSchemaBytes = 128 << 10
	maxSchemaDepth = 32
	// maxBranches bounds the merging at a schema's root, where references can form a cycle.
	maxBranches = 64
	openSchema  = `{"properties":{},"type":"object"}`
)

var (
	// argumentName is what Messages allows.
	argumentName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)
	anyText      = regexp.MustCompile("")
	errTooDeep   = fmt.Errorf("is nested more than %d deep", maxSchemaDepth)
)

// node is one level of a schema.
type node map[string]json.RawMessage

// decoded returns the zero value for JSON of another type.
func decoded[T node | []json.RawMessage | []string | string](raw json.RawMessage) (value T) {
	if json.Unmarshal(raw, &value) != nil {
		var zero T
		return zero
	}
	return value
}

func encoded[T node | []json.RawMessage | []string](value T) json.RawMessage {
	raw, _ := json.Marshal(value) // its parts were decoded from JSON
	return raw
}

// portableSchema rewrites a tool's schema so that every provider takes it, since one that is refused
// fails the whole request. The result may allow more than the server does. With an error, it allows all.
func portableSchema(raw json.RawMessage, redact func(string) string) (json.RawMessage, error) {
	if weight(raw) > maxSchemaBytes {
		return json.RawMessage(openSchema), fmt.Errorf("is larger than %d KiB", maxSchemaBytes>>10)
	}
	schema, err := modernize(json.RawMessage(redact(string(raw))), 0)
	if err == nil {
		schema, err = flatten(decoded[node](schema))
	}
	if err == nil {
		err = checkSchema(schema)
	}
	if err != nil {
		return json.RawMessage(openSchema), err
	}
	return schema, nil
}

// modernize turns the forms of older drafts into those of 2020-12, and gives every array its items.
func modernize(raw json.RawMessage, depth int) (_ json.RawMessage, err error) {
	if depth > maxSchemaDepth {
		return nil, errTooDeep
	}
	if list := decoded[[]json.RawMessage](raw); list != nil {
		for i := range list {
			if list[i], err = modernize(list[i], depth+1); err != nil {
				return nil, err
			}
		}
		return encoded(list), nil
	}
	n := decoded[node](raw)
	if n == nil {
		return raw, nil
	}
	n.modernizeKeywords()
	for key, value := range n {
		switch key {
		case "items", "prefixItems", "additionalProperties", "contains", "propertyNames", "not", "if", "then", "else", "allOf", "anyOf", "oneOf":
			n[key], err = modernize(value, depth+1)
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			n[key], err = modernizeEach(decoded[node](value), depth+1)
		}
		if err != nil {
			return nil, err
		}
	}
	return encoded(n), nil
}

func modernizeEach(named node, depth int) (_ json.RawMessage, err error) {
	each := node{}
	for name, schema := range named {
		if each[name], err = modernize(schema, depth); err != nil {
			return nil, err
		}
	}
	return encoded(each), nil
}

func (n node) modernizeKeywords() {
	maps.DeleteFunc(n, func(key string, value json.RawMessage) bool {
		return key == "$schema" || string(value) == "null" && key != "default" && key != "const"
	})
	if decoded[[]string](n["required"]) == nil {
		delete(n, "required")
	}
	for _, key := range []string{"exclusiveMinimum", "exclusiveMaximum"} {
		if value := string(n[key]); value == "true" || value == "false" {
			delete(n, key)
		}
	}
	if tuple := decoded[[]json.RawMessage](n["items"]); tuple != nil {
		delete(n, "items")
		if len(tuple) > 0 {
			n["prefixItems"] = encoded(tuple)
		}
	}
	if n["items"] == nil && bytes.Contains(n["type"], []byte(`"array"`)) {
		n["items"] = json.RawMessage("{}")
	}
}

// flatten makes the root a plain object. Providers refuse alternatives there, so their arguments are merged.
func flatten(root node) (json.RawMessage, error) {
	type branch struct {
		node
		// binding is true if every call must fit it.
		binding bool
	}
	properties, required := node{}, []string{}
	branches := []branch{{root, true}}
	for i := 0; i < min(len(branches), maxBranches); i++ {
		b := branches[i]
		for name, schema := range decoded[node](b.node["properties"]) {
			properties[name] = either(properties[name], schema)
		}
		if b.binding {
			required = append(required, decoded[[]string](b.node["required"])...)
		}
		if target := root.resolve(decoded[string](b.node["$ref"])); target != nil {
			branches = append(branches, branch{target, b.binding})
		}
		for _, key := range []string{"allOf", "anyOf", "oneOf"} {
			for _, schema := range decoded[[]json.RawMessage](b.node[key]) {
				branches = append(branches, branch{decoded[node](schema), b.binding && key == "allOf"})
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if argumentName.MatchString(name) {
			continue
		}
		delete(properties, name)
		if slices.Contains(required, name) {
			return nil, fmt.Errorf("requires an argument named %.80q, and not every provider takes that name", name)
		}
	}

	flat := node{}
	maps.Copy(flat, root)
	for _, key := range []string{"$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const", "if", "then", "else", "required"} {
		delete(flat, key)
	}
	flat["type"], flat["properties"] = json.RawMessage(`"object"`), encoded(properties)
	slices.Sort(required)
	if len(required) > 0 {
		flat["required"] = encoded(slices.Compact(required))
	}
	return encoded(flat), nil
}

// either returns a schema for an argument that two branches may describe.
func either(known, other json.RawMessage) json.RawMessage {
	if string(other) == "true" {
		other = json.RawMessage("{}")
	}
	if known == nil || bytes.Equal(known, other) {
		return other
	}
	choices := []json.RawMessage{known}
	if n := decoded[node](known); len(n) == 1 && n["anyOf"] != nil {
		choices = decoded[[]json.RawMessage](n["anyOf"])
	}
	if !slices.ContainsFunc(choices, func(choice json.RawMessage) bool { return bytes.Equal(choice, other) }) {
		choices = append(choices, other)
	}
	return encoded(node{"anyOf": encoded(choices)})
}

func (n node) resolve(ref string) node {
	path, local := strings.CutPrefix(ref, "#/")
	if !local {
		return nil
	}
	for key := range strings.SplitSeq(path, "/") {
		n = decoded[node](n[key])
	}
	return n
}

func checkSchema(raw json.RawMessage) error {
	document, err := schemas.Decode(raw)
	if err == nil {
		err = schemas.CheckSize(document)
	}
	if err == nil && !compiles(document) {
		err = errors.New("is not valid JSON Schema, or refers to another document")
	}
	return err
}

func compiles(document any) (ok bool) {
	// The compiler is not written for hostile input.
	defer func() { ok = recover() == nil && ok }()
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	// The default loader reads files.
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	// Patterns are ECMAScript's, which Go cannot judge.
	compiler.UseRegexpEngine(func(string) (jsonschema.Regexp, error) { return anyText, nil })
	const location = "tool:///schema"
	err := compiler.AddResource(location, document)
	if err == nil {
		_, err = compiler.Compile(location)
	}
	return err == nil
}
