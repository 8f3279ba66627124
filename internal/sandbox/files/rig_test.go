package files

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/archive"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner/sandboxclient"
)

const nobody = 65534

// giveUpRoot makes modes bind the whole process until a test ends, as they bind the sandbox in a pod.
// No test in this package may be parallel.
func giveUpRoot(t *testing.T) {
	if os.Geteuid() == 0 {
		require.NoError(t, syscall.Seteuid(nobody))
		t.Cleanup(func() { require.NoError(t, syscall.Seteuid(0)) })
	}
}

// box is both ends of the protocol, around a workspace and its homes.
type box struct {
	*sandboxclient.Files
	t           *testing.T
	root, homes *os.Root
}

func newBox(t *testing.T) *box {
	giveUpRoot(t)
	dir, err := os.MkdirTemp("", "files") //nolint:usetesting // a test's name can be longer than a socket's path may be
	require.NoError(t, err)
	open := func(name string) *os.Root {
		require.NoError(t, os.MkdirAll(filepath.Join(dir, name), 0o755))
		root, err := os.OpenRoot(filepath.Join(dir, name))
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, root.Close()) })
		return root
	}
	top, b := open("."), &box{t: t, root: open("workspace"), homes: open("homes")}
	t.Cleanup(func() {
		require.NoError(t, removeAll(top, "workspace"))
		require.NoError(t, removeAll(top, "homes"))
		require.NoError(t, os.RemoveAll(dir))
	})
	socket := filepath.Join(dir, sandbox.FilesSocketName)
	b.Files, err = sandboxclient.ListenForFiles(t.Context(), socket)
	require.NoError(t, err)
	go Serve(t.Context(), socket, b.root.Name(), b.homes.Name(), nil)
	return b
}

// await repeats a request that the sandbox had no connection ready for, as the manager does.
func await[T any](t *testing.T, request func(context.Context) (T, error)) (value T, err error) {
	for range 60 {
		if value, err = request(t.Context()); err != sandbox.ErrAway { //nolint:errorlint // it is returned bare
			break
		}
	}
	return value, err
}

func (b *box) read(name string) (sandboxclient.Content, error) {
	return await(b.t, func(ctx context.Context) (sandboxclient.Content, error) { return b.Read(ctx, name) })
}

func (b *box) text(name string) string {
	content, err := b.read(name)
	require.NoError(b.t, err, name)
	data, err := io.ReadAll(content.File)
	require.NoError(b.t, err, name)
	return string(data)
}

func (b *box) export() []byte {
	var out bytes.Buffer
	writer, err := archive.NewWriter(&out, archive.Manifest{Workspace: true})
	require.NoError(b.t, err)
	entries, err := await(b.t, b.Pack)
	require.NoError(b.t, err)
	writer.Omitted, err = entries(writer.File)
	require.NoError(b.t, err)
	require.NoError(b.t, writer.Close(nil))
	return out.Bytes()
}

// take imports an archive, and returns what it says that it lacks.
func (b *box) take(exported []byte) live.Omissions {
	reader, err := archive.NewReader(bytes.NewReader(exported))
	require.NoError(b.t, err)
	unpacking, err := await(b.t, b.Unpack)
	require.NoError(b.t, err)
	require.NoError(b.t, reader.Each(archive.Visitor{File: unpacking.Add, State: func(*tar.Header, io.Reader) error { return nil }}))
	require.NoError(b.t, unpacking.Commit())
	return reader.Omitted
}
