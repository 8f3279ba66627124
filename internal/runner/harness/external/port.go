package external

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"parley.dev/parley/internal/latest"
)

// acceptRetry is the wait after a connection could not be accepted, as when the runner is out of descriptors.
const acceptRetry = 50 * time.Millisecond

// port is the address and the token that one process of a CLI is given. It lends itself to one run at a time. A connection
// belongs to the run in which it is accepted, and ends with that run. One that comes between runs is closed unread.
type port struct {
	url, token string
	listener   net.Listener
	lease      latest.Value[*lease]
}

func openPort(ctx context.Context) (*port, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("opening the model endpoint: %w", err)
	}
	return &port{url: "http://" + listener.Addr().String(), token: "parley-" + rand.Text(), listener: listener}, nil
}

// accept hands out connections until the port is closed.
func (p *port) accept() {
	for {
		conn, err := p.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptRetry)
			continue
		}
		l, _ := p.lease.Get()
		select {
		case l.conns <- conn:
		case <-l.ended:
			_ = conn.Close() // nothing was read
		}
	}
}

// lend returns a listener for the connections that come from now on. Those that came before the first run have waited for it.
func (p *port) lend() *lease {
	l := &lease{addr: p.listener.Addr(), conns: make(chan net.Conn), ended: make(chan struct{})}
	l.end = sync.OnceFunc(func() { close(l.ended) })
	last, _ := p.lease.Get()
	p.lease.Set(l)
	if last == nil {
		go p.accept()
	}
	return l
}

func (p *port) close() {
	_ = p.listener.Close() // nothing can be done about it
}

// lease implements net.Listener for one run.
type lease struct {
	addr  net.Addr
	conns chan net.Conn
	ended chan struct{}
	end   func()
}

func (l *lease) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.ended:
		return nil, net.ErrClosed
	}
}

func (l *lease) Close() error {
	l.end()
	return nil
}

func (l *lease) Addr() net.Addr { return l.addr }
