package envtest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/localcluster"
	"parley.dev/parley/test/scenario"
)

func TestTheOrderOfApplyingDoesNotMatter(t *testing.T) {
	for _, order := range []string{"ask", "aks", "sak", "ska", "kas", "ksa"} {
		t.Run(order, func(t *testing.T) {
			c := suite.Parallel(t)
			var s *scenario.Session
			hasAgent, hasKey := false, false
			for _, step := range order {
				switch step {
				case 'a':
					c.Agent("a", scenario.NoWorkspace, scenario.KeyFrom("keys"))
					hasAgent = true
				case 'k':
					c.SetKey("keys", "saved-with-a-newline\n")
					hasKey = true
				case 's':
					s = c.Session("s", "a", scenario.Turn("one", "Go."))
				}
				if s != nil && !hasAgent {
					assert.Contains(t, s.AwaitStall(v1alpha1.ReasonAgentNotFound), "Create it")
				} else if s != nil && !hasKey {
					assert.Contains(t, s.AwaitStall(v1alpha1.ReasonKeyMissing), `Secret "keys"`)
				}
			}
			s.Completed("one")
			assert.Equal(t, "Bearer saved-with-a-newline", c.AwaitRequest("a", 1).Header.Get("Authorization"))
		})
	}
}

func TestAnAgentThatIsDeletedHoldsTurnsUntilItIsBack(t *testing.T) {
	c := suite.Parallel(t)
	agent := c.Agent("a", scenario.NoWorkspace)
	s := c.Session("s", "a")
	s.Answer("One.")
	c.Delete(agent)
	s.AwaitStall(v1alpha1.ReasonAgentNotFound)
	name := s.Send("Two.")
	s.AwaitTurn(name, v1alpha1.TurnQueued)

	again := c.Agent("a", scenario.NoWorkspace)
	s.Completed(name)
	assert.Equal(t, again.UID, s.Get().Status.Agent.UID)
}

func TestAMissingStorageClassIsMendedEitherWay(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	class := func(name string) func(*sessionSpec) {
		return func(spec *sessionSpec) { spec.Storage.StorageClassName = name }
	}
	mistyped := c.Session("mistyped", "a", class("standrad"), scenario.Turn("one", "Go."))
	early := c.Session("early", "a", class(c.Namespace), scenario.Turn("one", "Go."))
	assert.Contains(t, mistyped.AwaitStall(v1alpha1.ReasonStorageClassNotFound), `"standrad"`)
	early.AwaitStall(v1alpha1.ReasonStorageClassNotFound)

	mistyped.Edit(class("standard"))
	c.Create(&storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: c.Namespace}, Provisioner: localcluster.Provisioner})
	mistyped.Completed("one")
	early.Completed("one")
}

func TestAClusterWithNoDefaultStorageClassSaysSo(t *testing.T) {
	c := suite.Alone(t)
	c.Agent("a", scenario.NoWorkspace)
	markDefault := func(value string) {
		c.MustKubectl("", "annotate", "--overwrite", "storageclass", "standard", "storageclass.kubernetes.io/is-default-class="+value)
	}
	markDefault("false")
	defer markDefault("true")
	s := c.Session("s", "a", scenario.Turn("one", "Go."))
	assert.Contains(t, s.AwaitStall(v1alpha1.ReasonStorageClassNotFound), "no default StorageClass")
	s.Edit(func(spec *sessionSpec) { spec.Storage.StorageClassName = "standard" })
	s.Completed("one")
}

func TestAPodThatTheAPIServerRefusesSaysWhy(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace, func(a *agentSpec) { a.Pod.PriorityClassName = "absent" })
	s := c.Session("s", "a", scenario.Turn("one", "Go."))
	assert.Contains(t, s.AwaitStall(v1alpha1.ReasonCreateRefused), "PriorityClass")
	c.EditAgent("a", func(a *agentSpec) { a.Pod.PriorityClassName = "" })
	s.Completed("one")
}

func TestAnotherOwnersPodIsNeverUsed(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	s := c.Session("s", "a", idleAfterASecond, scenario.Turn("one", "One."))
	s.AwaitSleep()
	squatter := &corev1.Pod{ObjectMeta: c.Meta(s.Get().Status.ClaimName)}
	squatter.Spec.Containers = []corev1.Container{{Name: "c", Image: "any"}}
	scenario.Restrict(&squatter.Spec)
	c.Create(squatter)

	name := s.Send("Two.")
	s.AwaitStall(v1alpha1.ReasonNameConflict)
	require.True(t, c.Exists(squatter.Name, &corev1.Pod{}))
	c.Delete(squatter)
	s.Completed(name)
}
