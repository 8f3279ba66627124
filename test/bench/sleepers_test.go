package bench

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
	"parley.dev/parley/test/unwatched"
)

var hibernatedSessions = flag.Int("hibernated", 100000, "how many sessions are hibernated, beside a two-hundredth as many live ones")

// etcdEntry is a key and its value, in the JSON of etcd's HTTP API.
type etcdEntry struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value,omitempty"`
}

type etcdPut struct {
	Put etcdEntry `json:"requestPut"`
}

type etcdTransaction struct {
	Success []etcdPut `json:"success"`
}

func askEtcd[Request etcdEntry | etcdTransaction](t testing.TB, route string, request Request) []etcdEntry {
	body, err := json.Marshal(request)
	require.NoError(t, err)
	post, err := http.NewRequestWithContext(t.Context(), http.MethodPost, cluster.EtcdURL()+"/v3/kv/"+route, bytes.NewReader(body))
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(post)
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusOK, response.StatusCode)
	var answer struct{ Kvs []etcdEntry }
	require.NoError(t, json.NewDecoder(response.Body).Decode(&answer))
	return answer.Kvs
}

// copyInEtcd stores copies of a session that differ only in their names and UIDs. Through the API server each would be two writes.
func copyInEtcd(s *watched, copies int) {
	// etcd takes at most 128 writes in a transaction.
	const batch = 100
	original, folder := s.Get(), "/registry/parley.dev/agentsessions/"+s.Namespace+"/"
	stored := askEtcd(s.T, "range", etcdEntry{Key: []byte(folder + s.Name)})
	require.Len(s.T, stored, 1)
	for from := 0; from < copies; from += batch {
		var puts etcdTransaction
		var name string
		for i := from; i < min(from+batch, copies); i++ {
			name = fmt.Sprint("copy-", i)
			value := bytes.ReplaceAll(stored[0].Value, []byte(s.Name), []byte(name))
			value = bytes.ReplaceAll(value, []byte(original.UID), []byte(uuid.NewUUID()))
			puts.Success = append(puts.Success, etcdPut{etcdEntry{[]byte(folder + name), value}})
		}
		askEtcd(s.T, "txn", puts)
		// The API server's cache must keep up, or it would start again with a list.
		if from%(20*batch) == 0 || from+batch >= copies {
			fromCache := &client.GetOptions{Raw: &metav1.GetOptions{ResourceVersion: "0"}}
			s.Until("the API server to have "+name, func() bool {
				return s.Client.Get(s.T.Context(), s.Key(name), &v1alpha1.AgentSession{}, fromCache) == nil
			})
		}
	}
}

// The hibernated sessions are copies of one that had ten turns, which are still in its spec. Only that one has a snapshot.
func BenchmarkLocalHibernatedSessions(b *testing.B) {
	// The API server keeps about 60 KB for each session, and its garbage may double that. A new one inherits this limit.
	require.NoError(b, stopLocal())
	b.Setenv("GOMEMLIMIT", "11GiB")
	c, n := startAndDiscard(b), *hibernatedSessions
	_, restart := withBucket(c)
	c.Agent("a", scenario.NoWorkspace)
	original := expect(c, "the-original").create("a")
	original.completed(original.send(10, "Hello.", ""))
	original.Hibernate()
	sessions := liveSessions(c, max(n/200, 10))
	require.NoError(b, scenario.Update(c, original.Name, func(session *v1alpha1.AgentSession) {
		session.Labels = map[string]string{unwatched.Label: "true"}
	}))
	original.AwaitLedger()
	restart("-namespaces=default")
	copyInEtcd(original, n-1)

	what := fmt.Sprintf("%d hibernated and %d live: ", n, len(sessions))
	restartAmong(c, what, sessions, func() { restart() }, restartTargets{memoryMiB: 1024})
	var claims corev1.PersistentVolumeClaimList
	require.NoError(b, c.Client.List(b.Context(), &claims, client.InNamespace(c.Namespace)))
	others := len(claims.Items) - len(sessions)
	note(what+"claims besides those of the live", fmt.Sprint(others), "", "none\t"+met(others == 0))
	note(what+"the bytes of each in etcd", fmt.Sprint(storedBytes(c, "/apis/parley.dev/v1alpha1", "agentsessions", "copy-0")), "", "")

	var before, after samples
	for _, s := range sessions[:10] {
		before = append(before, s.turn(""))
	}
	c.EditAgent("a", func(a *v1alpha1.AgentSpec) { a.Instructions = "You are new." })
	for _, s := range sessions[:10] {
		after = append(after, s.turn(""))
	}
	report(what+"a turn just after an edit of their Agent", after, floor{name: "before it", of: before}, 0)
	peak := managerMiB(b, "VmHWM")
	note(what+"the manager's peak memory by then", fmt.Sprintf("%.0f MiB", peak), "", "1024 MiB\t"+met(peak <= 1024))
}
