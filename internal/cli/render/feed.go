package render

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/cli/safe"
)

// How many lines of each are shown, unless a Feed is Whole.
const (
	outputLines = 6
	diffLines   = 40
	listedFiles = 20
	// tailBytes is how much is kept of a running tool's output, and of reasoning.
	tailBytes = 4 << 10
)

// Sink is where lines go.
type Sink struct {
	Style func() Style
	Print func(lines ...string)
}

// Feed shows a session's events as they come.
type Feed struct {
	// Answers takes the model's words, and Notes all else. Without Answers, words that turn out not to
	// be the answer go to Notes, and the answer goes nowhere.
	Answers *Sink
	Notes   Sink
	// Conversation shows prompts and every outcome too, and Whole shortens nothing.
	Conversation, Whole bool
	// OmitOutput leaves the last words of a turn that failed to the caller too, if there is no Answers.
	OmitOutput bool
	// Spaced sets an empty line between blocks.
	Spaced bool
	// ApprovalHelp, if it is set, returns the lines that say how to decide on a call.
	ApprovalHelp func(approval *live.Approval) []string

	// prompts are the TurnAccepted events of the turns that have not started.
	prompts map[string]*live.Event
	reply   *reply
	// held are replies that are whole, and may be the answer.
	held     string
	activity string
	// tail is the end of a tool's output or of reasoning, and shown the call that is on the screen.
	tail, shown string
	// previewed are the files whose changes the turn's calls have shown. A command may change any.
	previewed map[string]bool
	provider  live.Provider
	printed   bool
	// said is the warning or the plugins' guidance that was just shown, which the next guidance may repeat.
	said string
	// retryAt is when the model is next called, if the last event began a wait for that.
	retryAt time.Time
	// children are the feeds of the delegates that are running, by id.
	children map[string]*Feed
	// hosts are the events about hosts that have yet to be shown.
	hosts []*live.Event
}

// Event takes the next event.
func (f *Feed) Event(e *live.Event) {
	if e.Delegate != nil {
		f.delegated(e)
		return
	}
	style := f.Notes.Style()
	f.retryAt = time.Time{}
	//exhaustive:enforce
	switch e.Type {
	case live.TurnAccepted:
		f.accepted(e)
	case live.Steered:
		if e.Steer != nil {
			f.steered(e, style)
		}
	case live.TurnStarted:
		f.showHosts()
		f.prompt(e.Turn)
		f.activity, f.previewed = "Thinking", map[string]bool{}
	case live.ReasoningDelta, live.ToolDelta, live.SetupDelta:
		f.tail += e.Text
		f.tail = f.tail[max(len(f.tail)-tailBytes, 0):]
	case live.TextDelta:
		f.write(e.Text)
	case live.Reply:
		f.replied(e.Text)
	case live.ReplyDiscarded:
		f.discard()
	case live.ToolStarted, live.ToolResult, live.ApprovalRequested:
		if e.Call != nil {
			f.tool(e, style)
		}
	case live.PluginToolPreflight, live.PluginToolBlock, live.PluginVirtualToolResult, live.PluginToolContext, live.PluginAfterTurn:
		f.plugin(e, style)
	case live.Guidance:
		f.guidance(e.Text, style)
	case live.DelegationStarted, live.DelegationFinished:
		f.delegation(e, style)
	case live.FilesChanged:
		f.files(e.Files, style)
	case live.TurnFinished:
		f.finished(e, style)
	case live.RetryScheduled:
		if e.Retry != nil {
			f.retryScheduled(e, style)
		}
	case live.Warning:
		f.said = e.Text
		f.Block(style.Notice(Yellow, "! ", safe.Text(e.Text)))
	case live.ContextReduced:
		f.reduced(e, style)
	case live.MemoryWritten:
		if e.Memory != nil {
			f.remembered(e.Memory, style)
		}
	case live.MemoryFlushed:
		f.Block(style.Notice(Dim, "· ", safe.Text(e.Text)))
	case live.CheckedOut:
		f.Block(style.Notice(Dim, "· ", safe.Line(fmt.Sprintf("Checked out %s of %s", e.Commit, e.Text))))
	case live.SetupStarted, live.SetupFinished:
		if e.Setup != nil {
			f.setup(e, style)
		}
	case live.HostContacted, live.HostsOmitted:
		f.contacted(e)
	case live.TurnPaused:
		f.activity = "Paused"
		f.Block(style.Notice(Dim, "· ", "The turn is paused until the session has a pod."))
	case live.TurnResumed:
		f.activity = "Thinking"
		f.Block(style.Notice(Dim, "· ", "The turn goes on after an interruption."))
	case live.ApprovalDecided:
		if e.Approval != nil {
			f.decided(e.Approval, style)
		}
	case live.CallerAsked:
		if e.Wait != nil {
			f.callerAsked(e.Wait, style)
		}
	case live.CallerAnswered:
		f.activity = "Thinking"
	case live.AgentChanged:
		if e.Provider != nil {
			f.provider = *e.Provider
			f.Block(style.Notice(Dim, "· ", safe.Line(fmt.Sprintf("Agent %s, on %s (%s)", e.Agent, e.Provider.Name, e.Provider.Model))))
		}
	case live.ProviderChanged:
		if e.Provider != nil {
			f.providerChanged(*e.Provider, style)
		}
	case live.RuntimeSummary, live.TurnJoined, live.DelegateStarted, live.DelegateReply, live.DelegateFinished:
		// The summary is not shown, Steered follows TurnJoined, and a child's events have a Delegate.
	}
}

