// Package linkserver is the runner's end of the link.
package linkserver

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"parley.dev/parley/internal/latest"
	"parley.dev/parley/internal/protocol/frame"
	"parley.dev/parley/internal/protocol/link"
)

// Server is the runner's end of the link.
type Server struct {
	// CAFile and TokenFile are read for each connection, so that both can rotate.
	CAFile, TokenFile string
	// Desired is nil in a runner that takes no link.
	Desired  *latest.Value[*link.Desired]
	Observed *latest.Value[*link.Observed]
	// Reads serves ReadProtocol.
	Reads http.Handler

	mu sync.Mutex
	// hangUp ends the connection in use. A new leader takes the link from an old one.
	hangUp context.CancelFunc
	// closed is closed when that connection has ended.
	closed chan struct{}
}

// Serve accepts connections until the context ends. It returns once the last report has been sent.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	certificate, err := throwawayCertificate()
	if err != nil {
		return fmt.Errorf("making the link's certificate: %w", err)
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for ctx.Err() == nil {
		conn, err := listener.Accept()
		if err != nil {
			// The sandbox shares the network, and must not be able to crash the runner by using up its file descriptors.
			time.Sleep(50 * time.Millisecond)
			continue
		}
		go func() {
			defer conn.Close()
			if err := s.serve(ctx, conn, certificate); err != nil && ctx.Err() == nil {
				slog.Info("link closed", "peer", conn.RemoteAddr().String(), "cause", err)
			}
		}()
	}
	s.mu.Lock()
	closed := s.closed
	s.mu.Unlock()
	if closed != nil {
		<-closed
	}
	return nil
}

func (s *Server) serve(ctx context.Context, raw net.Conn, certificate tls.Certificate) error {
	pem, err := os.ReadFile(s.CAFile)
	if err != nil {
		return fmt.Errorf("reading the manager's CA: %w", err)
	}
	managers := x509.NewCertPool()
	if !managers.AppendCertsFromPEM(pem) {
		return errors.New("the pod's annotation holds no CA")
	}
	conn := tls.Server(raw, &tls.Config{
		Certificates: []tls.Certificate{certificate}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: managers,
		MinVersion: tls.VersionTLS13, NextProtos: []string{link.Protocol, link.ReadProtocol},
		SessionTicketsDisabled: true, VerifyConnection: link.CheckProtocol,
	})
	handshake, cancel := context.WithTimeout(ctx, link.HandshakeTimeout)
	defer cancel()
	if err := conn.HandshakeContext(handshake); err != nil {
		return fmt.Errorf("refused: %w", err)
	}
	token, err := os.ReadFile(s.TokenFile)
	if err != nil {
		return fmt.Errorf("reading the pod's token: %w", err)
	}
	if err := frame.Write(conn, link.Hello{Token: strings.TrimSpace(string(token)), Features: link.AllFeatures()}); err != nil {
		return err
	}
	if conn.ConnectionState().NegotiatedProtocol == link.ReadProtocol {
		s.serveReads(ctx, conn)
		return nil
	}
	if s.Desired == nil {
		return errors.New("this runner takes no link")
	}

	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	closed := make(chan struct{})
	defer close(closed)
	s.mu.Lock()
	if s.hangUp != nil {
		s.hangUp()
	}
	s.hangUp, s.closed = hangUp, closed
	s.mu.Unlock()
	return frame.Exchange(ctx, conn, frame.NewReader(conn, 0), s.Observed, func(desired *link.Desired) { s.receive(ctx, desired) })
}

// receive drops what was still buffered when its connection was replaced: it could have the generation
// of what the new leader has sent, and another mode.
func (s *Server) receive(connection context.Context, desired *link.Desired) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if seen, _ := s.Desired.Get(); connection.Err() == nil && (seen == nil || desired.Generation >= seen.Generation) {
		s.Desired.Set(desired)
	}
}

// throwawayCertificate is used only to encrypt the connection. The runner authenticates with its token.
func throwawayCertificate() (tls.Certificate, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{NotBefore: time.Now(), NotAfter: time.Now().AddDate(100, 0, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, err
}
