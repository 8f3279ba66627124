package git

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"parley.dev/parley/internal/latest"
	"parley.dev/parley/internal/preflight"
	"parley.dev/parley/internal/protocol/link"
)

const (
	fetchService = "git-upload-pack"
	pushService  = "git-receive-pack"
	refsPath     = "/info/refs"
	lfsPath      = "/info/lfs/"
)

// Proxy serves one repository on loopback, and adds the credentials to what it passes on.
type Proxy struct {
	config link.Git
	remote *url.URL
	// local is the repository's URL at the proxy, without .git.
	local    *url.URL
	upstream *upstream
	server   *http.Server
	// failure is why the latest request failed. Git shows the reason for only some requests.
	failure  latest.Value[error]
	received atomic.Int64
}

// Received returns how many bytes the proxy has passed on from the repository.
func (p *Proxy) Received() int64 { return p.received.Load() }

// StartProxy listens on a free loopback port until Close. It reads the keys at each request.
func StartProxy(config link.Git, keys fs.FS) (*Proxy, error) {
	remote, err := preflight.GitRemote(&config)
	if err != nil {
		return nil, err
	}
	server := &upstream{config: config, keys: keys, remote: remote}
	if err := server.openForge(); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listening for the sandbox's git: %w", err)
	}
	p := &Proxy{
		config:   config,
		remote:   remote,
		local:    &url.URL{Scheme: "http", Host: listener.Addr().String(), Path: strings.TrimSuffix(remote.Path, ".git")},
		upstream: server,
	}
	p.server = &http.Server{
		Handler:           http.HandlerFunc(p.serve),
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    32 << 10,
	}
	go func() {
		if err := p.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("git proxy stopped", "cause", err)
		}
	}()
	return p, nil
}

// Close stops the proxy, and ends the transfers that are under way.
func (p *Proxy) Close() {
	_ = p.server.Close()
	p.upstream.transport.Close()
}

// exchange is one of the four requests of the smart protocol.
type exchange struct {
	service string
	// discovery is true for the GET that lists refs or capabilities, and false for the POSTs that follow.
	discovery bool
}

func (e exchange) replyType() string {
	if e.discovery {
		return "application/x-" + e.service + "-advertisement"
	}
	return "application/x-" + e.service + "-result"
}

func (p *Proxy) match(r *http.Request) (exchange, bool) {
	rest, ok := strings.CutPrefix(r.URL.Path, p.local.Path)
	if !ok || r.Host != p.local.Host {
		return exchange{}, false
	}
	rest = strings.TrimPrefix(rest, ".git")
	for _, service := range []string{fetchService, pushService} {
		switch {
		case r.Method == http.MethodGet && rest == refsPath && r.URL.RawQuery == "service="+service:
			return exchange{service: service, discovery: true}, true
		case r.Method == http.MethodPost && rest == "/"+service && r.URL.RawQuery == "":
			return exchange{service: service}, true
		}
	}
	return exchange{}, false
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	// Git LFS derives its URL from this proxy's. At the real one, workspace.network decides what it may do.
	if rest, ok := strings.CutPrefix(r.URL.Path, p.local.Path+".git"+lfsPath); ok {
		upstream := *p.remote
		upstream.Path, upstream.RawPath, upstream.RawQuery = p.local.Path+".git"+lfsPath+rest, "", r.URL.RawQuery
		http.Redirect(w, r, upstream.String(), http.StatusTemporaryRedirect)
		return
	}
	e, ok := p.match(r)
	if !ok {
		refuse(w, http.StatusNotFound, "the git proxy serves only fetches and pushes of "+p.remote.String())
		return
	}
	if e.service == pushService && !p.config.Push {
		refuse(w, http.StatusForbidden, "pushing is not allowed; the Agent must set workspace.git.push to true")
		return
	}
	// A server may start to answer before it has read the whole request.
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex()
	defer r.Body.Close()
	if e.service == pushService && !e.discovery {
		if r = p.admitPush(w, r); r == nil {
			return
		}
	}

	response, secrets, err := p.upstream.do(r, e)
	if err != nil {
		p.record(r, err)
		// Never 401, which makes git ask for a password, nor 404, which makes it name the proxy's URL as missing.
		status := http.StatusBadGateway
		if errors.As(err, new(deniedError)) {
			status = http.StatusForbidden
		}
		refuse(w, status, err.Error())
		return
	}
	defer response.Body.Close()
	w.Header().Set("Content-Type", e.replyType())
	w.Header().Set("Cache-Control", "no-cache")
	if err := relay(flushing{w, control, &p.received}, response.Body, e, secrets); err != nil {
		p.record(r, fmt.Errorf("the transfer from %s broke off: %s", p.remote.Host, sanitize(err.Error(), secrets)))
		// Without an abort, git would take the truncated reply for a complete one.
		panic(http.ErrAbortHandler)
	}
}

func (p *Proxy) record(r *http.Request, err error) {
	if r.Context().Err() == nil {
		p.failure.Set(err)
	}
}

// refuse answers in plain text, which git prints after "remote:".
func refuse(w http.ResponseWriter, status int, message string) {
	http.Error(w, "parley: "+message, status)
}

type flushing struct {
	w       http.ResponseWriter
	control *http.ResponseController
	written *atomic.Int64
}

func (f flushing) Write(data []byte) (int, error) {
	n, err := f.w.Write(data)
	f.written.Add(int64(n))
	if err != nil {
		return n, err
	}
	return n, f.control.Flush()
}
