package sandboxclient

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/protocol/snapshot"
)

// FileError has the sandbox's own message, and wraps one of the protocol's errors if one applies.
type FileError struct {
	kind    error
	message string
}

func (e *FileError) Error() string { return e.message }

func (e *FileError) Unwrap() error { return e.kind }

// fileCauses are the refusals that are the sandbox's to make.
var fileCauses = []snapshot.Cause{snapshot.FileNotCopyable, snapshot.VolumeFull, snapshot.Damaged}

// acceptWait is how long a request waits for the sandbox's next connection.
const acceptWait = time.Second

// Files reads and writes the workspace, beside whatever tool is running.
type Files struct {
	mu       sync.Mutex
	listener *net.UnixListener
}

// ListenForFiles opens the socket until the context ends.
func ListenForFiles(ctx context.Context, path string) (*Files, error) {
	listener, err := OpenSocket(ctx, path)
	return &Files{listener: listener}, err
}

// ask returns a connection that closes with the context, and its first reply.
func (c *Files) ask(ctx context.Context, r sandbox.FileRequest) (*sandbox.FileStream, sandbox.FileReply, error) {
	conn, err := c.accept()
	if err != nil {
		return nil, sandbox.FileReply{}, sandbox.ErrAway
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	s := sandbox.NewFileStream(conn)
	if err := sandbox.Send(s, r); err != nil {
		return nil, sandbox.FileReply{}, sandbox.ErrAway
	}
	answer, err := outcome(s)
	return s, answer, err
}

func (c *Files) accept() (net.Conn, error) {
	if c == nil {
		return nil, sandbox.ErrAway
	}
	deadline := time.Now().Add(acceptWait)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.listener.SetDeadline(deadline); err != nil {
		return nil, err
	}
	return c.listener.Accept()
}

func outcome(s *sandbox.FileStream) (sandbox.FileReply, error) {
	answer, err := sandbox.Receive[sandbox.FileReply](s)
	if err != nil {
		return answer, sandbox.ErrAway
	}
	if refusal := answer.Refusal; refusal != nil && slices.Contains(fileCauses, refusal.Cause) {
		return answer, &snapshot.Refusal{Cause: refusal.Cause, Detail: clip.Ellipsis(refusal.Detail, 1024)}
	}
	if answer.Error != "" {
		return answer, &FileError{sandbox.FileErrorKinds[answer.Kind], clip.Ellipsis(answer.Error, 1024)}
	}
	return answer, nil
}

// Content is a folder's listing, or a file's bytes.
type Content struct {
	Directory *live.Directory
	Size      int64
	File      io.Reader
}

// Read opens a path of the workspace. It stays open until the context ends.
func (c *Files) Read(ctx context.Context, path string) (Content, error) {
	s, answer, err := c.ask(ctx, sandbox.FileRequest{Op: sandbox.FileRead, Path: []byte(path)})
	if err != nil {
		return Content{}, err
	}
	size := max(answer.Size, 0)
	return Content{answer.Directory, size, io.LimitReader(s, size)}, nil
}

// Entries visits each entry of a tar, and returns what the sandbox left out of it.
type Entries func(visit func(*tar.Header, io.Reader) error) (live.Omissions, error)

// Pack starts to read the whole workspace.
func (c *Files) Pack(ctx context.Context) (Entries, error) {
	s, _, err := c.ask(ctx, sandbox.FileRequest{Op: sandbox.FilePack})
	return entriesOf(s, "the workspace"), err
}

// PackStates starts to read the CLIs' state, each entry below the name of its agent. It returns nil if
// there is none.
func (c *Files) PackStates(ctx context.Context) (Entries, error) {
	s, answer, err := c.ask(ctx, sandbox.FileRequest{Op: sandbox.FilePackStates})
	if err != nil || answer.Empty {
		return nil, err
	}
	return entriesOf(s, "the harnesses' state"), nil
}

func entriesOf(s *sandbox.FileStream, what string) Entries {
	return func(visit func(*tar.Header, io.Reader) error) (live.Omissions, error) {
		for entries := tar.NewReader(s); ; {
			header, err := entries.Next()
			if errors.Is(err, io.EOF) {
				answer, err := outcome(s)
				return answer.Omitted, err
			}
			if err == nil {
				err = visit(header, entries)
			}
			if err != nil {
				return live.Omissions{}, fmt.Errorf("reading %s: %w", what, err)
			}
		}
	}
}

// Unpacking is a transfer of files into the sandbox. Unless it is committed, the files are discarded when its context
// ends.
type Unpacking struct {
	stream *sandbox.FileStream
	tar    *tar.Writer
}

// Unpack starts to add files to the workspace.
func (c *Files) Unpack(ctx context.Context) (*Unpacking, error) {
	s, _, err := c.ask(ctx, sandbox.FileRequest{Op: sandbox.FileUnpack})
	return &Unpacking{s, tar.NewWriter(s)}, err
}

// UnpackStates starts to add the CLIs' state, as PackStates names it.
func (c *Files) UnpackStates(ctx context.Context) (*Unpacking, error) {
	s, _, err := c.ask(ctx, sandbox.FileRequest{Op: sandbox.FileUnpackStates})
	return &Unpacking{s, tar.NewWriter(s)}, err
}

// Merge starts to copy sandbox.MergeRoot, and what is below it, to a path of the workspace.
func (c *Files) Merge(ctx context.Context, path string) (*Unpacking, error) {
	s, _, err := c.ask(ctx, sandbox.FileRequest{Op: sandbox.FileMerge, Path: []byte(path)})
	return &Unpacking{s, tar.NewWriter(s)}, err
}

// Append sends the next piece of a Merge of one file.
func (u *Unpacking) Append(piece []byte, mode int64) error {
	return u.Add(&tar.Header{
		Typeflag: sandbox.TypeAppend, Name: sandbox.MergeRoot, Mode: mode, Size: int64(len(piece)),
	}, bytes.NewReader(piece))
}

// Add sends one entry.
func (u *Unpacking) Add(header *tar.Header, content io.Reader) error {
	err := u.tar.WriteHeader(header)
	if err == nil {
		_, err = io.Copy(u.tar, content)
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "write" {
		// The sandbox said why before it hung up.
		_, err = outcome(u.stream)
	}
	return err
}

// Commit puts the entries in their places.
func (u *Unpacking) Commit() error {
	if err := u.tar.Close(); err == nil {
		_ = sandbox.Send(u.stream, sandbox.FileRequest{Op: sandbox.FileCommit}) // if it fails, the outcome says why
	}
	_, err := outcome(u.stream)
	return err
}
