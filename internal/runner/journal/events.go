package journal

import (
	"cmp"
	"encoding/json"
	"time"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/model/chain"
)

// Event is one numbered entry of the journal.
type Event struct {
	Seq  int64
	Time time.Time
	// Turn is empty for an event of the session as a whole.
	Turn string
	// Thread is the id of the child that the event is of, if any.
	Thread string
	Body   Body
}

// Attached says that a session took the journal as its own.
type Attached struct {
	SessionUID string `json:"sessionUID"`
}

// Bound commits a binding, and with it a fresh chain and a closed breaker.
type Bound struct {
	Identity link.Identity `json:"identity"`
	Chain    chain.State   `json:"chain"`
}

// ChainChanged holds the chain's new state.
type ChainChanged struct {
	Chain chain.State `json:"chain"`
}

// BreakerReset says that a new value of spec.breakerReset took effect.
type BreakerReset struct {
	Value string `json:"value"`
}

// TurnAccepted puts a turn at the end of the queue.
type TurnAccepted struct {
	Prompt string `json:"prompt,omitempty"`
	// Agent is the turn's precondition.
	Agent        string          `json:"agent,omitempty"`
	OutputSchema json.RawMessage `json:"outputSchema,omitempty"`
	// Attachments have only their names and digests if the turn ended as it was accepted.
	Attachments []conversation.Attachment `json:"attachments,omitempty"`
	// ModelSettings are for the turn's own model calls.
	ModelSettings conversation.ModelSettings `json:"modelSettings,omitzero"`
	// Steer lets the turn join a running one.
	Steer bool `json:"steer,omitempty"`
	// By is the author, if that is known.
	By string `json:"by,omitempty"`
	// MemoryScope is the session's as the turn is accepted.
	MemoryScope string `json:"memoryScope,omitempty"`
	// Revision is the session's as the turn is accepted.
	Revision string `json:"revision,omitempty"`
	// PostedAt is 0 for a turn from the spec. For a posted one it is the spec's generation, before which it may not start.
	PostedAt int64 `json:"postedAt,omitempty"`
	// CallerTools are those that the turn's sender runs.
	CallerTools *live.CallerTools `json:"callerTools,omitempty"`
	// Digest stands for a prompt and a schema that the volume had no room for.
	Digest string `json:"digest,omitempty"`
}

func (a *TurnAccepted) digest() string {
	prompt := conversation.PromptDigest(a.Prompt, a.OutputSchema, conversation.Refs(a.Attachments)...)
	return cmp.Or(a.Digest, a.ModelSettings.Digest(prompt))
}

// TurnStarted adds the turn's prompt to the history.
type TurnStarted struct {
	Agent string `json:"agent"`
	// MemoryScope is the one that the turn runs under.
	MemoryScope string `json:"memoryScope,omitempty"`
	// Revision is the session's as the turn starts.
	Revision string `json:"revision,omitempty"`
	// Follows is true if the turn begins by bringing the checkout up to date.
	Follows bool `json:"follows,omitempty"`
}

// TurnPaused says that the turn was stopped on purpose, to go on later.
type TurnPaused struct{}

// TurnResumed says that the turn goes on. With no TurnPaused before it, the runner had crashed.
type TurnResumed struct{}

// TurnFinished is the last event of a turn. Each turn has exactly one.
type TurnFinished struct {
	Reason  conversation.StopReason `json:"reason"`
	Message string                  `json:"message,omitempty"`
	// By is the user who cancelled the turn, if that is known.
	By string `json:"by,omitempty"`
}

// Finishing returns the last event of a turn that stops for this reason.
func Finishing(stop *conversation.StopError) *TurnFinished {
	return &TurnFinished{Reason: stop.Reason, Message: stop.Message, By: stop.By}
}

// TextDelta is a piece of an answer.
type TextDelta struct {
	Text string `json:"text"`
	// Joined counts the further deltas that the text holds.
	Joined int64 `json:"joined,omitempty"`
}

// ReasoningDelta is a piece of a model's reasoning.
type ReasoningDelta struct {
	Text string `json:"text"`
}

