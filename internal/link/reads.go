package link

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"sync"
	"time"
)

// ReadProtocol is HTTP on a connection of its own, after the same proofs as for the link. Any replica
// of the manager reads a session's journal and workspace through it.
const ReadProtocol = "parley-read/1"

// LogLine is one line of a runner's answer to a read of its log.
type LogLine struct {
	// Through is how far the journal has been read. It passes the last event when others were left out.
	Through int64 `json:"through"`
	// Event is a live.Event of this Type, which the manager passes on without knowing it.
	Type  string          `json:"type,omitempty"`
	Event json.RawMessage `json:"event,omitempty"`
	// End is true on the last line of an answer that is whole.
	End bool `json:"end,omitempty"`
	// Error ends an answer that asking again would not mend.
	Error string `json:"error,omitempty"`
}

// serveReads serves one connection until it ends.
func (s *Server) serveReads(ctx context.Context, conn net.Conn) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	server := &http.Server{
		Handler: s.Reads, ReadHeaderTimeout: HandshakeTimeout, IdleTimeout: 2 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				hangUp()
			}
		},
	}
	// The wrapper keeps the server from looking for a handler for the protocol's name.
	_ = server.Serve(&oneConnection{conn: struct{ net.Conn }{conn}, done: ctx.Done()})
}

// oneConnection is a listener that has one connection to give.
type oneConnection struct {
	conn net.Conn
	once sync.Once
	done <-chan struct{}
}

func (l *oneConnection) Accept() (conn net.Conn, err error) {
	if l.once.Do(func() { conn = l.conn }); conn == nil {
		<-l.done
		err = net.ErrClosed
	}
	return conn, err
}

func (l *oneConnection) Close() error   { return nil }
func (l *oneConnection) Addr() net.Addr { return l.conn.LocalAddr() }
