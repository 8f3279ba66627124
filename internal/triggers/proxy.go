package triggers

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/idna"
	"k8s.io/apimachinery/pkg/util/cache"
)

const (
	// Behind a proxy, outside names often do not resolve, so a lookup gets little time and its result is kept.
	lookupTimeout  = time.Second
	lookupLifetime = time.Minute
)

var (
	// metadataNames are those that a cloud's own resolver, which a proxy may use, has for the metadata service.
	metadataNames = []string{"metadata", "metadata.google.internal", "metadata.goog", "instance-data", "instance-data.ec2.internal"}
	// numericHost matches what a proxy may read as an IPv4 address, such as one number, or parts in octal or hexadecimal.
	numericHost = regexp.MustCompile(`(^|\.)([0-9]+|0x[0-9a-f]*)$`)
)

type resolveFunc func(ctx context.Context, network, host string) ([]netip.Addr, error)

// proxyGuard chooses a request's proxy. The dialer then sees only the proxy's address, so the guard checks the request's host.
type proxyGuard struct {
	choose   func(*url.URL) (*url.URL, error)
	resolve  resolveFunc
	resolved *cache.LRUExpireCache
}

func newProxyGuard(resolve resolveFunc) *proxyGuard {
	return &proxyGuard{httpproxy.FromEnvironment().ProxyFunc(), resolve, cache.NewLRUExpireCache(256)}
}

func (g *proxyGuard) proxyFor(request *http.Request) (*url.URL, error) {
	proxy, err := g.choose(request.URL)
	if proxy == nil || err != nil {
		return nil, err
	}
	if err := g.checkHost(request.Context(), request.URL.Hostname()); err != nil {
		return nil, err
	}
	return proxy, nil
}

func (g *proxyGuard) checkHost(ctx context.Context, host string) error {
	// The transport sends this form, in which wide digits are plain ones.
	if ascii, err := idna.Lookup.ToASCII(host); err == nil {
		host = ascii
	}
	host = strings.TrimRight(strings.ToLower(host), ".")
	switch address, err := netip.ParseAddr(host); {
	case err == nil:
		return checkAddress(address)
	case numericHost.MatchString(host):
		return fmt.Errorf("%s is neither a name nor an IP address in its usual form", host)
	case slices.Contains(metadataNames, host):
		return fmt.Errorf("%s is a cloud's metadata service, which a trigger may not call", host)
	}
	for _, address := range g.addressesOf(ctx, host) {
		// A resolver that blocks outside names may answer with this.
		if err := checkAddress(address); err != nil && !address.Unmap().IsUnspecified() {
			return err
		}
	}
	return nil
}

// addressesOf returns none for a name that only the proxy can resolve.
func (g *proxyGuard) addressesOf(ctx context.Context, host string) []netip.Addr {
	if cached, ok := g.resolved.Get(host); ok {
		return cached.([]netip.Addr)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookupTimeout)
	defer cancel()
	addresses, _ := g.resolve(ctx, "ip", host)
	g.resolved.Add(host, addresses, lookupLifetime)
	return addresses
}
