package netproxy

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"parley.dev/parley/internal/addresses"
	"parley.dev/parley/internal/preflight"
	"parley.dev/parley/internal/protocol/link"
)

const (
	httpPort  = 80
	httpsPort = 443
)

// refusal is the reason why the rules refuse a host. It reads on from "HOST:PORT is refused: ".
type refusal string

func (r refusal) Error() string { return string(r) }

const (
	errNoRules   refusal = "no agent's workspace.network is in force"
	errNotListed refusal = "it is not in the Agent's workspace.network.allow"
	errPrivate   refusal = "it is a private or cluster address, and is not in the Agent's workspace.network.allow"
	errForbidden refusal = "it is a link-local, metadata, multicast or unspecified address, which workspace.network.allow cannot allow"
	errMalformed refusal = "it is not a host and port in their usual form, as workspace.network.allow takes them"
)

// metadataNames are refused by name, because a forward proxy may resolve what the runner cannot.
var metadataNames = []string{"metadata.google.internal", "metadata.goog"}

// target is the host and the port that the sandbox asks for.
type target struct{ preflight.Host }

func (t target) String() string { return net.JoinHostPort(t.Hostname(), strconv.Itoa(int(t.Port))) }

// parseTarget reads HOST[:PORT]. A defaultPort of 0 demands a port.
func parseTarget(text string, defaultPort uint16) (target, error) {
	host, err := preflight.ParseHost(text)
	if host.Port == 0 {
		host.Port = defaultPort
	}
	if err != nil || host.Wildcard || host.Port == 0 {
		return target{}, errMalformed
	}
	return target{host}, nil
}

// matches reports whether an entry of allow or credentials covers the target.
func (t target) matches(entry preflight.Host) bool {
	if entry.Port != t.Port && (entry.Port != 0 || t.Port != httpPort && t.Port != httpsPort) {
		return false
	}
	if entry.Wildcard {
		return strings.HasSuffix(t.Name, "."+entry.Name)
	}
	return t.Name == entry.Name && t.Address == entry.Address
}

// rules decides what may be reached. Its methods are pure functions, and their errors are refusals.
type rules struct {
	mode link.NetworkMode
	// listed has the hosts of allow and of the credentials.
	listed  []preflight.Host
	cluster *cluster
}

// trusts reports whether the target may have a private address.
func (r *rules) trusts(t target) bool {
	return r.mode == link.NetworkPod || slices.ContainsFunc(r.listed, t.matches)
}

// judgeTarget decides what can be decided without a lookup. A name that it refuses must not be resolved, because the
// query would carry it out of the pod.
func (r *rules) judgeTarget(t target) error {
	switch {
	case slices.Contains(metadataNames, t.Name), t.Address.IsValid() && addresses.Classify(t.Address, nil) == addresses.Forbidden:
		return errForbidden
	case r.trusts(t):
		return nil
	case r.mode != link.NetworkInternet:
		return errNotListed
	case r.cluster.hasName(t.Name), t.Address.IsValid() && addresses.Classify(t.Address, r.cluster.networks) == addresses.Private:
		return errPrivate
	}
	return nil
}

// judge decides whether the target may be reached at one of its addresses.
func (r *rules) judge(t target, address netip.Addr) error {
	if err := r.judgeTarget(t); err != nil {
		return err
	}
	switch class := addresses.Classify(address, r.cluster.networks); {
	case class == addresses.Forbidden:
		return errForbidden
	case class == addresses.Private && !r.trusts(t) && !r.trusts(target{preflight.Host{Address: address.Unmap(), Port: t.Port}}):
		return errPrivate
	}
	return nil
}
