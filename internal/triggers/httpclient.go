package triggers

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"syscall"
	"time"

	"parley.dev/parley/internal/addresses"
)

const (
	callTimeout  = 15 * time.Second
	maxRedirects = 5
)

// NewHTTPClient returns a client for URLs that users wrote. It trusts the PEM certificates, if any, besides the system's.
// It uses the proxy of the program's environment, if there is one. Its only error is a *Problem.
func NewHTTPClient(certificates []byte) (*http.Client, error) {
	dialer := &net.Dialer{Timeout: 5 * time.Second, Control: func(_, address string, _ syscall.RawConn) error {
		// The address is the resolved one, so a name cannot hide it.
		target, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return checkAddress(target.Addr())
	}}
	transport := &http.Transport{
		DialContext: dialer.DialContext, ForceAttemptHTTP2: true, IdleConnTimeout: 30 * time.Second, MaxResponseHeaderBytes: 64 << 10,
		Proxy: newProxyGuard(net.DefaultResolver.LookupNetIP).proxyFor,
	}
	if len(certificates) > 0 {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		if !roots.AppendCertsFromPEM(certificates) {
			return nil, &Problem{"CertificateInvalid", "The Secret of caSecretRef holds no certificate in PEM."}
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return &http.Client{Transport: transport, Timeout: callTimeout, CheckRedirect: checkRedirect}, nil
}

func checkAddress(address netip.Addr) error {
	if addresses.Classify(address, nil) == addresses.Forbidden {
		return fmt.Errorf("%s is a link-local, multicast or cloud metadata address, which a trigger may not call", address)
	}
	return nil
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	first := earlier[0]
	switch {
	case len(earlier) > maxRedirects:
		return errors.New("the server redirects too often")
	case origin(next.URL) != origin(first.URL):
		return errors.New("the server redirects to another host or scheme, which is not followed: use the final URL")
	case next.Method != first.Method:
		// A POST that became a GET would succeed without having delivered anything.
		return errors.New("the server redirects in a way that drops the request's body: use the final URL")
	}
	return nil
}

func origin(address *url.URL) string { return address.Scheme + "://" + address.Host }
