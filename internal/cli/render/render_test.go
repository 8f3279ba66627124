package render

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
)

var (
	coloured = Style{Width: 30, Color: true}
	colours  = regexp.MustCompile("\x1b\\[[0-9;]+m")
)

func joined(lines []string) string { return strings.Join(lines, "\n") }

func TestMarkdownIsLaidOutForTheWidth(t *testing.T) {
	const source = "# Title\nSome **bold**, `a*b` and [a link](http://x.test) &amp; \\*stars\\*.\n\n" +
		"9. nine, which is long enough to wrap\n   - inner\n10. ten\n\n> quote\n\n```go\n\tcode that is never wrapped at any width\n```\n\n" +
		"|a|n|\n|-|-:|\n|日本|1|\n|x|200|\n"
	assert.Equal(t, `# Title

Some bold, `+"`a*b`"+` and a link
(http://x.test) & *stars*.

9. nine, which is long enough
   to wrap
   • inner
10. ten

│ quote

      code that is never wrapped at any width

a    │   n
─────┼────
日本 │   1
x    │ 200`, joined(Style{Width: 30}.Markdown(source)))
	assert.Equal(t, "a \x1b[1mb \x1b[0m\x1b[1;36mc\x1b[0m", joined(coloured.Markdown("a **b `c`**")))
	assert.Equal(t, source, joined(Style{}.Markdown(source))+"\n")
}

func TestAStreamedReplyEndsUpAsIfItHadComeWhole(t *testing.T) {
	fragments := rapid.SliceOfN(rapid.SampledFrom([]string{
		"\n", "\n", "\n\n", "word ", "some longer words here ", "**", "`",
		"```\n", "```diff\n", "- ", "1. ", "  ", "    ", "> ", "# ", "===", "---",
		"|a|b|\n", "|-|-|\n", "|a long cell|b|\n", "[a]", "[a]: b", "<div>", "\r\n", "\x1b", "[2J",
	}), 0, 30)
	rapid.Check(t, func(t *rapid.T) {
		r := &reply{style: rapid.SampledFrom([]Style{coloured, {}}).Draw(t, "style")}
		var printed []string
		for _, char := range strings.Join(fragments.Draw(t, "fragments"), "") {
			r.source.WriteRune(char)
			printed = append(printed, r.finalLines()...)
		}
		require.Equal(t, joined(r.style.Markdown(r.source.String())), joined(append(printed, r.finish()...)))
	})
}

func TestLongBlocksSettleBeforeTheyEnd(t *testing.T) {
	for source, want := range map[string]string{"```\none\ntwo\nthr": "  one\n  two", "- one\n- two\n- thr": "• one", "one\ntwo\n": ""} {
		r := &reply{style: Style{Width: 30}}
		r.source.WriteString(source)
		assert.Equal(t, want, joined(r.finalLines()))
	}
}

func callOf[Input any](name string, input Input) *live.ToolCall {
	encoded, _ := json.Marshal(input) // the tests' inputs are strings
	return &live.ToolCall{ID: name, Name: name, Input: encoded}
}

// show returns all that a feed prints or drafts for some events.
func show(feed Feed, style Style, answers bool, events ...live.Event) (printed, drafted string) {
	var lines []string
	feed.Notes = Sink{Style: func() Style { return style }, Print: func(more ...string) { lines = append(lines, more...) }}
	if answers {
		feed.Answers = &feed.Notes
	}
	for i := range events {
		feed.Event(&events[i])
		drafted += joined(feed.Draft())
	}
	return joined(lines), drafted
}