func (f *Feed) decided(approval *live.Approval, style Style) {
	attr := Red
	if approval.Decision == "Allow" {
		attr = Green
	}
	f.Notes.Print(style.Notice(attr, "  ", safe.Line(strings.TrimSuffix(by(verdict(approval), approval.By)+": "+approval.Reason, ": ")))...)
}

func verdict(approval *live.Approval) string {
	switch {
	case approval.Decision != "Allow":
		return "Denied"
	case approval.ForSession:
		return "Allowed for the session"
	}
	return "Allowed"
}

func (f *Feed) write(text string) {
	if f.reply == nil {
		f.reply = &reply{style: cmp.Or(f.Answers, &f.Notes).Style()}
	}
	f.reply.source.WriteString(text)
	f.activity, f.tail = "Writing", ""
}

func (f *Feed) replied(text string) {
	f.write("")
	rest, continues := strings.CutPrefix(text, f.reply.source.String())
	if !continues {
		f.reply, rest = nil, text
	}
	f.write(rest)
	if f.Answers == nil {
		f.held += text
	} else {
		f.say(f.reply.finish())
	}
	f.reply, f.activity = nil, "Thinking"
}

func (f *Feed) discard() {
	if f.reply != nil && f.reply.printed > 0 {
		f.Block(f.Notes.Style().Notice(Yellow, "! ", "The reply above broke off, and was discarded."))
	}
	f.reply, f.tail, f.activity = nil, "", "Thinking"
}

func (f *Feed) say(lines []string) {
	if len(lines) == 0 {
		return
	}
	if f.reply.printed == len(lines) {
		f.space()
	}
	f.Answers.Print(lines...)
}

