// Package liveapi serves the aggregated API live.parley.dev/v1alpha1 from every replica of the manager. It
// checks each caller with the API server, and passes the read on to the session's runner. The history of a
// hibernated session it reads from the bucket.
package liveapi

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/latest"
	"parley.dev/parley/internal/manager/authority"
	"parley.dev/parley/internal/manager/bucket"
	"parley.dev/parley/internal/manager/dialer"
)

// Server is the live API.
type Server struct {
	Address   string
	Authority *latest.Value[*authority.Authority]
	Cluster   kubernetes.Interface
	// Live reads from the API server, and Cache from the manager's informers.
	Live, Cache client.Reader
	// Writer deletes the entries of memories.
	Writer    client.Writer
	Informers cache.Informers
	Runners   *dialer.Dialer
	// Bucket has the histories of hibernated sessions. It is nil if the manager has none.
	Bucket *bucket.Bucket
	// Wake starts a session's pod, or keeps it a while longer. The mark is the annotation that says what the pod is for.
	Wake func(ctx context.Context, session *v1alpha1.AgentSession, mark string) error

	guard     *guard
	changes   changes
	histories *histories
	transport *http.Transport
	listening atomic.Bool
}

// NeedLeaderElection has every replica serve.
func (s *Server) NeedLeaderElection() bool { return false }

// Ready reports whether the server can answer.
func (s *Server) Ready(*http.Request) error {
	if current, _ := s.Authority.Get(); current == nil || !s.listening.Load() {
		return errors.New("the live API is not serving yet")
	}
	return nil
}

// Start serves until the context ends. Streams are then cut, and their readers resume at another replica.
func (s *Server) Start(ctx context.Context) (err error) {
	if s.guard, err = newGuard(ctx, s.Cluster); err != nil {
		return fmt.Errorf("setting up the live API's authentication: %w", err)
	}
	sessions, err := s.Informers.GetInformer(ctx, &v1alpha1.AgentSession{}, cache.BlockUntilSynced(false))
	if err == nil {
		_, err = sessions.AddEventHandler(s.changes.handler())
	}
	if err != nil {
		return fmt.Errorf("watching sessions for the live API: %w", err)
	}
	s.transport, s.histories = s.Runners.NewTransport(), newHistories(s.Bucket)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.Address)
	if err != nil {
		return fmt.Errorf("listening for the live API: %w", err)
	}
	server := &http.Server{
		Handler: s.routes(), ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
		// The guard checks the client's certificate, against a CA that may rotate.
		TLSConfig: &tls.Config{
			MinVersion: tls.VersionTLS12, ClientAuth: tls.RequestClientCert, GetCertificate: authority.ServingCertificate(s.Authority),
		},
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	s.listening.Store(true)
	if err := server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
