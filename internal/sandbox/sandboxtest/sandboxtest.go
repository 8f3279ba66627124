// Package sandboxtest gives a test a real sandbox. The server reaps and kills every child of its
// process, so it runs in a second copy of the test binary.
package sandboxtest

import (
	"context"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner/sandboxclient"
	"parley.dev/parley/internal/sandbox/files"
	"parley.dev/parley/internal/sandbox/server"
)

const (
	// Patience is how long a test waits for a condition. Only a test that fails waits so long.
	Patience = 30 * time.Second
	// Tick is how often it looks.
	Tick = 2 * time.Millisecond

	folderVariable = "PARLEY_TEST_SANDBOX"
	filesVariable  = "PARLEY_TEST_FILES"
)

// Main is the TestMain of a package that calls Start.
func Main(m *testing.M, cleanups ...func()) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	dir := os.Getenv(folderVariable)
	if dir == "" {
		code := m.Run()
		for _, cleanup := range cleanups {
			cleanup()
		}
		os.Exit(code)
	}
	// Standard input ends with the test, however that ends.
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	if slices.Contains(os.Environ(), WithoutSeccomp) {
		if err := removeSeccomp(); err != nil {
			panic(err)
		}
	}
	box := at(dir)
	if os.Getenv(filesVariable) != "" {
		go files.Serve(ctx, filepath.Join(dir, sandbox.FilesSocketName), box.Workspace, box.Homes, nil)
	}
	if err := server.Run(ctx, box.socket, box.Folders, nil); err != nil {
		panic(err)
	}
}

// Box is a sandbox, and the runner's end of its socket.
type Box struct {
	*sandboxclient.Client
	server.Folders
	// Stop ends the server as the end of its pod would, and waits for it.
	Stop func()

	t           testing.TB
	dir, socket string
	env         []string
	hangUp      func()
	pid         int
}

func at(dir string) *Box {
	return &Box{
		dir: dir, socket: filepath.Join(dir, sandbox.SocketName), Folders: server.Folders{
			Workspace: filepath.Join(dir, "workspace"), Homes: filepath.Join(dir, "homes"), Attachments: filepath.Join(dir, "attachments"),
		},
	}
}

// folder returns a temporary folder whose name leaves room for a socket's.
func folder(t testing.TB) string {
	dir, err := os.MkdirTemp("", "box") //nolint:usetesting // a test's name can be longer than a socket's path may be
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	return dir
}

// Start returns a connected sandbox that ends with the test. env is added to its environment.
func Start(t testing.TB, env ...string) *Box {
	b := at(folder(t))
	b.t, b.env = t, env
	require.NoError(t, os.Mkdir(b.Workspace, 0o755))
	require.NoError(t, os.Mkdir(b.Attachments, 0o755))
	b.listen()
	b.Launch()
	return b
}

// StartWithFiles is Start, for a sandbox that also serves its files.
func StartWithFiles(t testing.TB, env ...string) (*Box, *sandboxclient.Files) {
	b := Start(t, append(env, filesVariable+"=1")...)
	client, err := sandboxclient.ListenForFiles(t.Context(), filepath.Join(b.dir, sandbox.FilesSocketName))
	require.NoError(t, err)
	return b, client
}

func (b *Box) listen() {
	ctx, hangUp := context.WithCancel(b.t.Context())
	client, err := sandboxclient.Listen(ctx, b.socket)
	b.Client, b.hangUp = client, hangUp
	require.NoError(b.t, err)
}

// Relisten replaces the runner's end, as a restart of the runner does.
func (b *Box) Relisten() {
	b.hangUp()
	b.listen()
	b.AwaitConnected(true)
}

// Launch starts a server, as the kubelet does after the last has died, and waits until it has connected.
func (b *Box) Launch() {
	// A test that has given up root cannot reach its own program by any other path.
	command := exec.Command("/proc/self/exe")
	command.Env, command.Stderr =
		append([]string{folderVariable + "=" + b.dir, "PATH=" + os.Getenv("PATH"), "HOME=/nowhere"}, b.env...), os.Stderr
	// Under make race, this says where the server reports a race.
	command.Env = append(command.Env, "GORACE="+os.Getenv("GORACE"))
	input, err := command.StdinPipe()
	require.NoError(b.t, err)
	require.NoError(b.t, command.Start())
	b.pid = command.Process.Pid
	b.Stop = func() {
		_ = input.Close()
		_ = command.Wait() // some tests kill it
	}
	b.t.Cleanup(b.Stop)
	b.AwaitConnected(true)
}

// AwaitConnected waits until the runner's end has, or has lost, its sandbox.
func (b *Box) AwaitConnected(want bool) {
	require.Eventually(b.t, func() bool { connected, _ := b.Connected(); return connected == want }, Patience, Tick)
}

// Read returns a file of the workspace, or nothing if there is none.
func (b *Box) Read(name string) string {
	data, _ := os.ReadFile(filepath.Join(b.Workspace, name))
	return string(data)
}

// Write puts a file in the workspace.
func (b *Box) Write(name, content string) {
	path := filepath.Join(b.Workspace, name)
	require.NoError(b.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(b.t, os.WriteFile(path, []byte(content), 0o644))
}

// AwaitPID waits until a command has echoed a process's id to a file of the workspace.
func (b *Box) AwaitPID(name string) int {
	require.Eventually(b.t, func() bool { return strings.HasSuffix(b.Read(name), "\n") }, Patience, Tick, "no id in %s", name)
	pid, err := strconv.Atoi(strings.TrimSpace(b.Read(name)))
	require.NoError(b.t, err)
	return pid
}

// AwaitGone waits until a process has ended and has been reaped.
func (b *Box) AwaitGone(pid int) {
	require.Eventually(b.t, func() bool { return !Alive(pid) }, Patience, Tick, "process %d lives on", pid)
}

// Alive reports whether a process exists, if only as a zombie.
func Alive(pid int) bool {
	_, err := os.Stat("/proc/" + strconv.Itoa(pid))
	return err == nil
}
