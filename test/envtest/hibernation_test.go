package envtest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
)

func TestWithNoBucketASessionKeepsItsVolumeAndSaysWhyIfItAsked(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	s := c.Session("s", "a", idleAfterASecond)
	s.Shell("echo kept > note")
	s.AwaitSleep()
	asleep := s.Get().Status
	assert.Nil(t, meta.FindStatusCondition(asleep.Conditions, v1alpha1.ConditionHibernated))

	s.Edit(scenario.HibernateSoon)
	assert.Contains(t, s.AwaitCondition(v1alpha1.ConditionHibernated, metav1.ConditionFalse, v1alpha1.ReasonNoBucket), "-snapshot-url")
	assert.Nil(t, s.Get().Status.Hibernation)
	assert.Empty(t, s.Pods())
	assert.Equal(t, "kept\n", s.Shell("cat note"))
	assert.Equal(t, asleep.ClaimName, s.Get().Status.ClaimName)
}

func TestWithNoBucketASessionThatAdoptsASnapshotNeverStartsEmpty(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	s := c.Session("s", "a", scenario.Turn("one", "Go."), func(spec *sessionSpec) { spec.Storage.ExistingSnapshot = someUID })
	assert.Contains(t, s.AwaitStall(v1alpha1.ReasonBucketUnavailable), "-snapshot-url")
	assert.Empty(t, s.Claims())
	assert.Empty(t, c.Requests("a"))
}
