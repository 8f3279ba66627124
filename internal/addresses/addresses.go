// Package addresses says which IP addresses are public, which are private, and which Parley never dials for a user.
package addresses

import (
	"net/netip"
	"slices"
)

// Class says who may reach an address.
type Class int

const (
	// Public addresses are those of the internet.
	Public Class = iota
	// Private addresses are reached only if they are listed. Loopback and reserved ones count as private.
	Private
	// Forbidden addresses are never reached.
	Forbidden
)

var (
	forbiddenNetworks = prefixes(
		"169.254.0.0/16", "fe80::/10", // link-local, where most clouds serve their metadata
		"0.0.0.0/8", "::/128", "224.0.0.0/4", "ff00::/8", "255.255.255.255/32", // unspecified, multicast and broadcast
		"fd00:ec2::/32",                            // AWS
		"fd20:ce::254/128",                         // Google Cloud
		"168.63.129.16/32",                         // Azure
		"100.100.100.200/32",                       // Alibaba Cloud
		"192.0.0.192/32", "fd00:c1::a9fe:a9fe/128", // Oracle Cloud
	)
	privateNetworks = prefixes(
		"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "127.0.0.0/8",
		"100.64.0.0/10",                                                               // carrier-grade NAT
		"192.0.0.0/24", "192.88.99.0/24", "198.18.0.0/15", "240.0.0.0/4", "2001::/23", // reserved
		"192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32", "3fff::/20", // for documentation
		"34.118.224.0/20", // the Services of a GKE cluster
	)
	globalUnicast = netip.MustParsePrefix("2000::/3")

	nat64     = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour = netip.MustParsePrefix("2002::/16")
	// localTranslations end in an IPv4 address, which a gateway of the site's own may translate them to.
	localTranslations = prefixes("64:ff9b:1::/48", "::/96", "::ffff:0:0:0/96")
)

func prefixes(texts ...string) (list []netip.Prefix) {
	for _, text := range texts {
		list = append(list, netip.MustParsePrefix(text))
	}
	return list
}

func within(networks []netip.Prefix, address netip.Addr) bool {
	return slices.ContainsFunc(networks, func(network netip.Prefix) bool { return network.Contains(address) })
}

// Classify judges an IPv6 address that carries an IPv4 one by the latter. cluster has networks that are private besides.
func Classify(address netip.Addr, cluster []netip.Prefix) Class {
	address = address.Unmap().WithZone("")
	raw := address.As16()
	last := netip.AddrFrom4([4]byte(raw[12:]))
	switch {
	case address.IsLoopback():
		return Private
	case !address.IsValid() || within(forbiddenNetworks, address):
		return Forbidden
	case nat64.Contains(address):
		return Classify(last, cluster)
	case sixToFour.Contains(address):
		return Classify(netip.AddrFrom4([4]byte(raw[2:6])), cluster)
	case within(localTranslations, address):
		return max(Private, Classify(last, cluster))
	case within(privateNetworks, address) || within(cluster, address) || address.Is6() && !globalUnicast.Contains(address):
		return Private
	}
	return Public
}
