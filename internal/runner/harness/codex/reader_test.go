package codex_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/runner/harness/codex"
	"parley.dev/parley/internal/runner/harness/driver"
)

// opening takes a new reader to the start of the turn "u" of the thread "t".
const opening = `{"id":"initialize","result":{}}
{"id":"thread","result":{"thread":{"id":"t"}}}
{"method":"turn/started","params":{"threadId":"t","turn":{"id":"u"}}}
`

func prompted(run driver.Run) driver.Resident {
	reader := codex.Driver{}.NewReader(&run).(driver.Resident)
	reader.Prompt("Go.")
	return reader
}

// feed spoils each line once it has been taken, as a reused buffer would.
func feed(reader driver.Reader, output string) (events []driver.Event) {
	for line := range bytes.SplitSeq([]byte(output), []byte("\n")) {
		events = append(events, reader.Line(line)...)
		clear(line)
	}
	return events
}

// read returns the events of a whole output, without what is sent back.
func read(output string) []driver.Event {
	reader := prompted(driver.Run{Servers: []driver.Server{{Name: "my-srv", Tools: map[string]string{"look-up": "load_skill"}}}})
	return slices.DeleteFunc(feed(reader, output), func(e driver.Event) bool { return e.Send != nil })
}

func described(output string) (lines []string) {
	for _, e := range read(output) {
		switch {
		case e.Call != nil:
			lines = append(lines, fmt.Sprintf("call %s %s %s", e.Call.Name, e.Call.Native, e.Call.Input))
		case e.Result != nil && e.Result.IsError:
			lines = append(lines, "error "+e.Result.Output)
		case e.Result != nil:
			lines = append(lines, "result "+e.Result.Output)
		case e.Done:
			lines = append(lines, "done")
		default:
			for kind, text := range map[string]string{
				"session": e.Session, "text": e.Text, "reasoning": e.Reasoning, "warning": e.Warning, "failure": e.Failure,
			} {
				if text != "" {
					lines = append(lines, kind+" "+text)
				}
			}
		}
	}
	return lines
}

func recorded(t testing.TB, name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", name+".jsonl"))
	require.NoError(t, err)
	return string(data)
}

func started(members string) string {
	return `{"method":"item/started","params":{"threadId":"t","turnId":"u","item":{"id":"1",` + members + "}}}\n"
}

func completed(members string) string {
	return strings.Replace(started(members), "item/started", "item/completed", 1)
}

func ended(status string) string {
	return `{"method":"turn/completed","params":{"threadId":"t","turn":{"id":"u","status":"` + status + `"}}}` + "\n"
}

func TestToolsGetCommonNamesAndTheirResultsAsText(t *testing.T) {
	assert.Equal(t, []string{
		"reasoning think", "text pre",
		`call bash exec_command {"command":"echo \"it's $LOGNAME\"; exit 3"}`,
		"error it's \n[exit status 3]",
		`call load_skill mcp__my-srv__look-up {"a":1}`, "result found",
		`call load_skill mcp__my-srv__look-up {"a":"bad"}`, "error found",
		"call list_mcp_resources list_mcp_resources {}", `result {"resources":[]}`,
		`call write_file apply_patch {"changes":[{"path":"/workspace/p.txt","kind":"add"}]}`, "result add /workspace/p.txt",
		`call bash exec_command {"command":"sleep 100"}`, "result The command went on in the background.",
		"text done", "done",
	}, described(recorded(t, "tools"))[1:])
}

func TestASubagentIsACall(t *testing.T) {
	assert.Equal(t, []string{`call spawn_agent spawn_agent {"prompt":"child"}`, "result 01a2cc75-558f-79a2-99d3-720105cfbcb4: pending_init"},
		described(recorded(t, "subagent"))[1:3])
}

func TestAFailureIsSaidOnceAndAnUnknownModelIsNoWarning(t *testing.T) {
	lines := described(recorded(t, "overflow"))
	require.Len(t, lines, 2)
	assert.Equal(t, "session 01a2cc75-5654-7291-8ebe-a93e0a2def47", lines[0])
	assert.Contains(t, lines[1], "failure Codex ran out of room")
}

