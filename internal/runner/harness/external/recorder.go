package external

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/frame"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner/harness"
	"parley.dev/parley/internal/runner/harness/dialect"
	"parley.dev/parley/internal/runner/harness/driver"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/model/chain"
	"parley.dev/parley/internal/runner/model/provider"
	"parley.dev/parley/internal/runner/sandboxclient"
)

const (
	maxTextBytes  = 4 << 20
	maxInputBytes = 1 << 20
	maxNameBytes  = 256
	// maxWarnings is how many of the CLI's own are recorded in one run.
	maxWarnings = 16
	// A command can write to the CLI's output too. So a run may record only as much text as the endpoint has
	// relayed, and spareBytes more. Each entry counts as entryBytes besides its text.
	spareBytes = 2 * maxTextBytes
	entryBytes = 1 << 10

	interruptedOutput = "Error: the CLI stopped while this call was running, so its outcome is unknown."
)

var errOtherSession = errors.New("it began another")

// recorder writes one run into the journal. The CLI's output is the record, unless the run is gated. Text is streamed
// ahead of it from the endpoint, because no CLI sees a reply before it is whole, and is withdrawn if the two differ.
type recorder struct {
	harness.Turn
	known journal.HarnessState
	// promptedThrough is the last event that the CLI's session is known to have, once it has replied to anything.
	promptedThrough int64
	// provisional is true for a run that delivers a steer. Until it ends, the journal has no session to resume, because
	// after a crash nobody knows whether the CLI had saved the steer.
	provisional bool
	gated       bool

	replied, done bool
	failure       string

	mu sync.Mutex
	// provider gave the last reply, and streamer is the model call whose deltas are in the journal.
	provider string
	streamer *modelCall
	// ids has Parley's id for each of the CLI's calls that has no result.
	ids       map[string]string
	running   []*runningCall
	refused   []refusedCall
	reasoning string
	// joins is true while a further block belongs to the last message.
	joins    bool
	warnings int
	// budget is how many more bytes may be recorded.
	budget int
	// cut is true if the last reply stopped at the limit on output tokens, and unfinished has the texts of
	// such replies that the CLI has yet to report.
	cut        bool
	unfinished []string
}

// take records what the CLI printed. One that is stopping may report the call that was killed as a failure.
func (r *recorder) take(event driver.Event, stopping bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if said := len(event.Session) + len(event.Reasoning) + len(event.Text); said > 0 {
		r.budget -= entryBytes + min(said, maxTextBytes)
		if r.budget < 0 {
			return conversation.Stop(conversation.RuntimeError, "%s reported far more than the model said, so it was stopped.", r.known.Type)
		}
	}
	switch {
	case event.Session != "":
		return r.takeSession(event.Session)
	case r.gated && event.Result != nil:
		return r.takeReport(event.Result, stopping)
	case r.gated && (event.Reasoning != "" || event.Text != "" || event.Call != nil):
	case event.Text == dialect.Continued:
		r.joins = r.replied
	case event.Text == dialect.Interrupted || event.Text == dialect.Suspended:
	case event.Call != nil && event.Call.Native == dialect.PlaceholderTool:
	case event.Reasoning != "":
		r.reasoning = clip.Head(r.reasoning+event.Reasoning, maxTextBytes)
	case strings.TrimSpace(event.Text) != "":
		return r.takeText(event.Text)
	case event.Call != nil:
		return r.takeCall(event.Call)
	case event.Result != nil && r.ids[event.Result.ID] != "":
		result := &journal.ToolFinished{
			CallID: r.ids[event.Result.ID], Output: truncateMiddle(event.Result.Output), IsError: event.Result.IsError,
			Stopped: stopping && event.Result.IsError,
		}
		delete(r.ids, event.Result.ID)
		r.joins = len(r.ids) > 0
		return r.Record(result)
	case event.Warning != "" && r.warnings < maxWarnings:
		r.warnings++
		return r.Record(&journal.Warning{Message: valid(event.Warning, maxFailureBytes)})
	case event.Failure != "":
		r.done, r.failure = true, valid(event.Failure, maxTextBytes)
	case event.Done:
		r.done, r.failure = true, ""
	}
	return nil
}

func (r *recorder) takeSession(id string) error {
	switch {
	case id == r.known.Session || !journal.IsSessionID(id):
		return nil
	case r.known.Session != "" && !r.replied:
		return errOtherSession
	}
	r.known.Session = id
	return r.Record(r.checkpoint())
}

// checkpoint returns what the next run is to know, if this one never ends in order.
func (r *recorder) checkpoint() *journal.HarnessState {
	known := r.known
	if r.provisional {
		known.Session, known.Through = "", 0
	}
	return &known
}

// steerInDoubt reports whether the run delivers a steer, and nothing shows yet that the CLI has saved it.
func (r *recorder) steerInDoubt() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.provisional && !r.replied
}

// takeText keeps a cut reply as the model wrote it, since the rest is joined to its last byte.
func (r *recorder) takeText(text string) error {
	// The CLI was given the raw reply, so its text still has any reasoning that the server left in it.
	reasoning, text := provider.SplitThinking(text, r.cut)
	r.reasoning = valid(r.reasoning+reasoning, maxTextBytes)
	if text == "" {
		return nil
	}
	at := slices.IndexFunc(r.unfinished, func(sent string) bool { return strings.TrimSpace(sent) == strings.TrimSpace(text) })
	if at >= 0 {
		text, r.unfinished = r.unfinished[at], r.unfinished[at+1:]
	}
	return r.reply(&journal.Replied{Message: conversation.Message{Text: valid(text, maxTextBytes)}, Cut: at >= 0})
}

