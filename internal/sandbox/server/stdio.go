package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"parley.dev/parley/internal/protocol/frame"
	"parley.dev/parley/internal/protocol/sandbox"
)

// stalledInputWait is how often a program that takes no input has its connection checked.
const stalledInputWait = 250 * time.Millisecond

var errStopped = errors.New("it was stopped")

// serveStdio starts a program for each connection that the runner uses, until the context ends.
func (s *server) serveStdio(ctx context.Context, socket string) {
	for ctx.Err() == nil {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
		if err != nil {
			time.Sleep(redial)
			continue
		}
		detach := context.AfterFunc(ctx, func() { _ = conn.Close() })
		spawn, err := frame.Read[sandbox.Spawn](frame.NewReader(conn, 0))
		go func() {
			defer detach()
			defer conn.Close()
			if err != nil || ctx.Err() != nil {
				return
			}
			// A sandbox that stops kills its programs. It only hangs up, so that the runner does not blame the program.
			if end := s.host(conn, spawn); ctx.Err() == nil {
				_ = frame.Write(conn, sandbox.Emission{End: end.Error()}) // the runner may be why it ended
			}
		}()
	}
}

// host runs a program until it or its connection ends, and returns why.
func (s *server) host(conn net.Conn, spawn sandbox.Spawn) error {
	if spawn.InWorkspace {
		defer s.harness.take(conn)()
	}
	// Both are in the order of the standard streams.
	var ours, theirs [3]*os.File
	defer closeAll(&ours)
	defer closeAll(&theirs)
	for i := range ours {
		open := os.Pipe
		if i == 0 && spawn.InWorkspace && spawn.Input == nil {
			open = privatePipe
		}
		var err error
		if ours[i], theirs[i], err = open(); err != nil {
			return err
		}
	}
	ours[0], theirs[0] = theirs[0], ours[0]
	pid, exited, err := s.spawn(spawn, theirs)
	if err != nil {
		return fmt.Errorf("starting the command: %w", err)
	}
	closeAll(&theirs)

	_ = frame.Write(conn, sandbox.Emission{}) // if it fails, so does feed
	var outputs sync.WaitGroup
	outputs.Go(func() { drain(emitter{conn: conn}, ours[1]) })
	outputs.Go(func() { drain(emitter{conn: conn, stderr: true}, ours[2]) })
	hungUp := make(chan error, 1)
	if stdin := ours[0]; spawn.Input == nil {
		go func() { hungUp <- feed(stdin, conn) }()
	} else {
		go func() {
			_, _ = stdin.WriteString(*spawn.Input) // the program need not read it
			_ = stdin.Close()
		}()
		go func() {
			_, err := io.Copy(io.Discard, conn)
			hungUp <- cmp.Or(err, errStopped)
		}()
	}
	select {
	case status := <-exited:
		err = fmt.Errorf("its process ended: %w", cmp.Or(exitError(status), errors.New("exit status 0")))
		s.processes.killTree(pid)
	case err = <-hungUp:
		s.processes.killTree(pid)
		select {
		case <-exited:
		case <-time.After(lastKillWait):
		}
	}
	for _, pipe := range ours[1:] {
		_ = pipe.SetReadDeadline(time.Now().Add(drainWait))
	}
	outputs.Wait()
	return err
}

// privatePipe is a pipe that no other process can open through /proc, because it is a pair of sockets. A CLI that stays up
// takes its orders on standard input, and the model's commands run as its user.
func privatePipe() (read, write *os.File, err error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	// A deadline works only on a descriptor that does not block.
	err = syscall.SetNonblock(fds[1], true)
	return os.NewFile(uintptr(fds[0]), "stdin"), os.NewFile(uintptr(fds[1]), "stdin"), err
}

func closeAll(files *[3]*os.File) {
	for _, file := range files {
		_ = file.Close() // it may be nil, or closed already
	}
}

func (s *server) spawn(spawn sandbox.Spawn, streams [3]*os.File) (int, <-chan syscall.WaitStatus, error) {
	c := &call{server: s, agent: spawn.Agent, env: spawn.Env, unconfined: spawn.Unconfined}
	if len(spawn.Command) == 0 {
		return 0, nil, errors.New("it is empty")
	}
	program := spawn.Command[0]
	if strings.Contains(program, "/") && !filepath.IsAbs(program) {
		program = filepath.Join(c.home(), program)
	}
	program, err := exec.LookPath(program)
	if err != nil {
		return 0, nil, err
	}
	// In the workspace, a repository or a file tool could decide what npx or python loads.
	dir := c.home()
	if spawn.InWorkspace {
		dir, err = s.workspace, c.configure(program, spawn.Remove, spawn.Files)
		if err != nil {
			return 0, nil, err
		}
	}
	return s.processes.start(program, spawn.Command, &syscall.ProcAttr{
		Dir: dir, Env: c.environment(),
		Files: []uintptr{streams[0].Fd(), streams[1].Fd(), streams[2].Fd()},
	}, c.unconfined)
}

// feed copies the connection to standard input, until the connection ends.
func feed(stdin *os.File, conn net.Conn) error {
	buffer := make([]byte, 32<<10)
	for {
		n, err := conn.Read(buffer)
		if errors.Is(err, io.EOF) {
			return errStopped
		}
		if err != nil {
			return err
		}
		for rest := buffer[:n]; ; rest = rest[n:] {
			_ = stdin.SetWriteDeadline(time.Now().Add(stalledInputWait))
			n, err = stdin.Write(rest)
			if !errors.Is(err, os.ErrDeadlineExceeded) {
				break
			}
			// The connection's end is behind input that cannot be passed on, so only a write shows it.
			if err := frame.Write(conn, sandbox.Emission{}); err != nil {
				return err
			}
		}
	}
}

// emitter sends what is written to it as one of a program's outputs.
type emitter struct {
	conn   net.Conn
	stderr bool
}

func (e emitter) Write(p []byte) (int, error) {
	for sent := 0; sent < len(p); sent += sandbox.MaxEmissionBytes {
		emission := sandbox.Emission{Stdout: p[sent:min(sent+sandbox.MaxEmissionBytes, len(p))]}
		if e.stderr {
			emission = sandbox.Emission{Stderr: emission.Stdout}
		}
		if err := frame.Write(e.conn, emission); err != nil {
			return sent, err
		}
	}
	return len(p), nil
}
