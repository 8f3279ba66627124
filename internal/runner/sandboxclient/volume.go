package sandboxclient

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"net"

	"parley.dev/parley/internal/protocol/filetree"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/protocol/snapshot"
)

// VolumePacking is the sandbox's section of a snapshot, on its way out. It lasts until its context ends.
type VolumePacking struct{ stream *sandbox.FileStream }

// PackVolume starts to read the workspace and the homes, exactly.
func (c *Files) PackVolume(ctx context.Context) (*VolumePacking, error) {
	s, _, err := c.ask(ctx, sandbox.FileRequest{Op: sandbox.FilePackVolume})
	return &VolumePacking{s}, err
}

// CopyTo passes on the section and the end of the tar. It fails if an entry lies outside the sandbox's own trees.
func (p *VolumePacking) CopyTo(w io.Writer) error {
	p.stream.Buffer()
	in := tar.NewReader(io.TeeReader(p.stream, w))
	wrong := filetree.Check(in, sandbox.WorkspaceTree, sandbox.HomesTree)
	if _, err := in.Next(); !errors.Is(err, io.EOF) {
		return errors.New("the sandbox's files were cut short, or are not in order")
	}
	if _, err := outcome(p.stream); err != nil {
		return err
	}
	if refusal := snapshot.AsRefusal(wrong); refusal != nil {
		return errors.New("the sandbox's files are not whole: " + refusal.Detail)
	}
	return wrong
}

// VolumeRestoring takes the sandbox's section of a snapshot, and the end of the tar. It lasts until its context ends.
type VolumeRestoring struct{ stream *sandbox.FileStream }

// RestoreVolume returns once the workspace and the homes are empty.
func (c *Files) RestoreVolume(ctx context.Context) (*VolumeRestoring, error) {
	s, _, err := c.ask(ctx, sandbox.FileRequest{Op: sandbox.FileRestoreVolume})
	if err == nil {
		_ = sandbox.Send(s, sandbox.FileRequest{Op: sandbox.FileCommit}) // if it fails, the outcome says why
		_, err = outcome(s)
	}
	return &VolumeRestoring{s}, err
}

func (r *VolumeRestoring) Write(p []byte) (int, error) {
	n, err := r.stream.Write(p)
	if err != nil {
		// The sandbox said why before it hung up.
		if _, why := outcome(r.stream); why != nil {
			return n, why
		}
	}
	return n, err
}

// Finish returns once the files are on the disk.
func (r *VolumeRestoring) Finish() error {
	if conn, ok := r.stream.Conn.(*net.UnixConn); ok {
		_ = conn.CloseWrite() // if it fails, the outcome says why
	}
	_, err := outcome(r.stream)
	return err
}
