package envtest

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

func typesOf(events []*live.Event) (types []live.EventType) {
	for _, event := range events {
		types = append(types, event.Type)
	}
	return slices.Compact(types)
}

func ofType(events []*live.Event, want live.EventType) []*live.Event {
	return slices.DeleteFunc(slices.Clone(events), func(event *live.Event) bool { return event.Type != want })
}

func TestTheLogTellsATurnsWholeStory(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", chainOf(c, "", ""))
	c.Script("first", model.Reply{Text: "half an", Drop: true})
	looking := model.Bash("echo found")
	looking.Reasoning, looking.Text = "Let me think.", "Looking."
	c.Script("second", looking, model.Reply{Text: "It is ", Cut: true}, model.Reply{Text: "here."})
	s := c.Session("s", "a")
	name := s.Send("Find it.")
	s.Completed(name)

	events := s.Events(parley.LogOptions{})
	assert.Equal(t, []live.EventType{
		live.AgentChanged, live.TurnAccepted, live.TurnStarted, live.TextDelta, live.ReplyDiscarded, live.ProviderChanged,
		live.ReasoningDelta, live.TextDelta, live.Reply, live.ToolStarted, live.ToolDelta, live.ToolResult,
		live.TextDelta, live.Reply, live.Warning, live.Guidance, live.TextDelta, live.Reply, live.RuntimeSummary, live.TurnFinished,
	}, typesOf(events))
	fallback := ofType(events, live.ProviderChanged)[len(ofType(events, live.ProviderChanged))-1].Provider
	assert.True(t, fallback.Fallback && fallback.Name == "second" && fallback.Error != "", "%+v", fallback)
	result := ofType(events, live.ToolResult)[0]
	assert.Equal(t, "found\n", result.Text)
	assert.JSONEq(t, `{"command":"echo found"}`, string(result.Call.Input))

	final := events[len(events)-1].Result
	whole, err := s.Handle().Turn(name).Result(c.Context())
	require.NoError(t, err)
	assert.Equal(t, whole, final)
	assert.Equal(t, []string{"Find it.", "It is here.", "second"}, []string{final.Prompt, final.Output, final.Provider})

	summary, err := s.Handle().Summary(c.Context())
	require.NoError(t, err)
	counted := map[live.EventType]int64{}
	for _, event := range events {
		counted[event.Type]++
	}
	assert.Equal(t, counted, summary.Events)
	assert.Equal(t, map[live.Role]int64{"user": 1, "assistant": 3, "tool": 1, "guidance": 1}, summary.Messages)
	assert.Equal(t, summary.Mutations, events[len(events)-2].Summary.Mutations)
}

func TestAReaderThatReconnectsAnywhereMissesNothingAndSeesNothingTwice(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	s := c.Session("s", "a")
	s.Shell("echo one")
	s.Answer("Two.")
	all := s.Events(parley.LogOptions{})
	for i, event := range all[:len(all)-1] {
		require.Equal(t, all[i+1:], s.Events(parley.LogOptions{After: event.Seq}))
	}

	request := c.Request(http.MethodGet, s.LivePath("log?after=0"), nil)
	request.Header.Set("Last-Event-ID", fmt.Sprint(all[len(all)-2].Seq))
	_, body := c.Fetch(request, "")
	assert.Regexp(t,
		fmt.Sprintf(`^(:\n\n)+id: %d\nevent: turn_finished\ndata: \{.*\}\n\n(:\n\n)*event: end\ndata: \{\}\n\n$`, all[len(all)-1].Seq), body)
}

func TestABurstDropsNothingAndAReaderThatDoesNotReadHoldsUpNothing(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	// As events these are some 12 MB, which is more than every buffer and window on the way.
	const deltas = 40_000
	var stream, want strings.Builder
	for i := range deltas {
		text := fmt.Sprintf("%06d%s ", i, strings.Repeat("x", 80))
		want.WriteString(text)
		fmt.Fprintf(&stream, "data: {\"choices\":[{\"delta\":{\"content\":%q}}]}\n\n", text)
	}
	stream.WriteString("data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n")
	c.Script("a", model.Reply{
		Status: 200, Header: map[string]string{"Content-Type": "text/event-stream"}, Body: stream.String(), Gate: c.Held("go").Gate,
	})
	s := c.Session("s", "a", scenario.Turn("burst", "Go."))
	c.AwaitRequest("a", 1)
	idle := c.Open(c.Request(http.MethodGet, s.LivePath("log?follow=true&turn=burst"), nil), "")
	defer idle.Body.Close()
	c.Release("go")
	s.Completed("burst")

	body, err := io.ReadAll(idle.Body)
	require.NoError(t, err)
	var got strings.Builder
	for line := range strings.Lines(string(body)) {
		if _, text, ok := strings.Cut(line, `"type":"text_delta","turn":"burst","text":"`); ok {
			got.WriteString(strings.TrimSuffix(text, "\"}\n"))
		}
	}
	//nolint:testifylint // a diff of megabytes helps nobody
	assert.True(t, want.String() == got.String(), "the deltas differ: %d bytes, not %d", got.Len(), want.Len())
	assert.Equal(t, 1, strings.Count(string(body), "event: turn_finished\n"))
}

