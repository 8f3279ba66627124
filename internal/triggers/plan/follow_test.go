package plan

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/event"
)

func started(t *testing.T, work event.Work) (*world, *Run, *Session) {
	w := newWorld(t, 1)
	run := w.receive("run", work)
	w.dispatch()
	return w, run, w.createSession("run")
}

func assigned(t *testing.T) Progress {
	w, run, session := started(t, event.Work{Prompt: "Go."})
	return Progress{Trigger: w.Trigger, Run: Assign(run, session), Session: session, Patience: time.Minute, Now: w.Now}
}

func TestATurnIsNeverPostedToALaterSessionOfTheSameName(t *testing.T) {
	p := assigned(t)
	assert.True(t, p.MustPost())
	p.Session.UID = "later"
	assert.False(t, p.MustPost())
	next, cancel := Follow(p)
	assert.Equal(t, v1alpha1.ReasonSessionDeleted, next.Status.Reason)
	assert.False(t, cancel)
}

func TestARunThatGivesUpCancelsATurnThatMayStillArrive(t *testing.T) {
	p := assigned(t)
	p.Failure = &Cause{v1alpha1.ReasonSessionUnreachable, "attempt 1"}
	p.Run, _ = Follow(p)
	p.Failure.Message, p.Now = "attempt 2", p.Now.Add(time.Second)
	next, cancel := Follow(p)
	assert.Equal(t, p.Run, next, "a failure of the same kind is no write")
	assert.False(t, cancel)
	p.Now = p.Now.Add(time.Minute)
	next, cancel = Follow(p)
	assert.Equal(t, v1alpha1.RunFailed, next.Status.Phase)
	assert.True(t, cancel)
}

func TestAStallEndsARunningTurnOnlyIfItsJournalStandsStill(t *testing.T) {
	p := assigned(t)
	p.Turn = &v1alpha1.TurnStatus{Phase: v1alpha1.TurnRunning}
	p.Run, _ = Follow(p)
	p.Session.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionStalled, Status: metav1.ConditionTrue, Reason: "PluginInvalid"}}
	for _, sequence := range []int64{5, 6, 7, 7} {
		require.Equal(t, v1alpha1.RunRunning, p.Run.Status.Phase)
		p.Session.Status.JournalSequence, p.Now = sequence, p.Now.Add(time.Minute)
		p.Run, _ = Follow(p)
	}
	assert.Equal(t, v1alpha1.RunFailed, p.Run.Status.Phase)
	assert.Equal(t, "PluginInvalid", p.Run.Status.Reason)
}

func TestWorkThatOnlyContinuesOrClosesMakesNoSession(t *testing.T) {
	for _, work := range []event.Work{{Subject: "7", Close: true}, {Subject: "7", Prompt: "Go.", ContinueOnly: true}} {
		w, run, session := started(t, work)
		assert.Equal(t, v1alpha1.ReasonNoSession, Divert(w.Trigger, run, Work{Work: work}, nil, w.Now).Status.Reason)
		assert.Nil(t, Divert(w.Trigger, run, Work{Work: work}, session, w.Now))
	}
}

func TestARunWhoseSessionHasJustClosedWaitsForAnother(t *testing.T) {
	w, run, session := started(t, event.Work{Subject: "7", Prompt: "Go."})
	assert.Equal(t, v1alpha1.RunWaiting, Divert(w.Trigger, run, w.Work["run"], WithClose(session), w.Now).Status.Phase)
	session.Spec.Trigger.UID = "an earlier trigger of that name"
	assert.Equal(t, v1alpha1.ReasonNameConflict, Divert(w.Trigger, run, w.Work["run"], session, w.Now).Status.Reason)
}

func TestASessionStaysOnItsPullRequestUntilAnEventMovesIt(t *testing.T) {
	thread := &event.Thread{Number: 7}
	w, _, session := started(t, event.Work{Revision: "abc", Thread: thread})
	w.Trigger.Spec.Session.Workspace.Revision = "main"
	for want, work := range map[string]event.Work{"abc": {Thread: thread}, "def": {Thread: thread, Revision: "def"}, "main": {}} {
		assert.Equal(t, want, WithTemplate(w.Trigger, Work{Work: work}, session).Spec.Workspace.Revision)
	}
}

func TestCancelsNeverFillASessionsInbox(t *testing.T) {
	w, _, session := started(t, event.Work{})
	session.Spec.Turns = []v1alpha1.Turn{{Name: "a-persons", Prompt: "Hello."}}
	for i := range 100 {
		session = WithCancel(w.Trigger, session, fmt.Sprint(i))
	}
	require.Len(t, session.Spec.Turns, keptCancels+2)
	assert.Equal(t, "a-persons", session.Spec.Turns[0].Name)
	assert.Same(t, session, WithCancel(w.Trigger, session, "99"))
}

func TestARunWaitsForARestoreForAsLongAsThatMovesOn(t *testing.T) {
	p := assigned(t)
	p.Failure = &Cause{v1alpha1.ReasonSessionUnreachable, "The post timed out."}
	for _, moved := range []string{"1 GiB", "2 GiB", "3 GiB", "3 GiB"} {
		require.Equal(t, v1alpha1.RunStarting, p.Run.Status.Phase)
		p.Session.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Reason: v1alpha1.ReasonRestoring, Message: moved}}
		p.Now = p.Now.Add(time.Minute)
		p.Run, _ = Follow(p)
		assert.Contains(t, p.Run.Status.Message, moved)
	}
	assert.Equal(t, v1alpha1.RunFailed, p.Run.Status.Phase)
	assert.Equal(t, v1alpha1.ReasonRestoring, p.Run.Status.Reason)
}