func (r *recorder) takeCall(reported *driver.Call) (spent error) {
	if r.ids[reported.ID] != "" {
		return nil
	}
	// The endpoint has kept to the limit. This bounds what a program that only claims calls can write.
	r.Journal.View(func(state *journal.State) { spent = r.Limits().Called(state.Turn(r.Name).Calls) })
	if spent != nil {
		return spent
	}
	call := conversation.ToolCall{
		ID: conversation.NewCallID(), Name: valid(reported.Name, maxNameBytes), Native: valid(reported.Native, maxNameBytes), Arguments: "{}",
	}
	var object map[string]json.RawMessage
	if input := reported.Input; len(input) <= maxInputBytes && !frame.TooDeep(input) && json.Unmarshal(input, &object) == nil &&
		object != nil {
		call.Arguments = conversation.WellFormed(string(input))
	}
	if r.ids == nil {
		r.ids = map[string]string{}
	}
	r.ids[reported.ID] = call.ID
	return r.reply(&journal.Replied{Message: conversation.Message{Calls: []conversation.ToolCall{call}}},
		&journal.ToolStarted{CallID: call.ID})
}

func (r *recorder) reply(replied *journal.Replied, then ...journal.Body) error {
	replied.Provider, replied.Joins, replied.Message.Role, replied.Message.Reasoning = r.provider, r.joins, conversation.Assistant, r.reasoning
	return r.Journal.Update(func(state *journal.State) []journal.Event {
		var bodies []journal.Body
		if r.gated {
			// A reply that stood alone would drop the calls of the other conversations.
			replied.Joins = len(state.Turn(r.Name).Pending) > 0
		}
		if !r.replied && r.known.Through < r.promptedThrough {
			r.known.Through = r.promptedThrough
			bodies = append(bodies, r.checkpoint())
		}
		if streamed := strings.TrimSpace(state.Turn(r.Name).Streamed()); streamed != "" && streamed != strings.TrimSpace(replied.Message.Text) {
			bodies = append(bodies, &journal.ReplyDiscarded{})
		}
		bodies = append(bodies, replied)
		r.streamer, r.reasoning, r.replied, r.joins = nil, "", true, true
		return r.For(append(bodies, then...)...)
	})
}

// stream takes what a model call has said so far, unless that would mix with another message. A call
// that has had to wait catches up, and one that the record has overtaken streams nothing more.
func (r *recorder) stream(call *modelCall, delta journal.Body) {
	r.mu.Lock()
	defer r.mu.Unlock()
	call.held = append(call.held, delta)
	if r.streamer == nil && len(r.ids) == 0 && !call.streamed {
		r.streamer, call.streamed = call, true
	}
	if r.streamer == call {
		for _, delta := range call.held {
			r.Stream(delta)
		}
	}
	if call.streamed {
		call.held = nil
	}
}

// spend counts an attempt. If it failed, its text is withdrawn.
func (r *recorder) spend(call *modelCall, answer chain.Answer, failed bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	call.held, call.streamed = nil, false
	if failed && cmp.Or(r.streamer, call) == call {
		r.streamer = nil
		return r.Record(journal.Discarding(answer))
	}
	r.provider = answer.Provider
	return r.Record(&journal.Spent{Provider: answer.Provider, Usage: answer.Usage, Attempt: answer.Attempt})
}

// expect notes a reply that the CLI is about to be given.
func (r *recorder) expect(call *modelCall, reply *provider.Reply) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.budget += len(reply.Raw) + 4*entryBytes
	if !call.visible() {
		return
	}
	r.cut = reply.Cut
	if reply.Cut && len(reply.Message.Calls) == 0 {
		r.unfinished = append(r.unfinished, reply.Message.Text)
	}
}

// settle gives each call a result, but for those that are still held. Text that the CLI never confirmed is kept only as a
// failed turn's partial output. If the sandbox was lost, only the first call's result says so.
func (r *recorder) settle(withdraw, sandboxLost bool) error {
	return r.Journal.Update(func(state *journal.State) (events []journal.Event) {
		turn := state.Turn(r.Name)
		for i, id := range turn.Running {
			result := &journal.ToolFinished{CallID: id, Output: interruptedOutput, IsError: true, Stopped: true}
			if sandboxLost && i == 0 {
				result.Output, result.Stopped = "Error: "+sandboxclient.StoppedNotice, false
			}
			events = append(events, r.For(result)...)
		}
		for _, call := range r.refused {
			message := conversation.Message{Role: conversation.Assistant, Calls: []conversation.ToolCall{call.ToolCall}}
			events = append(events, r.For(&journal.Replied{Provider: r.provider, Message: message},
				&journal.ToolFinished{CallID: call.ID, Output: call.result, IsError: true})...)
		}
		switch text := turn.Streamed(); {
		case text == "":
		case withdraw:
			events = append(r.For(&journal.ReplyDiscarded{}), events...)
		default:
			events = append(events,
				r.For(&journal.Replied{Provider: r.provider, Message: conversation.Message{Role: conversation.Assistant, Text: text}, Cut: true})...)
		}
		return events
	})
}

func valid(text string, limit int) string {
	return strings.ToValidUTF8(clip.Ellipsis(text, limit), "?")
}

func truncateMiddle(output string) string {
	if half := sandbox.MaxOutputBytes / 2; len(output) > 2*half {
		output = clip.Head(output, half) + "\n[The middle was left out.]\n" + clip.Tail(output, half)
	}
	return strings.ToValidUTF8(output, "?")
}
