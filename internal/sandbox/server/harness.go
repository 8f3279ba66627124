package server

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"parley.dev/parley/internal/protocol/sandbox"
)

// harnessSlot keeps the sandbox to one CLI at a time. A CLI locks its session, so its successor must not start before it is gone.
type harnessSlot struct {
	mu sync.Mutex
	// conn is that of the latest CLI, and gone is closed when that has ended.
	conn net.Conn
	gone chan struct{}
}

// take stops the last CLI, and waits until it has released the slot.
func (h *harnessSlot) take(conn net.Conn) (release func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.conn != nil {
		_ = h.conn.Close() // it may be closed already
		<-h.gone
	}
	gone := make(chan struct{})
	h.conn, h.gone = conn, gone
	return func() { close(gone) }
}

func (c *call) stateOf(program string) string {
	return filepath.Join(c.home(), sandbox.StateFolder, filepath.Base(program))
}

func (c *call) locate(program string) sandbox.Reply {
	place := sandbox.Place{State: c.stateOf(program), Workspace: c.workspace, NoProxy: cmp.Or(os.Getenv("NO_PROXY"), os.Getenv("no_proxy"))}
	if path, err := exec.LookPath(program); err == nil {
		place.Program = path
	}
	data, _ := json.Marshal(place) // it is all strings
	return sandbox.Reply{Done: true, Output: string(data)}
}

// configure writes a program's files. Whatever is in their place goes first, since it may be a link.
func (c *call) configure(program string, remove []string, files map[string]string) error {
	state := c.stateOf(program)
	if err := os.MkdirAll(state, 0o770); err != nil {
		return err
	}
	root, err := os.OpenRoot(state)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range remove {
		if err := root.RemoveAll(name); err != nil {
			return fmt.Errorf("removing %s: %w", name, err)
		}
	}
	for name, content := range files {
		if err := cmp.Or(root.MkdirAll(filepath.Dir(name), 0o770),
			root.RemoveAll(name), root.WriteFile(name, []byte(content), 0o660)); err != nil {
			return fmt.Errorf("writing %s: %w", name, err)
		}
	}
	return nil
}
