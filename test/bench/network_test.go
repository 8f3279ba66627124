package bench

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
)

// modes has an Agent for the default mode and one for Pod. Both may reach the host.
func modes(c *scenario.Case, host string) {
	for name, mode := range map[string]v1alpha1.NetworkMode{"confined": v1alpha1.NetworkInternet, "open": v1alpha1.NetworkPod} {
		c.Agent(name, func(a *v1alpha1.AgentSpec) {
			a.Workspace.Image, a.Workspace.Network =
				scenario.ToolsImage(), v1alpha1.Network{Mode: mode, Allow: []string{host + ":8080", host + ":8443"}}
		})
	}
}

// timedInside times a command by the sandbox's own clock, so the turn around it does not count.
func timedInside(s *scenario.Session, prepare, command string) time.Duration {
	output := s.Shell(fmt.Sprintf(`set -e; %s; start=$(date +%%s%%N); %s; echo $(($(date +%%s%%N) - start))`, prepare, command))
	nanoseconds, err := strconv.ParseInt(strings.TrimSpace(output), 10, 64)
	require.NoError(s.T, err, output)
	return time.Duration(nanoseconds)
}

// The two modes take turns, so that both meet the same node.
func BenchmarkPodsNetwork(b *testing.B) {
	c := start(b, demo)
	registry := c.Registry("token")
	modes(c, registry.Host)
	confined, open := c.Session("confined", "confined"), c.Session("open", "open")
	compare := func(what string, count int, target float64, prepare, command string) {
		var inside, outside samples
		for range count {
			inside = append(inside, timedInside(confined, prepare, command))
			outside = append(outside, timedInside(open, prepare, command))
		}
		report(what, inside, floor{name: "mode Pod", of: outside}, target)
	}

	plain, secure := "http://"+registry.Host+":8080", "https://"+registry.Host+":8443"
	const download = "curl -fksS -H 'Authorization: Bearer token' -o /dev/null %s/bytes/1000000000"
	compare("A download of 1 GB over TLS", 5, 1.5, ":", fmt.Sprintf(download, secure))
	compare("A download of 1 GB over plain HTTP", 5, 1.5, ":", fmt.Sprintf(download, plain))
	for _, s := range []*scenario.Session{confined, open} {
		require.Equal(b, "locked\n",
			s.Shell("npm i -s --no-audit --package-lock-only --registry "+plain+"/npm/ $(seq -f package-%g 500) && echo locked"))
	}
	compare("npm ci of 500 packages", 5, 1.2, "rm -rf node_modules ~/.npm",
		"npm ci -s --no-audit --registry "+plain+"/npm/; test -d node_modules/package-500")

	cold := map[string]samples{}
	for i := range starts {
		for _, agent := range []string{"confined", "open"} {
			s := expect(c, fmt.Sprint(agent, "-", i))
			spread(i, starts)
			cold[agent] = append(cold[agent], timed(func() { s.create(agent) }))
			s.remove()
		}
	}
	report("Create to the first turn completed, confined", cold["confined"], floor{"mode Pod", cold["open"], true}, 1.1)
}
