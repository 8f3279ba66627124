package render

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"parley.dev/parley/api/live"
)

func TestAWarningIsNotRepeatedByTheNoteToTheModel(t *testing.T) {
	warning := live.Event{Type: live.Warning, Text: "It cannot move."}
	printed, _ := show(Feed{Whole: true}, Style{}, true,
		warning, live.Event{Type: live.Guidance, Text: live.NotePrefix + "It cannot move."},
		warning, live.Event{Type: live.Guidance, Text: live.NotePrefix + "It moved a little. It cannot move."},
		warning, live.Event{Type: live.Guidance, Text: "Go on."})
	assert.Equal(t, "! It cannot move.\n! It cannot move.\n· Note from Parley: It moved a little.\n! It cannot move.\n· Go on.", printed)
}

func TestAReturnToAProviderIsOnlyATry(t *testing.T) {
	var events []live.Event
	for _, at := range []int{0, 2, 1, 0} {
		provider := &live.Provider{Name: "abc"[at : at+1], Model: "m", Position: at, Fallback: at > 0, Error: "down"}
		events = append(events, live.Event{Type: live.ProviderChanged, Provider: provider})
	}
	printed, _ := show(Feed{}, Style{}, true, events...)
	assert.Equal(t, "! Falling back to c (m): down\n· Trying b (m) again\n· Trying a (m) again", printed)
}

func TestAWaitAndAStoppedCallAreNamed(t *testing.T) {
	var lines []string
	feed := Feed{Notes: Sink{Style: func() Style { return Style{} }, Print: func(more ...string) { lines = append(lines, more...) }}}
	now := time.Now()
	feed.Event(&live.Event{Type: live.TurnStarted})
	feed.Event(&live.Event{
		Type: live.RetryScheduled, Time: now, Text: "RateLimit",
		Retry: &live.Retry{Provider: "a", Attempt: 2, MaxAttempts: 3, At: now.Add(10 * time.Minute)},
	})
	assert.Equal(t, "Waiting to try the model again", feed.Activity())
	feed.Event(&live.Event{Type: live.ToolResult, Call: callOf("bash", map[string]string{"command": "ls"}), IsError: true, Stopped: true})
	assert.Equal(t, "Thinking", feed.Activity())
	assert.Equal(t, "! Retrying a after 10m0s (attempt 2 of 3). RateLimit\n● bash ls\n  Stopped", joined(lines))
}

func TestModesAndLinksAreNotShownAsText(t *testing.T) {
	const head, end = "diff --git a/f b/f\n", "\n\\ No newline at end of file\n"
	const link = head + "new file mode 120000\nindex 0..1\n--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+a" + end
	for _, c := range [][2]string{
		{head + "old mode 100644\nnew mode 100755\n", "(made executable)"},
		{head + "old mode 100755\nnew mode 100644\n@@ -1 +1 @@\n-a\n+b\n", "(no longer executable, +1 -1)\n  @@ -1 +1 @@\n  -a\n  +b"},
		{link, `(a link to "a")`},
		{head + "index 1..2 120000\n@@ -1 +1 @@\n-a" + end + "+b" + end, `(was a link to "a", a link to "b")`},
		{head + "deleted file mode 100644\n@@ -1 +0,0 @@\n-x\n" + link, "(a link to \"a\", +0 -1)\n  @@ -1 +0,0 @@\n  -x"},
	} {
		files := []live.FileChange{{Path: "f", Change: "Modified", Diff: c[0]}}
		printed, _ := show(Feed{Whole: true}, Style{}, true, live.Event{Type: live.FilesChanged, Files: files})
		assert.Equal(t, "± Modified f "+c[1], printed)
	}
}