// ToolDelta is a piece of a tool's output.
type ToolDelta struct {
	CallID string `json:"callID"`
	Text   string `json:"text"`
}

// Replied adds a model's message to the history. It supersedes the deltas before it.
type Replied struct {
	Provider string               `json:"provider,omitempty"`
	Message  conversation.Message `json:"message"`
	Usage    conversation.Usage   `json:"usage,omitzero"`
	// Attempt is nil for a reply that is no model call of its own, such as a CLI's.
	Attempt *conversation.Attempt `json:"attempt,omitempty"`
	// Cut is true for a reply that reached the token limit, or was stopped as it arrived.
	Cut bool `json:"cut,omitempty"`
	// Joins makes it a part of the last reply, in the model's view. A CLI reports one block at a time.
	Joins bool `json:"joins,omitempty"`
	// Deltas counts those that it supersedes. The journal fills it in.
	Deltas int64 `json:"deltas,omitempty"`
	// Ignored names the turn's model settings that the provider was not sent.
	Ignored []string `json:"ignored,omitempty"`
}

// ReplyDiscarded withdraws the deltas since the last reply.
type ReplyDiscarded struct {
	Provider string                `json:"provider,omitempty"`
	Usage    conversation.Usage    `json:"usage,omitzero"`
	Attempt  *conversation.Attempt `json:"attempt,omitempty"`
}

// Discarding returns the event for an attempt whose reply is not kept.
func Discarding(answer chain.Answer) *ReplyDiscarded {
	return &ReplyDiscarded{Provider: answer.Provider, Usage: answer.Usage, Attempt: answer.Attempt}
}

// Guidance adds a message of Parley's own to the history, in the user's role.
type Guidance struct {
	Text string `json:"text"`
	// Attached joins it, in the model's view, to the prompt or the result before it. Some providers take
	// no user's message after another, or among the results of one reply.
	Attached bool `json:"attached,omitempty"`
	// Repair marks the one request to mend an answer that does not fit its schema.
	Repair bool `json:"repair,omitempty"`
	// Repeating marks the notice to a model that it is repeating its calls.
	Repeating bool `json:"repeating,omitempty"`
	// Reminder marks the one request to call a function of the caller's, which requires that.
	Reminder bool `json:"reminder,omitempty"`
	// Checkout marks the news of the checkout or of its forge, which comes before the prompt's other additions.
	Checkout bool `json:"checkout,omitempty"`
}

// ToolStarted is the intent to run a call. It is committed first, so that no call runs twice.
type ToolStarted struct {
	CallID string `json:"callID"`
}

// ToolFinished adds a call's result to the history.
type ToolFinished struct {
	CallID  string `json:"callID"`
	Output  string `json:"output"`
	IsError bool   `json:"isError,omitempty"`
	// Stopped marks an error that is not the call's own: it was cut short, or never run.
	Stopped bool `json:"stopped,omitempty"`
	// Attachments are the images and documents that the tool returned.
	Attachments []conversation.Attachment `json:"attachments,omitempty"`
	// Plugin is the one that blocked the call, or that answered it.
	Plugin  string `json:"plugin,omitempty"`
	Blocked bool   `json:"blocked,omitempty"`
	// Deltas counts those that it supersedes. The journal fills it in.
	Deltas int64 `json:"deltas,omitempty"`
}

// Warning is something that went wrong without ending the turn.
type Warning struct {
	Message string `json:"message"`
}

// OutputChecked holds the object of an answer that fits its turn's schema.
type OutputChecked struct {
	Output json.RawMessage `json:"output"`
}

// Summarized comes just before each turn's final event. The journal writes it by itself.
type Summarized struct {
	Tally Tally `json:"tally"`
}

// For returns events of one turn, or of the session if turn is empty.
func For(turn string, bodies ...Body) []Event { return ForThread(turn, "", bodies...) }

// ForThread returns events of a child in a turn, or of the turn itself if thread is empty.
func ForThread(turn, thread string, bodies ...Body) []Event {
	events := make([]Event, len(bodies))
	for i, body := range bodies {
		events[i] = Event{Turn: turn, Thread: thread, Body: body}
	}
	return events
}
