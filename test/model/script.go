// Package model is a scripted model server: a real HTTP server that speaks Chat Completions, Responses
// and Messages, refuses what the strictest real servers refuse, answers from queues of replies, can
// misbehave on request, and records what it was asked, images and PDFs included: see Request.Media and Script.Refuses.
package model

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"
)

// The APIs that a Request may have come by.
const (
	ChatCompletions = "ChatCompletions"
	Responses       = "Responses"
	Messages        = "Messages"
)

// Script is a queue of replies for the requests that it matches. The first script that matches and has
// a reply left answers. With none, the server improvises: see improvise.
type Script struct {
	// Model and Contains, where set, must be the request's model and a part of its last user message.
	Model, Contains string
	// System, if set, must be a part of the request's system prompt.
	System  string
	Replies []Reply
	// Repeat keeps the last reply for ever.
	Repeat bool
	// Window is a context window in tokens, for every request to Model, or with no Model for all. It needs
	// no Replies. A longer request gets its API's overflow error, and takes no reply.
	Window int
	// Lenient takes any request to Model, or with no Model to all, as a coding agent's CLI may write it, if its
	// calls and results are in pairs. A call to bash, or to a tool that Parley bridges, then gets the CLI's own name. It needs no Replies.
	Lenient bool
	// Refuses fails every request to Model, or with no Model to all, that carries one of these: a media type or the start
	// of one, such as "image/", or the digest of one file. It needs no Replies, and a refused request takes none.
	Refuses []string
}

func (s *Script) answers(r *Request) bool {
	return len(s.Replies) > 0 && (s.Model == "" || s.Model == r.Model) && strings.Contains(r.Prompt(), s.Contains) &&
		strings.Contains(r.System, s.System)
}

// Reply is one answer, or one fault.
type Reply struct {
	Text, Reasoning string
	Calls           []Call
	// Times repeats each delta of the text in a Chat Completions stream.
	Times int
	// Cut ends the reply as at the token limit.
	Cut bool
	// Usage is 10 tokens in and 5 out, unless it is set or NoUsage leaves it out. A model that has a
	// window reports the request's Tokens in place of the 10.
	Usage   *Usage
	NoUsage bool

	// Gate holds the reply until it is opened: after the text in a stream, and otherwise at the start.
	// A gate that is never opened is a provider that hangs.
	Gate string
	// Drop ends a stream after the text, with no finish reason.
	Drop bool
	// Status, if set, is sent with Header and Body as they are, in place of all the above but the gate.
	Status int
	Header map[string]string
	Body   string
}

// Usage is a reply's tokens. Cached is a part of Input.
type Usage struct{ Input, Cached, Output int }

// Call is a tool call.
type Call struct{ ID, Name, Arguments string }

// Bash returns a reply that calls bash once for each command.
func Bash(commands ...string) Reply {
	var reply Reply
	for _, command := range commands {
		reply.Calls = append(reply.Calls, Call{Name: "bash", Arguments: string(encode(map[string]string{"command": command}))})
	}
	return reply
}

// Request is a recorded request, in one form for all three APIs.
type Request struct {
	// At is when it arrived.
	At               time.Time
	API, Model, Path string
	Header           http.Header
	Body             json.RawMessage
	Stream           bool
	System           string
	Messages         []Message
	Tools            []string
	// Refused is why the request was invalid, and Abandoned says that the client hung up at a gate.
	Refused   string
	Abandoned bool
	// Tokens is the request's size, and Overflowed says that this was more than the model's window.
	Tokens     int
	Overflowed bool

	toolBytes int
	lenient   bool
}

// Message is one entry of a request's history.
type Message struct {
	// Role is user, assistant or tool.
	Role, Text string
	Calls      []Call
	CallID     string
	// Reasoning is what the message gave back of the server's own reasoning.
	Reasoning string
	// Media is the message's images and PDFs.
	Media []Media
}

// Prompt returns the last user message.
func (r *Request) Prompt() string {
	for i := len(r.Messages) - 1; i >= 0; i-- {
		if r.Messages[i].Role == "user" {
			return r.Messages[i].Text
		}
	}
	return ""
}

// Lines returns the history as "role: text", one entry for each message.
func (r *Request) Lines() []string {
	var lines []string
	for _, m := range r.Messages {
		line := m.Role + ": " + m.Text
		for _, call := range m.Calls {
			line += call.Name + call.Arguments
		}
		lines = append(lines, line)
	}
	return lines
}

// improvise answers a request that no script matches, from the request alone. A prompt of the form
// "run: COMMAND" is answered with a call to bash, and a tool's result by repeating it. The answer ends with a
// line "I was sent: image/png 800x600" for each image or PDF of the last message.
func improvise(r *Request) Reply {
	last := r.Messages[len(r.Messages)-1]
	if last.Role == "tool" {
		return Reply{Text: last.Text + last.seen()}
	}
	if _, request, carried := strings.Cut(last.Text, "</conversation>\n\n"); r.lenient && carried {
		last.Text = request
	}
	if command, ok := strings.CutPrefix(last.Text, "run: "); ok {
		command, _, _ = strings.Cut(command, "\n\nAttached files")
		command, _, _ = strings.Cut(command, "\n\nNote from Parley: ")
		return Bash(command)
	}
	return Reply{Text: "I am a scripted model, not an LLM. You said: " + last.Text + last.seen()}
}

func encode[T any](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}
