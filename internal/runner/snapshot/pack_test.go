package snapshot

import (
	"bytes"
	"encoding/hex"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/protocol/snapshot"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/liveapi"
	"parley.dev/parley/test/smallvolume"
)

func TestRandomVolumesComeBackExactlyAndPackingChangesNothing(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		from, to := newSession(t), newPod(t)
		grow(t, seed, from.Workspace, from.Homes)
		grow(t, seed+100, from.Attachments)
		dig(t, from.Workspace, strings.Repeat("d", 200), 40)
		require.NoError(t, unix.Chmod(from.Homes, []uint32{0o2770, 0o500}[seed%2]))
		if seed%2 == 0 {
			// The new volume has what an earlier attempt left, and passes on its group and an ACL.
			grow(t, seed+200, to.Workspace, to.Homes, to.Attachments, to.state)
			require.NoError(t, unix.Chmod(to.Workspace, 0o2777))
			require.NoError(t, unix.Setxattr(to.Workspace, "system.posix_acl_default", acl(9), 0))
		}
		before := from.listing()
		data := from.pack()
		require.Equal(t, before, from.listing(), "seed %d", seed)
		to.restore(data)
		if seed%2 == 0 {
			require.NoError(t, unix.Removexattr(to.Workspace, "system.posix_acl_default"))
		}
		require.Equal(t, before, to.listing(), "seed %d", seed)
	}
}

func TestAHardLinkIsStoredOnceAndScratchFilesNotAtAll(t *testing.T) {
	t.Parallel()
	from, to := newSession(t), newPod(t)
	from.Write("a", string(noise(1, 1<<20)))
	require.NoError(t, os.Link(filepath.Join(from.Workspace, "a"), filepath.Join(from.Workspace, "b")))
	from.Write(".parley-import-0000000000000001-1/staged", "x")
	from.Write(".parley-import-of-the-user", "kept")
	require.NoError(t, os.Mkdir(filepath.Join(from.state, journal.ImportFolder), 0o700))
	data := from.pack()
	assert.Less(t, len(data), 1<<20+64<<10)
	to.restore(data)
	assert.Equal(t, "kept", to.Read(".parley-import-of-the-user"))
	assert.NoDirExists(t, filepath.Join(to.Workspace, ".parley-import-0000000000000001-1"))
	assert.NoDirExists(t, filepath.Join(to.state, journal.ImportFolder))
	reserve, err := os.Stat(filepath.Join(to.state, "reserve"))
	require.NoError(t, err)
	assert.EqualValues(t, reserveBytes, reserve.Size(), "the reserve is made anew")
}

func TestAPackerRefusesTheWrongJournalAndMakesNone(t *testing.T) {
	t.Parallel()
	p := newPod(t)
	refuses := func(request snapshot.Request, detail string) {
		for _, route := range []string{snapshot.VolumeRoute, snapshot.HistoryRoute} {
			_, result := p.part(route, request)
			requireRefusal(t, result.Refusal, snapshot.WrongJournal, detail)
		}
	}
	refuses(snapshot.Request{JournalID: "other"}, "has no journal")
	assert.False(t, p.hasJournal())
	p.record(journal.For("one", &journal.TurnAccepted{})...)
	refuses(snapshot.Request{JournalID: "other", Closed: true}, "not the session's other")
	refuses(snapshot.Request{JournalID: p.request.JournalID, JournalSeq: 2}, "has 1 events")
	require.NoError(t, os.WriteFile(filepath.Join(p.state, journal.FileName), noise(1, 8192), 0o600))
	refuses(p.request, "corrupt")
	assert.Equal(t, http.StatusBadRequest, p.send(http.MethodPost, snapshot.VolumeRoute, strings.NewReader("{")).code)
}

func TestAPackerRefusesAnOutboxButNotWhatIsOwedToAWebhook(t *testing.T) {
	t.Parallel()
	p := newSession(t)
	p.record(journal.For("", &journal.MemoryWritten{Webhook: true})...)
	_, result := p.part(snapshot.VolumeRoute, p.request)
	requireRefusal(t, result.Refusal, snapshot.UndeliveredWrites, "1 of the session's writes")
	p.record(journal.For("", &journal.MemoryStored{Through: p.request.JournalSeq})...)
	p.pack()
}

