package snapshot

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"parley.dev/parley/internal/protocol/filetree"
	"parley.dev/parley/internal/protocol/snapshot"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/sandbox/sandboxtest"
)

const (
	nobody       = 65534
	reserveBytes = 256 << 10
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// giveUpRoot makes modes bind the whole process and its sandboxes, as they do in a pod. It fails in a user namespace.
var giveUpRoot = sync.OnceFunc(func() {
	if syscall.Setgid(nobody) == nil && syscall.Setuid(nobody) == nil {
		// With these two, smallvolume can still start this program in a namespace.
		_, os.Args[0] = unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0), "/proc/self/exe"
	}
})

// pod is a volume with a real sandbox, a packer and a restorer.
type pod struct {
	*sandboxtest.Box
	t        *testing.T
	state    string
	restorer *Restorer
	server   *httptest.Server
	// request names the journal, once there is one.
	request snapshot.Request
}

func newPod(t *testing.T) *pod {
	giveUpRoot()
	box, files := sandboxtest.StartWithFiles(t)
	p := &pod{Box: box, t: t, state: filepath.Join(filepath.Dir(box.Workspace), "state")}
	for _, dir := range p.folders() {
		require.NoError(t, os.MkdirAll(dir, 0o755))
		t.Cleanup(func() { require.NoError(t, filetree.Clear(filetree.Tree{Dir: dir})) })
	}
	volume := Volume{StateDir: p.state, AttachmentsDir: box.Attachments, ReserveBytes: reserveBytes, Sandbox: box.Client, Files: files}
	p.restorer = &Restorer{Volume: volume}
	p.server = httptest.NewServer(p.restorer.Handler((&Packer{Volume: volume}).Handler()))
	t.Cleanup(p.server.Close)
	return p
}

// newSession returns a pod whose journal has one finished turn.
func newSession(t *testing.T) *pod {
	p := newPod(t)
	p.record(journal.For("one", &journal.TurnAccepted{Prompt: "Hello."}, &journal.TurnStarted{}, &journal.TurnFinished{Reason: "Done"})...)
	return p
}

func (p *pod) folders() map[string]string {
	return map[string]string{"state": p.state, "attachments": p.Attachments, "workspace": p.Workspace, "home": p.Homes}
}

func (p *pod) withJournal(use func(*journal.Journal)) {
	j, err := journal.Open(p.state, reserveBytes)
	require.NoError(p.t, err)
	use(j)
	j.View(func(state *journal.State) { p.request = snapshot.Request{JournalID: state.ID, JournalSeq: state.Seq} })
	require.NoError(p.t, j.Close())
}

func (p *pod) record(events ...journal.Event) {
	p.withJournal(func(j *journal.Journal) {
		require.NoError(p.t, j.Append(events...))
		j.FullVolume()
	})
}

func (p *pod) hasJournal() bool {
	_, err := os.Lstat(filepath.Join(p.state, journal.FileName))
	return err == nil
}

// reply is a whole answer, or the failure to get one.
type reply struct {
	code    int
	body    []byte
	trailer http.Header
	err     error
}

func (p *pod) send(method, route string, body io.Reader) reply {
	request, err := http.NewRequestWithContext(p.t.Context(), method, p.server.URL+"/"+route, body)
	if err != nil {
		return reply{err: err}
	}
	response, err := p.server.Client().Do(request)
	if err != nil {
		return reply{err: err}
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, data, response.Trailer, err}
}

// sendWhenReady repeats a request that the sandbox had no connection ready for, as the manager does.
func (p *pod) sendWhenReady(method, route string, body []byte) (r reply) {
	for range 60 {
		if r = p.send(method, route, bytes.NewReader(body)); r.code != http.StatusServiceUnavailable {
			break
		}
	}
	require.NoError(p.t, r.err)
	require.Equal(p.t, http.StatusOK, r.code, "%s", r.body)
	return r
}

func (p *pod) part(route string, request snapshot.Request) (data []byte, result snapshot.Result) {
	encoded, err := json.Marshal(request)
	require.NoError(p.t, err)
	r := p.sendWhenReady(http.MethodPost, route, encoded)
	trailer, err := base64.StdEncoding.DecodeString(r.trailer.Get(snapshot.ResultTrailer))
	require.NoError(p.t, err)
	require.NoError(p.t, json.Unmarshal(trailer, &result))
	return r.body, result
}

func (p *pod) pack() []byte {
	data, result := p.part(snapshot.VolumeRoute, p.request)
	require.Nil(p.t, result.Refusal)
	require.Equal(p.t, snapshot.Result{JournalID: p.request.JournalID, JournalSeq: p.request.JournalSeq}, result)
	return data
}

func (p *pod) ask(method string, data []byte) (state snapshot.Restore) {
	require.NoError(p.t, json.Unmarshal(p.sendWhenReady(method, snapshot.RestoreRoute, data).body, &state))
	return state
}

func (p *pod) restore(data []byte) {
	state := p.ask(http.MethodPost, data)
	require.Nil(p.t, state.Refusal)
	require.True(p.t, state.Done)
}

func requireRefusal(t *testing.T, refusal *snapshot.Refusal, cause snapshot.Cause, detail string) {
	t.Helper()
	require.NotNil(t, refusal)
	require.Equal(t, cause, refusal.Cause, refusal.Detail)
	require.Contains(t, refusal.Detail, detail)
}
