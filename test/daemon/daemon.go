// Package daemon runs another project's server for tests.
package daemon

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

const loggedBytes = 4000

// Process is a running server. A nil one stands for a server that was started elsewhere.
type Process struct {
	command *exec.Cmd
	log     string
	exited  chan struct{}
}

// Start runs a program in a folder, which is also its home and has its log. It gets no variable but HOME and those given.
func Start(dir string, env []string, program string, args ...string) (*Process, error) {
	log, err := os.Create(filepath.Join(dir, "server.log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &Process{command: exec.Command(program, args...), log: log.Name(), exited: make(chan struct{})}
	p.command.Dir, p.command.Stdout, p.command.Stderr = dir, log, log
	p.command.Env = append([]string{"HOME=" + dir}, env...)
	p.command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.command.Wait() // the log says why it ended
		close(p.exited)
	}()
	return p, nil
}

// Await repeats a check until it succeeds, the server ends or the context does.
func (p *Process) Await(ctx context.Context, check func() error) error {
	var exited chan struct{}
	if p != nil {
		exited = p.exited
	}
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-exited:
			return fmt.Errorf("it ended with %s", p.command.ProcessState)
		case <-ctx.Done():
			return err
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Stop kills the server and its children, and waits for it.
func (p *Process) Stop() {
	if p != nil {
		_ = syscall.Kill(-p.command.Process.Pid, syscall.SIGKILL) // it may have ended by itself
		<-p.exited
	}
}

// Log returns the end of the server's log.
func (p *Process) Log() string {
	if p == nil {
		return ""
	}
	data, _ := os.ReadFile(p.log) // it only explains another failure
	return string(data[max(len(data)-loggedBytes, 0):])
}
