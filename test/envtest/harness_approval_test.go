package envtest

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
)

func TestASessionsAskHoldsTheCallOfACLIUntilItIsAllowed(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", c.Harness(v1alpha1.HarnessCodex))
	s := c.Session("s", "a", scenario.Turn("one", "run: touch made"), func(s *sessionSpec) { s.Permissions = v1alpha1.PermissionsAsk })

	request := s.AwaitPhase(v1alpha1.SessionAwaitingApproval).PendingApprovals[0]
	assert.Equal(t, []string{"bash", `{"cmd":"touch made"}`}, []string{request.Tool, request.Input})
	decideCall(s, request.ID, v1alpha1.DecisionAllow)
	assert.Len(t, s.Completed("one").Files, 1)
	assert.Len(t, c.Requests("a"), 2)
}
