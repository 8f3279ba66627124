package e2e

import (
	"context"
	"os/exec"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

// sharedFolder is where hack/kind.sh mounts one folder in every worker. It stands in for a disk that any node can attach.
const sharedFolder = "/var/shared"

// victim is a worker with two sessions that are each in a tool call.
type victim struct {
	*scenario.Case
	node string
	// tied has a volume on that node, and movable one that the other workers can reach.
	tied, movable *scenario.Session
}

func docker(c *scenario.Case, args ...string) {
	c.T.Helper()
	// A cleanup runs after the test's context has ended.
	output, err := exec.CommandContext(context.WithoutCancel(c.T.Context()), "docker", args...).CombinedOutput()
	require.NoError(c.T, err, "%s", output)
}

// pickWorker returns a worker that a test may take down, and the others.
func pickWorker(c *scenario.Case) (worker string, others []string) {
	workers := strings.Fields(c.MustKubectl("", "get", "nodes", "-l",
		"!node-role.kubernetes.io/control-plane", "-o", "jsonpath={.items[*].metadata.name}"))
	if len(workers) < 2 {
		c.T.Skip("this takes kind with two workers: make down e2e CLUSTER=kind WORKERS=2")
	}
	// The scripted model keeps its scripts in memory, so its node must stay.
	models := c.MustKubectl("", "-n", "parley-demo", "get", "pods", "-o",
		"jsonpath={.items[*].spec.nodeName}", "-l", "app.kubernetes.io/name=scripted-model")
	at := slices.IndexFunc(workers, func(name string) bool { return name != models })
	worker = workers[at]
	return worker, slices.Delete(workers, at, at+1)
}

// cordon keeps new pods off some nodes until uncordon is called.
func cordon(c *scenario.Case, nodes ...string) (uncordon func()) {
	c.MustKubectl("", append([]string{"cordon"}, nodes...)...)
	return sync.OnceFunc(func() { c.MustKubectl("", append([]string{"uncordon"}, nodes...)...) })
}

func newVictim(t *testing.T) *victim {
	c := suite.Alone(t)
	node, others := pickWorker(c)
	v := &victim{Case: c, node: node}
	defer cordon(c, others...)()

	other := suite.Alone(t)
	folder := path.Join(sharedFolder, other.Namespace)
	docker(c, "exec", v.node, "mkdir", "-m", "777", folder)
	other.Create(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: other.Namespace}, Spec: corev1.PersistentVolumeSpec{
		StorageClassName: other.Namespace, Capacity: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
		AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: folder}},
	}})
	longCall := model.Bash("echo once >> cut; sleep 1000")
	v.tied, v.movable = busySession(c, longCall), busySessionOn(other, other.Namespace, longCall)
	for _, s := range []*scenario.Session{v.tied, v.movable} {
		awaitFile(s, "cut")
		require.Equal(t, v.node, s.Pod().Spec.NodeName)
	}
	return v
}

// onlyTheMovableOneGoesOn is for a node that has lost its pods, and takes no new ones until restore has run.
func (v *victim) onlyTheMovableOneGoesOn(restore func()) {
	resumed := func(s *scenario.Session) {
		keptItsPromises(s)
		assert.Regexp(v.T, "unknown|stopped|killed", s.Completed("running").Output, "the model is told")
		assert.Equal(v.T, "once\n", s.Shell("cat cut"))
	}
	resumed(v.movable)
	assert.NotEqual(v.T, v.node, v.movable.Pod().Spec.NodeName)

	advice := v.tied.AwaitStall(v1alpha1.ReasonUnschedulable)
	assert.Contains(v.T, advice, "volume is tied to a node")
	assert.NotContains(v.T, advice, "Add capacity")
	restore()
	resumed(v.tied)
	inSystem(v.Case, "rollout", "status", "deployment/parley-manager", "--timeout=3m")
	v.AwaitLiveAPI()
}

func TestANodeIsDrained(t *testing.T) {
	v := newVictim(t)
	uncordon := func() { v.MustKubectl("", "uncordon", v.node) }
	defer uncordon()
	v.MustKubectl("", "drain", v.node, "--ignore-daemonsets", "--delete-emptydir-data", "--force", "--timeout=2m")
	v.onlyTheMovableOneGoesOn(uncordon)
}

func TestAWorkerDiesInAToolCall(t *testing.T) {
	const outOfService = "node.kubernetes.io/out-of-service=:NoExecute"
	v := newVictim(t)
	restore := sync.OnceFunc(func() {
		docker(v.Case, "start", v.node)
		_, _ = v.Kubectl("", "taint", "node", v.node, outOfService+"-") // the test may not have got as far as the taint
	})
	defer restore()
	docker(v.Case, "kill", v.node)
	assert.Contains(t, v.tied.AwaitStall(v1alpha1.ReasonRunnerUnreachable), v.node)

	pod := v.tied.Pod()
	v.Delete(pod)
	v.Until("the pod to be called stuck", func() bool {
		conditions := v.tied.Get().Status.Conditions
		require.False(t, meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionReady), "a session on a dead node is never ready")
		return meta.FindStatusCondition(conditions, v1alpha1.ConditionStalled).Reason == v1alpha1.ReasonPodStuck
	})
	assert.Contains(t, v.tied.AwaitStall(v1alpha1.ReasonPodStuck), "out-of-service")

	v.MustKubectl("", "taint", "node", v.node, outOfService)
	v.onlyTheMovableOneGoesOn(restore)
}
