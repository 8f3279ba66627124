package envtest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
	"parley.dev/parley/test/scenario"
	"parley.dev/parley/test/seaweed"
)

// longRun is the number of kills from which a run must kill in every state, send a turn in each, and try every fault.
const longRun = 100

func giveTheManagerABucket(t *testing.T) *seaweed.Server {
	store, err := seaweed.Start(t.Context(), seaweed.Options{})
	require.NoError(t, err)
	t.Cleanup(store.Stop)
	cluster.Manager.RestartIn(store.Env(), "-snapshot-url="+store.URL(""))
	t.Cleanup(func() { cluster.Manager.Restart() })
	return store
}

// sleeper is a session that hibernates whenever it has no turn.
type sleeper struct {
	*chaosSession
	folder string
	// fingerprint is of the awkward files that it began with.
	fingerprint string
	// followed has the log as a reader got it through all the faults. It is nil for a session that has no such reader.
	followed chan []*live.Event
}

var sleeperFiles = scenario.Fingerprint(`odd "$HOME/odd"`)

// newSleepers makes more sessions for a long run, whose kills wait for them to change state.
func newSleepers(c *scenario.Case, random *rand.Rand) (sleepers []*sleeper, sessions []*chaosSession) {
	c.Grant("parley-user", "ann")
	owners := []string{"", "", "", "ann"}
	if *kills >= longRun {
		owners = append(owners, "", "", "", "")
	}
	for i, owner := range owners {
		session := newChaosSession(c, fmt.Sprint("h", i), chaosRole{owner: owner, writes: true})
		sleepers, sessions = append(sleepers, &sleeper{chaosSession: session, folder: bucketFolder(session.Get())}), append(sessions, session)
	}
	runRound(sessions, random)
	// This snapshot has more than one chunk.
	sleepers[0].onVolume("mkdir odd; head -c 3000000 /dev/urandom > odd/large")
	for _, s := range sleepers {
		s.onVolume(scenario.AwkwardFiles)
		// A packer that is killed as it opens an unreadable file leaves that readable, as the docs say.
		s.onVolume(`rm -f odd/sealed "$HOME/odd/sealed"`)
		s.fingerprint = s.onVolume(sleeperFiles)
		s.Edit(scenario.HibernateSoon)
	}
	sleepers[1].follow()
	return sleepers, sessions
}

// strikeSleepers returns when the kills are done, and in a long run only once everything has been tried.
func strikeSleepers(c *scenario.Case, store *seaweed.Server, sleepers []*sleeper, random *rand.Rand) {
	h := &hunter{Case: c, store: store, tally: newTally(), entered: make(chan string, len(sleepers)), lastManagerKill: time.Now()}
	defer func() { c.T.Logf("seed %d: %v", *seed, h.tally) }()
	striking, stop := context.WithCancel(c.T.Context())
	var strikers sync.WaitGroup
	defer strikers.Wait()
	defer stop()
	strikers.Go(func() { h.hunt(striking) })
	strikers.Go(func() { h.spoilTheBucket(striking, sleepers) })
	tendUntil := func(what string, holds func() bool) {
		c.Until(what, func() bool {
			for round := time.After(250 * time.Millisecond); ; {
				select {
				case name := <-h.entered:
					sleepers[slices.IndexFunc(sleepers, func(s *sleeper) bool { return s.Name == name })].surprise(h.tally, random)
				case <-round:
					for _, s := range sleepers {
						s.tend(h.tally, random)
					}
					return holds()
				}
			}
		})
	}
	for done := 0; done < *kills/2; done = h.tally.killed() {
		tendUntil("the next kill", func() bool { return h.tally.killed() > done })
	}
	if *kills >= longRun {
		for untried := h.tally.untried(); len(untried) > 0; untried = h.tally.untried() {
			tendUntil(fmt.Sprintf("one of %q", untried), func() bool { return len(h.tally.untried()) < len(untried) })
		}
	}
}

// hibernateInChaos has sessions go to the bucket and back while they are struck, and audits them once it is calm.
func hibernateInChaos(c *scenario.Case, store *seaweed.Server, calm <-chan struct{}) {
	random := rand.New(rand.NewPCG(*seed, 1))
	sleepers, sessions := newSleepers(c, random)
	strikeSleepers(c, store, sleepers, random)
	<-calm

	finishAll(sessions)
	c.AwaitLiveAPI()
	for _, s := range sleepers {
		s.Until(s.Name+" to hibernate once more", func() bool {
			s.ForgetReaders()
			return s.Get().Status.HibernationState() == v1alpha1.HibernationHibernated
		})
		s.Edit(scenario.StayAwake, s.send(v1alpha1.Turn{Name: "last", Prompt: "No session is stuck."}))
	}
	turns, failed, unknown, files := 0, 0, 0, 0
	for _, s := range sleepers {
		s.Until("the last turn of "+s.Name, func() bool { s.look(); return len(s.finished) > s.sent })
		assert.Equal(c.T, v1alpha1.TurnCompleted, s.finished["last"].Phase, s.Name)
		delete(s.finished, "last")
		s.auditPosts()
		turns, failed, unknown, files = turns+s.sent, failed+s.auditTurns(), unknown+s.auditCalls(), files+s.auditFiles()
		s.auditLeftovers(store)
	}
	c.T.Logf("%d turns, of which %d failed after three crashes; %d tool calls were cut short; %d files have their checksums",
		turns, failed, unknown, files)
	assert.Less(c.T, failed, turns/2)
}

