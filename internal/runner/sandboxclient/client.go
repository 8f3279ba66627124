// Package sandboxclient is the runner's end of the sandbox's sockets. It trusts nothing that it reads.
package sandboxclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/latest"
	"parley.dev/parley/internal/protocol/frame"
	"parley.dev/parley/internal/protocol/sandbox"
)

const (
	// maxReplyBytes allows for a change that takes up the whole of its report.
	maxReplyBytes = sandbox.MaxReportBytes + 1024
	// maxResultBytes allows for the notes that the sandbox adds to capped output.
	maxResultBytes = sandbox.MaxOutputBytes + 1024
	// cancelGrace is how long a cancelled call may take to answer.
	cancelGrace = 700 * time.Millisecond
	// timeoutGrace is how long past its own timeout a call may take to answer.
	timeoutGrace = 5 * time.Second
)

// ErrStopped means that the sandbox stopped while a program or a call was running.
var ErrStopped = errors.New("the sandbox stopped")

// ErrGone means that the sandbox did not answer a call, so its outcome is unknown.
var ErrGone = fmt.Errorf("%w before the call ended", ErrStopped)

// ErrNotSent means that the sandbox had already stopped when a call's turn came, so the call is safe to make again.
var ErrNotSent = fmt.Errorf("%w, and the call was not sent", ErrGone)

// StoppedNotice is what the model is told, once, when the sandbox stops under a call. On cgroup v2, one process that
// runs out of memory takes the whole container with it, so the sandbox cannot report that itself.
const StoppedNotice = "the sandbox stopped during this call, most likely because it ran out of memory, or else because its pod " +
	"was removed. The outcome is unknown. All of its processes ended, and the workspace's files are kept. It restarts by itself. " +
	"Check what the call did before you try again. " +
	"If it may need much memory, find a way that needs less, or tell the user to raise the Agent's workspace.resources."

// Client runs tools and programs in the sandbox. It makes one call at a time.
type Client struct {
	peer latest.Value[*peer]
	// turn is held by the call in progress.
	turn   *semaphore.Weighted
	lastID uint64
	spares chan net.Conn
	// shared is the folder of the sockets.
	shared      string
	environment environment
}

func newClient() *Client { return &Client{turn: semaphore.NewWeighted(1), spares: make(chan net.Conn)} }

type peer struct {
	conn net.Conn
	// replies is closed when the connection ends.
	replies chan sandbox.Reply
	// ended is that of the latest call, and is closed once the call has returned.
	ended latest.Value[chan struct{}]
}

// OpenSocket opens a socket for the sandbox to dial, until the context ends.
func OpenSocket(ctx context.Context, path string) (*net.UnixListener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("removing the last runner's socket: %w", err)
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		return nil, fmt.Errorf("listening for the sandbox: %w", err)
	}
	// By the time this one closes, the path may be the next runner's.
	listener.SetUnlinkOnClose(false)
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	// The sandbox runs as another user.
	if err := os.Chmod(path, 0o666); err != nil {
		return nil, fmt.Errorf("opening the socket to the sandbox: %w", err)
	}
	return listener, nil
}

// Listen opens the socket, and the stdio socket beside it, and serves them until the context ends.
func Listen(ctx context.Context, path string) (*Client, error) {
	listener, err := OpenSocket(ctx, path)
	if err != nil {
		return nil, err
	}
	stdio, err := OpenSocket(ctx, filepath.Join(filepath.Dir(path), sandbox.StdioSocketName))
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	c := newClient()
	c.shared = filepath.Dir(path)
	c.recallEnvironment()
	go acceptSpares(ctx, stdio, c.spares)
	go func() {
		// One at a time: a command that dials the socket cannot take the place of the live sandbox.
		for ctx.Err() == nil {
			if conn, err := listener.Accept(); err == nil {
				c.serve(ctx, conn)
			} else {
				time.Sleep(50 * time.Millisecond)
			}
		}
	}()
	return c, nil
}

