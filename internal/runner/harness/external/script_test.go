package external_test

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/harness/claudecode"
	"parley.dev/parley/internal/runner/harness/driver"
	"parley.dev/parley/internal/runner/harness/harnesstest"
	"parley.dev/parley/internal/runner/sandboxclient"
	"parley.dev/parley/test/model"
)

func TestMain(m *testing.M) { harnesstest.Main(m) }

// plain drives a shell script that prints events as they are, to do what no real CLI can be made to.
type plain struct{}

func (plain) Launch(run *driver.Run) (*driver.Launch, error) {
	return &driver.Launch{Env: []string{"URL=" + run.Endpoint, "TOKEN=" + run.Token, "RESUME=" + run.Resume}}, nil
}

func (plain) NewReader(*driver.Run) driver.Reader { return plain{} }

func (plain) Traits() driver.Traits { return driver.Traits{} }

func (plain) Origin(_ http.Header, hasTools bool) driver.Origin {
	return driver.Origin{Auxiliary: !hasTools}
}

func (plain) Classify(run *driver.Run, name string, input driver.Input) driver.Action {
	return claudecode.Driver{}.Classify(run, name, input)
}

func (plain) Result(_, told string) (string, bool) { return told, false }

func (plain) Line(line []byte) []driver.Event {
	var event driver.Event
	if json.Unmarshal(line, &event) != nil {
		return nil
	}
	return []driver.Event{event}
}

func scripted(t *testing.T, script string) *harnesstest.Session {
	t.Parallel()
	s := harnesstest.Start(t, catalog.ClaudeCode, plain{})
	require.NoError(t, os.WriteFile(filepath.Join(s.Programs, "claude"), []byte("#!/bin/sh\ncat >prompt\n"+script), 0o755))
	return s
}

func TestHugeAndBrokenLinesBreakNoTurn(t *testing.T) {
	s := scripted(t, `
		echo 'not JSON'; printf '\377\000{\n\n'
		head -c 40000000 /dev/zero | tr '\0' x; echo
		echo '{"Call":{"ID":"1","Name":"bash","Input":[1]}}'
		printf '{"Result":{"ID":"1","Output":"'; head -c 10000000 /dev/zero | tr '\0' y; echo 'z"}}'
		echo '{"Result":{"ID":"unknown"}}'; echo '{"Session":"--evil"}'
		echo '{"Text":"Fine."}'; printf '{"Done":true}'`)

	assert.Equal(t, "Fine.", s.Answer("Go.").Output)
	results := s.Events(live.ToolResult)
	require.Len(t, results, 1)
	assert.Less(t, len(results[0].Text), 33<<10)
	assert.True(t, strings.HasSuffix(results[0].Text, "yz"))
	assert.JSONEq(t, "{}", string(results[0].Call.Input))
}

func TestCrashGivesTheExitCodeThePartialTextAndTheEndOfStandardError(t *testing.T) {
	s := scripted(t, `echo '{"Text":"Half way"}'; echo '{"Call":{"ID":"1","Name":"bash"}}'; seq 5000 >&2; echo "boom $TOKEN" >&2; exit 7`)
	turn := s.Ask("Go.")

	assert.Equal(t, []string{"RuntimeError", "Half way"}, []string{turn.StopReason, turn.Output})
	assert.Regexp(t, `(?s)exit status 7.*5000\nboom`, turn.Message)
	assert.NotContains(t, turn.Message, "parley-")
	assert.Contains(t, s.Events(live.ToolResult)[0].Text, "outcome is unknown")
}

func TestEndpointPinsModelAndPathsAddsTheKeyAndEndsWithTheTurn(t *testing.T) {
	s := scripted(t, `
		post() { curl -s -o /dev/null -w '%{http_code} ' -H "Authorization: Bearer $1" -H 'X-Other: 1' -H 'Anthropic-Beta: b' "$URL$2" `+
		`-d "$3" >>codes; }
		body='{"model":"dear","Model":"dear","api_base":"http://elsewhere","max_tokens":9,"messages":[{"role":"user","content":"Hi"}],
			"tools":[{"name":"mine"},{"type":"custom","type":"web_search_20250305","name":"web_search"}]}'
		post wrong /v1/messages "$body"; post "$TOKEN" /v1/responses "$body"; post "$TOKEN" /v1/messages/batches "$body"
		post "$TOKEN" /v1/messages '[]'; post "$TOKEN" /v1/messages null; post "$TOKEN" /v1/messages "$body"
		env >env; echo "$URL" >url; echo '{"Done":true}'`)
	key := &link.Mounted{Kind: "Secret", Object: "keys", Key: "key"}
	require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(s.Keys, key.Path())), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(s.Keys, key.Path()), []byte("the-real-key"), 0o600))
	s.Want.Binding.Providers[0].Key = key

	assert.EqualValues(t, 15, s.Answer("Go.").Usage.TotalTokens)

	assert.Equal(t, "401 404 404 400 400 200 ", s.Box.Read("codes"))
	sent := s.LastRequest()
	assert.JSONEq(t,
		`{"model":"primary","max_tokens":9,"messages":[{"role":"user","content":"Hi"}],"tools":[{"name":"mine"}]}`, string(sent.Body))
	assert.Equal(t, []string{"the-real-key", "b", "", ""},
		[]string{sent.Header.Get("X-Api-Key"), sent.Header.Get("Anthropic-Beta"), sent.Header.Get("X-Other"), sent.Header.Get("Authorization")})
	assert.NotContains(t, s.Box.Read("env"), "the-real-key")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, strings.TrimSpace(s.Box.Read("url"))+"/v1/messages", nil)
	require.NoError(t, err)
	_, err = http.DefaultTransport.RoundTrip(request) //nolint:bodyclose // there is none
	assert.ErrorContains(t, err, "connection refused")
}

