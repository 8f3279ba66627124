package e2e

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

func inSystem(c *scenario.Case, args ...string) string {
	c.T.Helper()
	return c.MustKubectl("", append([]string{"-n", "parley-system"}, args...)...)
}

// leader returns the holder of the lease, and its pod.
func leader(c *scenario.Case) (holder, pod string) {
	holder = inSystem(c, "get", "lease", "parley-manager", "-o", "jsonpath={.spec.holderIdentity}")
	pod, _, _ = strings.Cut(holder, "_")
	return holder, pod
}

// undisturbed runs a fault in the middle of a turn, which must not cost the session its runner.
func undisturbed(c *scenario.Case, fault func(*scenario.Session)) {
	s := busySession(c, c.Held("an answer"))
	runner := containerStatus(s, v1alpha1.ContainerRunner).ContainerID
	fault(s)
	c.Release("an answer")
	keptItsPromises(s)
	assert.Equal(c.T, "an answer", s.Completed("running").Output)
	assert.Equal(c.T, runner, containerStatus(s, v1alpha1.ContainerRunner).ContainerID)
}

func killTheLeader(c *scenario.Case) {
	before, pod := leader(c)
	// The manager's image has no shell, so a container beside it sends the signal.
	inSystem(c, "debug", pod, "--target=manager", "--profile=restricted", "--image="+runnerImage, "--", "sh", "-c", "kill -ABRT 1")
	c.Until("a manager to take the lease", func() bool { now, _ := leader(c); return now != before })
}

func TestTheManagerIsKilled(t *testing.T) {
	c := suite.Alone(t)
	undisturbed(c, func(*scenario.Session) { killTheLeader(c) })
}

func TestTheLeaderChanges(t *testing.T) {
	c := suite.Alone(t)
	inSystem(c, "rollout", "status", "deployment/parley-manager", "--timeout=3m")
	undisturbed(c, func(*scenario.Session) {
		_, before := leader(c)
		inSystem(c, "delete", "pod", before)
		c.Until("another leader", func() bool { _, now := leader(c); return now != before && now != "" })
	})
}

func TestTheLinksCAIsRotated(t *testing.T) {
	c := suite.Alone(t)
	undisturbed(c, func(s *scenario.Session) {
		trusted := func() string { return s.Pod().Annotations["parley.dev/link-ca"] }
		before := trusted()
		inSystem(c, "delete", "secret", "parley-link-ca")
		c.Until("the pod to be given the new CA", func() bool { return trusted() != before })
		// A link that is up outlasts its CA. A new manager has to make a new one.
		inSystem(c, "delete", "pods", "--all")
	})
}

func TestTheAPIServerIsAwayForAMinute(t *testing.T) {
	c := suite.Alone(t)
	s := busySession(c, model.Bash("sleep 15"))
	runner := containerStatus(s, v1alpha1.ContainerRunner).ContainerID
	output, err := exec.CommandContext(t.Context(), "../../hack/cluster.sh", "outage", "60").CombinedOutput()
	require.NoError(t, err, "%s", output)
	back := time.Now()

	keptItsPromises(s)
	assert.Less(t, s.Completed("queued").FinishedAt.Time, back, "accepted turns go on meanwhile")
	assert.Equal(t, runner, containerStatus(s, v1alpha1.ContainerRunner).ContainerID)

	after := suite.Alone(t)
	after.Agent("a")
	after.Session("s", "a").Answer("A new session starts afterwards.")
}
