package server

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Processes owns every child of this process. As a container's first process, the sandbox inherits
// whatever commands leave behind, and must reap it; so nothing else here may use os/exec to run one.
type Processes struct {
	mu      sync.Mutex
	waiting map[int]chan syscall.WaitStatus
}

// AdoptProcesses makes this process the parent of its orphaned descendants, and starts to reap them.
// It also keeps commands, which run as the same user, from tracing the sandbox or taking its socket.
func AdoptProcesses() (*Processes, error) {
	// Some sandboxed runtimes lack this call, which the first process of a container does not need.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil && os.Getpid() != 1 {
		return nil, fmt.Errorf("becoming a subreaper: %w", err)
	}
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("refusing tracers: %w", err)
	}
	p := &Processes{waiting: map[int]chan syscall.WaitStatus{}}
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	go func() {
		for range exits {
			p.reap()
		}
	}()
	return p, nil
}

func (p *Processes) reap() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		if exited, ok := p.waiting[pid]; ok {
			exited <- status
			delete(p.waiting, pid)
		}
	}
}

// start runs a program in a session of its own, whose id is the pid.
func (p *Processes) start(program string, args []string, attr *syscall.ProcAttr) (int, <-chan syscall.WaitStatus, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	attr.Sys = &syscall.SysProcAttr{Setsid: true}
	pid, err := syscall.ForkExec(program, args, attr)
	if err != nil {
		return 0, nil, err
	}
	exited := make(chan syscall.WaitStatus, 1)
	p.waiting[pid] = exited
	return pid, exited, nil
}

// KillAll kills every descendant, daemons included, and returns when none is left.
func (p *Processes) KillAll(ctx context.Context) error {
	for {
		left := descendants(func(process process) bool { return process.parent == os.Getpid() })
		if len(left) == 0 {
			return nil
		}
		kill(left)
		select {
		case <-time.After(2 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// killTree kills a command's process group, and also what has left the group but not its session or
// its parent, as timeout(1) and shells with job control do.
func killTree(leader int) {
	tree := descendants(func(process process) bool { return process.session == leader })
	kill(append(tree, -leader))
}

func kill(pids []int) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended by itself
	}
}

type process struct{ pid, parent, session int }

// descendants returns the processes that are roots, and all below them.
func descendants(isRoot func(process) bool) []int {
	entries, _ := os.ReadDir("/proc") // with no /proc, the process group is all that can be found
	children := map[int][]int{}
	var found []int
	for _, entry := range entries {
		if process, ok := readProcess(entry.Name()); ok && isRoot(process) {
			found = append(found, process.pid)
		} else if ok {
			children[process.parent] = append(children[process.parent], process.pid)
		}
	}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return found
}

func readProcess(name string) (p process, ok bool) {
	pid, err := strconv.Atoi(name)
	if err != nil {
		return p, false
	}
	stat, err := os.ReadFile("/proc/" + name + "/stat")
	if err != nil {
		return p, false
	}
	// The command's name comes before these, and may hold anything.
	var state string
	var group int
	_, err = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &p.parent, &group, &p.session)
	p.pid = pid
	return p, err == nil
}
