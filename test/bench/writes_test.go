package bench

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley.dev/parley/test/scenario"
)

func serverMetrics(c *scenario.Case) string {
	code, metrics := c.Fetch(c.Request(http.MethodGet, "/metrics", nil), "")
	require.Equal(c.T, http.StatusOK, code)
	return metrics
}

// serverCPU is what the API server has used so far, without etcd.
func serverCPU(c *scenario.Case) time.Duration {
	seconds := regexp.MustCompile(`(?m)^process_cpu_seconds_total (\S+)$`).FindStringSubmatch(serverMetrics(c))[1]
	return time.Duration(number(c.T, seconds) * float64(time.Second))
}

// writes counts by resource.
type writes map[string]float64

var writeCounter = regexp.MustCompile(
	`(?m)^apiserver_request_total\{.*resource="(agent\w*|pods|persistentvolumeclaims|networkpolicies|events)",` +
		`scope="\w*",subresource="(|status)",verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*\} (\S+)$`)

// writesOf returns the API server's own count of the writes, refused ones too, to what Parley makes or causes.
func writesOf(c *scenario.Case) writes {
	metrics, counted := serverMetrics(c), writes{}
	for _, match := range writeCounter.FindAllStringSubmatch(metrics, -1) {
		counted[strings.TrimSuffix(match[1]+"/"+match[2], "/")] += number(c.T, match[3])
	}
	require.Contains(c.T, metrics, "apiserver_request_total{")
	return counted
}

func (w writes) since(before writes) writes {
	for resource := range w {
		w[resource] -= before[resource]
	}
	maps.DeleteFunc(w, func(_ string, n float64) bool { return n == 0 })
	return w
}

func (w writes) String() string {
	var parts []string
	for _, resource := range slices.Sorted(maps.Keys(w)) {
		parts = append(parts, fmt.Sprintf("%g %s", w[resource], resource))
	}
	if parts == nil {
		return "0"
	}
	return strings.Join(parts, ", ")
}

// quiet waits until nothing is being written, such as for the last benchmark's namespace, and returns the counts.
func quiet(c *scenario.Case) writes {
	for deadline := time.Now().Add(10 * time.Minute); ; {
		before := writesOf(c)
		<-time.After(6 * time.Second)
		made := writesOf(c).since(before)
		if len(made) == 0 {
			return before
		}
		require.True(c.T, time.Now().Before(deadline), "the cluster never comes to rest: %s", made)
	}
}

// storedBytes is the size of an object as etcd holds it: JSON for a custom resource, and protobuf for the rest.
func storedBytes(c *scenario.Case, group, resource, name string) int {
	request := c.Request(http.MethodGet, fmt.Sprintf("%s/namespaces/%s/%s/%s", group, c.Namespace, resource, name), nil)
	request.Header.Set("Accept", "application/vnd.kubernetes.protobuf, application/json")
	code, body := c.Fetch(request, "")
	require.Equal(c.T, http.StatusOK, code, body)
	return len(body)
}

func BenchmarkPodsFootprint(b *testing.B) {
	c := start(b, demo)
	c.Agent("a")
	before := quiet(c)
	count := func(what string, do func()) float64 {
		do()
		after := quiet(c)
		made := maps.Clone(after).since(before)
		before = after
		require.Contains(b, made, "agentsessions/status", "the counters must see writes, or their silence elsewhere means nothing")
		b.Logf("writes for %s: %s", what, made)
		return made["agentsessions/status"]
	}
	s := expect(c, "s")
	count("a new session and its first turn", func() { s.create("a") })
	session := func() int { return storedBytes(c, "/apis/parley.dev/v1alpha1", "agentsessions", "s") }
	b.Logf("bytes of a session with one turn: %d", session())
	quick := count("ten short turns", func() {
		for range 10 {
			s.turn("")
		}
	})
	name := s.Pod().Name
	b.Logf("bytes of a session with a full list of short turns %d, its claim %d, its pod %d, its NetworkPolicy %d, an Event %d", session(),
		storedBytes(c, "/api/v1", "persistentvolumeclaims", name), storedBytes(c, "/api/v1", "pods", name),
		storedBytes(c, "/apis/networking.k8s.io/v1", "networkpolicies", name),
		storedBytes(c, "/api/v1", "events", s.AwaitEvent("TurnCompleted").Name))
	slow := count("a turn that takes a second", func() {
		s.completed(s.send(1, "run: sleep 1", ""))
	})
	count("a sleep and a wake, with two patches and a turn", func() { s.wake(0, 1) })
	note("Status writes for a short turn, and for one of a second",
		fmt.Sprintf("%g, %g", quick/10, slow), "", "3\t"+met(max(quick/10, slow) <= 3))
}