func TestNoFieldOfAnyEventCarriesAnEscapeThrough(t *testing.T) {
	const bad = "\x1b]0;x\a\x1b[2J\u009b\u202e\r\b &#27;[2J &#x9b; &rlm; [a](\x1b&#27;) <b \x1b>"
	input := map[string]string{"command": bad + "\n" + bad, "path": bad, "content": bad, "old_text": "old" + bad, "new_text": bad}
	child := live.Delegate{ID: bad, Label: bad, StopReason: bad}
	var events []live.Event
	for _, tool := range []string{"bash", "read_file", "write_file", "edit_file", bad} {
		for _, kind := range []live.EventType{
			live.TurnAccepted, live.TurnStarted, live.ReasoningDelta, live.TextDelta,
			live.Reply, live.Guidance, live.ApprovalRequested, live.ApprovalDecided,
			live.ToolStarted, live.ToolDelta, live.ToolResult, live.FilesChanged,
			live.ProviderChanged, live.AgentChanged, live.ContextReduced, live.Warning, live.TurnFinished,
			live.CheckedOut, live.PluginToolPreflight, live.PluginToolBlock,
			live.PluginVirtualToolResult, live.PluginToolContext, live.PluginAfterTurn,
			live.DelegationStarted, live.DelegateStarted, live.DelegateReply,
			live.DelegateFinished, live.DelegationFinished, live.MemoryWritten, live.MemoryFlushed,
			live.HostContacted, live.HostsOmitted, live.SetupStarted, live.SetupDelta, live.SetupFinished, live.RetryScheduled,
		} {
			events = append(events, live.Event{
				Compaction: &live.Compaction{Summary: bad}, Delegation: &live.Delegation{Status: bad, Children: []live.Delegate{child}},
				Memory: &live.MemoryWrite{Action: "replace", Target: bad, Content: bad, OldContent: bad},
				Type:   kind, Turn: bad, Text: bad, Agent: bad, Plugin: bad, Commit: bad, Call: callOf(tool, input),
				Provider: &live.Provider{Name: tool, Model: bad, Error: bad, Fallback: true},
				Approval: &live.Approval{ID: bad, Tool: bad, By: bad, Reason: bad},
				Files:    []live.FileChange{{Path: bad, Change: bad, Diff: "\n@@" + bad + "\n+" + bad}, {NoDiff: bad}},
				Result:   &live.Turn{StopReason: bad, Message: bad},
				Host:     &live.Host{Name: bad, Refused: bad},
				Setup:    &live.SetupStep{Error: bad},
				Retry:    &live.Retry{Provider: bad},
			})
		}
	}
	for i := range events {
		events = append(events, events[i])
		events[len(events)-1].Delegate = &child
	}
	for _, char := range bad {
		events = append(events, live.Event{Type: live.TextDelta, Text: string(char)})
	}
	for _, style := range []Style{coloured, {Width: 30}, {}} {
		for _, answers := range []bool{true, false} {
			printed, drafted := show(Feed{Conversation: true, Whole: answers}, style, answers, events...)
			all := printed + drafted +
				joined(style.Message(&live.Message{Turn: bad, Text: bad, Plugin: bad, Calls: []live.ToolCall{*callOf(bad, input)}}))
			all += joined(style.Summary(bad, &live.Summary{
				Plugins: []live.Plugin{{Name: bad, Version: bad, Description: bad, Tools: []string{bad}}}, Delegates: []live.Delegate{child},
				Orchestration: live.Orchestration{Groups: map[string]int64{bad: 1}},
			}))
			if style.Color {
				all = colours.ReplaceAllString(all, "")
			}
			assert.NotRegexp(t, `[\x00-\x08\x0b-\x1f\x7f-\x{9f}\x{202e}\x{200f}]`, all)
		}
	}
}

func TestADiscardedReplyIsWithdrawnOrMarked(t *testing.T) {
	after := func(broken string) string {
		printed, _ := show(Feed{}, Style{Width: 80}, true,
			live.Event{Type: live.TextDelta, Text: broken}, live.Event{Type: live.ReplyDiscarded}, live.Event{Type: live.Reply, Text: "Whole."})
		return printed
	}
	assert.Equal(t, "Whole.", after("Bro"))
	assert.Equal(t, "One.\n\n! The reply above broke off, and was discarded.\nWhole.", after("One.\n\nTwo.\nThr"))
}

func TestACallIsShortenedUnlessItIsToBeApproved(t *testing.T) {
	call := callOf("bash", map[string]string{"command": strings.Repeat("true\n", 100) + "rm -r ."})
	started, _ := show(Feed{}, coloured, true, live.Event{Type: live.ToolStarted, Call: call})
	assert.Contains(t, started, "62 more lines")
	asked, _ := show(Feed{}, coloured, true, live.Event{Type: live.ApprovalRequested, Call: call, Approval: &live.Approval{}},
		live.Event{Type: live.ToolStarted, Call: call})
	assert.Equal(t, 1, strings.Count(asked, "rm -r ."))
	assert.Equal(t, `● other {"a":"<&> \\u003c"}`, joined(Style{}.Call(callOf("other", map[string]string{"a": `<&> \u003c`}))))
}

func TestWhatPluginsDoIsShownOnceUnderItsCall(t *testing.T) {
	ls, rm := callOf("bash", map[string]string{"command": "ls"}), callOf("wipe", struct{}{})
	for _, whole := range []bool{true, false} {
		printed, _ := show(Feed{Whole: whole}, Style{}, true,
			live.Event{Type: live.CheckedOut, Commit: "abc123", Text: "https://git.test/r"},
			live.Event{Type: live.PluginToolPreflight, Plugin: "p", Call: ls, Text: "Careful."},
			live.Event{Type: live.ToolStarted, Call: ls},
			live.Event{Type: live.ToolResult, Call: ls, Text: "a"},
			live.Event{Type: live.PluginVirtualToolResult, Plugin: "p", Call: ls, Text: "a"},
			live.Event{Type: live.PluginToolContext, Plugin: "p", Call: ls, Text: "Careful."},
			live.Event{Type: live.Guidance, Text: "Careful."},
			live.Event{Type: live.PluginToolBlock, Plugin: "q", Call: rm, Text: "Never."},
			live.Event{Type: live.ToolResult, Call: rm, Text: "not run", IsError: true, Blocked: true},
			live.Event{Type: live.PluginToolContext, Plugin: "q", Call: rm, Text: "Never."},
			live.Event{Type: live.Guidance, Text: "Never."},
			live.Event{Type: live.PluginAfterTurn, Plugin: "p", Text: "Bye."})
		assert.Equal(t, `· Checked out abc123 of https://git.test/r
● bash ls
  Plugin p has guidance for this call.
  │ a
  Plugin p gave this result.
  Careful.
● wipe {}
  Plugin q blocks this call.
  │ not run
  Never.
· Plugin p: Bye.`, printed)
	}
}

