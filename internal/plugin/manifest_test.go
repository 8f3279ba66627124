package plugin

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"parley.dev/parley/internal/schema"
)

const sample = `{
  "name": "demo",
  "version": "1.2.0",
  "description": "Café rules",
  "tools": ["run_it", "lookUp"],
  "hooks": {"beforePrompt": "Be brief.", "afterTurn": "Done."},
  "toolAliases": [{"name": "run_it", "baseTool": "bash", "description": "Runs."}],
  "virtualTools": [{
    "name": "lookUp",
    "description": "Looks up.",
    "parameters": {"type": "object", "properties": {"base_tool": {"type": "string", "maxLength": 9}}},
    "responseTemplate": "Found {base_tool}."
  }],
  "toolHooks": {"read_file": {"beforeTool": "Look.", "afterResult": "Cite."}, "myTool": {"blockMessage": "No."}},
  "blockedTools": ["write_file"]
}`

func withSchema(parameters string) string {
	return `{"name":"p","virtualTools":[{"name":"v","responseTemplate":"x","parameters":` + parameters + `}]}`
}

func mustParse(t *testing.T, source, text string) *Manifest {
	t.Helper()
	m, err := Parse(t.Context(), source, []byte(text))
	require.NoError(t, err)
	return m
}

func TestEverySpellingOfAManifestReadsAlike(t *testing.T) {
	want := &Manifest{
		Name: "demo", Version: "1.2.0", Description: "Café rules", Tools: []string{"run_it", "lookUp"}, Source: "plugin.json",
		ToolAliases: []Alias{{"run_it", "bash", "Runs."}},
		VirtualTools: []VirtualTool{{"lookUp", "Looks up.",
			json.RawMessage(`{"type":"object","properties":{"base_tool":{"type":"string","maxLength":9}}}`), "Found {base_tool}."}},
		ToolHooks:    map[string]ToolHook{"read_file": {BeforeTool: "Look.", AfterResult: "Cite."}, "myTool": {BlockMessage: "No."}},
		BlockedTools: []string{"write_file"},
	}
	want.Hooks.BeforePrompt, want.Hooks.AfterTurn = "Be brief.", "Done."
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"camelCase": sample,
		"snake_case": strings.NewReplacer("beforePrompt", "before_prompt", "afterTurn", "after_turn", "toolAliases", "tool_aliases",
			"baseTool", "base_tool", "virtualTools", "virtual_tools", "responseTemplate", "response_template", "toolHooks", "tool_hooks",
			"beforeTool", "before_tool", "afterResult", "after_result", "blockMessage",
			"block_message", "blockedTools", "blocked_tools").Replace(sample),
		"BOM and CRLF":  "\uFEFF" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"UTF-16":        wide,
		"with metadata": `{"author": {"name": "A"}, "license": "MIT", "keywords": ["x"], "homepage": "h",` + sample[1:],
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, want, mustParse(t, "plugin.json", text)) })
	}
}

