package archive

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"parley.dev/parley/api/live"
)

// Reader reads an archive that nobody vouches for.
type Reader struct {
	Manifest Manifest
	// Omitted is what the export left out. It is known once the archive has been read to its end.
	Omitted live.Omissions

	zip *gzip.Reader
	tar *tar.Reader
	// attachments counts those that have been read.
	attachments int
}

// Visitor takes the parts of an archive.
type Visitor struct {
	// Events takes the next lines of the journal.
	Events     func([]byte) error
	Attachment func(io.Reader) error
	// File takes an entry of the workspace, and State one of the CLIs' state.
	File, State func(*tar.Header, io.Reader) error
}

// NewReader reads the manifest.
func NewReader(r io.Reader) (*Reader, error) {
	zip, err := gzip.NewReader(r)
	if err != nil {
		return nil, fmt.Errorf("%w: it is not a gzipped tar from an export: %w", ErrInvalid, err)
	}
	archive := &Reader{zip: zip, tar: tar.NewReader(zip)}
	header, err := archive.tar.Next()
	if err != nil {
		return nil, damaged(err)
	}
	if header.Name != manifestName {
		return nil, fmt.Errorf("%w: it does not begin with %s", ErrInvalid, manifestName)
	}
	data, err := archive.content(header, maxManifestBytes)
	if err != nil {
		return nil, err
	}
	// A newer manifest may fail to decode, and still say its version.
	err = json.Unmarshal(data, &archive.Manifest)
	switch version := archive.Manifest.Version; {
	case version > Version:
		return nil, fmt.Errorf("%w: it has format %d, and this one reads up to %d", ErrTooNew, version, Version)
	case err != nil || version < 1:
		return nil, fmt.Errorf("%w: %s is unreadable", ErrInvalid, manifestName)
	}
	return archive, nil
}

// Each visits the rest of the archive. Only when it returns nil is the archive known to be whole, so the visitor must
// commit nothing.
func (r *Reader) Each(visit Visitor) error {
	links := map[string]bool{}
	for entries := 1; entries <= MaxFiles; entries++ {
		header, err := r.tar.Next()
		if err != nil {
			return damaged(err)
		}
		name, inWorkspace := strings.CutPrefix(header.Name, workspacePrefix)
		stateName, inState := strings.CutPrefix(header.Name, statePrefix)
		digest, inAttachments := strings.CutPrefix(header.Name, attachmentPrefix)
		switch {
		case header.Name == endName:
			return r.end(header, entries)
		case inWorkspace:
			if header, err = checked(header, name); err == nil {
				err = notBelowALink(header, links)
			}
			if err == nil {
				err = visit.File(header, entry{r.tar})
			}
		case inState && r.Manifest.States && r.Manifest.Version >= 2:
			if header, err = checkedState(header, stateName); err == nil && carried(header) {
				err = visit.State(header, entry{r.tar})
			}
		case inAttachments && r.Manifest.Attachments && r.Manifest.Version >= 3:
			err = r.attachment(header, digest, visit.Attachment)
		case path.Dir(header.Name)+"/" == journalPrefix:
			var lines []byte
			if lines, err = r.content(header, maxEventsBytes); err == nil {
				err = visit.Events(lines)
			}
		default:
			err = fmt.Errorf("%w: the path %.200q is outside the journal and the workspace", ErrInvalid, header.Name)
		}
		if err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: it has more than %d entries", ErrInvalid, MaxFiles)
}

// Verify reads the rest of the archive, and reports whether it is whole.
func (r *Reader) Verify() error {
	skip := func(*tar.Header, io.Reader) error { return nil }
	return r.Each(Visitor{
		Events: func([]byte) error { return nil }, Attachment: func(io.Reader) error { return nil }, File: skip, State: skip,
	})
}

func (r *Reader) end(header *tar.Header, entries int) error {
	data, err := r.content(header, maxManifestBytes)
	if err != nil {
		return err
	}
	var end ending
	if err := json.Unmarshal(data, &end); err == nil && end.Error != "" {
		return fmt.Errorf("%w: its export failed: %s", ErrInvalid, end.Error)
	} else if err != nil || end.Entries != entries {
		return fmt.Errorf("%w: entries were added or removed after its export", ErrInvalid)
	}
	r.Omitted = end.Omitted
	if _, err := r.tar.Next(); err == nil {
		return fmt.Errorf("%w: it goes on after %s", ErrInvalid, endName)
	} else if !errors.Is(err, io.EOF) {
		return damaged(err)
	}
	// The checksum of all that came before is at the very end, after tar's padding.
	if _, err := io.CopyN(io.Discard, r.zip, 1<<20); !errors.Is(err, io.EOF) {
		return damaged(errors.Join(err, errors.New("it does not end with its tar")))
	}
	return nil
}

func (r *Reader) content(header *tar.Header, limit int64) ([]byte, error) {
	if header.Size > limit {
		return nil, fmt.Errorf("%w: %.200q is larger than %d MiB", ErrInvalid, header.Name, limit>>20)
	}
	return io.ReadAll(entry{r.tar})
}

// entry marks the errors of reading, which a visitor cannot tell from those of writing.
type entry struct{ io.Reader }

func (e entry) Read(p []byte) (int, error) {
	n, err := e.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged(err)
	}
	return n, err
}

func damaged(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w: it is cut short", ErrInvalid)
	}
	return fmt.Errorf("%w: %w", ErrInvalid, err)
}

// checked returns the part of a header that an archive keeps: no owner, and no set-user-ID bit. A link
// may point anywhere, as a virtual environment's do. It is only ever stored. A file with a Linkname is a
// hard link to the earlier entry of that name, and has its content too.
func checked(header *tar.Header, name string) (*tar.Header, error) {
	name = strings.TrimSuffix(name, "/")
	// The rules are the sandbox's, wherever this runs: on Windows, filepath would refuse a file named "aux".
	if path.Clean("/"+name) != "/"+name || name == "" {
		return nil, fmt.Errorf("%w: the path %.200q escapes its folder", ErrInvalid, name)
	}
	// Only the PAX format keeps the fraction of a second.
	kept := &tar.Header{Typeflag: header.Typeflag, Name: name, Mode: header.Mode & 0o1777, ModTime: header.ModTime, Format: tar.FormatPAX}
	switch header.Typeflag {
	case tar.TypeReg:
		kept.Size, kept.Linkname = header.Size, header.Linkname
	case tar.TypeSymlink:
		kept.Linkname = header.Linkname
	case tar.TypeDir:
	default:
		return nil, fmt.Errorf("%w: %.200q is not a file, a folder or a symbolic link", ErrInvalid, name)
	}
	return kept, nil
}

func notBelowALink(header *tar.Header, links map[string]bool) error {
	for at := header.Name; at != "."; at = path.Dir(at) {
		if links[at] {
			return fmt.Errorf("%w: the path %.200q escapes through the link %.200q", ErrInvalid, header.Name, at)
		}
	}
	if header.Typeflag == tar.TypeSymlink {
		links[header.Name] = true
	}
	return nil
}
