package provider

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/conversation"
)

const (
	maxReplyBytes = 4 << 20
	maxReplyCalls = 512
	// maxReportedTokens keeps a server's nonsense from overflowing the totals.
	maxReportedTokens = 1 << 30
)

// Draft is a reply as it arrives. Every wire API writes into one, so that they all agree on what
// counts as progress and on what may be run.
type Draft struct {
	// ReasoningField is the name under which a Chat Completions server sent the reasoning.
	ReasoningField string
	// Opaque returns the state to replay to the origin. It is called once the reply is whole.
	Opaque func() []json.RawMessage
	// Phases are those of the answer's parts, for the Responses API.
	Phases []conversation.Phase
	// ThinksInSilence is true while the model is known to be reasoning, and sends none of it.
	ThinksInSilence bool

	// relayed is the request, if it is another program's, and raw then has the body of the reply.
	relayed *Relayed
	raw     bytes.Buffer

	observer        Observer
	text, reasoning strings.Builder
	think           thinkTags
	calls           []*DraftCall
	repeatedCalls   bool
	usage           conversation.Usage
	size            int
	began           time.Time
	// finished is true once the model has stopped, and closed once nothing more will follow.
	finished, closed, cut bool
	// limited is true if the request had the turn's limit on output tokens.
	limited bool
}

// DraftCall is a tool call as it arrives.
type DraftCall struct {
	WireID, Name string
	Extra        json.RawMessage
	arguments    strings.Builder
	draft        *Draft
}

// Text adds to the answer, unless it is reasoning in a leading <think> element.
func (d *Draft) Text(delta string) {
	d.Grow(len(delta))
	d.add(d.think.split(delta))
}

// Reasoning adds to the model's visible reasoning.
func (d *Draft) Reasoning(delta string) {
	d.Grow(len(delta))
	d.add(delta, "")
}

func (d *Draft) add(reasoning, text string) {
	if reasoning != "" {
		d.reasoning.WriteString(reasoning)
		d.observer.Reasoning(reasoning)
	}
	if text != "" {
		d.text.WriteString(text)
		d.observer.Text(text)
	}
}

// Grow counts bytes that the reply keeps. Growth is what the stale timer takes for progress.
func (d *Draft) Grow(n int) {
	d.size += n
	if n > 0 && d.began.IsZero() {
		d.began = time.Now()
	}
}

// Recount forgets what Grow was told, for a folder that held items back and is about to add them.
func (d *Draft) Recount() { d.size = d.text.Len() + d.reasoning.Len() }

// OpenCall starts a tool call.
func (d *Draft) OpenCall(wireID, name string) *DraftCall {
	d.Grow(1 + len(wireID) + len(name))
	call := &DraftCall{WireID: wireID, Name: name, draft: d}
	d.calls = append(d.calls, call)
	return call
}

// Append adds to the call's arguments.
func (c *DraftCall) Append(delta string) {
	c.draft.Grow(len(delta))
	c.arguments.WriteString(delta)
}

// Arguments returns the call's arguments as the server wrote them.
func (c *DraftCall) Arguments() string { return c.arguments.String() }

// HasWholeArguments reports whether the arguments so far are a complete JSON value.
func (c *DraftCall) HasWholeArguments() bool {
	arguments := strings.TrimSpace(c.arguments.String())
	return strings.HasSuffix(arguments, "}") && json.Valid([]byte(arguments))
}

// Tokens records the usage so far. Servers send running totals, so the last value wins.
func (d *Draft) Tokens(u conversation.Usage) {
	bounded := func(n, most int64) int64 { return min(max(n, 0), most) }
	d.usage.Input = cmp.Or(bounded(u.Input, maxReportedTokens), d.usage.Input)
	d.usage.Output = cmp.Or(bounded(u.Output, maxReportedTokens), d.usage.Output)
	d.usage.CachedInput = bounded(cmp.Or(u.CachedInput, d.usage.CachedInput), d.usage.Input)
	d.usage.CacheWrite = bounded(cmp.Or(u.CacheWrite, d.usage.CacheWrite), d.usage.Input-d.usage.CachedInput)
}

// Finish notes that the model has stopped; cut says that it was at the token limit.
func (d *Draft) Finish(cut bool) { d.finished, d.cut = true, cut }

// Close notes that the reply is whole and nothing more will follow.
func (d *Draft) Close() { d.finished, d.closed = true, true }

func (d *Draft) checkSize() error {
	if d.size > maxReplyBytes || len(d.calls) > maxReplyCalls {
		return Errorf(BadRequest, "the reply was cut off: it passed the limit of %d MiB or %d tool calls", maxReplyBytes>>20, maxReplyCalls)
	}
	return nil
}

