package triggers

import (
	"net/http"
	"net/netip"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLinkLocalAndMetadataAddressesAreRefusedInEveryForm(t *testing.T) {
	for _, refused := range []string{
		"169.254.169.254", "169.254.170.2", "::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe", "fe80::1%eth0", "fd00:ec2::254", "fd00:ec2::254%eth0",
		"fd20:ce::254", "100.100.100.200", "168.63.129.16", "0.0.0.0", "::", "224.0.0.1", "fd00:c1::a9fe:a9fe", "2002:a9fe:a9fe::",
	} {
		require.Error(t, checkAddress(netip.MustParseAddr(refused)), refused)
	}
	for _, allowed := range []string{"10.96.0.10", "192.0.2.1", "2001:db8::1", "fd00:10:96::a", "127.0.0.1"} {
		assert.NoError(t, checkAddress(netip.MustParseAddr(allowed)), allowed)
	}
}

func TestARedirectIsFollowedOnlyWithinItsOriginAndWithItsBody(t *testing.T) {
	request := func(method, address string) *http.Request {
		parsed, err := url.Parse(address)
		require.NoError(t, err)
		return &http.Request{Method: method, URL: parsed}
	}
	first := []*http.Request{request(http.MethodPost, "https://forge.example/a")}
	require.NoError(t, checkRedirect(request(http.MethodPost, "https://forge.example/b"), first))
	for _, refused := range []*http.Request{
		request(http.MethodPost, "https://other.example/a"), request(http.MethodPost, "http://forge.example/a"),
		request(http.MethodPost, "https://forge.example:8443/a"), request(http.MethodGet, "https://forge.example/b"),
	} {
		assert.Error(t, checkRedirect(refused, first), refused.URL)
	}
}
