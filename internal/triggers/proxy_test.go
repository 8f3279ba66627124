package triggers

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// This test only asks which proxy a request would take. It dials and resolves nothing.
func TestTheEnvironmentsProxyIsUsedButNeverForAMetadataService(t *testing.T) {
	const proxy = "http://proxy.example:3128"
	t.Setenv("HTTPS_PROXY", proxy)
	t.Setenv("NO_PROXY", ".svc")
	to := func(host string) *http.Request {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+host, nil)
		require.NoError(t, err)
		return request
	}
	client, err := NewHTTPClient(nil)
	require.NoError(t, err)
	chosen, err := client.Transport.(*http.Transport).Proxy(to("192.0.2.1"))
	require.NoError(t, err)
	assert.Equal(t, proxy, chosen.String())

	guard := newProxyGuard(func(_ context.Context, _, host string) ([]netip.Addr, error) {
		if host == "alias.example" {
			return []netip.Addr{netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("169.254.169.254")}, nil
		}
		return nil, errors.New("no such host")
	})
	chosen, err = guard.proxyFor(to("only-the-proxy-knows.example"))
	require.NoError(t, err)
	assert.Equal(t, proxy, chosen.String())
	chosen, err = guard.proxyFor(to("gitea.git.svc"))
	require.NoError(t, err)
	assert.Nil(t, chosen)
	for _, host := range []string{
		"169.254.169.254", "169.254.169.254.", "[fd00:ec2::254]:80", "2852039166", "0xA9FEA9FE", "0251.0376.0251.0376", "169.254.169.２５４",
		"Metadata.Google.Internal.", "alias.example",
	} {
		_, err := guard.proxyFor(to(host))
		assert.Error(t, err, host)
	}
}
