package hibernation

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

// readsOf returns the status and the body that a user gets from each route that needs no pod. The session has the turns one and two.
func readsOf(s *scenario.Session, user string) map[string]string {
	answers := map[string]string{}
	for _, route := range []string{
		"log", "log?after=7", "log?after=9999", "log?turn=one", "log?turn=two&follow=true", "log?turn=absent", "log?after=x",
		"transcript", "transcript?limit=2", "transcript?after=3&limit=1", "transcript?delegate=absent", "transcript?limit=0",
		"turns/one", "turns/two", "turns/absent", "summary", "approvals", "stall",
	} {
		code, body := s.Fetch(s.Request(http.MethodGet, s.LivePath(route), nil), user)
		answers[route] = fmt.Sprint(code, " ", body)
	}
	return answers
}

func converse(c *scenario.Case, handle *parley.Session) {
	c.Script("a", model.Bash("echo kept > note; echo '<é> &'"), model.Reply{Text: "Done.", Reasoning: "Hm."})
	for _, name := range []string{"one", "two"} {
		turn, err := handle.Send(c.Context(), v1alpha1.Turn{Name: name, Prompt: "Turn " + name + "."})
		require.NoError(c.T, err)
		_, err = turn.Wait(c.Context())
		require.NoError(c.T, err)
	}
}

func TestReadsWithNoPodGiveWhatThePodGave(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	s := c.Session("s", "a")
	converse(c, s.Handle())
	fromPod := readsOf(s, "")
	require.Regexp(t, "^200 .*Turn one", fromPod["transcript"])
	s.Hibernate()

	version := s.Get().ResourceVersion
	assert.Equal(t, fromPod, readsOf(s, ""))
	assert.Equal(t, version, s.Get().ResourceVersion)
	assert.Empty(t, s.Pods())
}

func TestReadsWithNoPodTakeTheSameRights(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	for user, role := range map[string]string{"alice": "user", "bob": "user", "carol": "user", "root": "admin"} {
		c.Grant("parley-"+role, user)
	}
	s := c.Private("s", "a", "alice", func(spec *sessionSpec) { spec.SharedWith = []string{"carol"} })
	converse(c, c.Parley("alice").Session("s"))
	fromPod := map[string]map[string]string{}
	for user, code := range map[string]string{"alice": "200", "carol": "200", "root": "200", "bob": "403", "stranger": "403"} {
		fromPod[user] = readsOf(s, user)
		require.Equal(t, code, fromPod[user]["transcript"][:3], user)
	}
	s.Hibernate()

	for user, want := range fromPod {
		assert.Equal(t, want, readsOf(s, user), user)
	}
	for _, route := range []string{"files/note", "proxy/export"} {
		code, _ := c.Fetch(c.Request(http.MethodGet, s.LivePath(route), nil), "bob")
		assert.Equal(t, http.StatusForbidden, code, route)
	}
	assert.Equal(t, v1alpha1.HibernationHibernated, s.Get().Status.HibernationState(), "a refused read wakes nothing")
	s.Edit(func(spec *sessionSpec) { spec.SharedWith = nil })
	c.Until("carol to be refused", func() bool {
		code, _ := c.Fetch(c.Request(http.MethodGet, s.LivePath("transcript"), nil), "carol")
		return code == http.StatusForbidden
	})
}

func TestAFollowerMissesNothingAcrossAHibernationAndAWake(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	s := withNote(c.Session("s", "a"))
	follow := func() <-chan []*live.Event {
		seen, connected := make(chan []*live.Event, 1), make(chan struct{})
		log := s.Handle().Log(c.Context(), parley.LogOptions{Follow: true})
		go func() {
			var events []*live.Event
			for event, err := range log {
				if events = append(events, event); len(events) == 1 {
					close(connected)
				}
				if err != nil || event.Type == live.TurnFinished && event.Turn == "last" {
					break
				}
			}
			seen <- events
		}()
		<-connected
		return seen
	}
	fromPod := follow()
	s.Hibernate()
	fromBucket := follow()
	assert.Empty(t, s.Pods())

	s.Edit(scenario.Turn("last", "Hello."))
	s.Completed("last")
	want := s.Events(parley.LogOptions{})
	assert.Equal(t, want, <-fromPod)
	assert.Equal(t, want, <-fromBucket)
}

func readNote(s *scenario.Session) string {
	s.T.Helper()
	file, err := s.Handle().OpenFile(s.Context(), "note")
	require.NoError(s.T, err)
	defer file.Close()
	data, err := io.ReadAll(file)
	require.NoError(s.T, err)
	return string(data)
}

func TestFilesAnExportAndAPostEachWakeIt(t *testing.T) {
	t.Parallel()
	for name, use := range map[string]func(*scenario.Session){
		"files": func(s *scenario.Session) { assert.Equal(s.T, "kept\n", readNote(s)) },
		"export": func(s *scenario.Session) {
			var archive bytes.Buffer
			require.NoError(s.T, s.Handle().Export(s.Context(), &archive))
			_, err := s.Parley("").Import(s.Context(), &archive, parley.ImportOptions{Name: "copy"})
			require.NoError(s.T, err)
			assert.Equal(s.T, "kept\n", readNote(&scenario.Session{Case: s.Case, Name: "copy"}))
		},
		"post": func(s *scenario.Session) {
			turn, err := s.Handle().Post(s.Context(), v1alpha1.Turn{Name: "posted", Prompt: "run: cat note"})
			require.NoError(s.T, err)
			assert.Equal(s.T, "kept\n", s.Completed(turn.Name()).Output)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := hibernated(suite.Parallel(t))
			use(s)
			s.AwaitHibernation("")
			assert.Len(t, s.Claims(), 1)
		})
	}
}

func TestASuspendedSessionHibernatesAndWakesOnlyWhenItIsResumed(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	s := withNote(c.Session("s", "a"))
	s.Edit(scenario.Suspend(true))
	assert.Equal(t, v1alpha1.SessionSuspended, s.Hibernate().Phase)
	s.AwaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonSuspended)

	waiting := s.Send("run: cat note")
	assert.Nil(t, s.AwaitHibernation(v1alpha1.HibernationHibernated).Turn(waiting))
	assert.Contains(t, s.Transcript(), "user: run: "+writeNote)
	assert.Empty(t, s.Claims())
	s.Edit(scenario.Suspend(false))
	assert.Equal(t, "kept\n", s.Completed(waiting).Output)
}

func TestAClosedSessionIsReadFromTheBucketAndRunsNothingWhenItsFilesAreRead(t *testing.T) {
	t.Parallel()
	closeIt := func(spec *sessionSpec) { spec.Closed = true }
	for name, closeFirst := range map[string]bool{"closed and then hibernated": true, "hibernated and then closed": false} {
		t.Run(name, func(t *testing.T) {
			c := suite.Parallel(t)
			c.Agent("a")
			s := withNote(c.Session("s", "a"))
			if closeFirst {
				s.Edit(closeIt)
			}
			snapshot := s.Hibernate().Snapshot()
			s.Edit(closeIt)
			s.AwaitPhase(v1alpha1.SessionClosed)

			assert.Equal(t, v1alpha1.StopRejected, s.Ask("Too late.").StopReason)
			assert.NotEmpty(t, s.Events(parley.LogOptions{Follow: true}), "the log of a closed session ends")
			assert.Equal(t, snapshot, s.AwaitHibernation(v1alpha1.HibernationHibernated).Snapshot())
			assert.Equal(t, "kept\n", readNote(s))
			assert.Len(t, c.Requests("a"), 2)
		})
	}
}
