package model

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

const (
	maxRecorded = 20000
	maxBody     = 64 << 20
)

// Server is the scripted model. Its zero value is ready to serve.
type Server struct {
	mu       sync.Mutex
	scripts  []*Script
	requests []*Request
	gates    map[string]chan struct{}
}

// dialect is one API.
type dialect struct {
	name  string
	parse func(*Request) error
	// answer writes a reply. Between the text and the rest of a stream it calls hold, and stops on false.
	answer func(w *writer, r *Request, reply *Reply, hold func() bool)
}

var dialects = map[string]dialect{
	"/v1/chat/completions": {ChatCompletions, parseChat, answerChat},
	"/v1/responses":        {Responses, parseResponses, answerResponses},
	"/v1/messages":         {Messages, parseMessages, answerMessages},
}

// Add appends scripts.
func (s *Server) Add(scripts ...Script) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, script := range scripts {
		s.scripts = append(s.scripts, &script)
	}
}

// Requests returns what the models whose names start with prefix were asked, in order.
func (s *Server) Requests(prefix string) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	var found []Request
	for _, r := range s.requests {
		if strings.HasPrefix(r.Model, prefix) {
			found = append(found, *r)
		}
	}
	return found
}

// Forget drops the recorded requests.
func (s *Server) Forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = nil
}

// Open opens a gate for good.
func (s *Server) Open(name string) {
	gate := s.gate(name)
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-gate:
	default:
		close(gate)
	}
}

func (s *Server) gate(name string) chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.gates == nil {
		s.gates = map[string]chan struct{}{}
	}
	if s.gates[name] == nil {
		s.gates[name] = make(chan struct{})
	}
	return s.gates[name]
}

func (s *Server) ServeHTTP(w http.ResponseWriter, hr *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, hr.Body, maxBody))
	if err != nil {
		refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	if action, ok := strings.CutPrefix(hr.URL.Path, "/control/"); ok {
		s.control(w, action, hr.URL.Query().Get("name"), body)
		return
	}
	// Gateways serve the same APIs below a prefix.
	d, known := dialects[hr.URL.Path[max(strings.LastIndex(hr.URL.Path, "/v1/"), 0):]]
	if !known || hr.Method != http.MethodPost {
		refuse(w, http.StatusNotFound, "Not Found")
		return
	}
	if !json.Valid(body) {
		refuse(w, http.StatusBadRequest, "the body is not valid JSON")
		return
	}
	r := &Request{At: time.Now(), API: d.name, Path: hr.URL.RequestURI(), Header: hr.Header, Body: body}
	r.lenient = s.lenientFor(gjson.GetBytes(body, "model").Str)
	if r.lenient {
		parseLeniently(r)
		err = checkPairs(r)
	} else if err = d.parse(r); err == nil {
		err = validate(r)
	}
	if err != nil {
		r.Refused = err.Error()
	}
	r.count()
	reply := s.record(r)
	hold := func() bool { return s.hold(hr, r, reply.Gate) }
	switch {
	case err != nil:
		refuse(w, http.StatusBadRequest, r.Refused)
	case (!r.Stream || reply.Status != 0) && !hold():
	case reply.Status != 0:
		for name, value := range reply.Header {
			w.Header().Set(name, value)
		}
		w.WriteHeader(reply.Status)
		_, _ = io.WriteString(w, reply.Body)
	default:
		d.answer(&writer{w}, r, &reply, func() bool { return hold() && !reply.Drop })
	}
}

func (s *Server) lenientFor(model string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return model == ForCLIs || slices.ContainsFunc(s.scripts, func(script *Script) bool {
		return script.Lenient && (script.Model == "" || script.Model == model)
	})
}

// record keeps a request, and takes its reply from the scripts.
func (s *Server) record(r *Request) Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests[max(len(s.requests)+1-maxRecorded, 0):], r)
	if r.Refused != "" {
		return Reply{}
	}
	if refusal, refused := s.refusalOfMedia(r); refused {
		return refusal
	}
	usage := Usage{Input: 10, Output: 5}
	if window := s.window(r.Model); window > 0 {
		usage.Input, r.Overflowed = r.Tokens, r.Tokens > window
		if r.Overflowed {
			return overflow(r, window)
		}
	}
	reply := improvise(r)
	for _, script := range s.scripts {
		if script.answers(r) {
			reply = script.Replies[0]
			if len(script.Replies) > 1 || !script.Repeat {
				script.Replies = script.Replies[1:]
			}
			break
		}
	}
	if reply.Usage == nil {
		reply.Usage = &usage
	}
	// Like several real servers, this one gives the calls of every reply the same ids.
	reply.Calls = slices.Clone(reply.Calls)
	for i := range reply.Calls {
		reply.Calls[i].ID = fmt.Sprintf("call_%d", i)
		if r.lenient {
			reply.Calls[i] = adapted(r, reply.Calls[i])
			reply.Calls[i].ID = "call_" + rand.Text()
		}
	}
	return reply
}

func (s *Server) hold(hr *http.Request, r *Request, gate string) bool {
	if gate == "" {
		return true
	}
	select {
	case <-s.gate(gate):
		return true
	case <-hr.Context().Done():
		s.mu.Lock()
		defer s.mu.Unlock()
		r.Abandoned = true
		return false
	}
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encode(object{"type": "error", "error": object{"type": "invalid_request_error", "message": message}}))
}

// object is JSON on its way out. The server shares no type with the product's clients, so that a
// mistake in one is not mirrored in the other.
type object = map[string]any

type writer struct{ http.ResponseWriter }

func (w *writer) whole(body object) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(encode(body))
}

// event writes a server-sent event, named after its type if it has one.
func (w *writer) event(body object) {
	if kind, named := body["type"]; named {
		w.data(fmt.Sprintf("event: %s\ndata: %s", kind, encode(body)))
	} else {
		w.data("data: " + string(encode(body)))
	}
}

func (w *writer) data(lines string) {
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(w, lines+"\n\n")
	_ = http.NewResponseController(w.ResponseWriter).Flush()
}

// pieces cuts text into deltas: words, or larger pieces of a long text.
func pieces(text string) []string {
	words := slices.DeleteFunc(strings.SplitAfter(text, " "), func(word string) bool { return word == "" })
	var out []string
	for group := range slices.Chunk(words, 1+len(words)/500) {
		out = append(out, strings.Join(group, ""))
	}
	return out
}
