package liveapi

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/archive"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/activity"
	"parley.dev/parley/internal/runner/attachment"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/liveapi/view"
	"parley.dev/parley/internal/runner/sandboxclient"
)

var (
	errImporting = errors.New("another import into the session is under way")
	errHasFiles  = errors.New("files were copied into the workspace, so the export needs a sandbox")
)

// export takes the manifest from the manager, which knows the spec.
func (s *Server) export(w http.ResponseWriter, r *http.Request, j *journal.Journal) (err error) {
	var manifest archive.Manifest
	if err := json.NewDecoder(r.Body).Decode(&manifest); err != nil {
		return err
	}
	manifest.JournalFormat = journal.Format()
	// The export stops where the journal ends now. A commit is never split there.
	var end int64
	var attachments []conversation.Attachment
	var copiedInto bool
	j.View(func(state *journal.State) {
		end, attachments, copiedInto = state.Seq, state.Attachments(), state.CopiedInto
	})
	if copiedInto && r.URL.Query().Get("ifNoFiles") == "true" {
		return errHasFiles
	}
	manifest.Attachments = len(attachments) > 0
	var workspace, states sandboxclient.Entries
	if manifest.Workspace {
		if workspace, err = s.Files.Pack(r.Context()); err != nil {
			return err
		}
		if states, err = s.Files.PackStates(r.Context()); err != nil {
			return err
		}
	}
	manifest.States = states != nil
	w.Header().Set("Content-Type", "application/gzip")
	out, err := archive.NewWriter(yielding{w, s.limits.unsent}, manifest)
	if err == nil {
		err = s.exportEvents(r.Context(), out, j, end)
	}
	if err == nil {
		err = s.exportAttachments(out, attachments)
	}
	if err == nil && workspace != nil {
		out.Omitted, err = workspace(out.File)
	}
	if err == nil && states != nil {
		_, err = states(out.State)
	}
	_ = out.Close(err) // an archive without its end is refused too
	return nil
}

func (s *Server) exportEvents(ctx context.Context, out *archive.Writer, j *journal.Journal, end int64) error {
	var after, through int64
	build := func() ([]byte, error) {
		page, err := j.Read(after)
		if err != nil {
			return nil, err
		}
		through = page.Through
		return journal.Encode(slices.DeleteFunc(page.Events, func(e journal.Event) bool { return e.Seq > end }))
	}
	for ; after < end; after = through {
		if err := s.limits.deliver(ctx, build, out.Events); err != nil {
			return err
		}
	}
	return nil
}

// readyToImport is asked first, because an archive can be sent only once.
func (s *Server) readyToImport(_ http.ResponseWriter, r *http.Request, j *journal.Journal) (err error) {
	j.View(func(state *journal.State) {
		if len(state.Turns) > 0 {
			err = journal.ErrNotEmpty
		} else if state.Binding == nil {
			err = errNotYet
		}
	})
	if err == nil && r.URL.Query().Get("workspace") == "true" {
		_, err = s.Files.Read(r.Context(), ".")
	}
	return err
}

// take stages the journal, the attachments and the files, and keeps none until all of the archive has been checked.
func (s *Server) take(w http.ResponseWriter, r *http.Request, j *journal.Journal) error {
	if !s.importing.TryLock() {
		return errImporting
	}
	defer s.importing.Unlock()
	in, err := archive.NewReader(r.Body)
	if err := cmp.Or(err, s.readyToImport(w, r, j)); err != nil {
		return err
	}
	if format := in.Manifest.JournalFormat; format > journal.Format() {
		return fmt.Errorf("%w: its journal has format %d, and this one reads up to %d", archive.ErrTooNew, format, journal.Format())
	}
	dir := filepath.Join(s.StateDir, journal.ImportFolder)
	if err := cmp.Or(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	stage, err := journal.NewStage(dir)
	if err != nil {
		return err
	}
	defer stage.Close()

	workspace, states := &arrival{start: s.Files.Unpack}, &arrival{start: s.Files.UnpackStates}
	into := func(a *arrival) func(*tar.Header, io.Reader) error {
		return func(header *tar.Header, content io.Reader) error {
			if s.Files == nil {
				return fmt.Errorf("%w here: it has files, and this session has nowhere to keep them", archive.ErrInvalid)
			}
			return a.add(r.Context(), header, content)
		}
	}
	attachments := &stagedAttachments{store: s.Attachments, byDigest: map[string]*attachment.Upload{}}
	defer attachments.discard()
	err = in.Each(archive.Visitor{Events: stage.Add, Attachment: attachments.add, File: into(workspace), State: into(states)})
	if err == nil {
		err = stage.Check(new(activity.Feed).Observe)
	}
	if errors.Is(err, journal.ErrCorrupt) || errors.Is(err, journal.ErrTooNew) {
		return fmt.Errorf("%w: %w", archive.ErrInvalid, err)
	}
	if err == nil {
		err = attachments.check(stage.Attachments())
	}
	// A turn that came meanwhile keeps its session, files and all.
	if err = cmp.Or(err, s.readyToImport(w, r, j)); err == nil {
		err = attachments.commit(stage.Attachments())
		s.Session.Uploaded()
	}
	if err == nil {
		err = workspace.commit()
	}
	if err == nil {
		err = states.commit()
	}
	if err == nil {
		err = s.Session.Import(stage)
	}
	if err != nil {
		return err
	}
	imported := &live.Imported{Omitted: in.Omitted}
	j.View(func(state *journal.State) { imported.Summary = *view.Summary(&state.Tally) })
	return respond(w, imported)
}

// arrival is one part of an archive's files. The sandbox hears of it only if it has an entry.
type arrival struct {
	start     func(context.Context) (*sandboxclient.Unpacking, error)
	unpacking *sandboxclient.Unpacking
}

func (a *arrival) add(ctx context.Context, header *tar.Header, content io.Reader) (err error) {
	if a.unpacking == nil {
		if a.unpacking, err = a.start(ctx); err != nil {
			return err
		}
	}
	return a.unpacking.Add(header, content)
}

func (a *arrival) commit() error {
	if a.unpacking == nil {
		return nil
	}
	return a.unpacking.Commit()
}
