package envtest

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
)

// restAs grants a user a role, and returns them as the caller of a gateway.
func restAs(c *scenario.Case, role, user string) restCaller {
	c.Grant(role, user)
	url, token := c.GatewayAs(user)
	return restCaller{Case: c, url: url, token: token}
}

func TestRESTGivesOthersOnlyTheNameOwnerPhaseAndSpendOfAPrivateSession(t *testing.T) {
	c := suite.Parallel(t)
	ada, bob, eve := restAs(c, "parley-user", "ada"), restAs(c, "parley-user", "bob"), restAs(c, "parley-approver", "eve")
	c.Agent("a", asksFirst)
	created := ada.gives(201, "POST /v1/sessions", `{"agent_id":"a","id":"s","labels":{"topic":"layoffs"}}`)
	assert.Equal(t, `["ada","ada"]`, created.picks("owner,memory_scope"))
	sent := ada.with("Idempotency-Key", "k").gives(202, "POST /v1/sessions/s/turns", `{"prompt":"run: echo layoffs"}`)
	turn := sent.Get("name").Str
	assert.Equal(t, "ada", sent.Get("by").Str)
	id := pendingCall(&scenario.Session{Case: c, Name: "s"}, turn).ID

	const members, input = `["id","owner","locked","phase","usage"]`, `{"command":"echo layoffs"}`
	assert.Equal(t, members, bob.get("/v1/sessions/s").Get("@keys").Raw)
	assert.Equal(t, members, bob.get("/v1/sessions").Get("data.0.@keys").Raw)
	watch := bob.stream("/v1/sessions?watch=true")
	assert.Equal(t, members, watch.until("sessions").Get("data.0.@keys").Raw)
	assert.JSONEq(t, `{"upload":false,"approve":false,"share":false}`, bob.get("/v1/sessions/s/rights").body)
	for line, body := range map[string]string{
		"DELETE %s": "", "POST %s/suspend": "", "POST %s/resume": "", "POST %s/close": "", "POST %s/reset-breaker": "",
		"POST %s/share": `{"add":["bob"]}`, "GET %s/agent": "", "POST %s/switch-agent": `{"agent_id":"a"}`, "POST %s/cancel": "",
		"POST %s/turns": `{"prompt":"Go."}`, "GET %s/turns/" + turn: "", "POST %s/turns/" + turn + "/cancel": "",
		"GET %s/approvals": "", "POST %s/approvals/" + id: `{"decision":"Allow"}`, "POST %s/approvals/absent": `{"decision":"Allow"}`,
		"GET %s/events": "", "GET %s/transcript": "", "GET %s/summary": "", "GET %s/files": "", "POST %s/files/f": "x",
		"POST %s/attachments?name=f": "x", "GET %s/attachments/sha256:" + fmt.Sprintf("%064d", 0): "",
	} {
		assert.NotContains(t, bob.refuses(403, "forbidden", fmt.Sprintf(line, "/v1/sessions/s"), body), "layoffs")
	}

	assert.Equal(t, input, ada.get("/v1/sessions/s").Get("pending_approvals.0.input").Str)
	assert.Equal(t, input, eve.get("/v1/sessions/s/approvals").Get("data.0.input").Str)
	eve.refuses(403, "forbidden", "GET /v1/sessions/s/events", "")
	eve.gives(200, "POST /v1/sessions/s/approvals/"+id, `{"decision":"Allow","reason":"Fine."}`)
	const again = `{"prompt":"run: echo layoffs","wait":true}`
	assert.Equal(t, fmt.Sprintf(`[%q,"layoffs\n"]`, turn),
		ada.with("Idempotency-Key", "k").gives(200, "POST /v1/sessions/s/turns", again).picks("name,output"))
	assert.Equal(t, members, watch.until("session").Get("@keys").Raw)

	assert.JSONEq(t, `{"shared_with":["bob"],"removed_memory_scope":"ada"}`,
		ada.gives(200, "POST /v1/sessions/s/share", `{"add":["bob"]}`).body)
	c.Until("the watch to open the session", func() bool { return watch.until("session").Get("agent_id").Exists() })
	assert.Equal(t, `["Completed","bob"]`, bob.ask("Hello.").picks("phase,by"))
	bob.refuses(403, "forbidden", "POST /v1/sessions/s/share", `{"add":["eve"]}`)
	ada.gives(200, "POST /v1/sessions/s/share", `{"remove":["bob"],"add":["system:authenticated"]}`)
	assert.Equal(t, "a", eve.get("/v1/sessions/s").Get("agent_id").Str)
	ada.refuses(400, "invalid_request", "POST /v1/sessions/s/share", `{}`)

	ada.gives(200, "POST /v1/sessions/s/close", "")
	assert.Equal(t, turn, ada.with("Idempotency-Key", "k").gives(200, "POST /v1/sessions/s/turns", again).Get("name").Str)
	ada.with("Idempotency-Key", "k").refuses(409, "idempotency_key_reused", "POST /v1/sessions/s/turns", `{"prompt":"Other."}`)
}

func TestRESTGivesTheLedgerFromADayAndTheBudgets(t *testing.T) {
	c := suite.Parallel(t)
	g := restAs(c, "parley-viewer", "ada")
	day := time.Now().UTC().AddDate(0, 0, -40)
	meta, date := c.Meta("old"), day.Format(time.DateOnly)
	meta.Labels = map[string]string{v1alpha1.LabelDay: day.Format(v1alpha1.LabelDayLayout)}
	c.Create(&v1alpha1.AgentUsage{
		ObjectMeta: meta, Day: date, Spender: v1alpha1.Spender{User: "bob", Agent: "a"}, Model: "m",
		Usage: v1alpha1.Usage{InputTokens: 2, OutputTokens: 1, TotalTokens: 3, ModelCalls: 1, Cost: "0.25"},
	})
	assert.JSONEq(t, `{"data":[]}`, g.get("/v1/usage").body)
	assert.Equal(t, fmt.Sprintf(`[%q,"bob","a","m",3,"0.25"]`, date),
		g.get("/v1/usage?since="+date).Get("data.0.[day,user,agent_id,model,usage.total_tokens,usage.cost]").Raw)
	g.refuses(400, "invalid_request", "GET /v1/usage?since=7d", "")

	c.Create(&v1alpha1.AgentBudget{ObjectMeta: c.Meta("b"), Spec: v1alpha1.AgentBudgetSpec{Period: v1alpha1.PeriodDay, Cost: "5"}})
	c.Until("the budget to be counted", func() bool { return g.get("/v1/budgets").Get("data.0.resets_at").Exists() })
	assert.Equal(t, `["b","Day","Namespace",{"cost":"5"},{"cost":"5"}]`, g.get("/v1/budgets").Get("data.0.[id,period,per,limit,left]").Raw)
}
