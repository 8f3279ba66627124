package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/sandbox/confine"
)

const (
	// maxCommandBytes is what Linux allows one argument.
	maxCommandBytes = 128<<10 - 1
	// drainWait is how long output may follow the shell's exit. A background process can hold the
	// pipe open for ever.
	drainWait = 100 * time.Millisecond
)

func (c *call) bash(ctx context.Context, in sandbox.Bash) error {
	switch {
	case strings.TrimSpace(in.Command) == "":
		return errors.New("the command is empty")
	case strings.ContainsRune(in.Command, 0):
		return errors.New("the command holds a zero byte; write that as an escape, such as printf '\\0'")
	case len(in.Command) > maxCommandBytes:
		return errors.New("the command is longer than 128 KiB; write it to a file and run that")
	}
	workdir, err := c.workdir(in.Workdir)
	if err != nil {
		return err
	}
	shell := findShell()
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer null.Close()
	read, write, err := os.Pipe()
	if err != nil {
		return err
	}
	drained := make(chan struct{})
	go func() {
		defer read.Close()
		drain(c.out, read)
		close(drained)
		_, _ = io.Copy(io.Discard, read) // so that a background process gets no SIGPIPE
	}()
	pid, exited, err := c.processes.start(shell, []string{shell, "-c", in.Command}, &syscall.ProcAttr{
		Dir: workdir, Env: c.environment(), Files: []uintptr{null.Fd(), write.Fd(), write.Fd()},
	}, c.unconfined)
	_ = write.Close() // the shell has its own copy
	if err != nil {
		return fmt.Errorf("starting %s: %w", shell, err)
	}

	select {
	case status := <-exited:
		err = exitError(status)
	case <-ctx.Done():
		c.processes.killTree(pid)
		err = ctx.Err()
	}
	_ = read.SetReadDeadline(time.Now().Add(drainWait)) // it is closed if it has been drained
	<-drained
	return err
}

func findShell() string {
	for _, name := range []string{"bash", "sh"} {
		if shell, err := exec.LookPath(name); err == nil {
			return shell
		}
	}
	return "/bin/sh"
}

// workdir returns the folder that a command starts in. A command may go anywhere, so it need not be in the workspace.
func (c *call) workdir(given string) (string, error) {
	if given == "" {
		return c.workspace, nil
	}
	folder := given
	if name, err := c.locateFile(given); err == nil {
		folder = filepath.Join(c.workspace, name)
	} else if !filepath.IsAbs(given) {
		folder = c.workspace + "/" + given
	}
	if err := unix.Access(folder+"/", unix.X_OK); err != nil {
		return "", fmt.Errorf("the command was not run, because it cannot start in the workdir %q: %s", given, err.Error())
	}
	return folder, nil
}

// drain copies a pipe until its end or its deadline, and then what it still holds: a sandbox that is
// short of CPU can miss the deadline with the shell's own output unread.
func drain(out io.Writer, pipe *os.File) {
	if _, err := io.Copy(out, pipe); !errors.Is(err, os.ErrDeadlineExceeded) {
		return
	}
	raw, err := pipe.SyscallConn()
	if err != nil || pipe.SetReadDeadline(time.Time{}) != nil {
		return
	}
	var held uint32
	_ = raw.Control(func(fd uintptr) { held, _ = unix.IoctlGetUint32(int(fd), unix.TIOCINQ) })
	_, _ = io.CopyN(out, pipe, int64(held))
}

func exitError(status syscall.WaitStatus) error {
	switch {
	case status.Signal() == syscall.SIGKILL:
		return errors.New("killed, perhaps because the sandbox ran out of memory")
	case status.Signaled():
		return fmt.Errorf("ended by signal: %s", status.Signal())
	case status.ExitStatus() != 0:
		return fmt.Errorf("exit status %d", status.ExitStatus())
	}
	return nil
}

func (c *call) home() string {
	home := filepath.Join(c.homes, filepath.Base(c.agent))
	// On a full volume this fails, and the command that frees space must still run.
	_ = os.MkdirAll(home, 0o770)
	return home
}

func (c *call) environment() []string {
	home := c.home()
	env := os.Environ()
	if os.Getenv("GIT_CONFIG_COUNT") == "" {
		// The kubelet makes the workspace as root, and git refuses a repository that another user owns.
		env = append(env, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=safe.directory", "GIT_CONFIG_VALUE_0="+c.workspace)
	}
	own := append(sandbox.Deferred(env), "HOME="+home)
	if !c.unconfined {
		own = append(own, confine.Env)
	}
	// Programs differ on which of two entries with one name they take.
	for _, entry := range append(own, c.env...) {
		name, _, _ := strings.Cut(entry, "=")
		env = append(slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, name+"=") }), entry)
	}
	return c.includeAuthor(env)
}
