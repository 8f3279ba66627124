package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
	"parley.dev/parley/test/scenario"
)

// usualFiles adds a repository whose clone shares its objects, and folders with and without the setgid bit that fsGroup passes on.
const usualFiles = `set -e; mkdir shared apart; chmod 2770 shared; chmod 00750 apart; mkdir shared/below apart/below
	echo key > shared/key; chmod 600 shared/key; echo run > apart/tool; chmod 2755 apart/tool
	git init -q --template= repo; git -C repo -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m one
	git clone -q --template= repo clone; `

// stopInALargeWrite leaves a process in the bucket's pod that stops SeaweedFS once it has a part of a large object.
const stopInALargeWrite = `setsid sh -c 'until find /data/objects -name "*.dat" -size +4M | grep -q .; do sleep 0.01; done
	kill -STOP $(pidof weed); touch /data/stopped' </dev/null >/dev/null 2>&1 &`

// listFiles runs a turn whose output describes every file of the session.
func listFiles(s *scenario.Session) *v1alpha1.TurnStatus {
	s.T.Helper()
	turn := s.Completed(s.Send("run: " + scenario.Fingerprint(`/workspace "$HOME" /attachments`)))
	require.False(s.T, turn.OutputTruncated, "a list that is cut would hide a difference")
	return turn
}

// The steps share one bucket, because each change of it restarts the managers.
func TestASessionHibernatesThroughAKilledManagerAndWakesExactly(t *testing.T) {
	c := suite.Alone(t)
	c.Agent("a")
	s := c.Session("s", "a", scenario.Turn("make", "run: head -c 40000000 /dev/urandom > large; "+usualFiles+scenario.AwkwardFiles))
	bucket := c.Bucket()
	require.Equal(t, "made\n", s.Completed("make").Output)
	attachment, err := s.Handle().Attach(c.Context(), "note.txt", strings.NewReader("Attached."))
	require.NoError(t, err)
	s.Edit(func(spec *sessionSpec) {
		spec.Turns = append(spec.Turns, v1alpha1.Turn{Name: "see", Prompt: "See.", Attachments: []v1alpha1.Attachment{attachment}})
	})
	files := listFiles(s).Output
	require.Contains(t, files, "65532:1000", "the runner's user owns the attachments")
	before, events, transcript := s.Get().Status, s.Events(parley.LogOptions{}), s.Transcript()

	t.Log("Killing the manager in the middle of the save")
	inBucketsPod := func(script string) error {
		_, err := c.Kubectl("", "exec", bucket.Name, "--", "sh", "-ec", script)
		return err
	}
	require.NoError(t, inBucketsPod(stopInALargeWrite))
	s.Edit(scenario.HibernateSoon)
	s.ForgetReaders()
	s.AwaitHibernation(v1alpha1.HibernationSaving)
	c.Until("the bucket to be stopped", func() bool { return inBucketsPod("test -e /data/stopped") == nil })
	require.Equal(t, v1alpha1.HibernationSaving, s.Get().Status.HibernationState())
	killTheLeader(c)
	require.Nil(t, s.Get().Status.Snapshot())
	require.Nil(t, s.Claims()[0].DeletionTimestamp)
	require.NoError(t, inBucketsPod("kill -CONT $(pidof weed)"))
	s.Hibernate()

	t.Log("Reading it with no pod")
	c.AwaitLiveAPI()
	assert.Equal(t, events, s.Events(parley.LogOptions{}))
	assert.Equal(t, transcript, s.Transcript())
	c.Until("all that it had to go", func() bool {
		return c.MustKubectl("", "get", "pods,pvc,networkpolicies", "-l", v1alpha1.LabelSession, "-o", "name") == ""
	})

	t.Log("Waking it")
	woken := listFiles(s)
	assert.Equal(t, files, woken.Output)
	assert.Empty(t, woken.Files)
	assert.Equal(t, events, s.Events(parley.LogOptions{})[:len(events)])
	assert.Equal(t, before.JournalID, s.AwaitHibernation("").JournalID)
	for _, container := range []string{v1alpha1.ContainerRunner, v1alpha1.ContainerSandbox} {
		environment, err := inside(s, container, "env")
		require.NoError(t, err)
		assert.NotContains(t, environment, "AWS_")
	}
}

func TestAHibernatedSessionWakesOnAnotherNodeWhileItsFirstIsDown(t *testing.T) {
	c := suite.Alone(t)
	first, others := pickWorker(c)
	// The bucket and the managers must outlast that node.
	uncordonFirst := cordon(c, first)
	defer uncordonFirst()
	c.Bucket()
	uncordonFirst()

	uncordonOthers := cordon(c, others...)
	defer uncordonOthers()
	c.Agent("a")
	s := c.Session("s", "a")
	require.Equal(t, "made\n", s.Shell(scenario.AwkwardFiles))
	files := listFiles(s).Output
	require.Equal(t, first, s.Pod().Spec.NodeName)
	uncordonOthers()
	journal, events := s.Get().Status.JournalID, s.Events(parley.LogOptions{})
	s.Hibernate()

	defer func() {
		docker(c, "start", first)
		c.MustKubectl("", "wait", "node", first, "--for=condition=Ready", "--timeout=3m")
	}()
	docker(c, "kill", first)
	// Until then the scheduler may still choose it.
	c.MustKubectl("", "wait", "node", first, "--for=condition=Ready=Unknown", "--timeout=3m")
	assert.Equal(t, events, s.Events(parley.LogOptions{}))
	assert.Empty(t, s.Pods())

	assert.Equal(t, files, listFiles(s).Output)
	assert.Equal(t, events, s.Events(parley.LogOptions{})[:len(events)])
	assert.Contains(t, others, s.Pod().Spec.NodeName)
	assert.Equal(t, journal, s.Get().Status.JournalID)
}
