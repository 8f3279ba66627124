package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/protocol/archive"
)

// Export writes an archive with the session's journal and workspace, and no key. It checks the archive
// as it passes, so what was written is whole unless there is an error. An archive that is cut short, or
// that the session could not finish, is ErrUnavailable, and one from a newer version is ErrInvalid.
//
// If the workspace has a file that cannot be read, the archive has the rest and the error is ErrInvalid.
func (s *Session) Export(ctx context.Context, w io.Writer) error {
	omitted, err := s.ExportWithOmissions(ctx, w)
	if err != nil {
		return err
	}
	return requireAllData(omitted)
}

// ExportWithOmissions is Export for a caller who accepts an archive that lacks something, and is told what.
func (s *Session) ExportWithOmissions(ctx context.Context, w io.Writer) (live.Omissions, error) {
	response, err := s.call(ctx, http.MethodGet, "proxy/export", nil, nil)
	if err != nil {
		return live.Omissions{}, err
	}
	defer response.Body.Close()
	copied := &tee{Reader: response.Body, to: w}
	reader, err := archive.NewReader(copied)
	if err == nil {
		err = reader.Verify()
	}
	switch {
	case copied.err != nil:
		return live.Omissions{}, fmt.Errorf("writing the archive: %w", copied.err)
	case errors.Is(err, archive.ErrTooNew):
		return live.Omissions{}, &kindError{ErrInvalid, err}
	case err != nil:
		return live.Omissions{}, interruptedResponse(ctx, "exporting session "+strconv.Quote(s.name), err)
	}
	return reader.Omitted, nil
}

// requireAllData accepts the omissions that cost no data, such as that of a socket.
func requireAllData(omitted live.Omissions) error {
	if omitted.Unreadable == 0 {
		return nil
	}
	var paths []string
	for _, entry := range omitted.Entries {
		if entry.LosesData() {
			paths = append(paths, entry.Path)
		}
	}
	return failure(ErrInvalid, "the archive lacks what could not be read in the workspace (%d in all): %q", omitted.Unreadable, paths)
}

// tee records a write error, which would otherwise be mistaken for a fault in the archive.
type tee struct {
	io.Reader
	to  io.Writer
	err error
}

func (t *tee) Read(p []byte) (int, error) {
	n, err := t.Reader.Read(p)
	_, t.err = t.to.Write(p[:n])
	if t.err != nil {
		return 0, t.err
	}
	return n, err
}

// Visibility says who may use a copy of a session.
type Visibility int

// The values of Visibility.
const (
	// AsOriginal is Private for a copy of a private session. A copy of any other has no owner.
	AsOriginal Visibility = iota
	// Private makes the caller the copy's owner.
	Private
	// Shared gives the copy no owner and no memory scope, so it belongs to its namespace.
	Shared
)

// ImportOptions says how a new session differs from the one that it is a copy of.
type ImportOptions struct {
	// Name is made from the agent's if it is empty.
	Name string
	// Agent is the original's if it is empty. With another, the choice of providers does not carry over.
	Agent string
	// Visibility is AsOriginal if it is unset.
	Visibility Visibility
	// Adjust, if it is set, may change anything else before the session is created. A session that it
	// suspends or closes could not take the archive, and is refused with ErrSuspended or ErrClosed.
	Adjust func(*v1alpha1.AgentSession)
	// Omitted, if it is set, is filled with what the archive's export left out. If it is not set, an archive
	// that lacks a file which could not be read is ErrInvalid.
	Omitted *live.Omissions
}