func TestReasoningThatAProviderRefusesIsLeftOut(t *testing.T) {
	s := scripted(t,
		`curl -s -o /dev/null -H "Authorization: Bearer $TOKEN" "$URL/v1/messages" -d '{"thinking":{"type":"adaptive"},"messages":[
		{"role":"assistant","content":[{"type":"thinking","signature":"x"},{"type":"text","text":"A"}]},{"role":"user",`+
			`"content":"Hi"}]}'; echo '{"Done":true}'`)
	s.Script("Hi", model.Reply{Status: 400, Body: `{"error":{"message":"Invalid signature in thinking block"}}`})

	assert.Contains(t, strings.Join(s.Answer("Go.").Warnings, ""), "refused the reasoning")
	assert.Len(t, s.Model.Requests(""), 2)
	assert.NotContains(t, string(s.LastRequest().Body), "thinking")
}

func TestAnInterruptedTurnIsToldWhatItHadDone(t *testing.T) {
	s := scripted(t, `echo '{"Session":"s1"}'
		[ -n "$RESUME" ] || { echo '{"Call":{"ID":"1","Name":"bash","Input":{"command":"deploy"}}}'; sleep 1000; }
		echo "{\"Text\":\"Resumed $RESUME\"}"; echo '{"Done":true}'`)
	s.Send("Ship it.")
	s.Eventually("the call", func() bool { return len(s.Events(live.ToolStarted)) == 1 })
	s.Crash()
	s.Apply()

	assert.Equal(t, "Resumed s1", s.Finished().Output)
	assert.Regexp(t, `(?s)deploy.*outcome is unknown.*was interrupted.*Ship it\.$`, s.Box.Read("prompt"))
	s.Answer("Next.")
	assert.Equal(t, "Next.", s.Box.Read("prompt"))
}

func TestWhatOnlyThePodCanKnowIsRefusedBeforeAnyTurn(t *testing.T) {
	s := scripted(t, "")
	s.Want.Binding.Toolkit.Plugins = []link.PluginSource{{Manifest: []byte(`{"name":"p","toolHooks":{"bash":{"beforeTool":"Mind."}}}`)}}
	problem := s.Apply().Problem
	require.NotNil(t, problem)
	assert.Equal(t, link.CapabilityUnsupported, problem.Reason)
	assert.Contains(t, problem.Message, `plugin "p"`)
}

// ask is a shell function that calls the model.
const ask = `ask() { curl -s -H "Authorization: Bearer $TOKEN" "$URL/v1/messages" -d ` +
	`'{"stream":true,"tools":[{"name":"'${1:-t}'"}],"messages":[{"role":"user","content":"Hi"}]}'; }
`

func TestWhatACLISaysOnceItIsStoppedCompletesNoTurn(t *testing.T) {
	s := scripted(t, `printf '%s\n' '{"Call":{"ID":"1"}}' '{"Call":{"ID":"2"}}' '{"Done":true}' >lines; cat lines`)
	s.Want.Limits.ToolCalls = 1
	assert.Equal(t, "MaxToolCalls", s.Ask("Go.").StopReason)
}

func TestACLIThatGivesNoSessionIsToldTheHistoryEachTime(t *testing.T) {
	s := scripted(t, `echo '{"Text":"Fine."}'; echo '{"Done":true}'`)
	s.Answer("The word is heron.")
	s.Answer("Next.")
	assert.Regexp(t, `(?s)heron.*Fine.*Next\.$`, s.Box.Read("prompt"))
}

