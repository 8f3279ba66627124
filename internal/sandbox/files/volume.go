package files

import (
	"archive/tar"
	"bufio"
	"cmp"
	"errors"
	"io"
	"sync"

	"parley.dev/parley/internal/protocol/filetree"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/protocol/snapshot"
	"parley.dev/parley/internal/sandbox/staging"
)

// volumeMu makes a request for the whole volume wait until one that the runner has given up has ended.
var volumeMu sync.Mutex

func volumeTrees(workspace, homes string) []filetree.Tree {
	isStaging := func(name string) bool { return staging.IsOwn(name) || staging.IsAbandoned(name) }
	return []filetree.Tree{
		{Name: sandbox.WorkspaceTree, Dir: workspace, LeaveOut: isStaging},
		{Name: sandbox.HomesTree, Dir: homes, LeaveOut: isStaging},
	}
}

// packVolume ends the tar properly even when it fails, so that the runner can read the reason after it.
func packVolume(s *sandbox.FileStream, trees []filetree.Tree) error {
	volumeMu.Lock()
	defer volumeMu.Unlock()
	if err := sandbox.Send(s, sandbox.FileReply{}); err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(s, sandbox.StreamBufferBytes)
	out := tar.NewWriter(buffered)
	if err := cmp.Or(filetree.Pack(out, trees...), out.Close(), buffered.Flush()); err != nil {
		return err
	}
	return sandbox.Send(s, sandbox.FileReply{})
}

// restoreVolume removes nothing until the runner has confirmed its request. A later one may have filled the volume while this waited.
func restoreVolume(s *sandbox.FileStream, trees []filetree.Tree) error {
	volumeMu.Lock()
	defer volumeMu.Unlock()
	if err := sandbox.Send(s, sandbox.FileReply{}); err != nil {
		return err
	}
	if err := awaitCommit(s); err != nil {
		return err
	}
	if err := filetree.Clear(trees...); err != nil {
		return err
	}
	if err := sandbox.Send(s, sandbox.FileReply{}); err != nil {
		return err
	}
	s.Buffer()
	in := tar.NewReader(s)
	if err := filetree.Unpack(in, trees...); err != nil {
		return err
	}
	_, pastSection := in.Next()
	if _, pastTar := s.Read(make([]byte, 1)); !errors.Is(pastSection, io.EOF) || !errors.Is(pastTar, io.EOF) {
		return &snapshot.Refusal{Cause: snapshot.Damaged, Detail: "the files go on after their end"}
	}
	if err := filetree.Sync(trees...); err != nil {
		return err
	}
	return sandbox.Send(s, sandbox.FileReply{})
}