func TestUnusualLines(t *testing.T) {
	const command = `"type":"commandExecution","command":"make"`
	for name, c := range map[string]struct {
		output string
		want   []string
	}{
		"junk":                 {"\nnot JSON\n[1]\nnull\n{\"type\":7}\n" + completed(`"type":"new_kind"`), []string{}},
		"a notice":             {`{"method":"warning","params":{"threadId":"t","message":"Mind."}}`, []string{"warning Mind."}},
		"a failure, no reason": {ended("failed"), []string{"failure the turn failed"}},
		"a result alone": {
			completed(`"type":"fileChange","status":"failed","changes":[{"path":"a","kind":{"type":"update"}}]`),
			[]string{`call edit_file apply_patch {"changes":[{"path":"a","kind":"update"}]}`, "error update a"},
		},
		"a server's fault": {
			completed(`"type":"mcpToolCall","tool":"x","arguments":null,"status":"failed","error":{"message":"gone"},` +
				`"result":{"content":[{"type":"image"}]}`),
			[]string{"call x x {}", "error [image]\ngone"},
		},
		"a command that is polled": {
			started(command) + completed(`"type":"agentMessage","text":"Wait."`) +
				completed(command+`,"status":"completed","aggregatedOutput":"built"`),
			[]string{
				`call bash exec_command {"command":"make"}`, "result The command went on in the background.", "text Wait.",
				`call bash write_stdin {"command":"make"}`, "result built",
			},
		},
	} {
		assert.Equal(t, c.want, described(opening + c.output)[1:], name)
	}
}

func TestWhatOutlastsATurnIsNoPartOfTheNext(t *testing.T) {
	const command = `"type":"commandExecution","command":"serve"`
	reader := prompted(driver.Run{})
	feed(reader, opening+started(command)+ended("completed"))
	assert.Equal(t, driver.Hosting, reader.Activity())

	assert.JSONEq(t, `{"id":"turn","method":"turn/start","params":{"threadId":"t","input":[{"type":"text","text":"Next."}]}}`,
		string(reader.Prompt("Next.")))
	next := strings.NewReplacer(`"u"`, `"v"`)
	assert.Empty(t, feed(reader, next.Replace(opening)+completed(command)+ended("completed")))
	assert.Equal(t, []driver.Event{{Done: true}}, feed(reader, next.Replace(ended("completed"))))
	assert.Equal(t, driver.Idle, reader.Activity())

	reader = prompted(driver.Run{})
	feed(reader, recorded(t, "subagent"))
	assert.Equal(t, driver.Working, reader.Activity())
}

func TestARefusedRequestFailsTheRunAndOneOfTheServersIsDeclined(t *testing.T) {
	assert.Equal(t, []string{"failure no rollout"}, described(`{"id":"initialize"}`+"\n"+`{"id":"thread","error":{"message":"no rollout"}}`))
	events := feed(prompted(driver.Run{}), `{"id":7,"method":"item/tool/requestUserInput","params":{}}`)
	require.Len(t, events, 1)
	assert.Regexp(t, `^\{"id":7,"error":`, string(events[0].Send))
}

func TestACommandIsShownAsTheModelWroteIt(t *testing.T) {
	for reported, want := range map[string]string{
		`/bin/bash -c true`:        "true",
		`/bin/sh -c 'a "b" \n'`:    `a "b" \n`,
		`/bin/sh -c "it's \\n \d"`: `it's \n \d`,
		`/bin/sh -c one two`:       `/bin/sh -c one two`,
		`/bin/sh -c 'open`:         `/bin/sh -c 'open`,
		`ls -l x`:                  `ls -l x`,
	} {
		events := read(opening + started(`"type":"commandExecution","command":`+quoted(reported)))[1:]
		require.Len(t, events, 1)
		assert.JSONEq(t, `{"command":`+quoted(want)+"}", string(events[0].Call.Input))
	}
}

func TestALongLineIsReadWhole(t *testing.T) {
	events := read(opening + completed(`"type":"agentMessage","text":"`+strings.Repeat("x", 10<<20)+`"`))[1:]
	require.Len(t, events, 1)
	assert.Len(t, events[0].Text, 10<<20)
}

func FuzzReader(f *testing.F) {
	for _, name := range []string{"tools", "subagent", "overflow"} {
		f.Add([]byte(recorded(f, name)))
		for line := range strings.Lines(recorded(f, name)) {
			f.Add([]byte(opening + line))
		}
	}
	f.Fuzz(func(t *testing.T, output []byte) {
		open := map[string]bool{}
		for _, event := range read(string(output)) {
			set := 0
			for _, field := range reflect.ValueOf(event).Fields() {
				if !field.IsZero() {
					set++
				}
			}
			require.Equal(t, 1, set, "%+v", event)
			if call := event.Call; call != nil {
				require.False(t, open[call.ID], "a call came twice")
				require.NotContains(t, []string{call.ID, call.Name, call.Native}, "")
				require.True(t, json.Valid(call.Input) && call.Input[0] == '{', "%s", call.Input)
				open[call.ID] = true
			}
			if result := event.Result; result != nil {
				require.True(t, open[result.ID], "a result came with no call")
				delete(open, result.ID)
			}
		}
	})
}