func TestAFollowerOutlastsPodsAndKeepsNoSessionAwake(t *testing.T) {
	c := suite.Alone(t)
	c.AwaitLiveAPI()
	c.Agent("a", scenario.NoWorkspace)
	c.Script("a", c.Held("lost with its runner"))
	s := c.Session("s", "a", scenario.Turn("one", "One."))
	c.AwaitRequest("a", 1)

	var followed []*live.Event
	for event, err := range s.Handle().Log(c.Context(), parley.LogOptions{Follow: true}) {
		require.NoError(t, err)
		followed = append(followed, event)
		switch {
		case event.Type == live.TextDelta && event.Text == "runner":
			require.True(t, cluster.KillContainer(c.Key(s.Pod().Name), v1alpha1.ContainerRunner))
		case event.Type == live.TurnFinished && event.Turn == "one":
			cluster.Manager.Restart()
			s.Edit(scenario.Turn("two", "Two."))
		case event.Type == live.TurnFinished && event.Turn == "two":
			s.Edit(closeSession)
		}
	}
	assert.Equal(t, s.Events(parley.LogOptions{}), followed)
	assert.Len(t, ofType(followed, live.TurnFinished), 2)

	sleepy := c.Session("sleepy", "a", scenario.Turn("one", "One."))
	sleepy.Completed("one")
	stream := c.Open(c.Request(http.MethodGet, sleepy.LivePath("log?follow=true"), nil), "")
	defer stream.Body.Close()
	sleepy.Edit(idleAfterASecond)
	sleepy.AwaitSleep()
	assert.NotContains(t, c.MustKubectl("", "get", "pvc", sleepy.Get().Status.ClaimName, "-o", "yaml"), "-until")
	sleepy.Edit(scenario.Turn("two", "Wake up."))
	assert.NotNil(t, regexp.MustCompile(`"turn_finished","turn":"two"`).FindReaderIndex(bufio.NewReader(stream.Body)))
}

func TestTheTranscriptComesInPages(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	c.Script("a", model.Reply{Text: "Hello."})
	s := c.Session("s", "a")
	s.Answer("Hi.")
	s.Shell("echo out")
	want := []string{"user: Hi.", "assistant: Hello.", "user: run: echo out", "assistant: ", "tool: out\n", "assistant: out\n"}
	assert.Equal(t, want, s.Transcript())

	var sizes []int
	var messages []live.Message
	for after, more := int64(0), true; more; more = after != 0 {
		page, err := s.Handle().Transcript(c.Context(), after, 2)
		require.NoError(t, err)
		sizes, messages, after = append(sizes, len(page.Messages)), append(messages, page.Messages...), page.Next
	}
	assert.Equal(t, []int{2, 2, 2}, sizes)
	assert.Equal(t, messages[3].Calls[0].ID, messages[4].CallID)
}

func TestABadRequestOfTheLiveAPINamesItsFault(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	s := c.Session("s", "a")
	s.AwaitBound()
	for route, want := range map[string]string{
		"log?after=-1": "400 after must be", "log?follow=maybe": "400 follow must be", "transcript?limit=1001": "400 from 1 to 1000",
		"log?turn=absent": "404 no turn", "turns/absent": "404 no turn",
		"files/": "404 has a workspace", "logs": "404 GET log, GET proxy/attachments/{digest}",
	} {
		code, body := s.Live(route)
		assert.Equal(t, want[:3], fmt.Sprint(code), route)
		assert.Contains(t, body, want[4:], route)
	}
	_, err := c.Parley("").Session("absent").Summary(c.Context())
	assert.ErrorIs(t, err, parley.ErrNotFound)

	stalled := c.Session("stalled", "absent")
	stalled.AwaitStall(v1alpha1.ReasonAgentNotFound)
	_, err = stalled.Handle().Summary(c.Context())
	assert.ErrorIs(t, err, parley.ErrUnavailable)
	assert.ErrorContains(t, err, `no Agent "absent"`)
}