// result returns the reply, given how reading it ended. After a failure it has what had arrived, and
// nothing that could be run or replayed.
func (d *Draft) result(origin string, readErr error) (Reply, error) {
	if readErr == nil && !d.finished {
		readErr = Errorf(Network, "the stream ended before the reply did")
	}
	if readErr == nil {
		d.endText()
		d.dropRepeatedCalls()
	}
	reply := Reply{Message: conversation.Message{Role: conversation.Assistant, Text: d.text.String()}, began: d.began}
	if readErr != nil {
		return reply, readErr
	}
	// What an empty answer means is for the program that asked to say.
	reply.Raw = d.raw.Bytes()
	if d.relayed == nil && visible(reply.Message.Text) == "" && len(d.calls) == 0 && (!d.cut || !d.limited) {
		if d.cut {
			return reply, Errorf(BadRequest, "the model reached its limit on output tokens before it answered; raise maxOutputTokens")
		}
		return reply, Errorf(BadReply, "the model's answer was empty")
	}
	reply.Cut = d.cut
	reply.Message.Reasoning = d.reasoning.String()
	reply.Message.Opaque = conversation.Opaque{Origin: origin, ReasoningField: d.ReasoningField, Phases: d.Phases}
	if d.Opaque != nil {
		reply.Message.Opaque.Items = d.Opaque()
	}
	for i, call := range d.calls {
		reply.Message.Calls = append(reply.Message.Calls, call.whole(d.cut && i == len(d.calls)-1))
	}
	return reply, nil
}

// endText passes on the text that was held back because it might have been a tag.
func (d *Draft) endText() {
	// A model that ends its answer inside <think> was writing about the tag, and not reasoning.
	if whole, open := d.think.unclosed(); open && !d.cut && len(d.calls) == 0 {
		d.reasoning.Reset()
		d.add("", whole)
		return
	}
	d.add(d.think.flush())
	if d.think.found && d.ReasoningField == "" {
		d.ReasoningField = InContent
	}
}

// dropRepeatedCalls keeps the first of the calls that share an id, a name and arguments. LocalAI sends
// one call under several indexes. Calls with no id may be meant to run twice.
func (d *Draft) dropRepeatedCalls() {
	seen := map[[3]string]bool{}
	d.calls = slices.DeleteFunc(d.calls, func(call *DraftCall) bool {
		key := [3]string{call.WireID, call.Name, conversation.CanonicalJSON(call.Arguments())}
		repeated := seen[key] && call.WireID != ""
		seen[key], d.repeatedCalls = true, d.repeatedCalls || repeated
		return repeated
	})
}

// whole takes cut for the call that the token limit fell in. Its arguments are not trusted even if they
// parse, because servers close the JSON or drop the member that was being written.
func (c *DraftCall) whole(cut bool) conversation.ToolCall {
	call := conversation.ToolCall{
		ID: conversation.NewCallID(), Name: clip.Head(c.Name, 256), Arguments: "{}", WireID: c.WireID, Extra: c.Extra,
	}
	arguments := strings.TrimSpace(c.arguments.String())
	if !cut && (arguments == "" || arguments == "null") {
		return call
	}
	var members map[string]json.RawMessage
	switch err := json.Unmarshal([]byte(arguments), &members); {
	case cut && err == nil:
		call.Broken = "its arguments may be incomplete, because the reply reached the limit on output tokens; send less in one call"
	case cut:
		call.Broken = "its arguments are not valid JSON, because the reply reached the limit on output tokens; send less in one call"
	case err == nil:
		call.Arguments = conversation.WellFormed(arguments)
	case json.Valid([]byte(arguments)):
		call.Broken = "its arguments are not a JSON object"
	default:
		call.Broken = fmt.Sprintf("its arguments are not valid JSON: %v", err)
	}
	return call
}

// hasStarted reports whether the model has started to answer.
func (d *Draft) hasStarted() bool { return d.size > 0 || d.usage.Tokens() > 0 || d.finished }

// spent returns the usage, which is an estimate where the server reported none.
func (d *Draft) spent(estimatedInput int64, price *conversation.Price) conversation.Usage {
	usage := d.usage
	usage.ModelCalls = 1
	if usage.Input == 0 {
		usage.Input, usage.Estimated = estimatedInput, true
	}
	// An output count from the start of a stream says nothing about how far the stream got.
	if guess := conversation.EstimateTokens(int64(d.size)); guess > usage.Output && (usage.Output == 0 || !d.finished) {
		usage.Output, usage.Estimated = guess, true
	}
	if price != nil {
		usage.Cost = price.Of(usage)
	}
	return usage
}

// Decode reads JSON into a struct. A field of an unexpected type is left empty, because servers
// differ in fields that do not matter.
func Decode[T any](data []byte, into *T) error {
	err := json.Unmarshal(data, into)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !mistyped {
		return Errorf(BadReply, "the reply is not valid JSON (%v): %s", err, clip.Head(string(data), maxErrorBytes))
	}
	return nil
}

// Present reports whether a raw field holds anything.
func Present(raw json.RawMessage) bool {
	switch string(bytes.TrimSpace(raw)) {
	case "", "null", "{}", "[]", `""`, "false":
		return false
	}
	return true
}

// Arguments is a call's arguments, which most servers send as a string of JSON and some as JSON.
type Arguments string

// UnmarshalJSON takes either form.
func (a *Arguments) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || string(data) == "null" {
		return json.Unmarshal(data, (*string)(a))
	}
	*a = Arguments(data)
	return nil
}
