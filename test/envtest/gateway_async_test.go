package envtest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

// async returns a caller who will not be kept waiting, with an idempotency key unless that is empty.
func (g restCaller) async(key string) restCaller {
	g = g.with("Prefer", "respond-async")
	if key != "" {
		g.header.Set("Idempotency-Key", key)
	}
	return g
}

func TestRESTAnswersACallerWhoWillNotWaitAndKeepsTheirCommands(t *testing.T) {
	c := suite.Parallel(t)
	g := withREST(c)
	c.Agent("a", asksFirst)
	c.Agent("b", scenario.NoWorkspace)
	c.Script("a", model.Bash("true"))
	s := c.Session("s", "a", scenario.Turn("one", "Go."))
	call := s.AwaitTurn("one", v1alpha1.TurnAwaitingApproval).PendingApprovals[0].ID
	const at, choice = "POST /v1/sessions/s/", "agent_id,requested_agent_id,switch_pending"

	g.async("").refuses(404, "not_found", at+"switch-agent", `{"agent_id":"absent"}`)
	assert.Equal(t, `["a","b",true]`, g.async("").gives(202, at+"switch-agent", `{"agent_id":"b"}`).picks(choice))
	assert.Equal(t, `["a","a"]`, g.gives(200, at+"withdraw-switch", "").picks(choice))
	g.refuses(409, "conflict", at+"withdraw-switch", "")

	// The session gets no new pod, so it acts on nothing.
	quota := useUp(c, corev1.ResourcePods)
	probe := corev1.Pod{ObjectMeta: c.Meta("probe"), Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "probe", Image: "none"}}}}
	scenario.Restrict(&probe.Spec)
	c.Until("the quota to hold", func() bool { return c.Client.Create(t.Context(), probe.DeepCopy(), client.DryRunAll) != nil })
	c.Delete(s.Pod())
	s.AwaitStall(v1alpha1.ReasonQuotaExceeded)
	g.async("").gives(202, at+"approvals/"+call, `{"decision":"Deny"}`)
	g.async("").gives(202, at+"reset-breaker", "")
	g.async("unwanted").refuses(504, "timeout", at+"turns", `{"prompt":"Unwanted."}`)
	g.async("unwanted").gives(204, at+"withdraw-turn", "")
	g.async("never sent").gives(204, at+"withdraw-turn", "")
	g.refuses(400, "invalid_request", at+"withdraw-turn", "")

	c.Delete(quota)
	wanted := g.with("Idempotency-Key", "wanted")
	assert.Equal(t, "Completed", wanted.gives(200, at+"turns", `{"prompt":"Wanted.","wait":true}`).Get("phase").Str)
	wanted.refuses(409, "conflict", at+"withdraw-turn", "")
	assert.NotContains(t, c.Prompts("a"), "Unwanted.")
}

func TestRESTCreatesOneSessionForEachCallerAndKey(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	ada := restAs(c, "parley-user", "ada").with("Idempotency-Key", "k")
	bob := restAs(c, "parley-user", "bob").with("Idempotency-Key", "k")
	const create, named = "POST /v1/sessions", `{"agent_id":"a","id":"s","shared":true}`

	first := ada.gives(201, create, `{"agent_id":"a","permissions":"ReadOnly"}`)
	assert.Equal(t, "ReadOnly", first.Get("permissions").Str)
	assert.Equal(t, first.Get("id").Str, ada.gives(201, create, `{"agent_id":"a","permissions":"ReadOnly"}`).Get("id").Str)
	assert.Contains(t, ada.refuses(409, "idempotency_key_reused", create, `{"agent_id":"a"}`), first.Get("id").Str)
	ada.gives(201, create, named)
	ada.gives(201, create, named)
	bob.refuses(409, "conflict", create, named)
	assert.Len(t, ada.get("/v1/sessions").Get("data").Array(), 2)
}
