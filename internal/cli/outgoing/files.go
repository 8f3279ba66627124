package outgoing

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/protocol/conversation"
)

// ErrFolder is for a folder, which the caller should offer to copy instead.
var ErrFolder = errors.New("is a folder, and only files can be attached")

// File is a local file or a pipe that is to be attached.
type File struct {
	Name, Path string
	// Size is -1 for a pipe that has not been read.
	Size int64
	open func() (io.ReadCloser, error)
}

// Files are the attachments of one turn.
type Files []*File

// Add checks a file and adds it, unless it is there already. It does not open a pipe, which could block.
func (f *Files) Add(path string) error {
	if slices.ContainsFunc(*f, func(file *File) bool { return file.Path == filepath.Clean(path) }) {
		return nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	file := &File{Name: filepath.Base(path), Path: filepath.Clean(path), Size: -1}
	file.open = func() (io.ReadCloser, error) { return os.Open(path) }
	switch {
	case info.IsDir():
		return fmt.Errorf("%s %w", path, ErrFolder)
	case info.Mode().IsRegular():
		content, err := file.open()
		if err != nil {
			return err
		}
		defer content.Close()
		file.Size = info.Size()
	case info.Mode().Type() != fs.ModeNamedPipe:
		return fmt.Errorf("%s is neither a regular file nor a pipe", path)
	}
	return f.add(file)
}

// AddStream adds a stream that is already open, such as standard input.
func (f *Files) AddStream(name string, content io.Reader) error {
	return f.add(&File{Name: name, Size: -1, open: func() (io.ReadCloser, error) { return io.NopCloser(content), nil }})
}

func (f *Files) add(file *File) error {
	if len(*f) >= live.MaxAttachments {
		return fmt.Errorf("a turn takes at most %d attachments, and %s is one more", live.MaxAttachments, file.Name)
	}
	if err := client.CheckAttachment(file.Name, file.Size); err != nil {
		return err
	}
	*f = append(*f, file)
	return nil
}

// ReadPipes reads each pipe into memory, because only then is its size known.
func (f Files) ReadPipes(ctx context.Context) error {
	for _, file := range f {
		if file.Size >= 0 {
			continue
		}
		data, err := file.readPipe(ctx)
		if err != nil {
			return fmt.Errorf("reading %s: %w", file.Name, err)
		}
		// What was read is kept even if it is too much, so that a second try cannot send the rest as the whole.
		file.Size = int64(len(data))
		file.open = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
	}
	for _, file := range f {
		if file.Size > live.MaxAttachmentBytes {
			return fmt.Errorf("%s has more than the %d MiB that an attachment may have", file.Name, live.MaxAttachmentBytes>>20)
		}
	}
	return nil
}

// readPipe returns when the context ends, though neither opening a pipe nor reading one can be interrupted.
func (f *File) readPipe(ctx context.Context) ([]byte, error) {
	var data bytes.Buffer
	done, open := make(chan error, 1), f.open
	go func() {
		content, err := open()
		if err == nil {
			defer content.Close()
			_, err = data.ReadFrom(io.LimitReader(content, live.MaxAttachmentBytes+1))
		}
		done <- err
	}()
	select {
	case err := <-done:
		return data.Bytes(), err
	case <-ctx.Done():
		f.open = func() (io.ReadCloser, error) { return nil, errors.New("an earlier read of the pipe was interrupted") }
		return nil, context.Cause(ctx)
	}
}

// Upload stores the files in a session, and returns the entries for a turn. ReadPipes must have succeeded.
func (f Files) Upload(ctx context.Context, s *client.Session) ([]v1alpha1.Attachment, error) {
	return f.entries(func(name string, content io.Reader) (v1alpha1.Attachment, error) { return s.Attach(ctx, name, content) })
}

// Entries returns what Upload would, and uploads nothing.
func (f Files) Entries() ([]v1alpha1.Attachment, error) {
	return f.entries(func(name string, content io.Reader) (v1alpha1.Attachment, error) {
		hash := sha256.New()
		_, err := io.Copy(hash, content)
		return v1alpha1.Attachment{Name: name, Digest: conversation.DigestOf(hash)}, err
	})
}

func (f Files) entries(entryOf func(name string, content io.Reader) (v1alpha1.Attachment, error)) ([]v1alpha1.Attachment, error) {
	var entries []v1alpha1.Attachment
	for _, file := range f {
		content, err := file.open()
		if err != nil {
			return nil, err
		}
		entry, err := entryOf(file.Name, content)
		_ = content.Close() // it was only read
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}
