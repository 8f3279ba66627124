package liveapi

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/manager/bucket"
	"parley.dev/parley/internal/protocol/history"
	"parley.dev/parley/internal/readerpool"
	"parley.dev/parley/internal/runner/journal"
)

func withTurns(t *testing.T, seed uint64, turns, large int) *fixture {
	t.Parallel()
	f := newFixture(newAuthor(t, seed, large))
	for range turns {
		f.turn()
	}
	f.wake()
	return f
}

func TestAHistoryGivesTheAnswersOfARunner(t *testing.T) {
	t.Parallel()
	// The longest has turns that a runner no longer keeps in memory, and the largest has events that fill a block.
	for seed, size := range []struct{ turns, large int }{{0, 10}, {8, 10}, {5, 400 << 10}, {60, 2 << 10}} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			f := withTurns(t, uint64(seed), size.turns, size.large)
			want := map[string]string{}
			for _, query := range f.queries() {
				want[query] = f.answer(query)
				require.Regexp(t, "^(200|404) ", want[query][:4], query)
			}
			f.hibernate()
			f.wakes.Store(0)
			for query := range want {
				if got := f.answer(query); got != want[query] {
					t.Fatalf("%s gives %d bytes:\n%.2000s\nand a runner %d:\n%.2000s", query, len(got), got, len(want[query]), want[query])
				}
			}
			assert.Zero(t, f.wakes.Load())
		})
	}
}

func TestAPageOfLongMessagesEndsWhereARunnersDoes(t *testing.T) {
	f := withTurns(t, 1, 0, 10)
	name := f.accept(false)
	long := &journal.Guidance{Text: strings.Repeat("x", 5<<20)}
	f.add(name, "", &journal.TurnStarted{Agent: "coder"}, long, &journal.Guidance{Text: "next"})
	want := f.answer("transcript")
	require.Contains(t, want[len(want)-20:], `"next":3`)
	f.hibernate()
	assert.Zero(t, strings.Compare(want, f.answer("transcript")), "the pages differ")
}

// Buckets hold histories like this one. Never write these files again: add a folder for a new format.
func TestAHistoryOfFormat1IsStillServed(t *testing.T) {
	f := withTurns(t, 0, 0, 0)
	data, err := os.ReadFile("testdata/v1/history")
	require.NoError(t, err)
	recorded, err := os.ReadFile("testdata/v1/answers.txt")
	require.NoError(t, err)
	answers := strings.Split(string(recorded), "\n>>> ")
	var of history.Journal
	_, err = fmt.Sscan(answers[0], &of.ID, &of.Seq)
	require.NoError(t, err)
	f.store(data, of, "")
	require.Greater(t, len(answers), 5)
	for _, answer := range answers[1:] {
		query, want, _ := strings.Cut(answer, "\n")
		assert.Equal(t, want, f.answer(query), query)
	}
}

func TestAFollowerGoesOnThroughHibernationWithNoGapOrRepeat(t *testing.T) {
	f := withTurns(t, 1, 2, 10)
	f.hibernate()
	response := f.request(http.MethodGet, "log?follow=true")
	defer response.Body.Close()
	var got strings.Builder
	lines := bufio.NewReader(response.Body)
	catchUp := func() {
		_, seq := f.state()
		for !strings.Contains(got.String(), fmt.Sprintf("id: %d\n", seq)) {
			line, err := lines.ReadString('\n')
			require.NoError(t, err)
			got.WriteString(line)
		}
	}
	catchUp()
	// The session wakes, runs a turn and hibernates again, all between two looks of the follower.
	f.turn()
	f.hibernate()
	catchUp()
	assert.Zero(t, f.wakes.Load())

	f.turn()
	_, seq := f.state()
	f.change(func(s *v1alpha1.AgentSession) {
		s.Status.Hibernation, s.Status.PodName, s.Status.JournalSequence, s.Status.Phase = nil, "pod", seq, v1alpha1.SessionClosed
	})
	_, err := io.Copy(&got, lines)
	require.NoError(t, err)
	assert.Equal(t, f.answer("log"), "200 text/event-stream\n"+string(withoutHeartbeats([]byte(got.String()))))
}

func TestAReadFollowsTheSessionToWhereItIsNow(t *testing.T) {
	for _, query := range []string{"transcript", "log"} {
		t.Run(query+" to the bucket", func(t *testing.T) {
			f := withTurns(t, 1, 1, 10)
			want := f.answer(query)
			f.change(func(s *v1alpha1.AgentSession) { s.Status.PodName = "" })
			f.lag()
			f.hibernate()
			assert.Equal(t, want, f.answer(query))
		})
		t.Run(query+" to the runner", func(t *testing.T) {
			f := withTurns(t, 1, 1, 10)
			want, m := f.answer(query), f.hibernate()
			assert.Equal(t, want, f.answer(query))
			f.lag()
			f.wake()
			require.NoError(t, bucket.New(f.objects).Delete(t.Context(), m.Folder(), m.ID))
			assert.Equal(t, want, f.answer(query))
		})
	}
}

func TestAReadOfATurnInTheSpecWaitsForTheSessionToWake(t *testing.T) {
	f := withTurns(t, 1, 1, 10)
	f.hibernate()
	f.turn()
	name := f.turns[len(f.turns)-1]
	f.change(func(s *v1alpha1.AgentSession) { s.Spec.Turns, s.Spec.Suspend = []v1alpha1.Turn{{Name: name}}, true })
	assert.Contains(t, f.answer("turns/"+name), "the session has no turn", "a suspended session will not wake")

	f.change(func(s *v1alpha1.AgentSession) { s.Spec.Suspend = false })
	f.lag()
	f.wake()
	assert.Contains(t, f.answer("turns/"+name), `"name":"`+name)
	assert.Contains(t, f.answer("log?follow=true&turn="+name), "event: turn_finished")
}

