package journal

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/conversation"
)

const rivalVariable = "PARLEY_TEST_RIVAL"

// TestMain lets a test open a journal from another process, which is what a file's lock is for.
func TestMain(m *testing.M) {
	if dir := os.Getenv(rivalVariable); dir != "" {
		_, err := Open(dir, 0)
		fmt.Print(err)
		return
	}
	os.Exit(m.Run())
}

func openInAnotherProcess(t *testing.T, dir string) string {
	self, err := os.Executable()
	require.NoError(t, err)
	rival := exec.Command(self)
	rival.Env = []string{rivalVariable + "=" + dir}
	out, err := rival.Output()
	require.NoError(t, err)
	return string(out)
}

func TestJournalHasOneWriter(t *testing.T) {
	dir := t.TempDir()
	for _, turn := range []string{"in a new journal", "in one that another process left open"} {
		j := open(t, dir)
		_, err := Open(dir, 0)
		assert.ErrorIs(t, err, ErrLocked)
		assert.Equal(t, ErrLocked.Error(), openInAnotherProcess(t, dir), "before the first write")
		begin(t, j, turn)
		_, err = Open(dir, 0)
		assert.ErrorIs(t, err, ErrLocked)
		assert.Equal(t, ErrLocked.Error(), openInAnotherProcess(t, dir))

		require.NoError(t, j.Close())
		assert.Equal(t, "<nil>", openInAnotherProcess(t, dir))
	}
}

// assertRefused ignores only SQLite's index of its log, which holds no data.
func assertRefused(t *testing.T, dir string, want error) {
	t.Helper()
	before := files(t, dir)
	for range 2 {
		_, err := Open(dir, 1<<20)
		assert.ErrorIs(t, err, want)
	}
	after := files(t, dir)
	delete(before, FileName+"-shm")
	delete(after, FileName+"-shm")
	assert.Equal(t, slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(after)))
	for name, content := range before {
		assert.Zero(t, strings.Compare(content, after[name]), "%s has changed", name)
	}
}

func TestAlteredJournalIsRefusedAndLeftAsItWas(t *testing.T) {
	future := row{seq: 5, turn: "one", kind: "hologram", body: []byte("{}")}
	orphan := row{seq: 5, turn: "nobody", kind: "turn_started", body: []byte("{}")}
	insert := func(r row) string {
		return fmt.Sprintf(`INSERT INTO events VALUES (%d, 0, '%s', '%s', '%s', %d, NULL)`, r.seq, r.turn, r.kind, r.body, r.sum())
	}
	for statement, want := range map[string]error{
		`PRAGMA user_version = 4`:  ErrTooNew,
		insert(future):             ErrTooNew,
		insert(orphan):             ErrCorrupt,
		`PRAGMA user_version = -1`: ErrCorrupt,
		`PRAGMA user_version = 0`:  ErrCorrupt,
		`UPDATE events SET body = replace(body, 'prompt of', 'prompt to')`: ErrCorrupt,
		`DELETE FROM events WHERE seq = 2`:                                 ErrCorrupt,
		`DELETE FROM journal`:                                              ErrCorrupt,
		`DROP TABLE events`:                                                ErrCorrupt,
		`PRAGMA journal_mode = DELETE; UPDATE events SET time = 1`:         ErrCorrupt,
		`DROP TABLE events; DROP TABLE journal; CREATE TABLE recipes (name); PRAGMA user_version = 0`: ErrCorrupt,
	} {
		t.Run(statement, func(t *testing.T) {
			dir := t.TempDir()
			j := open(t, dir)
			begin(t, j, "one")
			require.NoError(t, j.Append(For("one", &TurnFinished{Reason: conversation.Done})...))
			_, err := j.store.db.Exec(statement)
			require.NoError(t, err)
			crashed := afterCrash(t, dir)
			require.NoError(t, j.Close())

			t.Run("closed", func(t *testing.T) { assertRefused(t, dir, want) })
			t.Run("crashed", func(t *testing.T) { assertRefused(t, crashed, want) })
		})
	}
}

func TestDamagedFileIsRefusedAndLeftAsItWas(t *testing.T) {
	const page = 4096
	for name, damage := range map[string]func([]byte) []byte{
		"not a database": func([]byte) []byte { return bytes.Repeat([]byte("garbage "), 1000) },
		"cut short":      func(data []byte) []byte { return data[:len(data)-page] },
		"a blank page":   func(data []byte) []byte { clear(data[2*page : 3*page]); return data },
		"one letter":     func(data []byte) []byte { return bytes.Replace(data, []byte("prompt of"), []byte("prompt if"), 1) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			j := open(t, dir)
			begin(t, j, "one")
			require.NoError(t, j.Close())
			require.NoError(t, os.WriteFile(filepath.Join(dir, FileName), damage([]byte(files(t, dir)[FileName])), 0o600))
			assertRefused(t, dir, ErrCorrupt)
		})
	}
}

func TestLogThatHasLostItsDatabaseIsKept(t *testing.T) {
	dir := t.TempDir()
	begin(t, open(t, dir), "one")
	emptied, removed := afterCrash(t, dir), afterCrash(t, dir)
	require.NoError(t, errors.Join(os.Truncate(filepath.Join(emptied, FileName), 0), os.Remove(filepath.Join(removed, FileName))))

	assertRefused(t, emptied, ErrCorrupt)
	assertRefused(t, removed, ErrCorrupt)
}

