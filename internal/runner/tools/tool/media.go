package tool

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner/attachment"
)

// KeepMedia stores an image or a PDF that a tool returned. Its type is found from the bytes, whatever the tool says.
// A name that has no extension gets that of the type.
func KeepMedia(store *attachment.Store, name string, content io.Reader) (conversation.Attachment, error) {
	stored, err := store.Put(content)
	switch {
	case err != nil:
		return stored, fmt.Errorf("it could not be stored: %w", err)
	case !stored.IsImage() && stored.MediaType != conversation.PDF:
		return stored, errors.New("it is broken, or is not a PNG, a JPEG, a GIF, a WebP or a PDF")
	}
	stored.Name = name
	if path.Ext(name) == "" {
		stored.Name += "." + path.Base(stored.MediaType)
	}
	if err := store.Link(stored.FileRef); err != nil {
		return stored, fmt.Errorf("it could not be stored: %w", err)
	}
	return stored, nil
}

// mediaSink stores the file that the sandbox sends in answer to read_file, as it arrives.
type mediaSink struct {
	store *attachment.Store
	path  string
	// writer is nil until the first bytes come, and kept is closed once stored and err are set.
	writer *io.PipeWriter
	kept   chan struct{}
	stored conversation.Attachment
	err    error
}

// newMediaSink returns nil for a call that may return no file.
func newMediaSink(store *attachment.Store, request *sandbox.Request) *mediaSink {
	var input sandbox.ReadFile
	if request.Tool != sandbox.ToolReadFile || json.Unmarshal(request.Args, &input) != nil {
		return nil
	}
	return &mediaSink{store: store, path: input.Path}
}

func (s *mediaSink) write(data []byte) {
	if s == nil {
		return
	}
	if s.writer == nil {
		var reader *io.PipeReader
		reader, s.writer = io.Pipe()
		s.kept = make(chan struct{})
		go func() {
			defer close(s.kept)
			defer reader.Close()
			s.stored, s.err = KeepMedia(s.store, path.Base(s.path), reader)
		}()
	}
	_, _ = s.writer.Write(data) // the store's error is kept
}

// finish adds the file, if one came, to the call's result. A call that failed stores nothing.
func (s *mediaSink) finish(result Result) Result {
	if s == nil || s.writer == nil {
		return result
	}
	if result.IsError {
		_ = s.writer.CloseWithError(io.ErrUnexpectedEOF)
		<-s.kept
		return result
	}
	_ = s.writer.Close()
	<-s.kept
	if s.err != nil {
		return Failure("%s cannot be shown: %v", s.path, s.err)
	}
	result.Output, result.Attachments = fmt.Sprintf("Read %s.", s.path), []conversation.Attachment{s.stored}
	return result
}
