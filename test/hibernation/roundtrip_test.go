package hibernation

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
	"parley.dev/parley/internal/runner/git/gittest"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

// fingerprint describes the files of a session's volume, as they are on the disk.
func fingerprint(s *scenario.Session) string {
	return s.OnHost(volumeOf(s), scenario.Fingerprint("workspace home/a attachments"))
}

func TestASessionComesBackExactlyTwiceInARow(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	s := c.Session("s", "a")
	require.Equal(t, "made\n", s.Shell(scenario.AwkwardFiles))
	named, err := s.Handle().Attach(c.Context(), "named.txt", strings.NewReader("A turn names this."))
	require.NoError(t, err)
	unnamed, err := s.Handle().Attach(c.Context(), "unnamed.txt", strings.NewReader("No turn names this."))
	require.NoError(t, err)
	s.Edit(func(spec *sessionSpec) {
		spec.Turns = append(spec.Turns, v1alpha1.Turn{Name: "attached", Prompt: "See.", Attachments: []v1alpha1.Attachment{named}})
	})
	s.Completed("attached")

	for _, round := range []string{"first", "second"} {
		s.Shell("echo " + round + " >> rounds")
		before, files, events, requests := s.Get().Status, fingerprint(s), s.Events(parley.LogOptions{}), len(c.Requests("a"))
		s.Hibernate()

		woken := s.Completed(s.Send("run: cat rounds | tail -1"))
		assert.Equal(t, round+"\n", woken.Output)
		assert.Empty(t, woken.Files, "a restored file is no change")
		assert.Equal(t, files, fingerprint(s))
		assert.Equal(t, events, s.Events(parley.LogOptions{})[:len(events)])
		assert.Len(t, c.Requests("a"), requests+2, "only the new turn ran")
		after := s.AwaitHibernation("")
		assert.Equal(t, before.JournalID, after.JournalID)
		assert.Equal(t, before.TurnCount+1, after.TurnCount)
		assert.NotEqual(t, before.ClaimName, after.ClaimName)
		assert.Equal(t, before.Turn("turn-1").Output, after.Turn("turn-1").Output, "status has its text again")
		assert.Empty(t, snapshotKeys(c, s.Get()))
	}
	assert.Equal(t, []v1alpha1.FileChange{{Path: "odd/plain", Change: "Deleted"}}, s.Completed(s.Send("run: rm odd/plain")).Files)
	content, err := s.Handle().OpenAttachment(c.Context(), unnamed.Digest)
	require.NoError(t, err)
	defer content.Close()
	data, err := io.ReadAll(content)
	require.NoError(t, err)
	assert.Equal(t, "No turn names this.", string(data))
}

func TestAWakeNeitherClonesNorSetsUpAgain(t *testing.T) {
	c := suite.Parallel(t)
	root := t.TempDir()
	c.OnHost(root, `export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1; git init -qb main work; cd work; echo 1 > version; git add .
		git -c user.name=test -c user.email=test@example.invalid commit -qm one; git clone -q --bare . ../app.git`)
	url := serve(t, gittest.Handler(root, "the-git-token")) + "/app.git"
	c.SetKey("git", "the-git-token")
	c.Agent("a", func(a *agentSpec) {
		a.Workspace.Git = &v1alpha1.Git{URL: url, TokenSecretRef: &v1alpha1.KeyRef{Name: "git", Key: "key"}}
		a.Workspace.Setup = []string{"echo once >> ~/setups"}
	})
	s := c.Session("s", "a")
	s.Shell("echo 2 > version; echo new > staged; git add staged")
	commit := s.Hibernate().Workspace.Commit

	woken := s.Completed(s.Send("run: cat ~/setups; git status --short"))
	assert.Equal(t, "once\nA  staged\n M version\n", woken.Output)
	assert.Empty(t, woken.Files)
	assert.Equal(t, commit, s.Get().Status.Workspace.Commit)
	counts := map[live.EventType]int{}
	for _, event := range s.Events(parley.LogOptions{}) {
		counts[event.Type]++
	}
	assert.Equal(t, []int{1, 1}, []int{counts[live.CheckedOut], counts[live.SetupStarted]})
}

