package liveapi

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strconv"

	"parley.dev/parley/internal/runner/journal"
)

var (
	errNoAttachment = errors.New("the session has no attachment")
	errBadUpload    = errors.New("nothing was stored")
)

// readyToAttach is asked first, because a body can be sent only once. A runner that can answer is ready.
func readyToAttach(http.ResponseWriter, *http.Request, *journal.Journal) error { return nil }

// attach stores the body, unless it differs from the size or the digest that its sender meant.
func (s *Server) attach(w http.ResponseWriter, r *http.Request, _ *journal.Journal) error {
	upload, err := s.Attachments.Receive(s.limits.body(w, r))
	if err != nil {
		return err
	}
	defer upload.Discard()
	if meant := r.URL.Query().Get("digest"); meant != "" && meant != upload.Digest {
		return fmt.Errorf("%w: the %d bytes that arrived have the digest %s, not %s", errBadUpload, upload.Size, upload.Digest, meant)
	}
	if err := upload.Commit(); err != nil {
		return err
	}
	s.Session.Uploaded()
	return respond(w, new(upload.Public()))
}

func (s *Server) serveAttachment(w http.ResponseWriter, r *http.Request, _ *journal.Journal) error {
	digest := r.URL.Query().Get("digest")
	file, size, err := s.openAttachment(digest)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w %s", errNoAttachment, digest)
	} else if err != nil {
		return err
	}
	defer file.Close()
	sendBytes(w, file, size)
	return nil
}

func (s *Server) openAttachment(digest string) (content io.ReadCloser, size int64, err error) {
	file, err := s.Attachments.Open(digest)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

func sendBytes(w http.ResponseWriter, content io.Reader, size int64) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	_, _ = io.Copy(w, content) // the length shows if it was cut
}
