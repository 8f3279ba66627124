package codex

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"parley.dev/parley/internal/runner/harness/driver"
)

// maxOpen bounds what a program that only ever starts calls can make a reader keep.
const maxOpen = 1024

const stillRunning = "The command went on in the background."

// noise lists the text of notices to ignore. Parley chooses the model, so Codex often does not know it. Parley also
// turns off Codex's own sandbox and the workspace's settings.
var noise = []string{
	"Model metadata for `", "This session was recorded with model `", "Long threads and multiple compactions", "bubblewrap",
	"Project-local config, hooks, and exec policies are disabled",
}

// reader is the client of one server, which has one main thread. Each run is a turn of that thread.
type reader struct {
	run *driver.Run
	// awaited is the id of the request that has no response yet, and prompt waits for the thread.
	awaited, prompt string
	// turn is empty until Codex has started the run's turn, and again once it has ended that.
	thread, turn string
	prompted     bool
	// open has the turn's calls that lack a result, and background its commands that were given one before their end.
	open       []openCall
	background []string
	// commands has those of all turns and threads that are running, and subagents the other threads that have work.
	commands, subagents idSet
}

type openCall struct {
	id      string
	command bool
}

// idSet holds up to maxOpen ids.
type idSet map[string]bool

func (s idSet) set(id string, member bool) {
	delete(s, id)
	if member && len(s) < maxOpen && len(id) <= 2*maxIDBytes {
		s[id] = true
	}
}

// NewReader implements driver.Driver.
func (Driver) NewReader(run *driver.Run) driver.Reader {
	return &reader{run: run, commands: idSet{}, subagents: idSet{}}
}

// Prompt implements driver.Resident.
func (r *reader) Prompt(text string) []byte {
	r.prompt, r.prompted, r.open, r.background = text, true, nil, nil
	if r.thread == "" {
		r.awaited = initializeID
		return initialize()
	}
	return r.startTurn()
}

func (r *reader) startTurn() []byte {
	request := startTurn(r.thread, r.prompt)
	r.awaited, r.prompt = turnID, ""
	return request
}

// Activity implements driver.Resident.
func (r *reader) Activity() driver.Activity {
	switch {
	case len(r.subagents) > 0 || r.turn != "":
		return driver.Working
	case len(r.commands) > 0:
		return driver.Hosting
	}
	return driver.Idle
}

// Line implements driver.Reader.
func (r *reader) Line(data []byte) []driver.Event {
	var m message
	switch {
	case json.Unmarshal(data, &m) != nil:
		return nil
	case m.Method == "":
		return r.response(&m)
	case m.ID != nil:
		return []driver.Event{{Send: decline(m.ID)}}
	}
	r.track(m.Method, &m.Params)
	return r.notification(m.Method, &m.Params)
}

func (r *reader) response(m *message) []driver.Event {
	id := r.awaited
	if id == "" || string(m.ID) != strconv.Quote(id) {
		return nil
	}
	r.awaited = ""
	switch {
	case m.Error != nil:
		return []driver.Event{{Failure: cmp.Or(m.Error.Message, "it refused the request "+id)}}
	case id == initializeID:
		r.awaited = threadID
		return []driver.Event{{Send: openThread(r.run)}}
	case id == threadID && m.Result.Thread.ID == "":
		return []driver.Event{{Failure: "it opened no thread"}}
	case id == threadID:
		r.thread = m.Result.Thread.ID
		return []driver.Event{{Session: r.thread}, {Send: r.startTurn()}}
	}
	return nil
}

// track follows the work that can outlast a turn.
func (r *reader) track(method string, p *params) {
	switch it := &p.Item; {
	case it.Type == commandItem:
		r.commands.set(p.ThreadID+it.ID, method == "item/started")
	case it.Type == subagentItem && method == "item/completed" && (it.Tool == "spawnAgent" || it.Tool == "sendInput"):
		// The subagent has work now, though it may not have begun its turn.
		for _, id := range it.Receivers {
			r.subagents.set(id, id != r.thread)
		}
	case p.ThreadID != r.thread && (method == "turn/started" || method == "turn/completed"):
		r.subagents.set(p.ThreadID, method == "turn/started")
	}
}

// notification ignores the method error, because turn/completed repeats any error that matters.
func (r *reader) notification(method string, p *params) []driver.Event {
	if p.ThreadID != "" && r.thread != "" && p.ThreadID != r.thread {
		return nil
	}
	switch method {
	case "warning", "configWarning", "deprecationNotice":
		text := cmp.Or(p.Message, p.Summary)
		if text != "" && !slices.ContainsFunc(noise, func(part string) bool { return strings.Contains(text, part) }) {
			return []driver.Event{{Warning: text}}
		}
	case "turn/started":
		r.turn = p.Turn.ID
	}
	// A command of an earlier turn may end in this one.
	if !r.prompted || r.turn == "" || cmp.Or(p.TurnID, p.Turn.ID) != r.turn {
		return nil
	}
	switch method {
	case "item/started":
		return r.start(&p.Item)
	case "item/completed":
		return r.complete(&p.Item)
	case "turn/completed":
		r.turn, r.prompted = "", false
		if p.Turn.Status != "completed" {
			return []driver.Event{{Failure: cmp.Or(p.Turn.Error.Message, "the turn failed")}}
		}
		return append(r.leaveRunning(), driver.Event{Done: true})
	}
	return nil
}

func (r *reader) start(it *item) []driver.Event {
	call := it.call(r.run.Servers)
	if call == nil || r.find(it.ID) >= 0 || len(r.open) == maxOpen {
		return nil
	}
	r.open = append(r.open, openCall{it.ID, it.Type == commandItem})
	return []driver.Event{{Call: call}}
}

func (r *reader) complete(it *item) (events []driver.Event) {
	if it.Type == "agentMessage" && it.Text != "" {
		return append(r.leaveRunning(), driver.Event{Text: it.Text})
	}
	if summary := strings.Join(it.Summary, "\n"); it.Type == "reasoning" && summary != "" {
		return []driver.Event{{Reasoning: summary}}
	}
	call := it.call(r.run.Servers)
	if call == nil {
		return nil
	}
	if at := slices.Index(r.background, it.ID); at >= 0 {
		r.background, call.Native = slices.Delete(r.background, at, at+1), "write_stdin"
	}
	if at := r.find(it.ID); at >= 0 {
		r.open = slices.Delete(r.open, at, at+1)
	} else {
		events = append(events, driver.Event{Call: call})
	}
	return append(events, driver.Event{Result: it.result()})
}

// leaveRunning gives a result to each command that the model has stopped waiting for, so that the model's next text starts
// a new message. If the command ends later, that is reported as the call that polls for it.
func (r *reader) leaveRunning() (events []driver.Event) {
	r.open = slices.DeleteFunc(r.open, func(call openCall) bool {
		if call.command {
			events = append(events, driver.Event{Result: &driver.Result{ID: call.id, Output: stillRunning}})
			r.background = append(r.background, call.id)
		}
		return call.command
	})
	r.background = r.background[max(0, len(r.background)-maxOpen):]
	return events
}

func (r *reader) find(id string) int {
	return slices.IndexFunc(r.open, func(call openCall) bool { return call.id == id })
}