func (c *Client) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	p := &peer{conn: conn, replies: make(chan sandbox.Reply)}
	c.peer.Set(p)
	defer close(p.replies)
	defer c.peer.Set(nil)
	slog.Info("sandbox connected")
	reader := frame.NewReader(conn, maxReplyBytes)
	for {
		reply, err := frame.Read[sandbox.Reply](reader)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			slog.Warn("sandbox lost", "cause", causeOfLoss(err))
			return
		case !p.deliver(reply):
			slog.Warn("sandbox lost", "cause", "it sent a reply that no call waits for")
			return
		}
	}
}

// causeOfLoss does not pass on the error, which may quote what the sandbox sent.
func causeOfLoss(err error) string {
	switch {
	case errors.Is(err, net.ErrClosed):
		return "it did not answer in time"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET):
		return "it closed the connection"
	}
	return "it sent a reply that cannot be read"
}

func (p *peer) deliver(reply sandbox.Reply) bool {
	ended, _ := p.ended.Get()
	if ended == nil {
		return false
	}
	select {
	case p.replies <- reply:
		return true
	case <-ended:
		return false
	}
}

// Connected reports whether the sandbox is there, and returns a channel that closes when that changes.
func (c *Client) Connected() (bool, <-chan struct{}) {
	p, changed := c.peer.Get()
	return p != nil, changed
}

// Await waits until the sandbox is there, or returns the context's cause.
func (c *Client) Await(ctx context.Context) error {
	for {
		connected, changed := c.Connected()
		if connected {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Do sends a request and returns its result, passing on output as it comes. When the context ends it
// stops the call, and returns what the call had written.
func (c *Client) Do(ctx context.Context, request sandbox.Request, stream func(string)) (sandbox.Reply, error) {
	return c.Call(ctx, request, stream, func([]byte) {})
}

// Call is Do for a tool that may answer with a file, whose bytes it passes on as they come.
func (c *Client) Call(ctx context.Context, request sandbox.Request, stream func(string), data func([]byte)) (sandbox.Reply, error) {
	room := sandbox.MaxStreamBytes
	return c.exchange(ctx, request, func(piece sandbox.Reply) {
		if len(piece.Data) > 0 {
			data(piece.Data)
		}
		if text := clip.Head(piece.Output, room); text != "" {
			stream(text)
		}
		room = max(room-len(piece.Output), 0)
	})
}

// exchange sends a request and returns its result. It passes on each reply before that as it comes.
func (c *Client) exchange(ctx context.Context, request sandbox.Request, piece func(sandbox.Reply)) (sandbox.Reply, error) {
	if c.turn.Acquire(ctx, 1) != nil {
		return sandbox.Reply{Done: true, IsError: true, Output: "Error: stopped before it began"}, nil
	}
	defer c.turn.Release(1)
	p, _ := c.peer.Get()
	if p == nil {
		return sandbox.Reply{}, ErrNotSent
	}
	c.lastID++
	request.ID, request.Unconfined = c.lastID, !c.Confined()

	ended := make(chan struct{})
	defer close(ended)
	p.ended.Set(ended)
	go p.send(ctx, request, ended)
	go p.watch(ctx, request.Timeout, ended)

	for reply := range p.replies {
		switch {
		case reply.ID != request.ID:
		case reply.Done:
			reply.Output = clip.Head(reply.Output, maxResultBytes)
			return reply, nil
		default:
			piece(reply)
		}
	}
	return sandbox.Reply{}, ErrGone
}

// send writes a request, and its cancellation if the context ends first.
func (p *peer) send(ctx context.Context, request sandbox.Request, ended <-chan struct{}) {
	if err := frame.Write(p.conn, request); err != nil {
		_ = p.conn.Close()
		return
	}
	select {
	case <-ctx.Done():
		_ = frame.Write(p.conn, sandbox.Request{ID: request.ID, Op: sandbox.OpCancel}) // watch hangs up if it does not arrive
	case <-ended:
	}
}

// watch closes the connection of a call that is overdue. That also ends a blocked write, and makes the sandbox kill what
// it is running.
func (p *peer) watch(ctx context.Context, timeout time.Duration, ended <-chan struct{}) {
	overdue := time.NewTimer(timeout + timeoutGrace)
	defer overdue.Stop()
	for cancelled := ctx.Done(); ; {
		select {
		case <-cancelled:
			cancelled = nil
			overdue.Reset(cancelGrace)
		case <-overdue.C:
			_ = p.conn.Close()
			return
		case <-ended:
			return
		}
	}
}
