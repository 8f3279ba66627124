package model

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
)

// Network serves a handler over connections in memory. A goroutine that waits on a socket keeps the
// clock of testing/synctest from moving, and one that waits on these does not.
type Network struct {
	server   http.Server
	listener pipeListener
	dials    atomic.Int64
}

// NewNetwork serves the handler until Close.
func NewNetwork(handler http.Handler) *Network {
	n := &Network{listener: pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}}
	n.server.Handler = handler
	go func() { _ = n.server.Serve(n.listener) }()
	return n
}

// Dial connects to the handler, whatever the address.
func (n *Network) Dial(context.Context, string, string) (net.Conn, error) {
	n.dials.Add(1)
	client, server := net.Pipe()
	select {
	case n.listener.conns <- server:
		return client, nil
	case <-n.listener.closed:
		return nil, net.ErrClosed
	}
}

// Dials counts the connections that were asked for.
func (n *Network) Dials() int { return int(n.dials.Load()) }

// Close ends every connection.
func (n *Network) Close() { _ = n.server.Close() }

type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l pipeListener) Close() error {
	close(l.closed)
	return nil
}

func (pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "memory"} }