// tend wakes a session that has hibernated, and lets one sleep that has been read.
func (s *sleeper) tend(tally *tally, random *rand.Rand) {
	if len(s.finished) < s.sent {
		s.look()
		return
	}
	switch state := s.Get().Status.HibernationState(); {
	case state == v1alpha1.HibernationHibernated:
		s.sendTurn(tally, random)
	case state == "" && (s.followed != nil || s.poster != nil):
		s.ForgetReaders()
	}
}

// surprise now and then sends a turn to a session that has just entered a state.
func (s *sleeper) surprise(tally *tally, random *rand.Rand) {
	if s.sent-len(s.finished) < 2 && random.IntN(5) == 0 {
		s.sendTurn(tally, random)
	}
}

// sendTurn counts a turn for the state in which it was written. That is not known of a post.
func (s *sleeper) sendTurn(tally *tally, random *rand.Rand) {
	add, agent := s.nextTurn(random), s.Name+[]string{"", "", "", "-other"}[random.IntN(4)]
	if s.poster != nil {
		return
	}
	var state v1alpha1.HibernationState
	require.NoError(s.T, scenario.Update(s.Case, s.Name, func(session *v1alpha1.AgentSession) {
		s.tidy(&session.Spec)
		add(&session.Spec)
		session.Spec.AgentRef.Name, state = agent, session.Status.HibernationState()
	}))
	tally.add(state, countTurns)
}

// onVolume runs a script in the workspace of a session that is idle, with its first agent's home.
func (s *sleeper) onVolume(script string) string {
	s.T.Helper()
	volume, err := cluster.VolumeOf(s.T.Context(), s.Key(s.Get().Status.ClaimName))
	require.NoError(s.T, err)
	return s.OnHost(volume, fmt.Sprintf(`HOME="$PWD/home/%s"; cd workspace; %s`, s.Name, script))
}

// follow reads the log up to the end of the turn "last", and resumes whenever the client gives up.
func (s *sleeper) follow() {
	s.followed = make(chan []*live.Event, 1)
	ctx, handle := s.T.Context(), s.Handle()
	go func() {
		var events []*live.Event
		defer func() { s.followed <- events }()
		for after := int64(0); ctx.Err() == nil; time.Sleep(time.Second) {
			for event, err := range handle.Log(ctx, parley.LogOptions{Follow: true, After: after}) {
				if err != nil {
					break
				}
				events, after = append(events, event), event.Seq
				if event.Type == live.TurnFinished && event.Turn == "last" {
					return
				}
			}
		}
	}()
}

// auditFiles checks the files that the session began with, and those of every call that succeeded.
func (s *sleeper) auditFiles() (files int) {
	assert.Equal(s.T, s.fingerprint, s.onVolume(sleeperFiles), s.Name)
	checked := s.onVolume("cat ../home/*/sums | sha256sum --check")
	events := s.Events(parley.LogOptions{})
	for _, event := range events {
		if event.Type == live.ToolResult && !event.IsError {
			assert.Contains(s.T, "\n"+checked, "\n"+commandOf(string(event.Call.Input))+": OK\n", "%s lost a file", s.Name)
		}
	}
	if s.followed != nil {
		s.Until("the follower to reach the end", func() bool { return len(s.followed) > 0 })
		assert.Equal(s.T, <-s.followed, events, "%s lost or changed an event that had been read", s.Name)
	}
	return strings.Count(checked, "\n")
}

// auditLeftovers checks that all the attempts have left an awake session one claim and no snapshot.
func (s *sleeper) auditLeftovers(store *seaweed.Server) {
	s.AwaitHibernation("")
	s.Until(s.Name+" to have one claim", func() bool { return len(s.Claims()) == 1 })
	left, _, err := store.Objects(s.folder).ListPage(s.T.Context(), blob.FirstPageToken, 1000, nil)
	require.NoError(s.T, err)
	for _, object := range left {
		assert.Equal(s.T, "record.json", object.Key, s.Name)
	}
}