func TestCommitThatACrashToreIsDroppedWhole(t *testing.T) {
	dir := t.TempDir()
	j := open(t, dir)
	begin(t, j, "one")
	before := picture(t, j)
	begin(t, j, "two")
	crashed := afterCrash(t, dir)
	require.NoError(t, os.Truncate(filepath.Join(crashed, FileName+"-wal"), int64(len(files(t, crashed)[FileName+"-wal"])-100)))

	assert.Equal(t, before, picture(t, open(t, crashed)))
}

// fill makes the database act as on a full volume, until the returned function is called.
func fill(t *testing.T, j *Journal) (free func()) {
	limit := func(pages int) {
		_, err := j.store.db.Exec(fmt.Sprint("PRAGMA max_page_count = ", pages))
		require.NoError(t, err)
	}
	limit(1)
	return func() { limit(1 << 20) }
}

// noise is text that does not compress well.
func noise(bytes int) string {
	random := make([]byte, bytes*3/4)
	_, _ = rand.NewChaCha8([32]byte{byte(bytes)}).Read(random)
	return base64.StdEncoding.EncodeToString(random)
}

var bulk = noise(64 << 10)

func reserved(t *testing.T) *Journal {
	j, err := Open(t.TempDir(), 4*reserveStep)
	require.NoError(t, err)
	t.Cleanup(func() { _ = j.Close() })
	require.Nil(t, j.FullVolume())
	begin(t, j, "one")
	return j
}

func TestReserveHoldsRealSpace(t *testing.T) {
	var stat syscall.Stat_t
	require.NoError(t, syscall.Stat(reserved(t).reserve.path, &stat))
	assert.GreaterOrEqual(t, stat.Blocks*512, int64(4*reserveStep))
}

func TestReserveIsSpentOnlyAsFarAsAWriteNeeds(t *testing.T) {
	j := reserved(t)
	free := fill(t, j)
	batch := []Event{{Seq: 3, Turn: "one", Body: &Warning{Message: bulk}}}

	require.NoError(t, j.reserve.spendOn(0, func() error {
		if j.reserve.held() <= 3*reserveStep {
			free()
		}
		return j.store.insert(batch)
	}))

	assert.EqualValues(t, 3*reserveStep, j.reserve.held())
	assert.Nil(t, j.FullVolume())
	assert.EqualValues(t, 4*reserveStep, j.reserve.held())
}

func TestWriteThatNothingMakesRoomForChangesNothingAndCanBeRepeated(t *testing.T) {
	j := reserved(t)
	before, free := picture(t, j), fill(t, j)
	events := For("one", &Warning{Message: bulk}, &TurnFinished{Reason: conversation.Done})

	assert.ErrorContains(t, j.Append(events...), "full")
	assert.EqualValues(t, 4*reserveStep, j.reserve.held(), "or the workspace could take it")
	assert.Equal(t, before, picture(t, j))

	free()
	require.NoError(t, j.Append(events...))
	assert.Equal(t, []string{"turn_accepted", "turn_started", "warning", "summarized", "turn_finished"}, kinds(t, j))
}

func TestDeltasAreNotWorthTheReserve(t *testing.T) {
	j := reserved(t)
	fill(t, j)
	j.Stream("one", "", &TextDelta{Text: bulk})
	require.NoError(t, j.Close())
	assert.EqualValues(t, 4*reserveStep, j.reserve.held())
}

func TestVolumeWithNoRoomForTheReserveIsFull(t *testing.T) {
	j, err := Open(t.TempDir(), 1<<60)
	require.NoError(t, err)
	defer j.Close()
	assert.NotNil(t, j.FullVolume())
	assert.Zero(t, j.reserve.held())
}

func TestATurnsOwnStepsLeaveMostOfTheReserveAndItsEndIsAbridged(t *testing.T) {
	const size = 2 << 20
	j, err := Open(t.TempDir(), size)
	require.NoError(t, err)
	defer j.Close()
	require.Nil(t, j.FullVolume())
	begin(t, j, "one")
	fill(t, j)
	j.Stream("one", "", &TextDelta{Text: strings.Repeat("a", abridgedBytes) + bulk})

	assert.ErrorIs(t, j.Append(For("one", &Warning{Message: bulk})...), ErrVolumeFull)
	assert.EqualValues(t, size/8*7, j.reserve.floor)
	assert.EqualValues(t, size, j.reserve.held(), "a write that is refused costs nothing")

	require.NoError(t, j.Update(func(state *State) []Event {
		return state.Turn("one").Ending(conversation.Stop(conversation.RuntimeError, "Full."))
	}))
	assert.Len(t, j.state.Turn("one").Output, abridgedBytes)

	require.NoError(t, j.Append(For("long", &TurnAccepted{Prompt: bulk})...))
	assert.Equal(t, conversation.Rejected, j.state.Turn("long").Reason)
	assert.Equal(t, conversation.PromptDigest(bulk, nil), j.state.Turn("long").PromptDigest, "or its name would pass for reused")
	begin(t, j, "short")
}
