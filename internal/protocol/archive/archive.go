// Package archive is the format of an exported session: a gzipped tar with, in this order,
//
//	parley.json        the Manifest
//	journal/N.jsonl    the journal's events
//	attachments/HEX    from format 3: the bytes of each attachment that the journal names, by their SHA-256
//	workspace/...      the files, folders and symbolic links of the workspace
//	harness/AGENT/...  from format 2: the files and folders that AGENT's CLIs resume from
//	end.json           which shows that the archive is whole, and names what its export left out
package archive

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"parley.dev/parley/api/live"
)

const (
	// Version is the newest format that this build reads and writes.
	Version = 3
	// plainVersion is the format of an archive that has no attachments. A client verifies an export, and refuses a format
	// that it does not know.
	plainVersion = 2
)

const (
	manifestName     = "parley.json"
	journalPrefix    = "journal/"
	workspacePrefix  = "workspace/"
	attachmentPrefix = "attachments/"
	statePrefix      = "harness/"
	endName          = "end.json"

	maxManifestBytes = 1 << 20
	maxEventsBytes   = 64 << 20
	// MaxFiles is the most entries that an archive may have.
	MaxFiles = 5_000_000
)

// The errors of an archive that cannot be read.
var (
	ErrInvalid = errors.New("the archive is not valid")
	ErrTooNew  = errors.New("the archive was written by a newer version of Parley")
)

// Manifest describes an archive.
type Manifest struct {
	Version int `json:"version"`
	// JournalFormat is the version of the events.
	JournalFormat int       `json:"journalFormat"`
	Session       string    `json:"session"`
	ExportedAt    time.Time `json:"exportedAt"`
	// Workspace is false if there are no files, so that an import needs no sandbox.
	Workspace bool `json:"workspace"`
	// States is true if there is a CLI's state, which format 1 cannot hold.
	States bool `json:"states,omitempty"`
	// Attachments is true if the journal names any, which format 2 cannot hold.
	Attachments bool `json:"attachments,omitempty"`
	// Spec is the portable part of the session's spec.
	Spec json.RawMessage `json:"spec"`
}

// ending counts the entries before it. Error is why an export that had begun could not finish.
type ending struct {
	Entries int            `json:"entries"`
	Error   string         `json:"error,omitempty"`
	Omitted live.Omissions `json:"omitted,omitzero"`
}

// Writer writes an archive.
type Writer struct {
	// Omitted is what the workspace has and the archive lacks. Close records it.
	Omitted live.Omissions

	zip     *gzip.Writer
	tar     *tar.Writer
	at      time.Time
	entries int
}

// NewWriter starts an archive.
func NewWriter(w io.Writer, manifest Manifest) (*Writer, error) {
	zip, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
	archive := &Writer{zip: zip, tar: tar.NewWriter(zip), at: manifest.ExportedAt}
	manifest.Version = plainVersion
	if manifest.Attachments {
		manifest.Version = Version
	}
	return archive, writeJSON(archive, manifestName, manifest)
}

// Events adds the next lines of the journal.
func (w *Writer) Events(lines []byte) error {
	return w.write(fmt.Sprintf("%s%08d.jsonl", journalPrefix, w.entries), lines)
}

// File adds an entry of the workspace, whose name is relative to it.
func (w *Writer) File(header *tar.Header, content io.Reader) error {
	return w.add(workspacePrefix, header, content)
}

// State adds an entry of a CLI's state, whose name begins with its agent's. It leaves out what no
// resume needs.
func (w *Writer) State(header *tar.Header, content io.Reader) error {
	if !carried(header) {
		return nil
	}
	return w.add(statePrefix, header, content)
}

func (w *Writer) add(prefix string, header *tar.Header, content io.Reader) error {
	entry, err := checked(header, header.Name)
	if err != nil {
		return err
	}
	w.entries++
	if w.entries > MaxFiles {
		return fmt.Errorf("an archive holds at most %d files", MaxFiles)
	}
	entry.Name = prefix + entry.Name
	if err := w.tar.WriteHeader(entry); err != nil {
		return err
	}
	_, err = io.Copy(w.tar, content)
	return err
}

// Close ends the archive. With a cause, it ends as one that every reader refuses, giving that cause.
func (w *Writer) Close(cause error) error {
	end := ending{Entries: w.entries, Omitted: w.Omitted}
	if cause != nil {
		end.Error = cause.Error()
	}
	if err := writeJSON(w, endName, end); err != nil {
		return err
	}
	return errors.Join(w.tar.Close(), w.zip.Close())
}

func writeJSON[T Manifest | ending](w *Writer, name string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return w.write(name, data)
}

func (w *Writer) write(name string, data []byte) error {
	w.entries++
	if err := w.tar.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(data)), ModTime: w.at}); err != nil {
		return err
	}
	_, err := w.tar.Write(data)
	return err
}
