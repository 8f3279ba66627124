package envtest

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/runner/linkserver"
	"parley.dev/parley/test/localcluster"
	"parley.dev/parley/test/scenario"
)

func TestATurnRunsBeforeTheKubeletHasReportedItsPod(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", func(a *agentSpec) { a.Pod.Labels = map[string]v1alpha1.LabelValue{localcluster.LabelUnreported: "yes"} })
	s := c.Session("s", "a")

	assert.Equal(t, "early\n", s.Shell("echo early"))
	pod := s.Pod()
	assert.Empty(t, pod.Status.PodIP)

	require.NoError(t, scenario.Update(c, pod.Name, func(pod *corev1.Pod) { delete(pod.Labels, localcluster.LabelUnreported) }))
	assert.Len(t, s.Transcript(), 4)
	s.Answer("And after it has.")
}

// The knock comes from the address of another session's real runner.
func TestAFalseKnockSendsNoTurnToAnotherPodAndStopsNoStart(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	other := c.Session("other", "a")
	other.Answer("Mine.")
	s := c.Session("s", "a", scenario.Turn("one", "Secret."), func(spec *sessionSpec) { spec.Storage.StorageClassName = c.Namespace })
	pod := s.Pod()
	knock := fmt.Sprintf(`{"namespace":%q,"pod":%q,"uid":%q}`, pod.Namespace, pod.Name, pod.UID)

	c.Until("the manager to hang up on the other runner", func() bool {
		require.NoError(t,
			linkserver.SendKnock(t.Context(), &net.TCPAddr{IP: net.ParseIP(other.RunningPod().Status.PodIP)}, cluster.LiveAddress, knock))
		logs, err := c.Logs(c.Namespace)
		return assert.NoError(t, err) && strings.Contains(logs, "link closed")
	})
	other.Answer("Still mine.")
	assert.EqualValues(t, 2, other.Get().Status.TurnCount)
	assert.Empty(t, s.Get().Status.JournalID)

	c.Create(&storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: c.Namespace}, Provisioner: localcluster.Provisioner})
	s.Completed("one")
	assert.Equal(t, pod.UID, s.Pod().UID)
}
