package journal

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"time"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/conversation"
)

// noOutput stands for a result that is empty.
const noOutput = "(no output)"

// CallerAsked parks a turn until its caller has run some of its pending calls. It is the intent to run them.
type CallerAsked struct {
	CallIDs  []string  `json:"callIDs"`
	Deadline time.Time `json:"deadline"`
	// Spent is the turn's usage so far. It lets a reader tell what each part of the turn has cost.
	Spent conversation.Usage `json:"spent,omitzero"`
}

// CallerAnswered holds the results of the calls of the last CallerAsked. Each enters the history when its call's turn comes.
type CallerAnswered struct {
	live.CallerResults
	By string `json:"by,omitempty"`
	// Agent is the turn's, and Spent is as in CallerAsked.
	Agent string             `json:"agent"`
	Spent conversation.Usage `json:"spent,omitzero"`
}

func (b *CallerAsked) plausible(e *Event) bool {
	return e.Thread == "" && b.Deadline.Year() >= 2000 && plausibleSpend("", b.Spent)
}

func (b *CallerAnswered) plausible(e *Event) bool {
	return e.Thread == "" && validAuthor(b.By) && optionalName(b.Agent) && plausibleSpend("", b.Spent)
}

// CallerWait is a CallerAsked that has no answer yet.
type CallerWait struct {
	CallerAsked
	// Seq is the number of that event.
	Seq   int64
	Calls []conversation.ToolCall
}

// Caller is what a turn's caller wants of it now.
type Caller struct {
	live.CallerTools
	// NewInstructions and NewSchema are true while the caller's instructions, or the turn's schema, are not those of its prompt.
	NewInstructions, NewSchema bool
	// Reminded is true once the model has been told that it must call a function.
	Reminded bool

	// The prompt came with these.
	firstInstructions, firstSchema string
}

// ToolsDigest tells apart the tools of two turns. They may be nil.
func ToolsDigest(tools *live.CallerTools) (digest [sha256.Size]byte) {
	if tools == nil {
		return digest
	}
	encoded, _ := json.Marshal(tools) // they came from JSON
	return sha256.Sum256(encoded)
}

func schemaDigest(schema json.RawMessage) string { return conversation.PromptDigest("schema", schema) }

func (t *Turn) takeTools(accepted *TurnAccepted) {
	if tools := accepted.CallerTools; tools != nil {
		t.ToolsDigest = ToolsDigest(tools)
		t.Caller = Caller{CallerTools: *tools, firstInstructions: tools.Instructions, firstSchema: schemaDigest(accepted.OutputSchema)}
	}
}

// Waits reports whether the turn can go on only after a person's decision or its caller's results.
func (t *Turn) Waits() bool { return t.Wait != nil || t.Awaiting() != nil }

// takeAnswer meets the demand for a call, unless the answer makes it anew.
func (t *Turn) takeAnswer(answer *CallerAnswered) {
	caller := &t.Caller
	caller.Required, caller.Reminded = false, false
	if answer.Tools == nil {
		return
	}
	instructions := cmp.Or(answer.Tools.Instructions, caller.Instructions)
	caller.CallerTools, t.OutputSchema = *answer.Tools, answer.OutputSchema
	caller.Instructions = instructions
	caller.NewInstructions, caller.NewSchema = instructions != caller.firstInstructions, schemaDigest(t.OutputSchema) != caller.firstSchema
}

func (t *Thread) beginWait(e *Event, asked *CallerAsked) {
	t.Wait = &CallerWait{CallerAsked: *asked, Seq: e.Seq}
	for _, call := range t.Pending {
		if slices.Contains(asked.CallIDs, call.ID) {
			t.Wait.Calls = append(t.Wait.Calls, call)
		}
	}
}

func (t *Thread) endWait(answer *CallerAnswered) {
	t.Wait, t.results = nil, slices.Concat(t.results, answer.Results)
}

// CallerResult returns the result that the caller has given for a pending call. It is never empty if there is one.
func (t *Thread) CallerResult(callID string) string {
	for _, result := range t.results {
		if result.CallID == callID {
			return cmp.Or(result.Output, noOutput)
		}
	}
	return ""
}

// Answer returns the answer that has a call's result, and the number of its event. It is nil if there is none.
func (j *Journal) Answer(callID string) (answer *CallerAnswered, seq int64, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	err = j.store.scan("kind = ?", func(e *Event) error {
		given := e.Body.(*CallerAnswered)
		if slices.ContainsFunc(given.Results, func(result live.CallerResult) bool { return result.CallID == callID }) {
			answer, seq = given, e.Seq
		}
		return nil
	}, nameOf(&CallerAnswered{}))
	return answer, seq, err
}

// AskedBy returns the name of the turn that gave a call to its caller, or "".
func (j *Journal) AskedBy(callID string) (turn string, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	err = j.store.scan("kind = ?", func(e *Event) error {
		if slices.Contains(e.Body.(*CallerAsked).CallIDs, callID) {
			turn = e.Turn
		}
		return nil
	}, nameOf(&CallerAsked{}))
	return turn, err
}
