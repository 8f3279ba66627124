package frame

import (
	"context"
	"net"
	"time"

	"parley.dev/parley/internal/latest"
)

// lastWriteTimeout bounds the writes that follow the end of the context.
const lastWriteTimeout = 500 * time.Millisecond

// Exchange runs one end of an authenticated connection until it fails or the context ends: it sends
// each new value of out, and passes on each message from the peer. A value that was set before the context ended is
// still sent. It closes the connection, and does not call receive after it has returned.
func Exchange[In, Out any](ctx context.Context, conn net.Conn, reader Reader, out *latest.Value[*Out], receive func(*In)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	context.AfterFunc(ctx, func() { _ = conn.SetWriteDeadline(time.Now().Add(lastWriteTimeout)) })
	go func() {
		defer conn.Close()
		for sent := (*Out)(nil); ; {
			ended := ctx.Err() != nil
			value, changed := out.Get()
			if value != nil && value != sent {
				if err := Write(conn, value); err != nil {
					cancel(err)
					return
				}
			}
			if ended {
				return
			}
			sent = value
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}()
	for {
		message, err := Read[In](reader)
		if err != nil {
			cancel(err)
			return context.Cause(ctx)
		}
		if ctx.Err() == nil {
			receive(&message)
		}
	}
}