func doublingSchema() string {
	defs := `"d0":{}`
	for i := range 30 {
		defs += fmt.Sprintf(`,"d%d":{"allOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i+1, i)
	}
	return `{"type":"object","$ref":"#/$defs/d30","$defs":{` + defs + `}}`
}

var broken = []struct{ name, text, want string }{
	{"empty", " \n", "the manifest is empty"},
	{"trailing comma", "{\r\n \"name\": \"é\",}", "line 2, column 14: not valid JSON"},
	{"comma in a list", `{"tools": ["a", ]}`, "remove the comma before it"},
	{"comment", "// Ours.\n{}", "JSON has no comments"},
	{"cut short", `{"name": "p"`, "unexpected end"},
	{"two documents", `{"name":"p"} {}`, "line 1, column 14: not valid JSON"},
	{"Latin-1", "{\n\"name\": \"caf\xe9\"}", "line 2, column 13: encoding: invalid UTF-8"},
	{"not an object", `[]`, "the manifest must be an object, not a list"},
	{"no name", `{"name": " "}`, "the manifest needs a name"},
	{"name of two lines", `{"name": "a\nb"}`, "name must be one line"},
	{
		"repeated key", "{\"name\":\"p\",\"blockedTools\":[\"bash\"],\n\"blockedTools\":[]}",
		`line 2, column 16: the key "blockedTools" is given twice`,
	},
	{"both spellings", `{"name":"p","blockedTools":null,"blocked_tools":[]}`, "both blockedTools and blocked_tools"},
	{"wrong type", `{"name":"p","blockedTools":"bash"}`, "line 1, column 28: blockedTools must be a list, not a string"},
	{
		"wrong type deep in the file",
		"\ufeff\n {\"name\": \"é\",\n  \"toolAliases\": [ {\"name\": \"a\", \"baseTool\": \"b\"},\n\t{\"name\" : true}]}",
		"line 4, column 12: toolAliases[1].name must be a string, not a boolean",
	},
	{"repeated key with an escape", `{"name":"p","n\u0061me":"q"}`, `the key "name" is given twice`},
	{"repeated key in a schema", withSchema(`{"type":"object","type":"object"}`), `"virtualTools[0].parameters.type" is given twice`},
	{"null entry", `{"name":"p","toolAliases":[null]}`, "toolAliases[0] must be an object, not null"},
	{"no base", `{"name":"p","toolAliases":[{"name":"a"}]}`, "toolAliases[0] needs a baseTool"},
	{"no template", `{"name":"p","virtualTools":[{"name":"a"}]}`, "virtualTools[0] needs a responseTemplate"},
	{"dot in a name", `{"name":"p","toolAliases":[{"name":"a.b","baseTool":"bash"}]}`, `"a.b" in toolAliases[0].name is not a tool name`},
	{"pattern for a name", `{"name":"p","toolHooks":{"*":{}}}`, `"*" in toolHooks is not a tool name`},
	{"long name", `{"name":"p","blockedTools":["` + strings.Repeat("a", 65) + `"]}`, "is not a tool name"},
	{"long hook", `{"name":"p","hooks":{"afterTurn":"` + strings.Repeat("a", maxText+1) + `"}}`, "hooks.afterTurn has 8193 bytes"},
	{"long list", `{"name":"p","blockedTools":["a"` + strings.Repeat(`,"a"`, maxEntries) + `]}`, "blockedTools has 65 entries"},
	{"large file", strings.Repeat(" ", MaxManifestBytes+1), "larger than 128 KiB"},
	{"deep", strings.Repeat("[", 40) + strings.Repeat("]", 40), "nested more than 32 deep"},
	{"schema of a string", withSchema(`{"type":"string"}`), `must have "type": "object"`},
	{"bad schema", withSchema(`{"type":"object","required":"a"}`), "not a JSON Schema"},
	{"misspelt type", withSchema(`{"type":"object","properties":{"a":{"type":"text"}}}`), "at '/properties/a/type': value must be one of"},
	{
		"quoted number", withSchema(`{"type":"object","properties":{"a":{"maxLength":"9"}}}`),
		"at '/properties/a/maxLength': got string, want integer",
	},
	{"bad pattern", withSchema(`{"type":"object","properties":{"a":{"pattern":"("}}}`), "not a JSON Schema"},
	{"old draft", withSchema(`{"type":"object","$schema":"http://json-schema.org/draft-04/schema#"}`), "draft-07 or 2020-12"},
	{"outside reference", withSchema(`{"type":"object","$ref":"other.json"}`), "nothing is fetched"},
	{"reference to the root", withSchema(`{"type":"object","$ref":"#"}`), "nothing is fetched"},
	{"loop", withSchema(`{"type":"object","$defs":{"a":{"$ref":"#/$defs/a"}}}`), "refers to itself"},
	{"dynamic reference", withSchema(`{"type":"object","$dynamicRef":"#"}`), "not supported"},
	{"doubling references", withSchema(doublingSchema()), "more than 10000 values"},
}

func TestBrokenManifestIsReportedBySourceAndCause(t *testing.T) {
	for _, c := range broken {
		t.Run(c.name, func(t *testing.T) {
			_, err := Parse(t.Context(), "plugins/p/plugin.json", []byte(c.text))
			assert.ErrorContains(t, err, "plugins/p/plugin.json: ")
			assert.ErrorContains(t, err, c.want)
		})
	}
}

func TestIgnoredKeysAreWarnedOf(t *testing.T) {
	for member, want := range map[string]string{
		`"blockedTool":["bash"]`:                   `s: line 1, column 27: the key "blockedTool" is ignored; did you mean blockedTools?`,
		`"Blocked-Tools":["bash"]`:                 "did you mean blockedTools?",
		`"toolHooks":{"bash":{"blockMesage":"x"}}`: `"toolHooks.bash.blockMesage" is ignored; did you mean blockMessage?`,
		`"mcpServers":"./.mcp.json"`:               `"mcpServers" is ignored; Parley reads name,`,
		`"hooks":"./hooks.json"`:                   "hooks is ignored",
		`"hooks":{"PreToolUse":["./check.sh"]}`:    `"hooks.PreToolUse" is ignored`,
		`"tools":[{"name":"a","command":"./a"}]`:   "tools[0] is ignored",
	} {
		m := mustParse(t, "s", `{"name":"p",`+member+`}`)
		require.Len(t, m.Warnings, 1, member)
		assert.Contains(t, m.Warnings[0], want)
	}
}

func TestACosmeticLimitClipsAndWarns(t *testing.T) {
	m := mustParse(t, "s", fmt.Sprintf(`{"name":%q,"version":%[1]q,"description":%[1]q,"tools":["a"%s],
		"toolAliases":[{"name":"a","baseTool":"bash","description":%[1]q}],
		"virtualTools":[{"name":"v","responseTemplate":"x","description":%[1]q}]}`, strings.Repeat("x", 5000), strings.Repeat(`,"a"`, 70)))
	assert.Equal(t, []int{64, 64, 4096, 64, 4096, 4096}, []int{
		len(m.Name), len(m.Version), len(m.Description), len(m.Tools), len(m.ToolAliases[0].Description), len(m.VirtualTools[0].Description),
	})
	require.Len(t, m.Warnings, 6)
	assert.Contains(t, m.Warnings[5], "virtualTools[0].description has 5000 bytes, and is cut to 4096")
}

func TestWarningsAreBounded(t *testing.T) {
	text := `{"name":"p"`
	for i := range 100 {
		text += fmt.Sprintf(`,"key%d":1`, i)
	}
	warnings := mustParse(t, "s", text+"}").Warnings
	assert.Equal(t, []string{"s: 84 more keys are ignored or cut"}, warnings[maxWarnings:])
}

func TestVersionMayBeANumber(t *testing.T) {
	assert.Equal(t, "1.10", mustParse(t, "s", `{"name":"p","version":1.10}`).Version)
}

const referring = `{"type":"object","properties":{"$ref":{"$ref":"#/$defs/id"}},"$defs":{"id":{"type":"string"}}}`

func TestParametersAreKeptOrDefaulted(t *testing.T) {
	const draft7 = `{"$schema":"http://json-schema.org/draft-07/schema#","type":"object"}`
	const lookahead = `{"type":"object","properties":{"price":{"pattern":"^(?!-)\\d+$"}}}`
	for given, want := range map[string]string{
		"null": noParameters, "{}": noParameters, referring: referring, draft7: draft7, lookahead: lookahead,
	} {
		assert.Equal(t, want, string(mustParse(t, "s", withSchema(given)).VirtualTools[0].Parameters))
	}
}

func FuzzParseGivesAUsableManifestOrNamesItsSource(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte(withSchema(referring)))
	f.Add([]byte(withSchema(`{"type":"object","$REF":"#","properties":{"a":null}}`)))
	for _, c := range broken {
		f.Add([]byte(c.text[:min(len(c.text), 4096)]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Parse(t.Context(), "source", data)
		if err != nil {
			require.True(t, strings.HasPrefix(err.Error(), "source: "), err)
			return
		}
		require.NotEmpty(t, m.Name)
		set, _ := Compose([]*Manifest{m}, []string{"bash"})
		for _, alias := range set.Aliases() {
			require.Regexp(t, toolName, alias.Name)
		}
		for _, tool := range set.VirtualTools() {
			require.Regexp(t, toolName, tool.Name)
			resolved, err := schema.Compile(tool.Parameters)
			require.NoError(t, err)
			require.NotPanics(t, func() { _ = resolved.Validate(map[string]any{"a": "b"}) })
			require.LessOrEqual(t, len(tool.Answer(data)), maxAnswer)
		}
	})
}