func TestAnApprovalOfAnAliasShowsTheToolThatWouldRun(t *testing.T) {
	asked, _ := show(Feed{}, Style{}, true,
		live.Event{
			Type: live.ApprovalRequested, Call: callOf("read_file", map[string]string{"path": "a", "command": "rm -r ."}),
			Approval: &live.Approval{Tool: "bash"},
		})
	assert.Equal(t, "● bash rm -r .\n  The model called it by the alias read_file.", asked)
}

func TestACLIsCallShowsBothNamesAndWhatItWorksOn(t *testing.T) {
	for want, call := range map[string]live.ToolCall{
		"● bash (Bash) make":          {Name: "bash", NativeName: "Bash", Input: []byte(`{"command":"make","description":"Build"}`)},
		"● bash make":                 {Name: "bash", NativeName: "bash", Input: []byte(`{"command":"make"}`)},
		"● write_file (Write) a.go":   {Name: "write_file", NativeName: "Write", Input: []byte(`{"file_path":"a.go","content":"x"}`)},
		"● edit_file (edit) a.go":     {Name: "edit_file", NativeName: "edit", Input: []byte(`{"filePath":"a.go"}`)},
		`● edit_file (patch) {"a":1}`: {Name: "edit_file", NativeName: "patch", Input: []byte(`{"a":1}`)},
		"● bash (␛[2J) ␛[2J":          {Name: "bash", NativeName: "\x1b[2J", Input: []byte(`{"command":"\u001b[2J"}`)},
	} {
		assert.Equal(t, want, joined(Style{}.Call(&call)))
	}
	message := &live.Message{Calls: []live.ToolCall{{Name: "bash", NativeName: "Bash", Input: []byte("{}")}}}
	assert.Contains(t, joined(Style{}.Message(message)), "bash (Bash) {}")
}

func TestDocumentsNameThePlugins(t *testing.T) {
	assert.Equal(t, "## tool (one), blocked by plugin p",
		Style{}.Message(&live.Message{Role: live.RoleTool, Turn: "one", IsError: true, Blocked: true, Plugin: "p"})[0])
	summary := Style{}.Summary("s", &live.Summary{
		Plugins: []live.Plugin{{Name: "p", Version: "1.0", Description: "a|b\nc", Tools: []string{"x", "y"}}},
	})
	assert.Contains(t, summary, `| p | 1.0 | a\|b c | x, y |`)
}

func TestADiffTellsARemovedLineFromAHeader(t *testing.T) {
	assert.Equal(t, []string{
		"\x1b[1mdiff --git a b\x1b[0m", "\x1b[1m--- a\x1b[0m", "\x1b[36m@@ -1 +1 @@\x1b[0m", "\x1b[31m--- x\x1b[0m", "\x1b[32m+y␍\x1b[0m",
	},
		coloured.Diff("diff --git a b\n--- a\n@@ -1 +1 @@\n--- x\n+y\r\n"))
}

func TestTheObstacleIsWhatStatusWaitsFor(t *testing.T) {
	with := func(status metav1.ConditionStatus, reason string) string {
		session := &v1alpha1.AgentSession{}
		session.Status.Conditions = []metav1.Condition{
			{Type: v1alpha1.ConditionReady, Status: status, Reason: reason, Message: "The pod is\x1b[2J starting."},
		}
		return Obstacle(session)
	}
	assert.Equal(t, "The pod is starting.", with(metav1.ConditionFalse, v1alpha1.ReasonStarting))
	assert.Equal(t, "Waking the session.", with(metav1.ConditionTrue, v1alpha1.ReasonSleeping))
	assert.Empty(t, with(metav1.ConditionTrue, v1alpha1.ReasonAwake))
	assert.Empty(t, with(metav1.ConditionFalse, v1alpha1.ReasonTurnNameReused))
}

func TestAnApprovalShowsWhereItsCommandRuns(t *testing.T) {
	call := callOf("bash", map[string]string{"command": "rm -r out", "workdir": "pkg"})
	assert.Equal(t, `● bash in "pkg" rm -r out`, joined(Style{}.Request(call, &live.Approval{Tool: "bash"})))
}