func TestATurnOutlivesItsSandboxUnlessThatKeepsStopping(t *testing.T) {
	s := scripted(t, `echo '{"Session":"s1"}'
		[ -e calm ] || { echo '{"Call":{"ID":"1","Name":"bash"}}'; sleep 1000; }
		echo "{\"Text\":\"Resumed $RESUME\"}"; echo '{"Done":true}'`)
	calls := 0
	restart := func() {
		calls++
		s.Eventually("a call", func() bool { return len(s.Events(live.ToolStarted)) == calls || len(s.Events(live.TurnFinished)) > 1 })
		require.Len(t, s.Events(live.ToolStarted), calls, "one stop of the sandbox was counted more than once")
		s.Box.Stop()
		s.Box.AwaitConnected(false)
	}
	s.Send("Ship it.")
	restart()
	s.Box.Write("calm", "")
	s.Box.Launch()
	turn := s.Finished()
	assert.Equal(t, []string{"Done", "Resumed s1"}, []string{turn.StopReason, turn.Output}, turn.Message)
	assert.Contains(t, s.Box.Read("prompt"), "was interrupted")

	require.NoError(t, os.Remove(filepath.Join(s.Box.Workspace, "calm")))
	s.Send("Again.")
	for range 3 {
		restart()
		s.Box.Launch()
	}
	turn = s.Finished()
	assert.Equal(t, "RuntimeError", turn.StopReason)
	assert.Contains(t, turn.Message, "workspace.resources")
}

func TestTheCLIsModelIsToldOnceThatTheSandboxWasKilled(t *testing.T) {
	s := scripted(t, `echo '{"Session":"s1"}'
		[ -z "$RESUME" ] || { echo '{"Text":"Resumed."}'; echo '{"Done":true}'; exit; }
		echo '{"Call":{"ID":"1","Name":"bash"}}'; echo '{"Result":{"ID":"1","Output":"output so far"}}'
		echo '{"Call":{"ID":"2","Name":"bash"}}'; echo '{"Call":{"ID":"3","Name":"bash"}}'; sleep 1000`)
	s.Send("Ship it.")
	s.Eventually("the calls", func() bool { return len(s.Events(live.ToolStarted)) == 3 })
	s.Box.KillAll()
	s.Box.Launch()

	assert.Equal(t, "Resumed.", s.Finished().Output)
	prompt := s.Box.Read("prompt")
	assert.Contains(t, prompt, "output so far")
	assert.Equal(t, 1, strings.Count(prompt, sandboxclient.StoppedNotice), prompt)
	assert.Len(t, s.Events(live.ToolStarted), 3)
}

func TestACLICannotFillTheJournalWithWhatNoModelSaid(t *testing.T) {
	s := scripted(t,
		`text=$(head -c 1000000 /dev/zero | tr '\0' x); for _ in $(seq 20); do echo "{\"Text\":\"$text\"}"; done; echo '{"Done":true}'`)
	turn := s.Ask("Go.")
	assert.Equal(t, "RuntimeError", turn.StopReason)
	assert.Contains(t, turn.Message, "far more than the model")
}

func TestAProviderThatDoesNotStreamIsLeftForOneThatDoes(t *testing.T) {
	s := scripted(t, ask+`ask >reply; echo '{"Done":true}'`)
	s.Want.Binding.Providers = append(s.Want.Binding.Providers, s.Provider("backup"))
	s.Script("Hi", model.Reply{Status: http.StatusOK, Body: `{"content":[{"type":"text","text":"Whole."}],"stop_reason":"end_turn"}`})

	assert.EqualValues(t, 2, s.Answer("Go.").Usage.ModelCalls)
	assert.Contains(t, s.Box.Read("reply"), "event: message_stop")
	assert.Contains(t, s.Apply().Journal.Chain.Providers[0].LastError, "did not stream")
}

func TestAnAnswerThatIsAlwaysCutOrCutBeforeItBeginsFailsTheTurn(t *testing.T) {
	s := scripted(t, ask+`echo '{"Session":"s1"}'; ask | grep -q More && echo '{"Text":"More"}'; echo '{"Done":true}'`)
	s.Script("Hi", model.Reply{Reasoning: "Hm.", Cut: true})
	s.Model.Add(model.Script{Replies: []model.Reply{{Text: "More ", Cut: true}}, Repeat: true})
	for _, output := range []string{"", "More More More More "} {
		turn := s.Ask("Go.")
		assert.Equal(t, []string{"ProviderError", output}, []string{turn.StopReason, turn.Output})
		assert.Contains(t, turn.Message, "maxOutputTokens")
	}
}

func TestAToolThatCannotBeBridgedIsWarnedOfAndNoneTakesAnothersName(t *testing.T) {
	s := scripted(t,
		`curl -s -H "Authorization: Bearer $TOKEN" -H 'Content-Type: application/json' -H 'Accept: application/json, text/event-stream' \
		"$URL/mcp/parley" -d '{"jsonrpc":"2.0","id":1,"method":"tools/list"}' >tools; echo '{"Done":true}'`)
	s.Want.Binding.Toolkit.Plugins = []link.PluginSource{{Manifest: []byte(`{"name":"p","virtualTools":[
		{"name":"ping","responseTemplate":"a"}, {"name":"mcp__parley__ping","responseTemplate":"b"},
		{"name":"odd","responseTemplate":"c","parameters":{"type":"object","properties":{"n":{"type":"number","x-mcp-header":"N"}}}}]}`)}}

	assert.Contains(t, strings.Join(s.Answer("Go.").Warnings, ""), `"odd"`)
	assert.JSONEq(t, `["mcp__parley__ping","ping"]`, gjson.Get(s.Box.Read("tools"), "result.tools.#.name").Raw)
}
