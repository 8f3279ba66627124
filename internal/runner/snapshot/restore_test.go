package snapshot

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/latest"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/protocol/snapshot"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/sandbox/sandboxtest"
)

// packed returns a session whose snapshot is long enough to be stopped halfway, and that snapshot.
func packed(t *testing.T) (*pod, []byte) {
	from := newSession(t)
	from.Write("first", "text\n")
	from.Write("large", string(noise(1, 2<<20)))
	return from, from.pack()
}

// upload is a POST that the test sends piece by piece.
type upload struct {
	t    *testing.T
	conn *net.TCPConn
}

func (p *pod) begin(data []byte) upload {
	conn, err := new(net.Dialer).DialContext(p.t.Context(), "tcp", p.server.Listener.Addr().String())
	require.NoError(p.t, err)
	p.t.Cleanup(func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "POST /%s HTTP/1.1\r\nHost: pod\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n",
		snapshot.RestoreRoute, len(data), data)
	require.NoError(p.t, err)
	return upload{p.t, conn.(*net.TCPConn)}
}

// cut ends the body too early, and returns the answer.
func (u upload) cut() string {
	_ = u.conn.CloseWrite()
	answer, _ := io.ReadAll(u.conn) // a displaced request's connection may be reset
	return string(answer)
}

func (p *pod) awaitFirstFile() {
	require.Eventually(p.t, func() bool { return p.Read("first") != "" }, sandboxtest.Patience, sandboxtest.Tick)
}

func TestACutBodyIsNoDamageAndLeavesNoJournal(t *testing.T) {
	t.Parallel()
	from, data := packed(t)
	to := newPod(t)
	for _, sent := range [][]byte{data[:1], data[:len(data)/2], data[:len(data)-1], data, noise(1, 1000)} {
		assert.Regexp(t, `^HTTP/1.1 5`, to.begin(sent).cut(), "%d bytes", len(sent))
		require.Equal(t, snapshot.Restore{}, to.ask(http.MethodGet, nil))
	}
	to.restore(data)
	assert.Equal(t, from.listing(), to.listing())
}

func TestALaterRestoreDisplacesOneThatHangs(t *testing.T) {
	t.Parallel()
	from, data := packed(t)
	to := newPod(t)
	earlier := to.begin(data[:len(data)/2])
	to.awaitFirstFile()
	to.restore(data)
	assert.NotContains(t, earlier.cut(), "200 OK")
	assert.Equal(t, from.listing(), to.listing())
}

func TestTheNextRestoreMendsAKillOfTheSandbox(t *testing.T) {
	t.Parallel()
	from, data := packed(t)
	to := newPod(t)
	body, sender := io.Pipe()
	answered := make(chan reply)
	go func() { answered <- to.send(http.MethodPost, snapshot.RestoreRoute, body) }()
	_, err := sender.Write(data[:len(data)/2])
	require.NoError(t, err)
	to.awaitFirstFile()
	to.KillAll()
	go func() {
		_, err := sender.Write(data[len(data)/2:])
		sender.CloseWithError(err)
	}()
	assert.Equal(t, http.StatusServiceUnavailable, (<-answered).code)
	assert.False(t, to.hasJournal())
	to.Launch()
	to.restore(data)
	assert.Equal(t, from.listing(), to.listing())
}

func TestAVolumeThatHasAJournalIsNeverWrittenOver(t *testing.T) {
	t.Parallel()
	_, data := packed(t)
	to := newSession(t)
	to.Write("newer", "work")
	before := to.listing()
	assert.True(t, to.ask(http.MethodGet, nil).Done)
	to.restore(data)
	assert.Equal(t, before, to.listing())
}

func TestTheLinkEndsARestoreAndForbidsAnother(t *testing.T) {
	t.Parallel()
	_, data := packed(t)
	to, desired := newPod(t), new(latest.Value[*link.Desired])
	to.begin(data[:len(data)/2])
	to.awaitFirstFile()
	desired.Set(&link.Desired{})
	require.True(t, to.restorer.AwaitLink(t.Context(), desired))
	refused := to.send(http.MethodPost, snapshot.RestoreRoute, bytes.NewReader(data))
	assert.Equal(t, errInUse.Error(), string(refused.body))
	assert.False(t, to.hasJournal())
}

// rewrite changes the headers of a snapshot. An entry whose name is emptied is dropped.
func rewrite(t *testing.T, data []byte, change func(*tar.Header)) []byte {
	plain, err := decompress(bytes.NewReader(data))
	require.NoError(t, err)
	defer plain.Close()
	var changed bytes.Buffer
	compressed, err := compress(&changed)
	require.NoError(t, err)
	in, out := tar.NewReader(plain), tar.NewWriter(compressed)
	for header, err := in.Next(); err == nil; header, err = in.Next() {
		header.Format = tar.FormatPAX
		if change(header); header.Name != "" {
			require.NoError(t, out.WriteHeader(header))
			_, err = io.Copy(out, in)
			require.NoError(t, err)
		}
	}
	require.NoError(t, out.Close())
	require.NoError(t, compressed.Close())
	return changed.Bytes()
}

