package opencode

import (
	"bytes"
	"cmp"
	"encoding/json"

	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner/harness/driver"
)

// overflow is the one error that OpenCode goes on from, by compacting.
const overflow = "ContextOverflowError"

// line is one that the plugin prints.
type line struct {
	Type      string  `json:"type"`
	SessionID string  `json:"sessionID"`
	Part      part    `json:"part"`
	Error     failure `json:"error"`
}

type part struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	Text string `json:"text"`
	Time struct {
		End int64 `json:"end"`
	} `json:"time"`
	CallID string    `json:"callID"`
	Tool   string    `json:"tool"`
	State  toolState `json:"state"`
	// Reason is why a step ended.
	Reason string `json:"reason"`
}

type toolState struct {
	Status   string          `json:"status"`
	Input    json.RawMessage `json:"input"`
	Output   string          `json:"output"`
	Error    string          `json:"error"`
	Metadata struct {
		// Exit is null for a command that was killed.
		Exit    *int `json:"exit"`
		Display struct {
			Type string `json:"type"`
		} `json:"display"`
	} `json:"metadata"`
}

func (p *part) failed() bool {
	exit := p.State.Metadata.Exit
	return p.State.Status == "error" || p.Tool == invalidTool || p.Tool == bashTool && (exit == nil || *exit != 0)
}

type failure struct {
	Name string `json:"name"`
	Data struct {
		Message string `json:"message"`
	} `json:"data"`
}

func (f failure) text() string {
	return cmp.Or(f.Data.Message, f.Name, "an error with no message")
}

type reader struct {
	serverTools map[string]string
	session     string
	// OpenCode starts a reply's calls before it ends the text that precedes them, so they are held while writing.
	writing bool
	held    []driver.Event
	running map[string]bool
	// answered is true while the last step was a final one, and failure is an overflow that no step has followed.
	answered, ended bool
	failure         string
	// fatal is the run's first error of any other kind.
	fatal string
}

// NewReader implements driver.Driver.
func (Driver) NewReader(run *driver.Run) driver.Reader {
	return &reader{serverTools: serverTools(run.Servers), running: map[string]bool{}}
}

// Prompt implements driver.Resident. The plugin reads a JSON string from each line.
func (r *reader) Prompt(text string) []byte {
	*r = reader{serverTools: r.serverTools, session: r.session, running: map[string]bool{}}
	encoded, _ := json.Marshal(text) // it is a string
	return append(encoded, '\n')
}

// Activity implements driver.Resident. OpenCode waits for its subagents, and what a command leaves running outlives it.
func (r *reader) Activity() driver.Activity { return driver.Idle }

// Line implements driver.Reader.
func (r *reader) Line(raw []byte) (events []driver.Event) {
	var l line
	if r.ended || json.Unmarshal(raw, &l) != nil || l.SessionID == "" {
		return nil
	}
	if r.session == "" {
		r.session, events = l.SessionID, []driver.Event{{Session: l.SessionID}}
	}
	if l.SessionID != r.session {
		return nil
	}
	switch l.Type {
	case "parley.part":
		return append(events, r.take(&l.Part)...)
	case "parley.error":
		r.failure = l.Error.text()
		if l.Error.Name != overflow {
			r.fatal = cmp.Or(r.fatal, r.failure)
		}
	case "parley.idle":
		if !r.answered {
			r.failure = cmp.Or(r.failure, "it stopped before it answered")
		}
		return append(events, r.end(cmp.Or(r.fatal, r.failure))...)
	}
	return events
}

func (r *reader) take(p *part) []driver.Event {
	switch p.Type {
	case "reasoning":
		if p.Time.End != 0 && p.Text != "" {
			return []driver.Event{{Reasoning: p.Text}}
		}
	case "text":
		r.writing = p.Time.End == 0
		if !r.writing && p.Text != "" {
			return append([]driver.Event{{Text: p.Text}}, r.release()...)
		}
	case "tool":
		r.takeTool(p)
	case "step-start":
		r.answered = false
	case "step-finish":
		r.writing, r.answered, r.failure = false, p.Reason != "tool-calls", ""
	}
	if r.writing {
		return nil
	}
	return r.release()
}

// takeTool pairs by the part's id, because a model may give two calls the same one.
func (r *reader) takeTool(p *part) {
	state := &p.State
	finished := state.Status == "completed" || state.Status == "error"
	// Only its result says whether a read is of a folder.
	started := state.Status == "running" && p.Tool != readTool
	if p.ID == "" || p.Tool == "" || !finished && !started {
		return
	}
	if !r.running[p.ID] {
		r.running[p.ID] = true
		r.held = append(r.held, driver.Event{Call: r.call(p)})
	}
	if finished {
		delete(r.running, p.ID)
		r.held = append(r.held, driver.Event{Result: &driver.Result{
			ID: p.ID, WireID: p.CallID, Output: cmp.Or(state.Error, state.Output), IsError: p.failed(),
		}})
	}
}

func (r *reader) call(p *part) *driver.Call {
	native, input := p.Tool, p.State.Input
	if !bytes.HasPrefix(input, []byte("{")) {
		input = json.RawMessage("{}")
	}
	var refused struct {
		Tool string `json:"tool"`
	}
	if native == invalidTool && json.Unmarshal(input, &refused) == nil {
		native, input = cmp.Or(refused.Tool, native), json.RawMessage("{}")
	}
	name := cmp.Or(r.serverTools[native], commonNames[native], native)
	if native == readTool && p.State.Metadata.Display.Type == "directory" {
		name = sandbox.ToolListDir
	}
	return &driver.Call{ID: p.ID, Name: name, Native: native, Input: input}
}

func (r *reader) release() []driver.Event {
	held := r.held
	r.held = nil
	return held
}

func (r *reader) end(failure string) []driver.Event {
	r.ended = true
	return append(r.release(), driver.Event{Done: failure == "", Failure: failure})
}
