package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
)

// A bad name fails in the kubelet as a missing image does, without a call to any registry.
const unpullableImage = "Not/An/Image"

func TestWhatStopsASessionIsShownAndMendingItIsEnough(t *testing.T) {
	edit := func(change func(*agentSpec)) func(*scenario.Case) {
		return func(c *scenario.Case) { c.EditAgent("a", change) }
	}
	image := func(name string) func(*scenario.Case) { return edit(func(a *agentSpec) { a.Workspace.Image = name }) }
	key := func(value string) func(*scenario.Case) { return func(c *scenario.Case) { c.SetKey("keys", value) } }
	for name, test := range map[string]struct {
		cause, mend  func(*scenario.Case)
		reason, says string
	}{
		"a missing key": {edit(scenario.KeyFrom("keys")), key("at-last\n"), v1alpha1.ReasonKeyMissing, `Secret "keys" is missing`},
		"a blank key": {
			func(c *scenario.Case) { key(" \n")(c); c.EditAgent("a", scenario.KeyFrom("keys")) }, key("at-last"), v1alpha1.ReasonKeyMissing, "blank",
		},
		"an image that cannot be pulled": {image(unpullableImage), image(""), v1alpha1.ReasonImagePullFailed, "workspace.image"},
		"an image with no sh":            {image(managerImage), image(""), v1alpha1.ReasonContainerFailed, "must have sh"},
		"an unschedulable pod": {
			edit(func(a *agentSpec) { a.Pod.NodeSelector = map[string]v1alpha1.LabelValue{"gpu": "many"} }),
			edit(func(a *agentSpec) { a.Pod.NodeSelector = nil }), v1alpha1.ReasonUnschedulable, "pod.nodeSelector",
		},
		"a quota": {
			func(c *scenario.Case) {
				c.MustKubectl("", "create", "quota", "tight", "--hard=pods=0")
				var quota corev1.ResourceQuota
				c.Until("the quota to count", func() bool { return c.Exists("tight", &quota) && len(quota.Status.Used) > 0 })
			},
			func(c *scenario.Case) { c.MustKubectl("", "delete", "quota", "tight") }, v1alpha1.ReasonQuotaExceeded, "exceeded quota: tight",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := suite.Parallel(t)
			c.Agent("a")
			test.cause(c)
			s := c.Session("s", "a", scenario.Turn("one", "Go."))
			s.AwaitStall(test.reason)
			assert.Contains(t, c.MustKubectl("", "describe", "agentsession", "s"), test.says)
			assert.Empty(t, c.Requests("a"))
			test.mend(c)
			s.Completed("one")
		})
	}
}

func TestAMistypedStorageClassIsShownAndCanBeCorrected(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	s := c.Session("s", "a", scenario.Turn("one", "Go."), func(spec *sessionSpec) { spec.Storage.StorageClassName = "standrad" })
	assert.Contains(t, s.AwaitStall(v1alpha1.ReasonStorageClassNotFound), `"standrad"`)
	s.Edit(func(spec *sessionSpec) { spec.Storage.StorageClassName = "" })
	s.Completed("one")
}
