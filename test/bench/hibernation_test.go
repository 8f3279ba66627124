package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/resource"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
	"parley.dev/parley/test/seaweed"
)

var (
	wokenMB = flag.Int("woken-mb", 100, "the size of the files of a session that is woken from hibernation")
	movedMB = flag.Int64("moved-mb", 10000, "the size of the volume that the manager moves to the bucket and back")
)

// Half of the files are random, and each has 50 KB. The floor takes a plain tar of them from the same bucket, with no proxy between.
func BenchmarkPodsHibernatedWake(b *testing.B) {
	const wakes = 5
	c := start(b, demo)
	bucket := c.Bucket()
	c.Agent("a", func(a *v1alpha1.AgentSpec) {
		a.Workspace.Image, a.Workspace.Network.Mode = scenario.ToolsImage(), v1alpha1.NetworkPod
	})
	const sum = "cat files/*/* | cksum"
	archive, source := bucket.URL+"/files.tar", expect(c, "source").create("a")
	want := source.Shell(fmt.Sprintf(`set -e; mkdir -p files/noise files/text
		head -c %[1]d /dev/urandom | split -a 4 -b 50000 - files/noise/
		seq 1000000000 | head -c %[1]d | split -a 4 -b 50000 - files/text/
		tar -cf files.tar files; %[2]s -T files.tar %[3]s; %[4]s`, *wokenMB*1e6/2, bucket.Curl, archive, sum))
	require.Contains(b, want, fmt.Sprint(" ", *wokenMB*1e6))
	source.remove()

	var floors, woken samples
	for i := range wakes {
		s := expect(c, fmt.Sprint("s", i))
		syscall.Sync()
		spread(i, wakes)
		cold := timed(func() { s.create("a") })
		floors = append(floors, cold+timedInside(s.Session, ":", fmt.Sprintf("%s %s | tar -x", bucket.Curl, archive)))
		s.Hibernate()
		// A wake syncs its filesystem, which here also has what the floor and the bucket have just written.
		syscall.Sync()
		spread(i, wakes)
		woken = append(woken, s.turn(""))
		require.Equal(b, want, s.Shell(sum))
		s.remove()
	}
	report(fmt.Sprintf("Waking from hibernation with %d MB of files, to a turn completed", *wokenMB), woken,
		floor{"a cold start and curl | tar -x", floors, true}, 1.5)
}

// withBucket gives the local manager a new bucket, with no proxy before it. restart restarts the manager with further flags.
func withBucket(c *scenario.Case) (store *seaweed.Server, restart func(flags ...string)) {
	store, err := seaweed.Start(c.T.Context(), seaweed.Options{})
	require.NoError(c.T, err)
	c.T.Cleanup(func() {
		cluster.Manager.Restart()
		store.Stop()
	})
	direct := strings.Replace(store.URL(""), url.QueryEscape(store.Endpoint), url.QueryEscape(store.DirectEndpoint), 1)
	// A process has no container, so it is given the soft limit that the manager derives from its default 1 GiB.
	env := append(store.Env(), "GOMEMLIMIT=870MiB")
	restart = func(flags ...string) {
		cluster.Manager.RestartIn(env, append(flags, "-snapshot-url="+direct)...)
	}
	restart()
	c.AwaitLiveAPI()
	return store, restart
}

// prose returns text that compresses about as well as English does.
func prose(seed, size int) string {
	random, text := rand.New(rand.NewPCG(uint64(seed), 0)), &strings.Builder{}
	for words := rand.NewZipf(random, 1.1, 2, 5000); text.Len() < size; {
		fmt.Fprintf(text, "%x ", crc32.ChecksumIEEE(fmt.Append(nil, words.Uint64()))>>8)
	}
	return text.String()
}

// download gets a URL with nothing but the standard library, on a connection that is kept.
func download(t testing.TB, address string) []byte {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode)
	return body
}

