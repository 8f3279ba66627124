package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"sync"

	"parley.dev/parley/api/live"
)

// WriteFile creates or replaces a file of the workspace, and creates the folders above it. A path is relative to
// /workspace, or begins with it. The file gets the permission bits of mode. If there is an error, nothing is written.
//
// It needs the right to create both agentsessions/upload and agentsessions/proxy.
func (s *Session) WriteFile(ctx context.Context, file string, content io.Reader, mode fs.FileMode) error {
	if strings.HasSuffix(file, "/") || path.Clean(inWorkspace(file)) == "." {
		return failure(ErrInvalid, "the path %q does not end in a file's name", file)
	}
	query := url.Values{"mode": {strconv.FormatUint(uint64(mode.Perm()), 8)}}
	if size := remaining(content); size >= 0 {
		content = io.LimitReader(content, size)
		query.Set("size", strconv.FormatInt(size, 10))
	}
	return s.copyIn(ctx, file, query, content)
}

// Unpack puts the entries of an uncompressed tar in a folder of the workspace, which it creates if need be. Files of the
// same name are replaced, and all others stay. A tar that is cut short, has a path that leads out of the folder, or has
// a file where the workspace has a folder or the reverse, is ErrInvalid, and changes nothing.
//
// It needs the same rights as WriteFile.
func (s *Session) Unpack(ctx context.Context, folder string, tarStream io.Reader) error {
	return s.copyIn(ctx, folder, url.Values{"unpack": {"true"}}, tarStream)
}

func (s *Session) copyIn(ctx context.Context, target string, query url.Values, content io.Reader) error {
	if target != "" && path.IsAbs(inWorkspace(target)) {
		return failure(ErrInvalid, "%s is outside /workspace", target)
	}
	_, err := upload[live.Copied](ctx, s, "proxy/upload/"+inWorkspace(target), query, content)
	return err
}

// remaining returns how many bytes a reader has left, or -1 if it cannot tell.
func remaining(content io.Reader) int64 {
	// A device and a file of /proc can seek, but their size says nothing of their content.
	if file, ok := content.(fs.File); ok {
		if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
			return -1
		}
	}
	seeker, ok := content.(io.Seeker)
	if !ok {
		return -1
	}
	at, err := seeker.Seek(0, io.SeekCurrent)
	if err != nil {
		return -1
	}
	end, endErr := seeker.Seek(0, io.SeekEnd)
	if _, err := seeker.Seek(at, io.SeekStart); err != nil || endErr != nil {
		return -1
	}
	return max(end-at, 0)
}

// upload posts a stream, and decodes the answer. It does not close the stream.
func upload[T any](ctx context.Context, s *Session, route string, query url.Values, content io.Reader) (*T, error) {
	if err := s.wakeForUpload(ctx); err != nil {
		return nil, err
	}
	body := &uploadBody{content: content}
	response, err := s.call(ctx, http.MethodPost, route, query, body)
	if readErr := body.failure(); readErr != nil && err != nil {
		return nil, fmt.Errorf("reading the content: %w", readErr)
	}
	if _, answered := errors.AsType[*kindError](err); err != nil && !answered {
		return nil, interruptedResponse(ctx, "sending the content", err)
	}
	if err != nil {
		return nil, s.explainConflict(ctx, err)
	}
	defer response.Body.Close()
	answer := new(T)
	if err := json.NewDecoder(response.Body).Decode(answer); err != nil {
		return nil, interruptedResponse(ctx, "reading the outcome of the upload", err)
	}
	return answer, nil
}

// explainConflict gives the refusal of a closed or suspended session its kind, which a status code cannot carry.
func (s *Session) explainConflict(ctx context.Context, refused error) error {
	if !errors.Is(refused, ErrConflict) {
		return refused
	}
	session, err := s.Get(ctx)
	switch {
	case err == nil && session.Spec.Closed:
		return failure(ErrClosed, "session %q is closed, and takes no more files", s.name)
	case err == nil && session.Spec.Suspend:
		return errSuspended(session)
	}
	return refused
}

// uploadBody records a read error, which would otherwise be mistaken for a fault of the connection. The transport reads
// it from a goroutine of its own.
type uploadBody struct {
	content io.Reader
	mu      sync.Mutex
	err     error
}

func (b *uploadBody) Read(p []byte) (int, error) {
	n, err := b.content.Read(p)
	if err != nil && err != io.EOF {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.err = err
	}
	return n, err
}

func (b *uploadBody) failure() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.err
}