func (f *Feed) tool(e *live.Event, style Style) {
	f.release()
	_, _, written := style.describe(e.Call)
	switch {
	case e.Type == live.ApprovalRequested && e.Approval != nil:
		f.Block(style.Request(e.Call, e.Approval))
		f.activity = "Waiting for approval"
		if f.ApprovalHelp != nil {
			f.Notes.Print(f.ApprovalHelp(e.Approval)...)
		}
	case f.shown != e.Call.ID:
		f.Block(style.shorten(style.Call(e.Call), f.limit(diffLines)))
	}
	f.shown, f.tail = e.Call.ID, ""
	switch e.Type {
	case live.ToolStarted:
		f.activity = "Running " + safe.Line(e.Call.Name)
		if e.Call.Name == "bash" {
			f.previewed = nil
		}
	case live.ToolResult:
		f.Notes.Print(style.output(e.Text, e.IsError && !e.Stopped, f.limit(outputLines))...)
		if e.Stopped {
			f.Notes.Print(style.Notice(Yellow, "  ", "Stopped")...)
		}
		f.Notes.Print(style.attachments(e.Attachments)...)
		f.showHosts()
		f.shown, f.activity = "", "Thinking"
		if f.previewed != nil && !e.IsError {
			f.previewed[written] = true
		}
	}
}

func (f *Feed) files(files []live.FileChange, style Style) {
	var lines []string
	for i := range files {
		if i == listedFiles && !f.Whole {
			lines = append(lines, style.Paint(Dim, "… "+Count(len(files)-i, "more file")))
			break
		}
		patch := readPatch(files[i].Diff)
		lines = append(lines, style.change(&files[i], patch))
		if f.Whole || f.Answers != nil && !f.previewed[files[i].Path] && len(lines) < 3*diffLines {
			lines = append(lines, style.shorten(prefixed("  ", style.Diff(patch.hunks)), f.limit(diffLines))...)
		}
	}
	f.Block(lines)
}

func (f *Feed) finished(e *live.Event, style Style) {
	f.prompt(e.Turn)
	// A steer's outcome repeats that of the turn which it joined.
	if e.Result == nil || e.Result.Joined != "" {
		return
	}
	if e.Result.Completed() {
		f.held = ""
	} else if f.OmitOutput && e.Result.Output != "" {
		f.held, f.reply = "", nil
	}
	// A turn that never started can end while another runs.
	if !e.Result.StartedAt.IsZero() {
		f.Flush()
	}
	if e.Result.FilesTruncated {
		f.Block([]string{style.Paint(Dim, "The list of changed files is incomplete.")})
	}
	if f.Conversation || e.Result.Completed() || e.Result.CancelledBy != "" {
		f.Block(style.Outcome(e.Result))
	}
}

// release shows the replies that were held, now that they are known not to be the answer.
func (f *Feed) release() {
	f.Block(f.Notes.Style().Markdown(f.held))
	f.held = ""
}

// Flush shows what there is of a reply that will not be finished.
func (f *Feed) Flush() {
	if f.reply != nil {
		f.replied(f.reply.source.String())
	}
	f.release()
	f.showHosts()
	f.activity, f.tail, f.children = "", "", nil
}

// Draft prints the lines of a reply that have become final, and returns those that may yet change.
func (f *Feed) Draft() (lines []string) {
	style := f.Notes.Style()
	if f.reply != nil && f.Answers != nil {
		f.say(f.reply.finalLines())
	}
	if f.activity == "" {
		// Between turns, no event is sure to follow.
		f.showHosts()
	}
	switch {
	case f.reply == nil:
		lines = style.output(f.tail, false, 1<<30)
		return lines[max(len(lines)-outputLines, 0):]
	case f.reply.style.Width == 0:
		return nil
	case f.reply.printed == 0 && f.printed && f.Spaced:
		lines = []string{""}
	}
	return append(lines, f.reply.pendingLines()...)
}

// Activity is what the running turn is doing, or "" if none is running.
func (f *Feed) Activity() string {
	if f.activity != "" && time.Now().Before(f.retryAt) {
		return "Waiting to try the model again"
	}
	return f.activity
}

// Block prints lines as a block of their own.
func (f *Feed) Block(lines []string) {
	if len(lines) > 0 {
		f.space()
		f.Notes.Print(lines...)
	}
}

func (f *Feed) space() {
	if f.printed && f.Spaced {
		f.Notes.Print("")
	}
	f.printed = true
}

func (f *Feed) limit(lines int) int {
	if f.Whole {
		return 0
	}
	return lines
}
