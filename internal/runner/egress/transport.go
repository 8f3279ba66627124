// Package egress makes the runner's connections to servers outside its pod.
package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

const maxResponseHeaderBytes = 256 << 10

// Route says how a server is reached.
type Route struct {
	// CA is the PEM text of a private CA, or empty.
	CA string
	// Proxy is the URL of a forward proxy with its user and password, or empty for that of the environment.
	Proxy string
}

// ProxyError means that a request did not get past the forward proxy, so the server never saw it.
type ProxyError struct {
	// StatusCode is that of the proxy's refusal, or 0 if the proxy could not be reached.
	StatusCode int
	cause      error
}

func (e *ProxyError) Error() string {
	switch e.StatusCode {
	case 0:
		return "the HTTP proxy cannot be reached: " + e.cause.Error()
	case http.StatusProxyAuthRequired:
		return "the HTTP proxy wants a valid login; check httpProxy.credentialsSecretRef"
	}
	return fmt.Sprintf("the HTTP proxy would not connect: %d %s", e.StatusCode, http.StatusText(e.StatusCode))
}

func (e *ProxyError) Unwrap() error { return e.cause }

// Caveat returns a remark to put after the status of a failed response, or nothing. Over plain HTTP, a proxy's
// refusal looks just like the server's.
func (r Route) Caveat(response *http.Response) string {
	return r.CaveatAt(response.Request.URL.String())
}

// CaveatAt is Caveat, for any refusal from a server's URL.
func (r Route) CaveatAt(server string) string {
	if r.Proxy == "" || !strings.HasPrefix(server, "http:") {
		return ""
	}
	return " (this may be the HTTP proxy's answer)"
}

// Transport keeps its connections for as long as the route stays the same. It follows no redirect, which would take
// the keys along. Its zero value is ready to use, and it is safe for concurrent use.
type Transport struct {
	// Dial, if set, opens connections in place of the network.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)

	mu      sync.Mutex
	route   Route
	current *http.Transport
}

// Send makes one request. What the proxy is known to have stopped is a *ProxyError.
func (t *Transport) Send(route Route, request *http.Request) (*http.Response, error) {
	transport, err := t.transportFor(route)
	if err != nil {
		return nil, err
	}
	response, err := transport.RoundTrip(request)
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "proxyconnect" {
		return nil, &ProxyError{cause: failed.Err}
	}
	if err == nil && response.StatusCode == http.StatusProxyAuthRequired {
		_ = response.Body.Close()
		return nil, &ProxyError{StatusCode: response.StatusCode}
	}
	return response, err
}

// Close drops the idle connections.
func (t *Transport) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current != nil {
		t.current.CloseIdleConnections()
		t.current = nil
	}
}

func (t *Transport) transportFor(route Route) (*http.Transport, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current != nil && t.route == route {
		return t.current, nil
	}
	next, err := NewTransport(route)
	if err != nil {
		return nil, err
	}
	if t.Dial != nil {
		next.DialContext = t.Dial
	}
	if t.current != nil {
		t.current.CloseIdleConnections()
	}
	t.current, t.route = next, route
	return next, nil
}

// NewTransport returns a transport of its own for a route.
func NewTransport(r Route) (*http.Transport, error) {
	transport := &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout:    10 * time.Second,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: maxResponseHeaderBytes,
		ForceAttemptHTTP2:      true,
		OnProxyConnectResponse: func(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
			if response.StatusCode != http.StatusOK {
				return &ProxyError{StatusCode: response.StatusCode}
			}
			return nil
		},
	}
	if r.Proxy != "" {
		proxy, err := url.Parse(r.Proxy)
		if err != nil {
			return nil, fmt.Errorf("parsing the proxy's URL: %w", err)
		}
		transport.Proxy = http.ProxyURL(proxy)
	}
	if r.CA != "" {
		roots, err := x509.SystemCertPool()
		if err != nil {
			return nil, fmt.Errorf("loading the system's certificates: %w", err)
		}
		roots.AppendCertsFromPEM([]byte(r.CA))
		transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	return transport, nil
}