func TestUnfinishedTurnsAreRefusedUnlessTheSessionIsClosed(t *testing.T) {
	t.Parallel()
	p := newSession(t)
	p.record(journal.For("", &journal.Bound{Identity: link.Identity{Agent: "coder", Workspace: true}})...)
	p.record(journal.For("two", &journal.TurnAccepted{}, &journal.TurnStarted{}, &journal.ToolStarted{CallID: "call"})...)
	p.record(journal.For("three", &journal.TurnAccepted{})...)
	require.NoError(t, p.BeginTurn(t.Context(), "two", ""))
	p.Write("made.txt", "text\n")
	_, result := p.part(snapshot.VolumeRoute, p.request)
	requireRefusal(t, result.Refusal, snapshot.UnfinishedTurn, `"two"`)

	closed := p.request
	closed.Closed = true
	data, first := p.part(snapshot.VolumeRoute, closed)
	history, second := p.part(snapshot.HistoryRoute, closed)
	require.Nil(t, first.Refusal)
	assert.Equal(t, first, second)
	to := newPod(t)
	to.restore(data)
	to.withJournal(func(j *journal.Journal) {
		j.View(func(state *journal.State) {
			assert.Equal(t, first.JournalSeq, state.Seq)
			assert.Equal(t, conversation.Cancelled, state.Turn("two").Reason)
			assert.Equal(t, conversation.Cancelled, state.Turn("three").Reason)
			assert.Len(t, state.Turn("two").Changed.Files, 1)
		})
		var want bytes.Buffer
		require.NoError(t, liveapi.WriteHistory(t.Context(), &want, j))
		assert.Equal(t, want.Bytes(), history)
	})
}

func TestAFileThatCannotBeCopiedIsNamedWhicheverContainerHasIt(t *testing.T) {
	t.Parallel()
	for _, tree := range []string{"attachments", "home"} {
		p := newSession(t)
		dig(t, p.folders()[tree], strings.Repeat("d", 255), 257)
		_, result := p.part(snapshot.VolumeRoute, p.request)
		requireRefusal(t, result.Refusal, snapshot.FileNotCopyable, "its path has more than 64 KiB")
		assert.True(t, strings.HasPrefix(result.Refusal.Detail, `"`+tree+"/ddd"), result.Refusal.Detail)
	}
}

func TestAFullVolumeIsPackedButNotRestored(t *testing.T) {
	giveUpRoot()
	smallvolume.Run(t, 24<<20, func(dir string) {
		t.Setenv("TMPDIR", dir)
		live, from, to := newSession(t), newPod(t), newPod(t)
		// A copy of an open journal is what a killed runner leaves.
		live.withJournal(func(j *journal.Journal) {
			require.NoError(t, j.Append(journal.For("", &journal.Alert{Message: hex.EncodeToString(noise(2, 100_000))})...))
			require.NoError(t, os.CopyFS(from.state, os.DirFS(live.state)))
		})
		from.request = live.request
		require.NoError(t, os.Remove(filepath.Join(from.state, "reserve")))
		from.Write("data", string(noise(1, 8<<20)))
		smallvolume.Fill(t, dir)
		_, result := from.part(snapshot.HistoryRoute, from.request)
		require.Nil(t, result.Refusal)
		data := from.pack()

		requireRefusal(t, to.ask(http.MethodPost, data).Refusal, snapshot.VolumeFull, "state/journal.db")
		big, err := os.Stat(filepath.Join(dir, "big"))
		require.NoError(t, err)
		require.NoError(t, os.Truncate(filepath.Join(dir, "big"), big.Size()-2<<20))
		requireRefusal(t, to.ask(http.MethodPost, data).Refusal, snapshot.VolumeFull, "workspace/data")
		assert.False(t, to.hasJournal())
		require.NoError(t, os.Truncate(filepath.Join(dir, "big"), big.Size()-9<<20))
		to.restore(data)
		assert.FileExists(t, filepath.Join(to.state, journal.FileName+"-wal"))
		assert.Equal(t, from.listing(), to.listing())
		to.withJournal(func(*journal.Journal) {})
		assert.Equal(t, from.request, to.request)
	})
}
