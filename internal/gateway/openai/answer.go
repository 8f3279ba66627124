package openai

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"time"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
)

var errReplyDiscarded = refusal(http.StatusBadGateway, "reply_discarded", "",
	"the model broke off a reply that had been streamed in part, and did not repeat it word for word: "+
		"drop the text so far, and ask again or, in the background, get the response whole")

// answer is a turn as these APIs show it, derived from its log. Its text is all that the agent says in
// the turn, because a stream cannot know which reply will be the last.
type answer struct {
	// structured is true for a turn with a schema. Its text is the checked object alone.
	structured bool

	accepted  time.Time
	agent     string
	started   bool
	approvals []approval
	result    *live.Turn
	// calls are for the caller to run. They end the answer, and the turn goes on in the answer to their results.
	calls []live.ToolCall
	ended time.Time
	// before is what the turn had spent when this answer began, and spent when it ended.
	before, spent live.Usage
	// lastCut is true if the latest reply ended early. ignored has the turn's settings that a provider was not sent.
	lastCut bool
	ignored []string

	text []byte
	// kept is how much of the text can no longer be withdrawn.
	kept int
	// replied is true from a reply until a tool's result or a steer, and cut while the model goes on with a
	// reply that reached its limit on tokens.
	replied, cut bool

	// sent is what a stream has been given, of which the first verified bytes are known to match the text.
	sent     []byte
	verified int
}

// approval is a tool call that waits for a person.
type approval struct {
	ID   string `json:"id"`
	Tool string `json:"tool"`
}

func (a *answer) take(event *live.Event) {
	switch event.Type {
	case live.TurnAccepted:
		a.accepted = event.Time
	case live.TurnStarted:
		a.started, a.agent = true, event.Agent
	case live.ApprovalRequested:
		a.approvals = append(a.approvals, approval{event.Approval.ID, event.Approval.Tool})
	case live.ApprovalDecided:
		a.approvals = slices.DeleteFunc(a.approvals, func(pending approval) bool { return pending.ID == event.Approval.ID })
	case live.CallerAsked:
		a.calls, a.spent, a.ended = event.Wait.Calls, *event.Usage, event.Time
	case live.CallerAnswered:
		a.accepted, a.started, a.agent, a.before = event.Time, true, event.Agent, *event.Usage
	case live.TurnFinished:
		a.result, a.approvals, a.spent, a.ended = event.Result, nil, event.Result.Usage, event.Result.FinishedAt
		if a.structured {
			a.text = event.Result.StructuredOutput
		}
		if a.structured && a.reachedLimit() {
			a.text = []byte(event.Result.Output)
		}
	default:
		if event.Type == live.Reply {
			a.lastCut, a.ignored = event.Cut, append(a.ignored, event.IgnoredSettings...)
		}
		if !a.structured && event.Delegate == nil {
			a.takeText(event)
		}
	}
}

// over reports whether the answer has ended, with its turn or with calls.
func (a *answer) over() bool { return a.result != nil || a.calls != nil }

// usage has the tokens of this answer alone.
func (a *answer) usage() *live.Usage {
	return &live.Usage{
		InputTokens: a.spent.InputTokens - a.before.InputTokens, CachedInputTokens: a.spent.CachedInputTokens - a.before.CachedInputTokens,
		OutputTokens: a.spent.OutputTokens - a.before.OutputTokens, TotalTokens: a.spent.TotalTokens - a.before.TotalTokens,
	}
}

// reachedLimit reports whether the turn has ended at its limit on output tokens. That fails a turn with a schema, and
// these APIs then give the text so far.
func (a *answer) reachedLimit() bool {
	return a.lastCut && a.result != nil && (a.result.Completed() || a.result.StopReason == string(v1alpha1.StopOutputInvalid))
}

func (a *answer) takeText(event *live.Event) {
	switch event.Type {
	case live.TextDelta:
		a.write(event.Text)
	case live.ReplyDiscarded:
		a.withdraw()
	case live.Reply:
		// A CLI's reply may lack the white space around its deltas, and a reply may have had none.
		if string(bytes.TrimSpace(a.text[a.kept:])) != strings.TrimSpace(event.Text) {
			a.withdraw()
			a.write(event.Text)
		}
		a.kept, a.replied, a.cut = len(a.text), true, false
	case live.ToolResult, live.Steered:
		a.replied = false
	case live.Guidance:
		a.cut = a.replied
	}
}

func (a *answer) write(text string) {
	if text != "" && a.kept > 0 && len(a.text) == a.kept && !a.cut {
		a.text = append(a.text, "\n\n"...)
	}
	a.text = append(a.text, text...)
}

func (a *answer) withdraw() {
	a.text, a.verified = a.text[:a.kept], min(a.verified, a.kept)
}

// unsent returns the text that a stream has yet to be given. A stream cannot take back what the model
// has withdrawn, so it fails unless the model says that again.
func (a *answer) unsent() (string, error) {
	both := min(len(a.sent), len(a.text))
	whole := a.calls != nil || a.result != nil && a.result.Completed()
	if !bytes.Equal(a.sent[a.verified:both], a.text[a.verified:both]) || whole && both < len(a.sent) {
		return "", errReplyDiscarded
	}
	a.sent, a.verified = append(a.sent, a.text[both:]...), len(a.text)
	return string(a.text[both:]), nil
}