// The floor is a GET of a presigned URL, straight from the bucket, of an object that has the same bytes as the answer.
func BenchmarkLocalHibernatedTranscript(b *testing.B) {
	c := start(b, local)
	store, _ := withBucket(c)
	c.Agent("a", scenario.NoWorkspace)
	objects := store.Objects("")
	for _, messages := range []int{4, 200} {
		s := expect(c, fmt.Sprint("s", messages)).create("a")
		for i := range messages/2 - 1 {
			c.Script("a", model.Reply{Text: prose(i, 2000)})
			s.completed(s.send(1, prose(-1-i, 200), ""))
		}
		transcript := func() string {
			code, body := s.Live("transcript")
			require.Equal(b, http.StatusOK, code, body)
			return body
		}
		awake, page := transcript(), live.Transcript{}
		require.NoError(b, json.Unmarshal([]byte(awake), &page))
		require.Len(b, page.Messages, messages)
		s.Hibernate()
		require.NoError(b, objects.WriteAll(b.Context(), "floor", []byte(awake), nil))
		plain, err := objects.SignedURL(b.Context(), "floor", nil)
		require.NoError(b, err)
		require.Equal(b, awake, string(download(b, plain)))

		var body string
		firstRead := timed(func() { body = transcript() })
		require.JSONEq(b, awake, body)
		var reads, gets samples
		for range 100 {
			reads = append(reads, timed(func() { transcript() }))
			gets = append(gets, timed(func() { download(b, plain) }))
		}
		require.Empty(b, s.Pods())
		what := fmt.Sprintf("A hibernated transcript of %d messages, %d KB", messages, len(awake)/1000)
		report(what, reads, floor{name: "GET", of: gets}, 5)
		note(what+": the first read", short(firstRead), "", "")
	}
}

func checksum(t testing.TB, source io.Reader) uint32 {
	sum := crc32.NewIEEE()
	_, err := io.Copy(sum, source)
	require.NoError(t, err)
	return sum.Sum32()
}

// The manager is new, so its peak is that of the move. The bytes are random, so all of them pass through it.
func BenchmarkLocalHibernationMemory(b *testing.B) {
	c := start(b, local)
	withBucket(c)
	size := *movedMB * 1e6
	room := resource.NewQuantity(2*size+1<<30, resource.BinarySI)
	c.Agent("a", func(a *v1alpha1.AgentSpec) { a.Limits.Session.Storage = room })
	s := expect(c, "s")
	c.Session("s", "a", scenario.Turn("first", "Hello."), func(spec *v1alpha1.AgentSessionSpec) { spec.Storage.Size = room })
	s.completed("first")
	open := func(flags int) *os.File {
		volume, err := cluster.VolumeOf(b.Context(), s.Key(s.Get().Status.ClaimName))
		require.NoError(b, err)
		file, err := os.OpenFile(filepath.Join(volume, "workspace", "noise"), flags, 0o600)
		require.NoError(b, err)
		return file
	}
	file := open(os.O_CREATE | os.O_WRONLY)
	written := checksum(b, io.TeeReader(io.LimitReader(rand.NewChaCha8([32]byte{}), size), file))
	require.NoError(b, file.Close())
	atRest := managerMiB(b, "VmRSS")

	saving := timed(func() {
		s.Edit(scenario.HibernateSoon)
		until(b, s.watch, func(session *v1alpha1.AgentSession) bool {
			return session.Status.HibernationState() == v1alpha1.HibernationHibernated
		})
	})
	require.Greater(b, s.Get().Status.Snapshot().Bytes, size)
	saved := managerMiB(b, "VmHWM")
	waking := s.turn(`,"idleTimeout":"1h"`)
	peak := managerMiB(b, "VmHWM")
	file = open(os.O_RDONLY)
	defer file.Close()
	require.Equal(b, written, checksum(b, file))

	what := fmt.Sprintf("Moving %g GB to the bucket and back: ", float64(size)/1e9)
	note(what+"the manager's peak memory above that at rest",
		fmt.Sprintf("%.0f MiB, %.0f MiB by the end of the save", peak-atRest, saved-atRest),
		fmt.Sprintf("at rest %.0f MiB", atRest), "64 MiB\t"+met(peak-atRest <= 64))
	note(what+"to hibernated, and to the next answer", short(saving)+", "+short(waking), "", "")
}
