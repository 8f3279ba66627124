package sandbox

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"net"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/snapshot"
)

const (
	// FilesSocketName is the socket for the workspace's files. The sandbox keeps one spare connection waiting on it, and
	// each request uses one up. Messages are JSON values with nothing between them, and a file or a tar follows as raw bytes.
	FilesSocketName = "files.sock"

	// MergeRoot is the top entry of the tar of a FileMerge.
	MergeRoot = "copy"
	// TypeAppend is the type of a tar's entry whose content goes at the end of a file, which it creates if need be.
	TypeAppend = 'A'

	// WorkspaceTree is the first tree of the sandbox's section of a snapshot.
	WorkspaceTree = "workspace"
	// HomesTree is the second.
	HomesTree = "home"
	// StreamBufferBytes is how much of that section is read or written at once.
	StreamBufferBytes = 128 << 10

	// MaxListedEntries is how many entries of a folder are listed.
	MaxListedEntries = 100_000
	// MaxListingBytes bounds that listing. maxMessageBytes holds that much.
	MaxListingBytes = 60 << 20
	maxMessageBytes = 64 << 20
)

// The kinds of error that a request can meet.
var (
	ErrNotFound = errors.New("no such file")
	ErrRefused  = errors.New("the file cannot be read")
	ErrFull     = errors.New("the volume is full")
	ErrAway     = errors.New("the sandbox is not running")
)

// FileErrorKinds gives the error for each value of FileReply.Kind.
var FileErrorKinds = map[string]error{"notFound": ErrNotFound, "refused": ErrRefused, "full": ErrFull}

// FileOp is what a FileRequest asks for.
type FileOp string

// The values of FileOp.
const (
	FileRead         FileOp = "read"
	FilePack         FileOp = "pack"
	FileUnpack       FileOp = "unpack"
	FilePackStates   FileOp = "packStates"
	FileUnpackStates FileOp = "unpackStates"
	// FileMerge is FileUnpack for a tar whose MergeRoot, a file or a folder, is merged into what is at Path.
	FileMerge FileOp = "merge"
	// FilePackVolume gives a tar with the sandbox's section of a snapshot, between two replies.
	FilePackVolume FileOp = "packVolume"
	// FileRestoreVolume takes such a tar. It has three replies: at once, when a FileCommit has emptied the trees, and when the tar,
	// which ends with the runner's half of the connection, is on the disk.
	FileRestoreVolume FileOp = "restoreVolume"
	// FileCommit follows the tar that is to be unpacked. Without it, nothing of the tar is kept.
	FileCommit FileOp = "commit"
)

// FileRequest is a message from the runner.
type FileRequest struct {
	Op FileOp `json:"op"`
	// Path need not be UTF-8, as a string in JSON must.
	Path []byte `json:"path,omitempty"`
}

// FileReply is a message from the sandbox.
type FileReply struct {
	Error     string          `json:"error,omitempty"`
	Kind      string          `json:"kind,omitempty"`
	Directory *live.Directory `json:"directory,omitempty"`
	// Size is how many bytes of a file follow.
	Size int64 `json:"size,omitempty"`
	// Empty says that the tar which follows has no entries.
	Empty bool `json:"empty,omitempty"`
	// Omitted is what the tar before it lacks.
	Omitted live.Omissions `json:"omitted,omitzero"`
	// Refusal is why a snapshot cannot be made or restored.
	Refusal *snapshot.Refusal `json:"refusal,omitempty"`
}

// FileStream is a connection, and what has been read of it past the last message.
type FileStream struct {
	net.Conn
	rest io.Reader
}

// NewFileStream starts to read a connection.
func NewFileStream(conn net.Conn) *FileStream { return &FileStream{conn, conn} }

func (s *FileStream) Read(p []byte) (int, error) { return s.rest.Read(p) }

// Buffer makes small reads cheap from here on.
func (s *FileStream) Buffer() { s.rest = bufio.NewReaderSize(s.rest, StreamBufferBytes) }

// Send writes one message.
func Send[T FileRequest | FileReply](s *FileStream, message T) error {
	data, err := json.Marshal(message)
	if err == nil {
		_, err = s.Write(data)
	}
	return err
}

// Receive reads one message, and leaves what follows it in the stream.
func Receive[T FileRequest | FileReply](s *FileStream) (message T, err error) {
	decoder := json.NewDecoder(io.LimitReader(s.rest, maxMessageBytes))
	err = decoder.Decode(&message)
	s.rest = io.MultiReader(decoder.Buffered(), s.rest)
	return message, err
}
