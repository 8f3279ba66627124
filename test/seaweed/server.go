// Package seaweed runs a real S3 server for tests, SeaweedFS, behind a proxy that a test can make fail.
package seaweed

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"

	"parley.dev/parley/test/daemon"
)

// Bucket is the name of the server's one bucket.
const Bucket = "parley"

const (
	region   = "us-east-1"
	patience = 2 * time.Minute
)

// Options say where the proxy is. SeaweedFS itself is always on loopback.
type Options struct {
	// Listen is HOST:PORT, with a host at which the manager can reach it. The default is a free port of loopback.
	Listen string
}

// Server is a running SeaweedFS with an empty bucket. Its volumes grow as needed, to more than 100 GB.
type Server struct {
	*Proxy
	// Endpoint is the URL of the proxy, and DirectEndpoint that of SeaweedFS.
	Endpoint, DirectEndpoint string
	AccessKey, SecretKey     string

	dir string
	// sockets are those that SeaweedFS makes outside its folder.
	sockets []string
	front   *http.Server
	process *daemon.Process
}

// Start starts a server. The program weed must be on the PATH.
func Start(ctx context.Context, options Options) (*Server, error) {
	program, err := exec.LookPath("weed")
	if err != nil {
		return nil, fmt.Errorf("run hack/tools.sh seaweedfs, and put bin/tools on the PATH: %w", err)
	}
	s := &Server{AccessKey: rand.Text(), SecretKey: rand.Text()}
	s.dir, err = os.MkdirTemp("", "seaweed-")
	if err != nil {
		return nil, err
	}
	err = s.run(ctx, program)
	if err == nil {
		err = s.listen(ctx, cmp.Or(options.Listen, "127.0.0.1:0"))
	}
	if err != nil {
		log := s.process.Log()
		s.Stop()
		return nil, fmt.Errorf("starting SeaweedFS: %w\n%s", err, log)
	}
	return s, nil
}

func (s *Server) listen(ctx context.Context, address string) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	s.Endpoint, s.Proxy = "http://"+listener.Addr().String(), newProxy(s.DirectEndpoint)
	s.front = &http.Server{Handler: s.Proxy, ReadHeaderTimeout: patience}
	go func() { _ = s.front.Serve(listener) }() // it ends with Stop
	return nil
}

// client reads neither the environment nor a file, so it looks nowhere else for keys.
func (s *Server) client(endpoint string) *s3.Client {
	return s3.New(s3.Options{
		Region: region, BaseEndpoint: &endpoint, UsePathStyle: true,
		Credentials: credentials.NewStaticCredentialsProvider(s.AccessKey, s.SecretKey, ""),
	})
}

// URL returns a value for the manager's -snapshot-url, which leads through the proxy. The prefix is "" or ends in a slash.
func (s *Server) URL(prefix string) string {
	query := url.Values{"endpoint": {s.Endpoint}, "region": {region}, "use_path_style": {"true"}}
	return "s3://" + Bucket + "/" + prefix + "?" + query.Encode()
}

// Env returns the environment for a manager, as NAME=VALUE. It keeps the SDK from looking for other keys.
func (s *Server) Env() []string {
	return []string{
		"AWS_ACCESS_KEY_ID=" + s.AccessKey, "AWS_SECRET_ACCESS_KEY=" + s.SecretKey, "AWS_SESSION_TOKEN=", "AWS_PROFILE=",
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=/dev/null", "AWS_SHARED_CREDENTIALS_FILE=/dev/null",
	}
}

// Objects opens what is below a prefix, for a test to inspect and damage. The proxy's faults do not affect it.
func (s *Server) Objects(prefix string) *blob.Bucket { return s.open(s.DirectEndpoint, prefix) }

// Proxied opens what is below a prefix as a manager sees it, through the proxy.
func (s *Server) Proxied(prefix string) *blob.Bucket { return s.open(s.Endpoint, prefix) }

func (s *Server) open(endpoint, prefix string) *blob.Bucket {
	objects, _ := s3blob.OpenBucket(context.Background(), s.client(endpoint), Bucket, nil) // it fails only without a client or a name
	return blob.PrefixedBucket(objects, prefix)
}

// Stop ends the server, and removes its files.
func (s *Server) Stop() {
	if s.front != nil {
		_ = s.front.Close() // nothing is left to serve
	}
	s.process.Stop()
	for _, path := range append(s.sockets, s.dir) {
		_ = os.RemoveAll(path) // it is temporary
	}
}

var shared struct {
	once   sync.Once
	server *Server
	err    error
}

// Shared returns the package's server on loopback, and starts it at the first call. TestMain must call StopShared.
func Shared(t testing.TB) *Server {
	t.Helper()
	shared.once.Do(func() { shared.server, shared.err = Start(t.Context(), Options{}) })
	require.NoError(t, shared.err)
	return shared.server
}

// StopShared stops the server of Shared, if a test started it.
func StopShared() {
	if shared.server != nil {
		shared.server.Stop()
	}
}