func renaming(from, to string) func(*tar.Header) {
	return func(header *tar.Header) {
		if header.Name == from {
			header.Name = to
		}
	}
}

func TestASnapshotThatIsWholeButWrongIsDamaged(t *testing.T) {
	t.Parallel()
	from, to := newSession(t), newPod(t)
	from.Write("file", string(noise(1, 5000)))
	require.NoError(t, os.Link(filepath.Join(from.Workspace, "file"), filepath.Join(from.Workspace, "hard")))
	require.NoError(t, os.Symlink("../state", filepath.Join(from.Workspace, "door")))
	data := from.pack()
	flipped := slices.Clone(data)
	flipped[len(data)-2000] ^= 1
	linkingTo := func(target string) func(*tar.Header) {
		return func(header *tar.Header) {
			if header.Typeflag == tar.TypeLink {
				header.Linkname = target
			}
		}
	}
	for name, wrong := range map[string][]byte{
		"empty": nil, "noise": noise(1, 1000), "short": data[:len(data)-1], "flipped": flipped, "twice": slices.Concat(data, data),
		"no format":           rewrite(t, data, renaming("parley-snapshot-1", "")),
		"no journal":          rewrite(t, data, renaming("state/journal.db", "state/other")),
		"no end":              rewrite(t, data, renaming("end", "")),
		"an entry less":       rewrite(t, data, renaming("workspace/door", "")),
		"in the runner's":     rewrite(t, data, renaming("workspace/file", "state/planted")),
		"upwards":             rewrite(t, data, renaming("workspace/file", "workspace/../state/planted")),
		"through a link":      rewrite(t, data, renaming("workspace/file", "workspace/door/planted")),
		"linked to the state": rewrite(t, data, linkingTo("state/"+stagedJournal)),
		"linked through":      rewrite(t, data, linkingTo("workspace/door/"+stagedJournal)),
	} {
		t.Log(name)
		requireRefusal(t, to.ask(http.MethodPost, wrong).Refusal, snapshot.Damaged, "")
		require.False(t, to.hasJournal())
		require.NoFileExists(t, filepath.Join(to.state, "planted"))
	}
	to.restore(rewrite(t, data, func(*tar.Header) {}))
	assert.Equal(t, from.listing(), to.listing())
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestARefusalReachesAManagerThatIsStillSending(t *testing.T) {
	t.Parallel()
	newer := rewrite(t, newSession(t).pack(), renaming("parley-snapshot-1", "parley-snapshot-2"))
	answer := newPod(t).send(http.MethodPost, snapshot.RestoreRoute, io.MultiReader(bytes.NewReader(newer), endless{}))
	require.NoError(t, answer.err)
	assert.JSONEq(t, `{"refusal":{"cause":"TooNew","detail":"its files have format 2, and this runner reads up to 1"}}`, string(answer.body))
}

func TestTheTurnAfterARestoreListsOnlyItsOwnChanges(t *testing.T) {
	t.Parallel()
	from, to := newSession(t), newPod(t)
	from.Write("kept.txt", "same\n")
	from.Write("edited.txt", "old\n")
	require.NoError(t, from.BeginTurn(t.Context(), "one", ""))
	to.restore(from.pack())
	require.NoError(t, to.BeginTurn(t.Context(), "two", ""))
	to.Write("edited.txt", "new\n")
	changes, truncated, err := to.Changes(t.Context(), "two")
	require.NoError(t, err)
	assert.False(t, truncated)
	require.Len(t, changes, 1)
	assert.Contains(t, changes[0].Diff, "-old\n+new\n")
}

// The two files are never edited.
var format1, format1Listing = testdata("format1.tar.zst"), testdata("format1.txt")

// testdata runs before root is given up, which may be needed to reach the source.
func testdata(name string) []byte {
	data, _ := os.ReadFile(filepath.Join("testdata", name)) // the test fails without it
	return data
}

func TestASnapshotOfFormat1IsRestored(t *testing.T) {
	t.Parallel()
	to := newPod(t)
	to.restore(format1)
	assert.Equal(t, strings.Split(strings.TrimSpace(string(format1Listing)), "\n"), to.listing())
	to.withJournal(func(j *journal.Journal) {
		j.View(func(state *journal.State) { assert.True(t, state.Turn("one").Finished()) })
	})
}
