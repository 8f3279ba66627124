package telemetry

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

const plainTrace = `
		invoke_agent a
			chat a`

func hasAttributes(t *testing.T, s *span, want map[string]string) {
	t.Helper()
	for key, value := range want {
		assert.Equal(t, value, s.attribute(key), "%s of %s", key, s.Get("name"))
	}
}

func TestATurnIsOneTraceInTheGenAIConventions(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", providers(c, "first", "second"), func(a *agentSpec) { a.Providers[1].API = v1alpha1.APIMessages })
	c.Script("first", model.Bash("sleep 0.2", "exit 1"), throttled)
	held := c.Held("Done.")
	held.Usage = &model.Usage{Input: 100, Cached: 60, Output: 7}
	c.Script("second", held)
	s := c.Session("s", "a", scenario.Turn("one", "Go."))
	asked := c.AwaitRequest("second", 1).At
	for event, err := range s.Handle().Log(c.Context(), parley.LogOptions{Follow: true}) {
		require.NoError(t, err)
		if event.Type == live.TextDelta {
			break
		}
	}
	released := time.Now()
	c.Release("Done.")

	root := awaitTrace(s, "one", `
		invoke_agent a
			chat first
			execute_tool bash
			execute_tool bash !ToolError
			chat first !RateLimit
			chat second`)
	uid := string(s.Get().UID)
	id := sha256.Sum256([]byte(uid + "/one"))
	assert.Equal(t, hex.EncodeToString(id[:16]), root.Get("traceId").Str)
	assert.Equal(t, "parley", attributeOf(root.resource, "service.name"))
	hasAttributes(t, root, map[string]string{
		"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "a", "gen_ai.conversation.id": uid, "gen_ai.provider.name": "anthropic",
		"gen_ai.usage.input_tokens": "110", "gen_ai.usage.output_tokens": "12", "parley.cost": "134", "parley.stop_reason": "Done",
	})
	tool, refused, answer := root.children[1], root.children[3], root.children[4]
	hasAttributes(t, tool, map[string]string{"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "bash"})
	assert.NotEmpty(t, tool.attribute("gen_ai.tool.call.id"))
	hasAttributes(t, refused, map[string]string{
		"gen_ai.provider.name": "openai", "parley.provider": "first", "http.response.status_code": "429",
	})
	hasAttributes(t, answer, map[string]string{
		"gen_ai.operation.name": "chat", "gen_ai.request.model": c.Provider("second").Model, "gen_ai.request.stream": "true",
		"gen_ai.usage.input_tokens": "100", "gen_ai.usage.cache_read.input_tokens": "60", "gen_ai.usage.output_tokens": "7",
		"gen_ai.response.finish_reasons": `{"values":[{"stringValue":"stop"}]}`,
	})
	const internal, client = 1, 3
	assert.Equal(t, []int64{internal, internal, client}, []int64{root.Get("kind").Int(), tool.Get("kind").Int(), answer.Get("kind").Int()})

	assert.GreaterOrEqual(t, tool.end().Sub(tool.start()), 200*time.Millisecond)
	seconds, err := strconv.ParseFloat(answer.attribute("gen_ai.response.time_to_first_chunk"), 64)
	require.NoError(t, err)
	assert.IsIncreasing(t, []time.Time{
		refused.end(), answer.start(), asked, answer.start().Add(time.Duration(seconds * 1e9)), released, answer.end(),
	})
}

func TestChildrenAreUnderTheirCallAndAreCounted(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", providers(c, "a"), func(a *agentSpec) { a.Delegation = &v1alpha1.Delegation{} })
	script(c, "a", model.Script{Contains: "Fail.", Replies: []model.Reply{{Status: http.StatusBadRequest, Body: "no"}}})
	script(c, "a", model.Script{Contains: "Delegate.", Replies: []model.Reply{
		calling("delegate_agent", `{"subtasks":[{"label":"works","prompt":"run: true"},{"label":"fails","prompt":"Fail."}]}`),
	}})
	s := c.Session("s", "a", scenario.Turn("one", "Delegate."))
	root := awaitTrace(s, "one", `
		invoke_agent a
			chat a
			execute_tool delegate_agent
				invoke_agent a
					chat a
					execute_tool bash
					chat a
				invoke_agent a !ProviderError
					chat a !BadRequest
			chat a`)
	child := root.children[1].children[0]
	assert.Regexp(t, "^d-", child.attribute("parley.delegate"))
	assert.Equal(t, []string{"40", "20"}, []string{root.attribute("gen_ai.usage.input_tokens"), child.attribute("gen_ai.usage.input_tokens")})
	awaitSums(c, cluster.Manager, sums{"parley_turns_total": 1, "parley_model_calls_total": 5, "parley_tokens_total": 60})
}

func TestACLIIsTracedAndCountedAsTheNativeLoopIs(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", providers(c, "first", "second"), c.Harness(v1alpha1.HarnessCodex))
	c.Script("first", throttled)
	c.Script("second", model.Bash("sleep 0.5"), model.Reply{Text: "Done."})
	s := c.Session("s", "a", scenario.Turn("one", "Go."))
	awaitTrace(s, "one", `
		invoke_agent a
			chat first !RateLimit
			chat second
			execute_tool bash
			chat second`)
	awaitSums(c, cluster.Manager, sums{
		"parley_turns_total": 1, "parley_fallbacks_total": 1, "parley_model_calls_total": 3, "parley_time_to_first_token_seconds_count": 2,
		"parley_tokens_total": 30, "parley_cost_total": 40,
	})
}

func TestSummariesAndFlushesAreTracedAndCounted(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace, func(a *agentSpec) {
		a.AuxiliaryProvider, a.Context = new(c.Provider("small")), v1alpha1.Context{CompactAfterTurns: 2, KeepMessages: 2}
	})
	c.Agent("remembers", scenario.NoWorkspace, func(a *agentSpec) { a.Memory = &v1alpha1.Memory{FlushMinTurns: new(int32(1))} })
	c.Script("small", throttled)
	script(c, "a", model.Script{System: "You summarise", Replies: []model.Reply{{Text: "The gist."}}})
	s := c.Session("s", "a")
	s.Answer(strings.Repeat("One. ", 400))
	s.Answer("Two.")
	awaitTrace(s, s.Send("Three."), `
		invoke_agent a
			chat small for summary !RateLimit
			chat a for summary
			chat a`)

	// The flush is the last thing that the pod does.
	leaving := c.Session("leaving", "remembers")
	leaving.Answer("I like tea.")
	leaving.Edit(closing)
	awaitTrace(leaving, "", `
		chat remembers for memory flush`)
	awaitSums(c, cluster.Manager, sums{
		"parley_model_calls_total provider=small": 1, "parley_tokens_total agent=a": 60, "parley_tokens_total agent=remembers": 30,
	})
}

func TestATurnThatOutlivesItsRunnerAndItsPodIsStillOneTrace(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	c.Script("a", model.Bash("true"), c.Held("Killed."), c.Held("Deleted."))
	s := c.Session("s", "a", scenario.Turn("one", "Go."))
	c.AwaitRequest("a", 2)
	killRunner(s)
	c.AwaitRequest("a", 3)
	c.Delete(s.Pod())
	root := awaitTrace(s, "one", `
		invoke_agent a
			chat a
			execute_tool bash
			chat a !Interrupted
			chat a !Interrupted
			chat a`)
	assert.JSONEq(t, `["parley.resumed", "parley.paused", "parley.resumed"]`, root.Get("events.#.name").Raw)
}

func TestASessionThatEndsKeepsItsLastTurn(t *testing.T) {
	t.Run("closed in the turn", func(t *testing.T) {
		c := suite.Parallel(t)
		c.Agent("a", scenario.NoWorkspace)
		c.Script("a", c.Held("never"))
		s := c.Session("s", "a", scenario.Turn("one", "Go."))
		c.AwaitRequest("a", 1)
		s.Edit(closing)
		assert.Equal(t, "Cancelled", awaitTrace(s, "one", plainTrace+" !Interrupted").attribute("parley.stop_reason"))
		s.AwaitPhase(v1alpha1.SessionClosed)
		awaitSums(c, cluster.Manager, sums{"parley_turns_total stop_reason=Cancelled": 1})
	})
	t.Run("deleted on its answer", func(t *testing.T) {
		c := suite.Parallel(t)
		c.Agent("a", scenario.NoWorkspace, providers(c, "a"))
		s := c.Session("s", "a", scenario.Turn("one", "Go."))
		session := s.Get()
		for event, err := range s.Handle().Log(c.Context(), parley.LogOptions{Follow: true}) {
			require.NoError(t, err)
			if event.Type == live.TurnFinished {
				c.Delete(session)
				break
			}
		}
		awaitSums(c, cluster.Manager, plainTurns(1))
	})
}

// talkative runs a turn in which all text, and every error, has a canary. It returns the root and all of the spans' JSON.
func talkative(c *scenario.Case) (root *span, everything string) {
	c.Agent("a", func(a *agentSpec) { a.Instructions, a.Delegation = "canary-instructions", &v1alpha1.Delegation{} })
	first := model.Bash("echo canary-input; echo CANARY-OUTPUT | tr A-Z a-z; exit 1")
	first.Text, first.Reasoning = "canary-answer", "canary-reasoning"
	c.Script("a", first, calling("canary tool", `{}`), calling("delegate_agent", `{"label":"canary-label","prompt":"canary-subtask"}`),
		model.Reply{Text: "canary-child"}, model.Reply{Status: http.StatusBadRequest, Body: "canary-error"})
	s := c.Session("s", "a", scenario.Turn("one", "canary-prompt"))
	root = awaitTrace(s, "one", `
		invoke_agent a !ProviderError
			chat a
			execute_tool bash !ToolError
			chat a
			execute_tool unknown !NotRun
			chat a
			execute_tool delegate_agent
				invoke_agent a
					chat a
			chat a !BadRequest`)
	for _, found := range collector.of(s) {
		everything += found.Raw + found.resource.Raw
	}
	return root, everything
}

func TestSpansHoldNoTextOfTheConversation(t *testing.T) {
	c := suite.Parallel(t)
	_, everything := talkative(c)
	assert.NotContains(t, strings.ToLower(everything), "canary")
	assert.NotContains(t, fmt.Sprint(scrape(c, cluster.Manager)), "canary")
}

func TestTraceContentAddsTheTextAndGRPCCarriesIt(t *testing.T) {
	c := alone(t)
	cluster.Manager.RestartIn(exportingTo(collector.grpc, "OTEL_EXPORTER_OTLP_PROTOCOL=grpc", "OTEL_SERVICE_NAME=agents"), "-trace-content")
	root, everything := talkative(c)
	assert.Equal(t, "agents", attributeOf(root.resource, "service.name"))
	assert.JSONEq(t, `[{"role":"user","parts":[{"type":"text","content":"canary-prompt"}]}]`, root.attribute("gen_ai.input.messages"))
	assert.JSONEq(t, `[{"role":"assistant","parts":[{"type":"text","content":"canary-answer"}],"finish_reason":"tool_call"}]`,
		root.children[0].attribute("gen_ai.output.messages"))
	assert.Contains(t, root.Get("status.message").Str, "canary-error")
	assert.Contains(t, root.children[1].attribute("gen_ai.tool.call.arguments"), "canary-input")
	assert.Contains(t, root.children[1].attribute("gen_ai.tool.call.result"), "canary-output")
	child := root.children[5].children[0]
	assert.Contains(t, child.attribute("gen_ai.input.messages"), "canary-subtask")
	assert.Contains(t, child.attribute("gen_ai.output.messages"), "canary-child")
	assert.NotRegexp(t, "canary-(instructions|reasoning)", everything)

	private := c.Session("private", "a", func(spec *v1alpha1.AgentSessionSpec) { spec.Owner = "alice" })
	invented := model.Reply{Text: "canary-answer", Calls: []model.Call{{ID: "canary-id", Name: "canary_tool", Arguments: "{}"}}}
	c.Script("a", invented, model.Bash("echo canary"), model.Reply{Status: http.StatusBadRequest, Body: "canary-error"})
	_, err := private.Handle().Send(c.Context(), v1alpha1.Turn{Name: "one", Prompt: "canary-prompt"})
	require.NoError(t, err)
	awaitTrace(private, "one", `
		invoke_agent a !ProviderError
			chat a
			execute_tool !NotRun
			chat a
			execute_tool bash
			chat a !BadRequest`)
	for _, found := range collector.of(private) {
		assert.NotContains(t, found.Raw, "canary")
	}
}

func TestACollectorThatHangsHoldsUpNothingAndItsKeyStaysInTheManager(t *testing.T) {
	c := alone(t)
	var key atomic.Pointer[string]
	hanging := make(chan struct{})
	giveUp := sync.OnceFunc(func() { close(hanging) })
	stuck := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		key.Store(new(r.Header.Get("X-Key")))
		<-hanging
		w.WriteHeader(http.StatusBadRequest)
	}))
	defer stuck.Close()
	defer giveUp()
	cluster.Manager.RestartIn(exportingTo(stuck.URL, "OTEL_EXPORTER_OTLP_HEADERS=x-key=sesame",
		"OTEL_EXPORTER_OTLP_TIMEOUT=600000", "OTEL_BSP_EXPORT_TIMEOUT=600000"))

	c.Agent("a", scenario.NoWorkspace)
	s := c.Session("s", "a")
	s.Answer("One.")
	c.Until("an export", func() bool { return key.Load() != nil })
	assert.Equal(t, "sesame", *key.Load())
	assert.NotRegexp(t, "sesame|OTEL", s.Pod().String())
	s.Answer("Two.")
	s.Edit(closing)
	c.Until("the pod to go", func() bool { return len(s.Pods()) == 0 })
	assert.Zero(t, scrape(c, cluster.Manager).sum("parley_trace_failures_total"))

	giveUp()
	c.Until("the failure to be counted", func() bool { return scrape(c, cluster.Manager).sum("parley_trace_failures_total step=export") > 0 })
}
