// Package gitea runs a real Gitea for tests, offline, and acts as its users.
package gitea

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley.dev/parley/test/daemon"
)

// MaxPage is the most items that a page of a list has. It is low, so that tests meet a second page.
const MaxPage = 5

const (
	patience = 2 * time.Minute
	password = "not-a-secret-1A!"
)

// Options say where the server is. Their zero value is a free port of loopback.
type Options struct {
	// Listen is HOST:PORT. The port 0 is a free one.
	Listen string
	// RootURL is the address that Gitea puts in links and payloads, if others reach it by another than Listen.
	RootURL string
	// WebhookHosts lists the hosts and CIDRs that webhooks may go to, with commas. The default is loopback.
	WebhookHosts string
}

// Server is a running Gitea.
type Server struct {
	// URL is where this process reaches it, and RootURL where others do. Neither ends in a slash.
	URL, RootURL string

	dir     string
	process *daemon.Process
	names   atomic.Int64
}

// Start starts a server with an empty database. The program must be on the PATH.
func Start(ctx context.Context, options Options) (*Server, error) {
	program, err := exec.LookPath("gitea")
	if err != nil {
		return nil, fmt.Errorf("run hack/tools.sh gitea, and put bin/tools on the PATH: %w", err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cmp.Or(options.Listen, "127.0.0.1:0"))
	if err != nil {
		return nil, err
	}
	address := listener.Addr().String()
	_ = listener.Close() // it only chose the port
	s := &Server{URL: localURL(address)}
	s.RootURL = strings.TrimRight(cmp.Or(options.RootURL, s.URL), "/")
	s.dir, err = os.MkdirTemp("", "gitea-")
	if err != nil {
		return nil, err
	}
	config := Config(s.dir, Options{Listen: address, RootURL: s.RootURL, WebhookHosts: options.WebhookHosts})
	if err := s.run(ctx, program, config); err != nil {
		log := s.process.Log()
		s.Stop()
		return nil, fmt.Errorf("starting Gitea: %w\n%s", err, log)
	}
	return s, nil
}

// Config returns the app.ini of a server that keeps its files in a folder. Listen and RootURL must be set.
func Config(dir string, options Options) string {
	host, port, _ := net.SplitHostPort(options.Listen) // Gitea refuses what is left of a bad one
	return fmt.Sprintf(settings, dir, host, port, options.RootURL, localURL(options.Listen), cmp.Or(options.WebhookHosts, "loopback"), MaxPage)
}

func localURL(address string) string {
	if host, port, _ := net.SplitHostPort(address); net.ParseIP(host).IsUnspecified() {
		address = net.JoinHostPort("127.0.0.1", port)
	}
	return "http://" + address
}

// Connect takes a new server that was started elsewhere with Config. It needs no Stop.
func Connect(ctx context.Context, url, rootURL string) (*Server, error) {
	s := &Server{URL: url, RootURL: rootURL}
	return s, s.prepare(ctx)
}

func (s *Server) run(ctx context.Context, program, config string) (err error) {
	path := filepath.Join(s.dir, "app.ini")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		return err
	}
	env := []string{"PATH=" + os.Getenv("PATH"), "GITEA_I_AM_BEING_UNSAFE_RUNNING_AS_ROOT=true"}
	if s.process, err = daemon.Start(s.dir, env, program, "web", "--config", path, "--work-path", s.dir); err != nil {
		return err
	}
	return s.prepare(ctx)
}

func (s *Server) prepare(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := s.process.Await(ctx, func() error { return s.checkHealth(ctx) }); err != nil {
		return err
	}
	// The first account administers the server, which no test's user should.
	return s.signUp(ctx, "root-of-tests")
}

func (s *Server) checkHealth(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.URL+"/api/healthz", nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("its health is %s", response.Status)
	}
	return nil
}

// Stop ends the server, and removes its files.
func (s *Server) Stop() {
	s.process.Stop()
	_ = os.RemoveAll(s.dir) // it is a temporary folder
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

// settings keep the server from calling out, and make it quick.
const settings = `RUN_MODE = prod
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
APP_DATA_PATH = %[1]s/data
HTTP_ADDR = %[2]s
HTTP_PORT = %[3]s
ROOT_URL = %[4]s/
LOCAL_ROOT_URL = %[5]s/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
PATH = %[1]s/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$16
[api]
MAX_RESPONSE_ITEMS = %[7]d
[repository]
DEFAULT_BRANCH = main
[webhook]
ALLOWED_HOST_LIST = %[6]s
DELIVER_TIMEOUT = 30
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[oauth2]
ENABLED = false
JWT_SIGNING_ALGORITHM = HS256
[actions]
ENABLED = false
[packages]
ENABLED = false
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
[log]
LEVEL = Warn
`
