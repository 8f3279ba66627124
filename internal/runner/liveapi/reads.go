// Package liveapi is the runner's side of the live API. Only the manager reaches it, and has already
// checked the caller and the query. 503 means that the answer will be there soon.
package liveapi

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/idle"
	"parley.dev/parley/internal/latest"
	"parley.dev/parley/internal/protocol/archive"
	"parley.dev/parley/internal/protocol/frame"
	"parley.dev/parley/internal/protocol/history"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner/attachment"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/sandboxclient"
)

var errNotYet = errors.New("the runner is starting")

// Session is the runner.
type Session interface {
	// Readable returns nil until the journal is known to be the session's.
	Readable() *journal.Journal
	Import(*journal.Stage) error
	Post(context.Context, *link.Post) (seq int64, err error)
	// Uploaded is told that the store has a new file.
	Uploaded()
}

// Server answers reads of one session.
type Server struct {
	Session Session
	// Observed is the runner's latest report.
	Observed *latest.Value[*link.Observed]
	// Files is nil in a pod that has no sandbox.
	Files       *sandboxclient.Files
	Attachments *attachment.Store
	// StateDir is where an import's journal is staged.
	StateDir string
	Rest     *idle.Rest

	importing sync.Mutex
	limits    *limits
}

type handler func(http.ResponseWriter, *http.Request, *journal.Journal) error

// Handler returns the routes.
func (s *Server) Handler() http.Handler {
	s.limits = newLimits()
	mux, transfer := http.NewServeMux(), s.limits.transfer
	for pattern, serve := range map[string]handler{
		"GET /log":        s.serveLog,
		"GET /transcript": document(s, transcript),
		"GET /turn":       document(s, turn),
		"GET /summary":    document(s, summary),
		"GET /approvals":  document(s, pendingCalls),
		"GET /trace":      document(s, trace),
		"GET /files":      transfer(s.serveFiles),
		"POST /export":    transfer(s.export),
		"GET /import":     s.readyToImport,
		"POST /import":    transfer(s.take),

		"POST /post":        s.post,
		"GET /attachment":   transfer(s.serveAttachment),
		"GET /attachments":  readyToAttach,
		"POST /attachments": transfer(s.attach),
		"GET /upload":       s.readyToCopy,
		"POST /upload":      transfer(s.copyIn),
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if !s.limits.readers.TryAcquire(1) {
				http.Error(w, errTooManyReaders.Error(), http.StatusTooManyRequests)
				return
			}
			defer s.limits.readers.Release(1)
			// A follower may stay for hours, and has little to do once it has caught up.
			if done := s.Rest.Work(); follows(r) {
				done()
			} else {
				defer done()
			}
			err := errNotYet
			if j := s.Session.Readable(); j != nil {
				err = serve(w, r, j)
			}
			if err != nil && !errors.Is(err, errReaderGone) {
				http.Error(w, err.Error(), codeOf(err))
			}
		})
	}
	mux.HandleFunc("GET /stall", s.serveStall)
	return mux
}

// serveStall needs no journal, which may be what the stall is about.
func (s *Server) serveStall(w http.ResponseWriter, _ *http.Request) {
	var stall live.Stall
	if observed, _ := s.Observed.Get(); observed != nil && observed.Problem != nil {
		stall = live.Stall(*observed.Problem)
	}
	_ = respond(w, &stall) // the reader has gone
}

func codeOf(err error) int {
	for code, kinds := range map[int][]error{
		http.StatusServiceUnavailable: {errNotYet, sandbox.ErrAway, link.ErrStopping},
		http.StatusNotFound: {
			history.ErrNoTurn, history.ErrNoDelegate, errNoAttachment, sandbox.ErrNotFound, link.ErrNotPending, link.ErrUnknownCall,
		},
		http.StatusUnprocessableEntity:   {link.ErrToolsRefused, link.ErrResultsRefused},
		http.StatusBadRequest:            {errBadUpload, sandbox.ErrRefused, archive.ErrInvalid, archive.ErrTooNew},
		http.StatusPreconditionFailed:    {errHasFiles, link.ErrPrecondition},
		http.StatusConflict:              {journal.ErrNotEmpty, errImporting, link.ErrNameReused, link.ErrCallEnded, link.ErrCallAnswered},
		http.StatusTooManyRequests:       {link.ErrQueueFull},
		http.StatusInsufficientStorage:   {sandbox.ErrFull, attachment.ErrFull, journal.ErrVolumeFull},
		http.StatusRequestEntityTooLarge: {attachment.ErrTooLarge, errCopyTooLarge},
	} {
		for _, kind := range kinds {
			if errors.Is(err, kind) {
				return code
			}
		}
	}
	return http.StatusInternalServerError
}

func number(r *http.Request, name string) int64 {
	n, _ := strconv.ParseInt(r.URL.Query().Get(name), 10, 64) // 0 if there is none
	return n
}

func follows(r *http.Request) bool { return r.URL.Query().Get("follow") == "true" }

// answer is one that is not derived from the journal's events.
type answer interface {
	live.Imported | live.Directory | live.Attachment | live.Copied | live.Receipt | live.Stall
}

func respond[T answer](w http.ResponseWriter, value *T) error {
	w.Header().Set("Content-Type", "application/json")
	return sent(frame.Write(w, value))
}

func (s *Server) serveFiles(w http.ResponseWriter, r *http.Request, _ *journal.Journal) error {
	content, err := s.Files.Read(r.Context(), r.URL.Query().Get("path"))
	if err != nil {
		return err
	}
	if content.Directory != nil {
		return respond(w, content.Directory)
	}
	sendBytes(w, content.File, content.Size)
	return nil
}
