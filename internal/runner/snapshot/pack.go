package snapshot

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"parley.dev/parley/internal/protocol/filetree"
	"parley.dev/parley/internal/protocol/snapshot"
	"parley.dev/parley/internal/runner"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/liveapi"
)

const (
	maxRequestBytes   = 4 << 10
	answerBufferBytes = 64 << 10
)

// Packer serves the two parts of a snapshot. It holds the journal only during a request.
type Packer struct {
	Volume
	attempts attempts
}

// part writes one part of a snapshot.
type part func(context.Context, io.Writer, snapshot.Request) (snapshot.Result, error)

// Handler returns the routes.
func (p *Packer) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /"+snapshot.VolumeRoute, p.serve(p.volume))
	mux.HandleFunc("POST /"+snapshot.HistoryRoute, p.serve(p.history))
	return mux
}

func (p *Packer) serve(write part) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		defer p.Rest.Work()()
		var request snapshot.Request
		// The server sees a caller leave only once the body has been read to its end.
		data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
		if err := cmp.Or(err, json.Unmarshal(data, &request)); err != nil {
			http.Error(w, "the request cannot be read: "+err.Error(), http.StatusBadRequest)
			return
		}
		ctx, end := p.attempts.begin(w, r)
		defer end()
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Trailer", snapshot.ResultTrailer)
		body := &watchedWriter{to: w}
		buffered := bufio.NewWriterSize(body, answerBufferBytes)
		result, err := write(ctx, buffered, request)
		if err == nil {
			err = buffered.Flush()
		}
		if result.Refusal = snapshot.AsRefusal(err); err != nil && result.Refusal == nil {
			if code := failure(err); !body.begun {
				http.Error(w, err.Error(), code)
				return
			}
			panic(http.ErrAbortHandler)
		}
		if !body.begun {
			w.WriteHeader(http.StatusOK)
		}
		encoded, _ := json.Marshal(result) // it has only strings and numbers
		w.Header().Set(snapshot.ResultTrailer, base64.StdEncoding.EncodeToString(encoded))
	}
}

type watchedWriter struct {
	to    io.Writer
	begun bool
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	w.begun = true
	return w.to.Write(p)
}

func (p *Packer) history(ctx context.Context, w io.Writer, request snapshot.Request) (snapshot.Result, error) {
	return p.withJournal(ctx, request, func(j *journal.Journal) error { return liveapi.WriteHistory(ctx, w, j) })
}

// volume copies the journal's files once it is closed. On a full volume SQLite's log may be left, and is then copied too.
func (p *Packer) volume(ctx context.Context, w io.Writer, request snapshot.Request) (result snapshot.Result, err error) {
	if result, err = p.withJournal(ctx, request, func(*journal.Journal) error { return nil }); err != nil {
		return result, err
	}
	files, err := p.Files.PackVolume(ctx)
	if err != nil {
		return result, err
	}
	compressed, err := compress(w)
	if err != nil {
		return result, err
	}
	out := tar.NewWriter(compressed)
	if err := writeFormat(out); err != nil {
		return result, err
	}
	if err := filetree.Pack(out, p.trees()...); err != nil {
		return result, err
	}
	if err := files.CopyTo(compressed); err != nil {
		return result, err
	}
	return result, compressed.Close()
}

// withJournal calls use if the journal is the one that was asked for, and has nothing left to do.
func (p *Packer) withJournal(
	ctx context.Context, request snapshot.Request, use func(*journal.Journal) error,
) (result snapshot.Result, err error) {
	j, err := p.open()
	if err != nil {
		return result, err
	}
	defer func() { err = cmp.Or(err, j.Close()) }()
	j.View(func(state *journal.State) { err = checkIdentity(state, request) })
	if err == nil && request.Closed {
		err = runner.CloseTurns(ctx, j, p.Sandbox)
	}
	if err != nil {
		return result, err
	}
	j.View(func(state *journal.State) {
		result, err = snapshot.Result{JournalID: state.ID, JournalSeq: state.Seq}, checkAtRest(state)
	})
	if err != nil {
		return result, err
	}
	return result, use(j)
}

func (p *Packer) open() (*journal.Journal, error) {
	if exists, err := journal.Exists(p.StateDir); err != nil {
		return nil, err
	} else if !exists {
		return nil, refuse(snapshot.WrongJournal, "the volume has no journal")
	}
	j, err := journal.Open(p.StateDir, p.ReserveBytes)
	if errors.Is(err, journal.ErrCorrupt) || errors.Is(err, journal.ErrTooNew) {
		return nil, refuse(snapshot.WrongJournal, "%v", err)
	}
	return j, err
}

func checkIdentity(state *journal.State, request snapshot.Request) error {
	switch {
	case state.ID != request.JournalID:
		return refuse(snapshot.WrongJournal, "the volume holds journal %s, not the session's %s", state.ID, request.JournalID)
	case state.Seq < request.JournalSeq:
		return refuse(snapshot.WrongJournal, "the journal has %d events, but had at least %d", state.Seq, request.JournalSeq)
	}
	return nil
}

func checkAtRest(state *journal.State) error {
	switch {
	case len(state.Queue) > 0:
		return refuse(snapshot.UnfinishedTurn, "turn %q has not finished", state.Queue[0].Name)
	case len(state.Memory.Outbox) > 0:
		return refuse(snapshot.UndeliveredWrites, "the memory has yet to store %d of the session's writes", len(state.Memory.Outbox))
	}
	return nil
}
