package external

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"parley.dev/parley/internal/protocol/link"
)

const (
	// maxRequestBytes is what the most generous provider takes.
	maxRequestBytes = 32 << 20
	// maxRequests is how many are served at once, if they are small. Others wait.
	maxRequests = 8
)

// paths has the one model route of each wire API.
var paths = map[link.API]string{
	link.ChatCompletions: "/v1/chat/completions", link.Responses: "/v1/responses", link.Messages: "/v1/messages",
}

// endpoint is all of the runner that a CLI can reach. It lasts for one run.
type endpoint struct {
	token string
	// overflowed is true while the last model request was too long.
	overflowed atomic.Bool

	server *http.Server
	lease  *lease
	// serving is held by every handler, and calling by every tool call, so that none writes to a turn that has ended.
	serving, calling sync.RWMutex
	closed           bool
	// atEnd calls a function when the run ends, unless its result is called first.
	atEnd func(func()) func() bool
}

// serve answers the connections that come to a port from now until the endpoint is closed. mux has the bridge's routes.
func (r *run) serve(ctx context.Context, at *port, mux *http.ServeMux) {
	e := &r.endpoint
	e.token, e.lease = at.token, at.lend()
	e.atEnd = func(then func()) func() bool { return context.AfterFunc(ctx, then) }
	memory := semaphore.NewWeighted(maxRequestBytes)
	mux.HandleFunc("POST "+paths[r.Chain.Clients[0].API], r.relay)
	e.server = &http.Server{
		ReadHeaderTimeout: time.Minute, MaxHeaderBytes: 64 << 10, BaseContext: func(net.Listener) context.Context { return ctx },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			e.serving.RLock()
			defer e.serving.RUnlock()
			if ctx.Err() != nil || !e.admits(request) {
				refuse(w, http.StatusUnauthorized, "authentication_error", "", "the token is not that of the running turn")
				return
			}
			// A request is held in memory several times over, so those that are served share one request's limit.
			share := min(max(request.ContentLength, maxRequestBytes/maxRequests), maxRequestBytes)
			if request.ContentLength < 0 {
				share = maxRequestBytes / 2
			}
			if memory.Acquire(request.Context(), share) != nil {
				return
			}
			defer memory.Release(share)
			request.Body = http.MaxBytesReader(w, request.Body, maxRequestBytes)
			mux.ServeHTTP(w, request)
		}),
	}
	// A CLI that kept a connection for its next run would find it closed.
	e.server.SetKeepAlivesEnabled(false)
	go func() { _ = e.server.Serve(e.lease) }() // close ends it
}

func (e *endpoint) admits(request *http.Request) bool {
	token, _ := strings.CutPrefix(request.Header.Get("Authorization"), "Bearer ")
	return subtle.ConstantTimeCompare([]byte(token), []byte(e.token)) == 1
}

// close must follow the end of the run's context.
func (e *endpoint) close() {
	e.lease.end()
	_ = e.server.Close() // nothing can be done about it
	e.serving.Lock()
	defer e.serving.Unlock()
	e.calling.Lock()
	defer e.calling.Unlock()
	e.closed = true
}

// refuse writes an error that the clients of all three APIs can read.
func refuse(w http.ResponseWriter, status int, kind, code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(errorBody(kind, code, message)) // the CLI has gone
}

func errorBody(kind, code, message string) []byte {
	type detail struct {
		Type    string `json:"type"`
		Code    string `json:"code,omitempty"`
		Message string `json:"message"`
	}
	body, _ := json.Marshal(struct { // it is all strings
		Type  string `json:"type"`
		Error detail `json:"error"`
	}{"error", detail{kind, code, message}})
	return body
}
