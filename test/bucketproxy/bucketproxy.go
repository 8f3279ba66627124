// Package bucketproxy stands between a manager and a real S3 server, and spoils the requests that a test picks.
package bucketproxy

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing/iotest"
)

// Fault is what becomes of a request.
type Fault string

// The values of Fault.
const (
	// Away drops the connection before the server sees the request.
	Away Fault = "away"
	// Full refuses a PUT for want of room, and passes all else.
	Full Fault = "full"
	// Cut drops the connection halfway through an upload or a download. Any other request is done, and its answer is lost.
	Cut Fault = "cut"
	// Hold keeps a request from the server until the rule is lifted.
	Hold Fault = "hold"
	// Pass only counts.
	Pass Fault = "pass"
)

const noRoom = `<Error><Code>QuotaExceeded</Code><Message>The bucket has no room left.</Message></Error>`

// Proxy takes requests in the path style.
type Proxy struct {
	*httptest.Server
	onward http.Handler

	mu    sync.Mutex
	rules []*Rule
}

// Start serves on loopback. The Host header is passed on as it came, because the signature covers it.
func Start(endpoint string) (*Proxy, error) {
	target, err := url.Parse(endpoint)
	if err != nil {
		return nil, err
	}
	p := &Proxy{onward: &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host },
		Transport: &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 16},
		ErrorLog:  log.New(io.Discard, "", 0), ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}}
	p.Server = httptest.NewServer(http.HandlerFunc(p.serve))
	return p, nil
}

// Rule is a fault that is in force.
type Rule struct {
	// Lift ends the fault. It may be called twice.
	Lift func()

	pattern *regexp.Regexp
	fault   Fault
	lifted  chan struct{}
	hits    atomic.Int64
}

// Hits is how many requests have met the fault.
func (r *Rule) Hits() int { return int(r.hits.Load()) }

// Inject applies a fault to each request whose "METHOD KEY" matches a regular expression. A listing is "LIST PREFIX".
func (p *Proxy) Inject(fault Fault, pattern string) *Rule {
	rule := &Rule{pattern: regexp.MustCompile(pattern), fault: fault, lifted: make(chan struct{})}
	rule.Lift = sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.rules = slices.DeleteFunc(p.rules, func(other *Rule) bool { return other == rule })
		close(rule.lifted)
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rules = append(p.rules, rule)
	return rule
}

func (p *Proxy) ruleFor(r *http.Request) *Rule {
	_, key, _ := strings.Cut(r.URL.Path[1:], "/")
	line := r.Method + " " + key
	if r.URL.Query().Has("list-type") {
		line = "LIST " + r.URL.Query().Get("prefix")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, rule := range p.rules {
		if rule.pattern.MatchString(line) && (rule.fault != Full || r.Method == http.MethodPut) {
			return rule
		}
	}
	return &Rule{fault: Pass}
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	// A server notices that its client has gone only once it has read the body.
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	if len(body) > 0 {
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	rule := p.ruleFor(r)
	rule.hits.Add(1)
	switch rule.fault {
	case Away:
		panic(http.ErrAbortHandler)
	case Full:
		http.Error(w, noRoom, http.StatusInsufficientStorage)
	case Cut:
		p.cut(w, r, body)
	case Hold:
		select {
		case <-rule.lifted:
			p.onward.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	case Pass:
		p.onward.ServeHTTP(w, r)
	}
}

func (p *Proxy) cut(w http.ResponseWriter, r *http.Request, body []byte) {
	if len(body) > 0 {
		r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body[:len(body)/2]), iotest.ErrReader(io.ErrUnexpectedEOF)))
	}
	answer := httptest.NewRecorder()
	p.onward.ServeHTTP(answer, r)
	if data := answer.Body.Bytes(); r.Method == http.MethodGet && len(data) > 0 {
		for name, values := range answer.Header() {
			w.Header()[name] = values
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(data)))
		w.WriteHeader(answer.Code)
		// The connection is dropped whether or not these succeed.
		_, _ = w.Write(data[:len(data)/2])
		_ = http.NewResponseController(w).Flush()
	}
	panic(http.ErrAbortHandler)
}
