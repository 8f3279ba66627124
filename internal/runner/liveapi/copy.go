package liveapi

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/sandboxclient"
)

const (
	// tarEndBytes is the length of the two empty blocks that end a tar.
	tarEndBytes = 1024
	// maxTarPadding is more than any program adds after them.
	maxTarPadding = 1 << 20
)

var errCopyTooLarge = errors.New("the copy is too large, so nothing was stored")

// readyToCopy is asked first, because a body can be sent only once. A checkout needs an empty workspace, so a copy waits
// for the first binding.
func (s *Server) readyToCopy(_ http.ResponseWriter, r *http.Request, j *journal.Journal) error {
	var bound bool
	j.View(func(state *journal.State) { bound = state.Binding != nil })
	if !bound {
		return errNotYet
	}
	_, err := s.Files.Read(r.Context(), ".")
	return err
}

// copyIn puts a file, or the entries of a tar, at a path of the workspace. It commits only once all of the body has arrived.
func (s *Server) copyIn(w http.ResponseWriter, r *http.Request, j *journal.Journal) error {
	unpacking, err := s.Files.Merge(r.Context(), r.URL.Query().Get("path"))
	if err != nil {
		return err
	}
	c, body := &copier{unpacking: unpacking, charge: s.Attachments.Charge, maxBytes: number(r, "limit"), now: time.Now()}, s.limits.body(w, r)
	if r.URL.Query().Get("unpack") == "true" {
		err = c.addTar(body)
	} else {
		err = c.addFile(body, number(r, "mode"))
	}
	if err == nil {
		err = j.Update((*journal.State).NotingCopy)
	}
	if err == nil {
		err = unpacking.Commit()
	}
	if err != nil {
		return errors.Join(err, c.charge(-c.copied.Bytes))
	}
	return respond(w, &c.copied)
}

// copier checks what a user sends, and passes it on to the sandbox. Every entry gets the present time, so that a build
// tool sees it as changed.
type copier struct {
	unpacking *sandboxclient.Unpacking
	charge    func(size int64) error
	maxBytes  int64
	now       time.Time
	copied    live.Copied
}

// addFile sends the body in pieces, because an entry of a tar needs its size first, and a body need not declare one.
func (c *copier) addFile(body io.Reader, mode int64) error {
	c.copied.Entries = 1
	piece := make([]byte, 256<<10)
	for {
		n, err := io.ReadFull(body, piece)
		if errors.Is(err, errBadUpload) {
			return err
		}
		if err := c.count(int64(n)); err != nil {
			return err
		}
		if err := c.unpacking.Append(piece[:n], mode); err != nil || n < len(piece) {
			return err
		}
	}
}

func (c *copier) count(size int64) error {
	if size > c.maxBytes-c.copied.Bytes {
		return fmt.Errorf("%w: its files may have %d bytes together", errCopyTooLarge, c.maxBytes)
	}
	if err := c.charge(size); err != nil {
		return err
	}
	c.copied.Bytes += size
	return nil
}

func (c *copier) addTar(body *requestBody) error {
	// A tar need not list its top folder, and may be empty.
	top := &tar.Header{Typeflag: tar.TypeDir, Name: sandbox.MergeRoot, Mode: 0o755, ModTime: c.now}
	if err := c.unpacking.Add(top, http.NoBody); err != nil {
		return err
	}
	for entries := tar.NewReader(body); ; {
		before := body.received
		header, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF) && body.received-before >= tarEndBytes:
			return readPadding(body)
		case errors.Is(err, errBadUpload):
			return err
		case errors.Is(err, io.EOF):
			// The reader takes a tar that stops between two entries for a whole one.
			return fmt.Errorf("%w: the tar is cut short", errBadUpload)
		case err != nil:
			return fmt.Errorf("%w: the body is not a whole, uncompressed tar: %w", errBadUpload, err)
		}
		err = c.addEntry(header, entries)
		if errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, errBadUpload) {
			return fmt.Errorf("%w: the tar is cut short in %.200q", errBadUpload, header.Name)
		} else if err != nil {
			return err
		}
	}
}

func readPadding(body io.Reader) error {
	padding, err := io.ReadAll(io.LimitReader(body, maxTarPadding+1))
	if err == nil && (len(padding) > maxTarPadding || slices.ContainsFunc(padding, func(b byte) bool { return b != 0 })) {
		return fmt.Errorf("%w: the body goes on after the end of its tar", errBadUpload)
	}
	return err
}

func (c *copier) addEntry(header *tar.Header, content io.Reader) error {
	c.copied.Entries++
	if c.copied.Entries > live.MaxCopyEntries {
		return fmt.Errorf("%w: it may have %d entries", errCopyTooLarge, live.MaxCopyEntries)
	}
	if header.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	name, err := stagedName(header.Name)
	if err != nil {
		return err
	}
	entry := &tar.Header{Typeflag: header.Typeflag, Name: name, Mode: header.Mode & 0o1777, ModTime: c.now, Format: tar.FormatPAX}
	switch header.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse:
		entry.Typeflag, entry.Size = tar.TypeReg, header.Size
		err = c.count(header.Size)
	case tar.TypeSymlink:
		entry.Linkname = header.Linkname
	case tar.TypeLink:
		entry.Linkname, err = stagedName(header.Linkname)
	case tar.TypeDir:
	default:
		err = fmt.Errorf("%w: %.200q is not a file, a folder or a link", errBadUpload, header.Name)
	}
	if err != nil {
		return err
	}
	return c.unpacking.Add(entry, content)
}

func stagedName(name string) (string, error) {
	if path.IsAbs(name) || slices.Contains(strings.Split(name, "/"), "..") {
		return "", fmt.Errorf("%w: the path %.200q leads out of the folder", errBadUpload, name)
	}
	if len(name) > live.MaxPathBytes {
		return "", fmt.Errorf("%w: the path %.200q has more than %d bytes", errBadUpload, name, live.MaxPathBytes)
	}
	return path.Join(sandbox.MergeRoot, name), nil
}
