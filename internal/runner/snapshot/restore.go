package snapshot

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"parley.dev/parley/internal/latest"
	"parley.dev/parley/internal/protocol/filetree"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/protocol/snapshot"
	"parley.dev/parley/internal/runner/journal"
)

// sandboxWait is how long a question waits for the sandbox to start, which answers sooner than asking again would.
const sandboxWait = time.Second

var errInUse = errors.New("the session has started on this volume, so it cannot be restored")

// Restorer fills a volume that has no journal.
type Restorer struct {
	Volume
	attempts attempts
	// inUse is true once the volume is the session's.
	inUse atomic.Bool
}

// Handler adds its route to others.
func (r *Restorer) Handler(others http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", others)
	mux.HandleFunc("GET /"+snapshot.RestoreRoute, r.get)
	mux.HandleFunc("POST /"+snapshot.RestoreRoute, r.post)
	return mux
}

// AwaitLink returns at the first desired state, after which nothing is restored. Until then nothing else may use the volume.
// It reports false if the context ends first.
func (r *Restorer) AwaitLink(ctx context.Context, desired *latest.Value[*link.Desired]) bool {
	for value, changed := desired.Get(); value == nil; value, changed = desired.Get() {
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
	r.inUse.Store(true)
	r.attempts.displace(nil)
	return true
}

// restored makes sure that its answer outlasts a crash of the node: the process that renamed the journal may have been killed just then.
func (r *Restorer) restored() (bool, error) {
	exists, err := journal.Exists(r.StateDir)
	switch {
	case err != nil:
		return false, err
	case !exists && r.inUse.Load():
		return false, errInUse
	case !exists:
		return false, nil
	}
	folder, err := os.Open(r.StateDir)
	if err != nil {
		return false, err
	}
	return true, cmp.Or(folder.Sync(), folder.Close())
}

func (r *Restorer) get(w http.ResponseWriter, request *http.Request) {
	done, err := r.restored()
	if err == nil && !done {
		ctx, cancel := context.WithTimeout(request.Context(), sandboxWait)
		defer cancel()
		if r.Sandbox.Await(ctx) != nil {
			err = sandbox.ErrAway
		}
	}
	answer(w, done, err)
}

// post reads the whole body, even after it has answered. Closing a connection that has unread bytes resets it, which can lose the answer.
func (r *Restorer) post(w http.ResponseWriter, request *http.Request) {
	defer r.Rest.Work()()
	_ = http.NewResponseController(w).EnableFullDuplex() // without it, the answer only comes later
	ctx, end := r.attempts.begin(w, request)
	defer end()
	body := &watchedReader{from: request.Body}
	done, err := r.restored()
	if err == nil && !done {
		err = r.fill(ctx, body)
	}
	// Only a body that arrives whole is known to be damaged.
	if refusal := snapshot.AsRefusal(err); refusal != nil && refusal.Cause == snapshot.Damaged {
		_, _ = io.Copy(io.Discard, body)
	}
	answer(w, true, cmp.Or(body.cut, err))
	_, _ = io.Copy(io.Discard, body)
}

// answer sends all of an answer at once.
func answer(w http.ResponseWriter, done bool, err error) {
	state := snapshot.Restore{Done: done && err == nil, Refusal: snapshot.AsRefusal(err)}
	data, _ := json.Marshal(state) // it has only strings and a flag
	code, kind := http.StatusOK, "application/json"
	if err != nil && state.Refusal == nil {
		code, kind, data = failure(err), "text/plain; charset=utf-8", []byte(err.Error())
	}
	w.Header().Set("Content-Type", kind)
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	w.WriteHeader(code)
	_, _ = w.Write(data) // the manager has gone
	_ = http.NewResponseController(w).Flush()
}

// watchedReader remembers why a stream was cut, which those who read it may take for its end or for damage.
type watchedReader struct {
	from io.Reader
	cut  error
}

func (r *watchedReader) Read(p []byte) (n int, err error) {
	if r.cut != nil {
		return 0, r.cut
	}
	if n, err = r.from.Read(p); err != nil && !errors.Is(err, io.EOF) {
		r.cut = err
	}
	return n, err
}

func (r *Restorer) fill(ctx context.Context, body *watchedReader) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	if err := r.unpack(ctx, body); err != nil {
		return err
	}
	if rest, _ := io.Copy(io.Discard, body); rest > 0 {
		return refuse(snapshot.Damaged, "it goes on after its end")
	}
	if err := cmp.Or(body.cut, ctx.Err()); err != nil {
		return err
	}
	staged := filepath.Join(r.StateDir, stagedJournal)
	if info, err := os.Lstat(staged); errors.Is(err, fs.ErrNotExist) || err == nil && (!info.Mode().IsRegular() || info.Size() == 0) {
		return refuse(snapshot.Damaged, "it has no journal")
	}
	if err := os.Rename(staged, filepath.Join(r.StateDir, journal.FileName)); err != nil {
		return filetree.Explain(journal.FileName, err)
	}
	journal.Reserve(r.StateDir, r.ReserveBytes)
	_, err := r.restored()
	return err
}

// unpack returns once all but the journal's name is on the disk.
func (r *Restorer) unpack(ctx context.Context, body io.Reader) error {
	plain, err := decompress(body)
	if err != nil {
		return err
	}
	defer plain.Close()
	stream := &watchedReader{from: plain}
	in := tar.NewReader(stream)
	if err := checkFormat(in); err != nil {
		return err
	}
	// Both ends remove what an earlier attempt left before either needs room.
	files, err := r.Files.RestoreVolume(ctx)
	if err != nil {
		return err
	}
	if err := filetree.Clear(r.trees()...); err != nil {
		return err
	}
	if err := filetree.Unpack(in, r.trees()...); err != nil {
		return err
	}
	_, err = io.CopyBuffer(files, stream, make([]byte, sandbox.StreamBufferBytes))
	if stream.cut != nil {
		return refuse(snapshot.Damaged, "it cannot be decompressed: %v", stream.cut)
	}
	if err != nil {
		return err
	}
	// The two waits for the disk overlap.
	synced := make(chan error, 1)
	go func() { synced <- filetree.Sync(r.trees()...) }()
	return cmp.Or(files.Finish(), <-synced)
}
