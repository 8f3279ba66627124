package envtest

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/gateway"
	"parley.dev/parley/test/conform"
	"parley.dev/parley/test/scenario"
)

// restAs grants a user a role, and returns them as the caller of a gateway.
func restAs(c *scenario.Case, role, user string) restCaller {
	c.Grant(role, user)
	url, token := c.GatewayAs(user)
	return restCaller{Case: c, url: url, token: token}
}

// sessionRoutes reads the OpenAPI document, so that a new route cannot go untested.
func sessionRoutes(t *testing.T) []string {
	document, err := conform.Load(gateway.OpenAPI)
	require.NoError(t, err)
	routes := slices.DeleteFunc(slices.Sorted(maps.Keys(document.Routes)), func(route string) bool {
		return !strings.Contains(route, " /v1/sessions/{id}")
	})
	require.NotEmpty(t, routes)
	return routes
}

// requestBodies and requestQueries make a request valid, by its path below the session.
var (
	requestBodies = map[string]string{
		"/share": `{"add":["bob"]}`, "/switch-agent": `{"agent_id":"a"}`, "/turns": `{"prompt":"Go."}`,
		"/approvals/{approval}": `{"decision":"Allow"}`, "/files": "x", "/files/{path...}": "x", "/attachments": "x",
	}
	requestQueries = map[string]string{"/attachments": "?name=f", "/files": "?unpack=true"}
)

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
	fill := strings.NewReplacer("{id}", "s", "{turn}", turn, "{approval}", id, "{path...}", "f", "{digest}", fmt.Sprintf("sha256:%064d", 0))
	for _, route := range sessionRoutes(t) {
		_, below, _ := strings.Cut(route, "{id}")
		if route == "GET /v1/sessions/{id}" || below == "/rights" {
			continue
		}
		line, body := fill.Replace(route), ""
		if strings.HasPrefix(route, http.MethodPost) {
			line, body = line+requestQueries[below], requestBodies[below]
		}
		assert.NotContains(t, bob.with("Idempotency-Key", "k").refuses(403, "forbidden", line, body), "layoffs")
		if !strings.HasPrefix(below, "/approvals") {
			assert.NotContains(t, eve.with("Idempotency-Key", "k").refuses(403, "forbidden", line, body), "layoffs")
		}
	}
	bob.refuses(403, "forbidden", "POST /v1/sessions/s/approvals/absent", `{"decision":"Allow"}`)
	const forApprover = `["id","owner","locked","phase","usage","awaits_caller"]`
	assert.Equal(t, forApprover, eve.get("/v1/sessions/s").Get("@keys").Raw)
	assert.Equal(t, forApprover, eve.get("/v1/sessions").Get("data.0.@keys").Raw)
	assert.NotEqual(t, fmt.Sprintf("k-%.12x", sha256.Sum256([]byte("k"))), turn)
	assert.NotContains(t, c.MustKubectl("", "get", "agentsessions,events", "-o", "json"), "echo layoffs")

	admin := restAs(c, "parley-admin", "root")
	assert.JSONEq(t, input, admin.get("/v1/sessions/s").Get("pending_approvals.0.input").Str)
	assert.JSONEq(t, input, ada.get("/v1/sessions/s").Get("pending_approvals.0.input").Str)
	assert.JSONEq(t, input, eve.get("/v1/sessions/s/approvals").Get("data.0.input").Str)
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

func TestRESTChargesEachAuthorAndStopsTheOneWhoseBudgetIsSpent(t *testing.T) {
	c := suite.Parallel(t)
	ada, bob := restAs(c, "parley-user", "ada"), restAs(c, "parley-user", "bob")
	c.Agent("a", scenario.NoWorkspace, costsOnePerToken)
	c.Create(&v1alpha1.AgentBudget{ObjectMeta: c.Meta("b"), Spec: v1alpha1.AgentBudgetSpec{Per: v1alpha1.PerUser, Cost: "1"}})
	c.Until("the budget to be counted", func() bool { return ada.get("/v1/budgets").Get("data.0.resets_at").Exists() })
	ada.gives(201, "POST /v1/sessions", `{"agent_id":"a","id":"s"}`)
	ada.gives(200, "POST /v1/sessions/s/share", `{"add":["bob"]}`)
	spent := ada.ask("One.").Get("usage.cost").Str
	assert.Equal(t, `["BudgetExceeded","ada"]`, ada.ask("Two.").picks("stopReason,by"))
	ada.refuses(429, "budget_exceeded", "POST /v1/responses", `{"model":"a","input":"In another session."}`)
	assert.Equal(t, `["Completed","bob"]`, bob.ask("Three.").picks("phase,by"))
	ada.gives(204, "DELETE /v1/sessions/s", "")

	c.Until("the ledger and the budget to have both authors", func() bool {
		return bob.get("/v1/usage").Get("data.#").Int() == 2 && bob.get("/v1/budgets").Get("data.0.accounts.#").Int() == 2
	})
	assert.Equal(t, fmt.Sprintf(`["a",1,%q]`, spent),
		bob.get("/v1/usage").Get(`data.#(user=="ada").[agent_id,usage.model_calls,usage.cost]`).Raw)
	assert.Equal(t, fmt.Sprintf(`[%q,"0"]`, spent), bob.get("/v1/budgets").Get(`data.0.accounts.#(name=="ada").[spent.cost,left.cost]`).Raw)
}

func TestRESTMakesASessionPrivateWithItsCallersScopeUnlessItIsShared(t *testing.T) {
	c := suite.Parallel(t)
	ada := restAs(c, "parley-user", "ada")
	shared := ada
	shared.url, shared.token = c.SharedGatewayAs("ada")
	c.Agent("a", scenario.NoWorkspace)
	create := func(g restCaller, more string) string {
		made := g.gives(201, "POST /v1/sessions", `{"agent_id":"a"`+more+`}`)
		g.gives(204, "DELETE /v1/sessions/"+made.Get("id").Str, "")
		return made.Get("owner").Str + " " + made.Get("memory_scope").Str
	}
	assert.Equal(t, " ", create(ada, `,"shared":true`))
	assert.Equal(t, " ", create(shared, ""))
	assert.Equal(t, "ada ada", create(shared, `,"shared":false`))
	assert.Equal(t, "ada ", create(ada, `,"memory_scope":""`))
	assert.Equal(t, "ada ada/team", create(ada, `,"memory_scope":"ada/team"`))
	assert.Contains(t, ada.refuses(403, "forbidden", "POST /v1/sessions", `{"agent_id":"a","memory_scope":"bob"}`), "scope")
}
