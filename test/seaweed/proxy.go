package seaweed

import (
	"cmp"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Proxy passes requests to SeaweedFS, unless a fault applies. Each fault is for the keys below a prefix, such as a
// namespace and a slash, so parallel tests can share a server. A listing counts as a request for the prefix that it lists.
type Proxy struct {
	store http.Handler

	mu     sync.Mutex
	faults []*Fault
}

// Fault lasts until its End.
type Fault struct {
	applies func(method, key string) bool
	serve   func(w http.ResponseWriter, r *http.Request, next http.Handler)

	proxy        *Proxy
	hits         atomic.Int64
	reached, end chan struct{}
	ending       sync.Once
}

// Hits counts the requests that the fault has applied to.
func (f *Fault) Hits() int { return int(f.hits.Load()) }

// Reached is closed at the first of them.
func (f *Fault) Reached() <-chan struct{} { return f.reached }

// End removes the fault, and releases the requests that it holds. It may be called again.
func (f *Fault) End() {
	f.proxy.mu.Lock()
	defer f.proxy.mu.Unlock()
	f.proxy.faults = slices.DeleteFunc(f.proxy.faults, func(other *Fault) bool { return other == f })
	f.ending.Do(func() { close(f.end) })
}

// await returns when the fault ends. It drops the connection if the client gives up first.
func (f *Fault) await(r *http.Request) {
	select {
	case <-f.end:
	case <-r.Context().Done():
		drop()
	}
}

// drop makes the HTTP server close the connection.
func drop() { panic(http.ErrAbortHandler) }

func newProxy(endpoint string) *Proxy {
	target, _ := url.Parse(endpoint) // it is made of a port
	return &Proxy{store: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Host = r.In.Host // it is signed
		},
		Transport:    &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true},
		ErrorLog:     log.New(io.Discard, "", 0),
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { drop() },
	}}
}

// ServeHTTP applies the faults, the newest first.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	key = cmp.Or(key, r.URL.Query().Get("prefix"))
	p.mu.Lock()
	faults := slices.Clone(p.faults)
	p.mu.Unlock()
	handler := p.store
	for _, fault := range faults {
		if !fault.applies(r.Method, key) {
			continue
		}
		next := handler
		handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if fault.hits.Add(1) == 1 {
				close(fault.reached)
			}
			fault.serve(w, r, next)
		})
	}
	handler.ServeHTTP(w, r)
}

// add takes "" for any method.
func (p *Proxy) add(method, prefix, suffix string, serve func(*Fault, http.ResponseWriter, *http.Request, http.Handler)) *Fault {
	f := &Fault{proxy: p, reached: make(chan struct{}), end: make(chan struct{})}
	f.applies = func(asked, key string) bool {
		return (method == "" || asked == method) && strings.HasPrefix(key, prefix) && strings.HasSuffix(key, suffix)
	}
	f.serve = func(w http.ResponseWriter, r *http.Request, next http.Handler) { serve(f, w, r, next) }
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = append(p.faults, f)
	return f
}
