package netproxy

import (
	"errors"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/preflight"
	"parley.dev/parley/internal/protocol/link"
)

// No test in this file opens a connection.

const resolvConf = "nameserver 35.1.0.10\nsearch team.svc.k8s.example svc.k8s.example k8s.example.\noptions ndots:5\n"

func rulesOf(t *testing.T, mode link.NetworkMode, allow ...string) *rules {
	listed, _, err := preflight.NetworkHosts(&link.Network{Allow: allow})
	require.NoError(t, err)
	own := []netip.Prefix{netip.MustParsePrefix("35.2.0.7/24"), netip.MustParsePrefix("2600:1:2:3::7/128")}
	return &rules{mode, listed, newCluster(resolvConf, own, "35.1.0.1", "443")}
}

func TestAddressesAreJudgedInEveryForm(t *testing.T) {
	for want, addresses := range map[error][]string{
		nil: {"8.8.8.8", "172.32.0.1", "100.128.0.1", "35.1.0.2", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::808:808", "2002:808:808::1"},
		errPrivate: {
			"10.0.0.1", "172.31.255.255", "192.168.1.1", "127.0.0.1", "127.9.9.9", "::1", "100.64.0.1", "198.18.0.1", "240.0.0.1", "fd12::1",
			"fec0::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "64:ff9b:1::808:808", "2002:a00:1::1", "2002:7f00:1::", "::10.0.0.1", "2001::1",
			"34.118.224.9", "35.1.0.1", "35.1.0.10", "35.2.0.7", "35.2.0.99", "2600:1:2:3::99", "64:ff9b::35.1.0.1",
		},
		errForbidden: {
			"169.254.169.254", "169.254.170.23", "fe80::1", "fe80::1%eth0", "fd00:ec2::254", "fd20:ce::254", "168.63.129.16", "100.100.100.200",
			"::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe", "64:ff9b:1::a9fe:a9fe", "2002:a9fe:a9fe::", "::169.254.169.254",
			"0.0.0.0", "0.1.2.3", "::", "224.0.0.1", "ff02::1", "255.255.255.255",
		},
	} {
		for _, text := range addresses {
			name, address := target{preflight.Host{Name: "a.example.com", Port: 443}}, netip.MustParseAddr(text)
			assert.Equal(t, want, rulesOf(t, link.NetworkInternet).judge(name, address), text)
			for _, trusting := range []*rules{rulesOf(t, link.NetworkPod), rulesOf(t, link.NetworkAllowlist, "a.example.com")} {
				assert.Equal(t, errors.Is(want, errForbidden), trusting.judge(name, address) != nil, "%s in mode %s", text, trusting.mode)
			}
		}
	}
}

func TestTargetsAreJudgedBeforeAnyLookup(t *testing.T) {
	allow := []string{
		"Registry.Example.com.", "*.pypi.org", "db.staging.svc:5432", "10.0.0.5:8080", "[fd12::1]", "169.254.169.254", "metadata.goog",
	}
	for _, test := range []struct {
		target              string
		internet, allowlist error
	}{
		{"registry.example.com:443", nil, nil},
		{"REGISTRY.example.com.:80", nil, nil},
		{"registry.example.com:22", nil, errNotListed},
		{"a.registry.example.com:443", nil, errNotListed},
		{"a.b.pypi.org:443", nil, nil},
		{"pypi.org:443", nil, errNotListed},
		{"notpypi.org:443", nil, errNotListed},
		{"db.staging.svc:5432", nil, nil},
		{"db.staging.svc:443", errPrivate, errNotListed},
		{"db:5432", errPrivate, errNotListed},
		{"db.staging.svc.k8s.example.:5432", errPrivate, errNotListed},
		{"kubernetes.default.svc.cluster.local:443", errPrivate, errNotListed},
		{"app.localhost:80", errPrivate, errNotListed},
		{"10.0.0.5:8080", nil, nil},
		{"[::ffff:10.0.0.5]:8080", nil, nil},
		{"10.0.0.5:80", errPrivate, errNotListed},
		{"[FD12:0::1]:443", nil, nil},
		{"127.0.0.1.:80", errPrivate, errNotListed},
		{"8.8.8.8:53", nil, errNotListed},
		{"169.254.169.254:80", errForbidden, errForbidden},
		{"metadata.goog:80", errForbidden, errForbidden},
		{"Metadata.Google.Internal.:80", errForbidden, errForbidden},
	} {
		parsed, err := parseTarget(test.target, 0)
		require.NoError(t, err, test.target)
		assert.Equal(t, test.internet, rulesOf(t, link.NetworkInternet, allow...).judgeTarget(parsed), test.target)
		assert.Equal(t, test.allowlist, rulesOf(t, link.NetworkAllowlist, allow...).judgeTarget(parsed), test.target)
	}
}

func TestUnusualFormsOfAHostAreRefused(t *testing.T) {
	for _, text := range []string{
		"2130706433:80", "0x7f000001:80", "0177.0.0.1:80", "127.1:80", "1.2.3.0x4:80", "[fe80::1%eth0]:80", "[1.2.3.4]:80", "::1:80",
		"a..com:80", "a.com..:80", ".a.com:80", "*.a.com:80", "a.com:0", "a.com:65536", "a.com", ":80", "a b.com:80", "\u212a.com:80",
	} {
		_, err := parseTarget(text, 0)
		assert.ErrorIs(t, err, errMalformed, text)
	}
	problem := preflight.Check(&link.Binding{Network: link.Network{Allow: []string{"a.com", "a.com:99999"}}}, nil)
	assert.ErrorContains(t, problem, `workspace.network.allow[1] has the host "a.com:99999", and its port`)
}
