package opencode_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/runner/harness/driver"
	"parley.dev/parley/internal/runner/harness/opencode"
)

// readAll overwrites each line once it is read, as a reused buffer would be.
func readAll(output []byte) (events []driver.Event) {
	reader := opencode.Driver{}.NewReader(&driver.Run{
		Servers: []driver.Server{{Name: "parley", Tools: map[string]string{"load.skill": "load_skill"}}},
	})
	for line := range bytes.SplitSeq(bytes.Clone(output), []byte("\n")) {
		events = append(events, reader.Line(line)...)
		clear(line)
	}
	return events
}

// told has a line for each field that is set.
func told(events ...driver.Event) (lines []string) {
	for _, e := range events {
		for kind, text := range map[string]string{"text": e.Text, "reasoning": e.Reasoning, "warning": e.Warning, "failure": e.Failure} {
			if text != "" {
				lines = append(lines, kind+": "+text)
			}
		}
		if e.Session != "" {
			lines = append(lines, "session")
		}
		if e.Call != nil {
			lines = append(lines, fmt.Sprintf("call: %s as %s", e.Call.Name, e.Call.Native))
		}
		if e.Result != nil {
			lines = append(lines, map[bool]string{false: "result", true: "error"}[e.Result.IsError])
		}
		if e.Done {
			lines = append(lines, "done")
		}
	}
	return lines
}

func recorded(t testing.TB, name string) []byte {
	output, err := os.ReadFile(filepath.Join("testdata", name+".jsonl"))
	require.NoError(t, err)
	return output
}

func TestReaderTellsRecordedRuns(t *testing.T) {
	for name, want := range map[string][]string{
		"turn": {
			"session", "reasoning: hm", "text: doing", "call: bash as bash", "call: list_dir as read", "result", "error",
			"call: edit_file as apply_patch", "call: nope as nope", "error", "result", "call: task as task", "result", "text: All done.", "done",
		},
		"compacted":  {"session", "call: bash as bash", "result", "text: fin", "done"},
		"overflowed": {"session", "failure: prompt is too long: your input exceeds the context window of this model"},
	} {
		assert.Equal(t, want, told(readAll(recorded(t, name))...), name)
	}
}

func partLine(part string) string {
	return `{"type":"parley.part","sessionID":"s","part":` + part + `}`
}

func toolLine(tool, state string) string {
	return partLine(`{"type":"tool","id":"p","tool":"` + tool + `","state":` + state + `}`)
}

func TestReaderTellsEachKindOfLine(t *testing.T) {
	const idle = `{"type":"parley.idle","sessionID":"s"}`
	unanswered := []string{"failure: it stopped before it answered"}
	stop := partLine(`{"type":"step-finish","reason":"stop"}`)
	for name, c := range map[string]struct{ lines, want []string }{
		"noise":            {[]string{"", "Migrating...", "[]", "null", `{"type":"parley.idle"}`, strings.Repeat("x", 10<<20)}, nil},
		"another session":  {[]string{strings.Replace(stop, `"s"`, `"child"`, 1), idle}, unanswered},
		"a stop is no end": {[]string{stop}, nil},
		"idle in mid-step": {[]string{stop, partLine(`{"type":"step-start"}`), idle}, unanswered},
		"one end":          {[]string{stop, idle, idle}, []string{"done"}},
		"error after reply": {
			[]string{stop, `{"type":"parley.error","sessionID":"s","error":{"name":"Filtered"}}`, idle}, []string{"failure: Filtered"},
		},
		"error before reply": {
			[]string{`{"type":"parley.error","sessionID":"s","error":{"data":{"message":"no model"}}}`, stop, idle}, []string{"failure: no model"},
		},
		"a running call": {[]string{toolLine("bash", `{"status":"running"}`)}, []string{"call: bash as bash"}},
		"a killed command": {
			[]string{toolLine("bash", `{"status":"completed","metadata":{"exit":null}}`)}, []string{"call: bash as bash", "error"},
		},
		"a refused read": {[]string{toolLine("read", `{"status":"error"}`)}, []string{"call: read_file as read", "error"}},
		"a server's tool": {
			[]string{toolLine("mcp__parley__load_skill", `{"status":"completed"}`)},
			[]string{"call: load_skill as mcp__parley__load_skill", "result"},
		},
	} {
		output := strings.Join(append([]string{`{"type":"parley.session","sessionID":"s"}`}, c.lines...), "\n")
		assert.Equal(t, append([]string{"session"}, c.want...), told(readAll([]byte(output))...), name)
	}
}

func TestReaderKeepsInputAndOutput(t *testing.T) {
	events := readAll([]byte(toolLine("write", `{"status":"error","input":{"filePath":"a"},"error":"no room"}`)))
	assert.Equal(t, []driver.Event{
		{Session: "s"},
		{Call: &driver.Call{ID: "p", Name: "write_file", Native: "write", Input: json.RawMessage(`{"filePath":"a"}`)}},
		{Result: &driver.Result{ID: "p", Output: "no room", IsError: true}},
	}, events)
}

func FuzzReader(f *testing.F) {
	for _, name := range []string{"turn", "compacted", "overflowed"} {
		f.Add(recorded(f, name))
		for line := range bytes.Lines(recorded(f, name)) {
			f.Add(line)
		}
	}
	f.Fuzz(func(t *testing.T, output []byte) {
		events, open := readAll(output), map[string]bool{}
		for i, event := range events {
			require.Len(t, told(event), 1, "an event has one field")
			require.Equal(t, i == 0, event.Session != "", "the session comes first, and once")
			if event.Done || event.Failure != "" {
				require.Len(t, events, i+1, "nothing follows the end")
			}
			if call := event.Call; call != nil {
				var object map[string]json.RawMessage
				require.NoError(t, json.Unmarshal(call.Input, &object))
				require.NotNil(t, object)
				require.NotContains(t, []string{call.ID, call.Name, call.Native}, "")
				require.False(t, open[call.ID], "a call is told once")
				open[call.ID] = true
			}
			if result := event.Result; result != nil {
				require.True(t, open[result.ID], "a result follows its call")
				delete(open, result.ID)
			}
		}
	})
}
