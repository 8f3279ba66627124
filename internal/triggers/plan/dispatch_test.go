package plan

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/event"
)

func TestRunsKeepToMaxActiveAndToTheOrderOfTheirSubject(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := newWorld(t, 1+random.Int32N(4))
		for step := range 80 {
			if random.IntN(2) == 0 {
				w.receive(fmt.Sprint(step), event.Work{Subject: fmt.Sprint(random.IntN(5))})
			} else if at := slices.IndexFunc(w.Runs, func(run *Run) bool { return Active(run) && random.IntN(2) == 0 }); at >= 0 {
				w.finish(w.Runs[at].Name)
			}
			w.dispatch()
			require.Empty(t, w.dispatch(), "a second pass writes nothing")
			active, couldStart, unfinished := 0, false, map[string]bool{}
			for _, run := range w.Runs {
				subject := w.Work[run.Name].Subject
				if run.Status.Phase == v1alpha1.RunWaiting {
					couldStart = couldStart || !unfinished[subject]
				} else {
					require.False(t, unfinished[subject], "run %s overtook one of its subject", run.Name)
				}
				if Active(run) {
					active++
				}
				unfinished[subject] = !run.Status.Phase.Finished()
			}
			require.LessOrEqual(t, active, int(w.Trigger.Spec.MaxActive))
			require.True(t, !couldStart || active == int(w.Trigger.Spec.MaxActive), "a slot is free while a run could take it")
		}
	}
}

func TestABurstIsOneRunThatHoldsUpOnlyItsOwnSession(t *testing.T) {
	w := newWorld(t, 5)
	push := event.Work{Subject: "7", Burst: "7", Settle: time.Minute}
	w.receive("push-1", push)
	last := w.receive("push-2", push)
	w.receive("comment", event.Work{Subject: "7"})
	w.receive("other", event.Work{Subject: "8"})
	assert.Equal(t, []string{"push-1 Skipped Superseded", "other Starting"}, w.dispatch())
	_, w.Now = Dispatch(w.Observation)
	assert.Equal(t, last.Spec.ReceivedAt.Add(time.Minute), w.Now)
	assert.Equal(t, []string{"push-2 Starting"}, w.dispatch())
}

func TestAnUnresolvedEventKeepsItsPlaceForAWhile(t *testing.T) {
	w := newWorld(t, 5)
	w.receive("unresolved", event.Work{Unresolved: []byte("{}")})
	w.receive("later", event.Work{})
	assert.Empty(t, w.dispatch())
	_, w.Now = Dispatch(w.Observation)
	assert.Equal(t, []string{"later Starting"}, w.dispatch())
}

func TestAPullRequestGoesToTheSessionThatOpenedItUntilThatIsClosed(t *testing.T) {
	w := newWorld(t, 5)
	w.receive("issue", event.Work{Subject: "3"})
	w.dispatch()
	session := w.createSession("issue")
	session.Status.Workspace = &v1alpha1.WorkspaceStatus{PullRequests: []int64{4}}
	review := event.Work{Subject: "4", Thread: &event.Thread{Number: 4, PullRequest: true}}
	w.receive("review", review)
	assert.Empty(t, w.dispatch(), "the session is busy")
	w.finish("issue")
	w.dispatch()
	assert.Equal(t, session.Name, w.run("review").Status.Session)

	w.finish("review")
	session.Spec.Closed = true
	w.receive("late review", review)
	w.receive("reopened", event.Work{Subject: "3"})
	w.dispatch()
	assert.NotContains(t, w.run("late review").Status.Session, session.Name)
	assert.Equal(t, session.Name+"-2", w.run("reopened").Status.Session)

	w.Sessions = []*Session{w.createSession("reopened")}
	w.finish("reopened")
	w.receive("again", event.Work{Subject: "3"})
	w.dispatch()
	assert.Equal(t, session.Name+"-2", w.run("again").Status.Session, "the open session is kept when the closed one is deleted")
}

func TestWorkThatIsUnreadableOrAnotherOwnersNeverStarts(t *testing.T) {
	w := newWorld(t, 5)
	w.Trigger.Spec.Session.Owner = "alice"
	assert.Equal(t, "Webhook", w.receive("private", event.Work{}).Spec.Event)
	w.receive("lost", event.Work{})
	delete(w.Work, "lost")
	w.Trigger.Spec.Session.Owner = ""
	assert.Equal(t, []string{"private Skipped OwnerChanged", "lost Failed WorkUnreadable"}, w.dispatch())
}

func TestTheQueueIsFullAtItsCountOrItsSize(t *testing.T) {
	w := newWorld(t, 1)
	w.receive("1", event.Work{})
	second := w.receive("2", event.Work{})
	assert.True(t, Full(w.Runs, 2))
	w.dispatch()
	assert.False(t, Full(w.Runs, 2))
	second.Spec.Work = make([]byte, MaxWaitingBytes)
	assert.True(t, Full(w.Runs, 2))
}

func TestNamesAreValidForAnyTriggerAndDoNotConfirmAPrivateSubject(t *testing.T) {
	w := newWorld(t, 1)
	run := w.receive("run", event.Work{})
	for _, w.Trigger.Name = range []string{"a", strings.Repeat("a", 63), strings.Repeat("a.", 31) + "a"} {
		for _, name := range []string{
			RunName(w.Trigger, "id"), RefusalName(w.Trigger, "id"), singleSessionName(w.Trigger, run),
			subjectSessionName(w.Trigger, "s", nil) + "-999",
		} {
			assert.Empty(t, validation.IsDNS1123Label(name), name)
		}
	}
	assert.Equal(t, subjectSessionName(w.Trigger, "s", nil), subjectSessionName(w.Trigger, "s", w.Key))
	w.Trigger.Spec.Session.Owner = "alice"
	assert.NotEqual(t, subjectSessionName(w.Trigger, "s", nil), subjectSessionName(w.Trigger, "s", w.Key))
}