func TestASnapshotThatCannotBeReadIsAnErrorThatNamesTheCause(t *testing.T) {
	for cause, spoil := range map[string]func(*fixture, *bucket.Manifest){
		"the manager has no bucket": func(f *fixture, _ *bucket.Manifest) { f.server.histories = newHistories(nil) },
		"the bucket cannot be read": func(f *fixture, _ *bucket.Manifest) { require.NoError(f.t, f.objects.Close()) },
		"is not in the bucket": func(f *fixture, m *bucket.Manifest) {
			require.NoError(f.t, bucket.New(f.objects).Delete(f.t.Context(), m.Folder(), m.ID))
		},
		"its end is missing": func(f *fixture, m *bucket.Manifest) {
			f.store(f.rendered()[:m.History.Bytes-1], history.Journal{ID: m.JournalID, Seq: m.JournalSeq}, "")
		},
		"not of the journal that the manifest names": func(f *fixture, m *bucket.Manifest) {
			f.store(f.rendered(), history.Journal{ID: m.JournalID, Seq: m.JournalSeq + 1}, "")
		},
		"another owner": func(f *fixture, m *bucket.Manifest) {
			f.store(f.rendered(), history.Journal{ID: m.JournalID, Seq: m.JournalSeq}, "ada")
		},
		"another journal":  func(f *fixture, _ *bucket.Manifest) { f.session.Status.JournalID = "other" },
		"it ends at event": func(f *fixture, _ *bucket.Manifest) { f.session.Status.JournalSequence++ },
	} {
		t.Run(cause, func(t *testing.T) {
			f := withTurns(t, 1, 1, 10)
			spoil(f, f.hibernate())
			for _, query := range []string{"log?follow=true", "transcript", "summary", "turns/" + f.turns[0]} {
				assert.Regexp(t, "^503 application/json\n.*"+cause, f.answer(query), query)
			}
			assert.Zero(t, f.wakes.Load())
		})
	}
}

func TestAnSDKsErrorIsNotShown(t *testing.T) {
	err := bucketError(errors.New(`Get "https://bucket.example/x?sig=secret": EOF`))
	require.ErrorIs(t, err, errBucketAway)
	assert.NotContains(t, err.Error(), "secret")
}

func TestASessionThatAdoptsIsReadBeforeItIsAwakeAndTakesNoImport(t *testing.T) {
	f := withTurns(t, 1, 1, 10)
	want := f.answer("transcript")
	f.hibernate()
	f.change(func(s *v1alpha1.AgentSession) {
		s.UID, s.Spec.Storage.ExistingSnapshot, s.Status.JournalID, s.Status.JournalSequence = "new", "uid", "", 0
	})
	assert.Equal(t, want, f.answer("transcript"))
	response := f.request(http.MethodPost, "proxy/import")
	defer response.Body.Close()
	assert.Equal(t, http.StatusConflict, response.StatusCode)
}

func TestAnExportWakesTheSessionAndReportsItsRestore(t *testing.T) {
	f := withTurns(t, 1, 1, 10)
	f.hibernate()
	f.change(func(s *v1alpha1.AgentSession) {
		s.Status.Hibernation.State = v1alpha1.HibernationWaking
		s.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Message: "Restored 40%"}}
	})
	assert.ErrorContains(t, (&call{session: &f.session}).timeoutError(errNotReady), "Restored 40%")

	f.change(func(s *v1alpha1.AgentSession) {
		s.Status.Conditions = []metav1.Condition{
			{Type: v1alpha1.ConditionStalled, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonRestoreFailed, Message: "no room"},
		}
	})
	assert.Regexp(t, "^503 .*\n.*RestoreFailed.*no room", f.answer("proxy/export"))
	assert.Positive(t, f.wakes.Load())
	assert.Regexp(t, "^200 ", f.answer("summary"), "the history needs no volume")
}

func TestTheCacheOfHistoriesIsBoundedByBytes(t *testing.T) {
	h := newHistories(nil)
	for i := range 100 {
		manifest := &bucket.Manifest{Volume: bucket.Part{Chunks: make([]string, maxCachedBytes/chunkEntryBytes/4)}}
		h.keep(fmt.Sprint(i), &storedHistory{Reader: &history.Reader{}, manifest: manifest})
	}
	assert.Equal(t, 3, h.cache.Len())
	assert.LessOrEqual(t, h.cachedBytes, int64(maxCachedBytes))
}

// stalledReader takes nothing until its write deadline is set.
type stalledReader struct {
	http.ResponseWriter
	cut chan struct{}
}

func (r stalledReader) SetWriteDeadline(time.Time) error {
	r.cut <- struct{}{}
	return nil
}

func TestASlowReaderHoldsUpOnlyItsOwnSessionAndNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := readerpool.New(maxReadBytes)
		one := &storedHistory{own: readerpool.New(maxSnapshotReadBytes), shared: shared}
		other := &storedHistory{own: readerpool.New(maxSnapshotReadBytes), shared: shared}
		release, err := one.Reserve(t.Context(), maxSnapshotReadBytes)
		require.NoError(t, err)
		go func() {
			slow := stalledReader{cut: make(chan struct{})}
			defer release()
			defer one.yield(slow)()
			<-slow.cut
		}()
		<-time.After(time.Hour + time.Second)

		start := time.Now()
		_, err = other.Reserve(t.Context(), maxSnapshotReadBytes)
		require.NoError(t, err)
		assert.Zero(t, time.Since(start))
		_, err = one.Reserve(t.Context(), 1)
		require.NoError(t, err)
		assert.Equal(t, readerpool.Patience-time.Second, time.Since(start))
	})
}