func TestASessionFromAWarmPoolWakesOntoAVolumeOfItsOwn(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.Warm(1))
	member := c.AwaitPool("a", 1)[0].Name
	s := withNote(c.Session("s", "a"))
	require.Equal(t, member, s.Get().Status.ClaimName)
	s.Hibernate()
	assert.False(t, c.Exists(member, &corev1.PersistentVolumeClaim{}))

	next := c.AwaitPool("a", 1)[0].Name
	stillHasItsNote(s)
	assert.Equal(t, next, c.AwaitPool("a", 1)[0].Name, "the pool has not been drawn on")
}

func TestTheFilesOfAnEarlierAgentOutlastOneThatHasNoWorkspace(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	c.Agent("bare", scenario.NoWorkspace)
	s := c.Session("s", "a")
	s.Shell("echo work > note; echo home > ~/note")
	s.Edit(scenario.SwitchTo("bare"))
	for range 2 {
		s.Answer("Hello.")
		s.Hibernate()
	}
	s.Edit(scenario.SwitchTo("a"))
	assert.Equal(t, "work\nhome\n", s.Shell("cat note ~/note"))
}

func TestAHibernatedSessionIsOnlyItsObject(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	s := withNote(c.Session("s", "a"))
	c.Script("a", model.Reply{Text: "Some words."}, model.Reply{Status: http.StatusBadRequest, Body: "A complaint."})
	answered, failed := s.Ask("Speak."), s.Ask("Fail.")
	volume := volumeOf(s)
	got := s.Hibernate()

	assert.Empty(t, c.MustKubectl("", "get", "pods,pvc,networkpolicies", "-o", "name"))
	assert.NoDirExists(t, volume)
	assert.Regexp(t, `HIBERNATION.*\ns +a +Idle .* Hibernated `, c.MustKubectl("", "get", "agentsessions"))
	s.AwaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonHibernated)
	s.AwaitEvent(v1alpha1.ReasonHibernated)
	assert.Equal(t, s.Get().UID, got.Snapshot().Session)

	answered.Output, answered.OutputTruncated = "", true
	failed.Message, failed.MessageTruncated = "", true
	assert.Equal(t, answered, got.Turn(answered.Name))
	assert.Equal(t, failed, got.Turn(failed.Name))
	assert.NotRegexp(t, "Some words|A complaint", c.MustKubectl("", "get", "agentsession", "s", "-o", "jsonpath={.status.turns}"))
	result, err := s.Handle().Turn(answered.Name).Result(c.Context())
	require.NoError(t, err)
	assert.Equal(t, "Some words.", result.Output)

	s.AwaitLedger()
	// Another session's way to the bucket and back is the time in which nothing may be written.
	session := s.Get()
	writes := during(c, store.Count("PUT", folderOf(session)))
	other := withNote(c.Session("other", "a"))
	other.Hibernate()
	stillHasItsNote(other)
	assert.Equal(t, session.ResourceVersion, s.Get().ResourceVersion)
	assert.Zero(t, writes.Hits())
}

func TestASessionSleepsOnItsVolumeUntilHibernateAfterHasPassed(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	const after = 3 * time.Second
	usual := c.Session("usual", "a", scenario.Turn("one", "Hello."), scenario.HibernateSoon,
		func(spec *sessionSpec) { spec.Storage.HibernateAfter = nil })
	usual.AwaitSleep()
	s := c.Session("s", "a", scenario.Turn("one", "Hello."), scenario.HibernateSoon,
		func(spec *sessionSpec) { spec.Storage.HibernateAfter.Duration = after })
	got := s.AwaitHibernation(v1alpha1.HibernationHibernated)
	assert.GreaterOrEqual(t, got.Hibernation.Since.Sub(got.AsleepSince.Time), after)
	assert.Nil(t, usual.Get().Status.Hibernation)
	assert.Len(t, usual.Claims(), 1)
}
