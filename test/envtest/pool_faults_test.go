package envtest

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
)

// useUp refuses any more of a resource. It writes the quota's status too, which no controller does here.
func useUp(c *scenario.Case, name corev1.ResourceName) *corev1.ResourceQuota {
	none := corev1.ResourceList{name: resource.MustParse("0")}
	quota := &corev1.ResourceQuota{ObjectMeta: c.Meta("tight"), Spec: corev1.ResourceQuotaSpec{Hard: none}}
	c.Create(quota)
	quota.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none}
	require.NoError(c.T, c.Client.Status().Update(c.T.Context(), quota))
	return quota
}

// reportPod writes a pod's status as its node or the node controller would.
func reportPod(c *scenario.Case, pod *corev1.Pod, status string) {
	require.NoError(c.T,
		c.Client.Status().Patch(c.T.Context(), pod.DeepCopy(), client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status":%s}`, status))))
}

// poolTrouble waits for a message about the present spec of the Agent "a".
func poolTrouble(c *scenario.Case) *v1alpha1.WarmPoolStatus {
	var agent v1alpha1.Agent
	c.Until("the pool's message", func() bool {
		agent = v1alpha1.Agent{}
		return c.Exists("a", &agent) && agent.Status.ObservedGeneration == agent.Generation && agent.Status.WarmPool.Message != ""
	})
	return agent.Status.WarmPool
}

// steadyTrouble returns a message that several passes agree on. One that changed would be written at each.
func steadyTrouble(c *scenario.Case) string {
	message := poolTrouble(c).Message
	for i := range 4 {
		c.EditAgent("a", func(a *agentSpec) { a.Instructions = fmt.Sprint("Edit ", i) })
		require.Equal(c.T, message, poolTrouble(c).Message)
	}
	return message
}

func TestAPoolWhosePodsAreRefusedSaysWhy(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.Warm(3), func(a *agentSpec) { a.Pod.PriorityClassName = "absent" })
	assert.Contains(t, steadyTrouble(c), "no PriorityClass with name absent")
}

func TestAPoolOverQuotaSaysSoAndFillsWhenThereIsRoom(t *testing.T) {
	c := suite.Parallel(t)
	quota := useUp(c, corev1.ResourcePersistentVolumeClaims)
	c.Agent("a", scenario.Warm(1), scenario.NoWorkspace)
	assert.Contains(t, steadyTrouble(c), "exceeded quota: tight")
	c.Delete(quota)
	c.AwaitPool("a", 1)
}

func TestAPoolWhoseMembersAllFailNamesTheSameOneEachTime(t *testing.T) {
	const size = 5
	c := suite.Parallel(t)
	c.Agent("a", scenario.Warm(size), scenario.NoWorkspace, func(a *agentSpec) { a.WarmPool.Storage.StorageClassName = "absent" })
	var pods corev1.PodList
	c.Until("the pods", func() bool {
		require.NoError(t, c.Client.List(t.Context(), &pods, client.InNamespace(c.Namespace)))
		return len(pods.Items) == size
	})
	for i := range pods.Items {
		reportPod(c, &pods.Items[i], `{"containerStatuses":[{"name":"runner","state":{"waiting":{"reason":"ImagePullBackOff"}}}]}`)
	}
	assert.Contains(t, steadyTrouble(c), "cannot be pulled")
}

func TestAMemberOnANodeThatIsDownIsNotGivenOutAndItsEvictionReplacesItsVolumeToo(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.Warm(1), scenario.NoWorkspace)
	member := c.AwaitPool("a", 1)[0]
	reportPod(c, &member, `{"conditions":[{"type":"Ready","status":"False"}]}`)
	pool := poolTrouble(c)
	assert.Zero(t, pool.Ready)
	assert.Contains(t, pool.Message, `node, "local"`)
	assert.NotEqual(t, member.Name, c.Session("s", "a").Pod().Name)

	// With its node down, an evicted pod lingers.
	linger := func(finalizers ...string) {
		require.NoError(t, scenario.Update(c, member.Name, func(pod *corev1.Pod) { pod.Finalizers = finalizers }))
	}
	linger("example.com/linger")
	c.Delete(&member)
	c.Until("its claim to be deleted", func() bool {
		var claim corev1.PersistentVolumeClaim
		return !c.Exists(member.Name, &claim) || claim.DeletionTimestamp != nil
	})
	linger()
	assert.NotEqual(t, member.Name, c.AwaitPool("a", 1)[0].Name)
}

// A claim that is in use outlasts its deletion, and holds up a session's in the foreground.
func TestAMemberThatIsHalfTakenRunsNoTurnAndGoesWithItsSession(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.Warm(1), scenario.NoWorkspace)
	member := c.AwaitPool("a", 1)[0]
	useUp(c, "count/networkpolicies.networking.k8s.io")
	c.Until("the quota to hold", func() bool {
		_, err := c.Kubectl(`{"apiVersion":"networking.k8s.io/v1","kind":"NetworkPolicy","metadata":{"name":"probe"}}`,
			"create", "--dry-run=server", "-f", "-")
		return err != nil
	})
	s := c.Session("s", "a", scenario.Turn("one", "Go."))
	s.AwaitStall(v1alpha1.ReasonQuotaExceeded)
	assert.Equal(t, member.Name, s.AwaitTurn("one", v1alpha1.TurnQueued).ClaimName)

	c.Delete(s.Get(), client.PropagationPolicy(metav1.DeletePropagationForeground))
	c.Until("the pod to go", func() bool { return !c.Exists(member.Name, &corev1.Pod{}) })
	assert.Empty(t, c.Requests("a"))
	require.NoError(t, scenario.Update(c, s.Name, func(session *v1alpha1.AgentSession) { session.Finalizers = nil }))
}
