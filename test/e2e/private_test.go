package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
)

func TestTheClustersControllersStillDeletePrivateSessions(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	c.Grant("parley-user", "alice")
	// The sessions are suspended, so that none takes a pod.
	private := func(name string) *scenario.Session { return c.Private(name, "a", "alice", scenario.Suspend(true)) }
	awaitGone := func(name string, object client.Object) {
		c.Until(name+" to go", func() bool { return !c.Exists(name, object) })
	}

	for name, policy := range map[string]metav1.DeletionPropagation{
		"background": metav1.DeletePropagationBackground, "foreground": metav1.DeletePropagationForeground,
		"orphan": metav1.DeletePropagationOrphan,
	} {
		parent, s := &corev1.ConfigMap{ObjectMeta: c.Meta(name)}, private(name)
		c.Create(parent)
		require.NoError(t, scenario.Update(c, name, func(session *v1alpha1.AgentSession) {
			session.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(parent, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
		}))
		c.Delete(parent, client.PropagationPolicy(policy))
		awaitGone(name, parent)
		if policy == metav1.DeletePropagationOrphan {
			assert.Empty(t, s.Get().OwnerReferences)
			c.Delete(s.Get(), client.PropagationPolicy(policy))
		}
		awaitGone(name, &v1alpha1.AgentSession{})
	}

	private("last")
	c.Abandon = true
	c.Delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.Namespace}})
	awaitGone("last", &v1alpha1.AgentSession{})
}
