package mcp

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/link"
)

func TestListThatNeverEndsIsCut(t *testing.T) {
	t.Parallel()
	for name, page := range map[string]func(message) string{
		"a cycle":    func(message) string { return `{"tools":[{"name":"a"}],"nextCursor":"same"}` },
		"many pages": func(m message) string { return fmt.Sprintf(`{"tools":[{"name":"a"}],"nextCursor":"%s"}`, m.ID) },
		"large pages": func(m message) string {
			return fmt.Sprintf(`{"tools":[{"name":"a","description":"%s"}],"nextCursor":"%s"}`, strings.Repeat("x", 1<<20), m.ID)
		},
	} {
		tools := at(t, newSite(t, scripted(page))).warns("does not end")
		require.Equal(t, []string{"a"}, remotes(tools), name)
		assert.LessOrEqual(t, len(tools[0].Description), maxDescriptionBytes)
	}
}

func TestToolsPastTheLimitAreLeftOutUnlessChosen(t *testing.T) {
	var tools []string
	for i := 299; i >= 0; i-- {
		tools = append(tools, fmt.Sprintf(`{"name":"t%03d"}`, i))
	}
	s := newSite(t, always(`{"tools":[`+strings.Join(tools, ",")+`]}`))
	offered := at(t, s).warns("only 256 of its tools")
	require.Len(t, offered, maxTools)
	assert.Equal(t, "t000", offered[0].Remote)
	assert.Equal(t, []string{"t299"}, remotes(open(t, link.MCPServer{URL: s.URL, Tools: []string{"t299"}}, nil, nil).offers()))
}

func TestMalformedListCostsAWarning(t *testing.T) {
	for _, result := range []string{
		`7`, `{"tools":7}`, `{"tools":[{}]}`, `{"tools":[null,{}]}`, strings.Repeat("[", 100_000),
		`{"tools":[` + strings.Repeat("{},", 200_000) + `{}]}`,
	} {
		assert.Empty(t, at(t, newSite(t, always(result))).warns(""))
	}
}

func TestBrokenSchemaLeavesTheToolUsable(t *testing.T) {
	tools := at(t, newSite(t, always(`{"tools":[{"name":"a","inputSchema":{"properties":{"x":{"type":"str"}}}}]}`))).warns(
		`"a" is offered without its schema`)
	require.Len(t, tools, 1)
	assert.JSONEq(t, openSchema, string(tools[0].Schema))
}

func TestALongDescriptionIsClippedWithAWarning(t *testing.T) {
	list := fmt.Sprintf(`{"tools":[{"name":"a","description":"%s"}]}`, strings.Repeat("x", 5000))
	tools := at(t, newSite(t, always(list))).warns(`first 4 KiB of the description of "a"`)
	require.Len(t, tools, 1)
	assert.Len(t, tools[0].Description, maxDescriptionBytes)
}

func unredacted(text string) string { return text }

func TestSchemasAreMadePortable(t *testing.T) {
	for given, want := range map[string]string{
		`null`:              openSchema,
		`{"type":"string"}`: openSchema,
		`{"$schema":"http://json-schema.org/draft-07/schema#","properties":null,"required":null}`: openSchema,
		`{"properties":{"$filter":{},"a":{"type":"array"},` +
			`"b":{"items":[{}],"exclusiveMinimum":true,"required":true}}}`: `{"type":"object","properties":{"a":{"type":"array","items":{}},` +
			`"b":{"prefixItems":[{}]}}}`,
		`{"properties":{"required":{"pattern":"^(?!x)","default":null}},"required":["required"]}`: `{"type":"object",` +
			`"properties":{"required":{"pattern":"^(?!x)","default":null}},"required":["required"]}`,
		`{"oneOf":[{"properties":{"k":{"const":1}},"required":["k"]},{"properties":{"k":{"const":2}}}],"allOf":[{"properties":{"a":{}},` +
			`"required":["a"]}]}`: `{"type":"object","properties":{"a":{},"k":{"anyOf":[{"const":1},{"const":2}]}},"required":["a"]}`,
		`{"$ref":"#/$defs/in","$defs":{"in":{"properties":{"next":{"$ref":"#/$defs/in"}}}}}`: `{"type":"object",` +
			`"properties":{"next":{"$ref":"#/$defs/in"}},"$defs":{"in":{"properties":{"next":{"$ref":"#/$defs/in"}}}}}`,
	} {
		schema, err := portableSchema(json.RawMessage(given), unredacted)
		assert.NoError(t, err, given)
		assert.JSONEq(t, want, string(schema), given)
	}
}

func TestSchemaThatCannotBeMendedAllowsAnything(t *testing.T) {
	referring := func(url string) string { return `{"properties":{"a":{"$ref":"` + url + `"}}}` }
	file := t.TempDir() + "/schema.json"
	require.NoError(t, os.WriteFile(file, []byte("{}"), 0o644))
	for given, want := range map[string]string{
		referring("file://" + file):                                      "another document",
		referring("#/$defs/absent"):                                      "not valid",
		`{"prefixItems":[{}` + strings.Repeat(",{}", 5000) + "]}":        "5,000 subschemas",
		`{"properties":{"a b":{}},"required":["a b"]}`:                   `named "a b"`,
		`{"title":"` + strings.Repeat("x", 200<<10) + `"}`:               "larger than",
		strings.Repeat(`{"items":`, 40) + "{}" + strings.Repeat("}", 40): "nested",
	} {
		schema, err := portableSchema(json.RawMessage(given), unredacted)
		assert.ErrorContains(t, err, want)
		assert.JSONEq(t, openSchema, string(schema))
	}
}