// Import creates a session with an archive's history, files, agent, choice of providers and settings.
// Turns that were unfinished are cancelled. If anything fails, no session is left. An archive that is
// cut short, is from a newer version or has a path that escapes is ErrInvalid.
//
// The Agent's sessionDefaults fill in only what the archive's settings lack, such as a TTL.
// The storage class does not carry over, because this cluster may lack it. Adjust can set one.
// Nor does sharedWith, the personal memory scope of another owner, or a scope that the caller may not use.
func (c *Client) Import(ctx context.Context, r io.Reader, options ImportOptions) (*Session, error) {
	var head bytes.Buffer
	reader, err := archive.NewReader(io.TeeReader(r, &head))
	if err != nil {
		return nil, &kindError{ErrInvalid, err}
	}
	object, err := c.copyOf(ctx, &reader.Manifest, options)
	if err != nil {
		return nil, err
	}
	session, err := c.Create(ctx, object)
	if err != nil {
		return nil, err
	}
	bound := choice{object.Spec.AgentRef, object.Spec.Providers}
	omitted, err := session.fill(ctx, bound, reader.Manifest.Workspace, io.MultiReader(&head, r))
	if options.Omitted != nil {
		*options.Omitted = omitted
	} else if err == nil {
		err = requireAllData(omitted)
	}
	if err != nil {
		return nil, errors.Join(err, cleanUp(ctx, session.Delete))
	}
	return session, nil
}

func (c *Client) copyOf(ctx context.Context, manifest *archive.Manifest, options ImportOptions) (*v1alpha1.AgentSession, error) {
	var spec v1alpha1.AgentSessionSpec
	if err := json.Unmarshal(manifest.Spec, &spec); err != nil {
		return nil, failure(ErrInvalid, "%w: its spec is unreadable: %w", archive.ErrInvalid, err)
	}
	session := &v1alpha1.AgentSession{Spec: spec}
	session.Spec = session.Portable()
	session.Name = options.Name
	if options.Agent != "" && options.Agent != spec.AgentRef.Name {
		session.Spec.AgentRef.Name, session.Spec.Providers = options.Agent, nil
	}
	if err := c.setVisibility(ctx, &session.Spec, options.Visibility); err != nil {
		return nil, err
	}
	storage := &session.Spec.Storage
	inherited := storage.HibernateAfter
	if options.Adjust != nil {
		options.Adjust(session)
	}
	// The API refuses it where there is no volume, and the caller did not ask for this one.
	if storage.Type == v1alpha1.StorageEphemeral && storage.HibernateAfter == inherited {
		storage.HibernateAfter = nil
	}
	switch {
	case storage.ExistingSnapshot != "":
		return nil, failure(ErrInvalid, "a session has its history from an archive or from storage.existingSnapshot, and not from both")
	case session.Spec.Closed:
		return nil, failure(ErrClosed, "a closed session cannot import an archive: close it afterwards")
	case session.Spec.Suspend:
		return nil, failure(ErrSuspended, "a suspended session cannot import an archive: suspend it afterwards")
	}
	return session, nil
}

// setVisibility replaces the original's owner and memory scope with those of the caller's copy.
func (c *Client) setVisibility(ctx context.Context, spec *v1alpha1.AgentSessionSpec, visibility Visibility) (err error) {
	if visibility == Shared {
		spec.Owner, spec.MemoryScope = "", ""
		return nil
	}
	if spec.MemoryScope, err = c.scopeOfCopy(ctx, spec); err != nil {
		return err
	}
	if visibility == Private || spec.Owner != "" {
		spec.Owner, err = c.userName(ctx)
	}
	return err
}

func (s *Session) fill(ctx context.Context, bound choice, workspace bool, archive io.Reader) (live.Omissions, error) {
	if err := s.awaitBound(ctx, 1, bound); err != nil {
		return live.Omissions{}, err
	}
	response, err := s.call(ctx, http.MethodPost, "proxy/import", url.Values{"workspace": {strconv.FormatBool(workspace)}}, archive)
	if err != nil {
		return live.Omissions{}, err
	}
	defer response.Body.Close()
	var imported live.Imported
	if err := json.NewDecoder(response.Body).Decode(&imported); err != nil {
		return live.Omissions{}, interruptedResponse(ctx, "reading the outcome of the import", err)
	}
	return imported.Omitted, s.await(ctx, func(session *v1alpha1.AgentSession) (bool, error) {
		if session.Status.TurnCount < imported.Turns && suspended(session) {
			return false, errSuspended(session)
		}
		return session.Status.TurnCount >= imported.Turns, nil
	})
}
