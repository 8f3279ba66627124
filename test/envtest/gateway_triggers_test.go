package envtest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"parley.dev/parley/api/v1alpha1"
)

func TestRESTListsTriggersAndStartsOneRunForEachKey(t *testing.T) {
	c := suite.Parallel(t)
	ada, bob, eve := restAs(c, "parley-admin", "ada"), restAs(c, "parley-admin", "bob"), restAs(c, "parley-user", "eve")
	assert.JSONEq(t, `{"data":[]}`, eve.get("/v1/triggers").body)
	c.Agent("a")
	name := strings.Repeat("n", 63)
	path := "/v1/triggers/" + name
	c.Create(&v1alpha1.AgentTrigger{ObjectMeta: c.Meta(name), Spec: v1alpha1.AgentTriggerSpec{
		Schedule: &v1alpha1.TriggerSchedule{Cron: "0 3 29 2 *"}, Prompt: "Audit.",
		Session: v1alpha1.SessionTemplate{AgentRef: v1alpha1.AgentRef{Name: "a"}},
	}})
	c.Until("the trigger to be ready", func() bool { return eve.get(path).Get("ready").Bool() })
	assert.Equal(t, `["Schedule","0 3 29 2 *","UTC","a",false]`,
		eve.get("/v1/triggers").Get("data.0.[source,cron,time_zone,agent_id,suspended]").Raw)
	assert.Contains(t, eve.get(path).Get("next_run_at").Str, "-02-29T03:00:00Z")
	assert.JSONEq(t, `{"runs":[],"skips":[]}`, eve.get(path+"/runs").body)

	assert.JSONEq(t, `{"run":true}`, ada.get(path+"/rights").body)
	assert.JSONEq(t, `{"run":false}`, eve.get(path+"/rights").body)
	eve.refuses(403, "forbidden", "POST "+path+"/runs", "")
	assert.Contains(t, ada.refuses(400, "invalid_request", "POST "+path+"/runs", `{"payload":{}}`), "takes no payload")
	ada.refuses(404, "not_found", "POST /v1/triggers/absent/runs", "")
	ada.refuses(400, "invalid_request", "GET "+path+"/runs/a%2Fb", "")

	start := func(caller restCaller) restAnswer {
		return caller.with("Idempotency-Key", "k").gives(202, "POST "+path+"/runs", "")
	}
	first := start(ada)
	id := first.Get("id").Str
	c.Until("the run to succeed", func() bool { return eve.get(path).Get("last_outcome.phase").Str == "Succeeded" })
	assert.Equal(t, `["`+id+`","Succeeded"]`, start(ada).picks("id,phase"))
	assert.Equal(t, `["`+id+`"]`, eve.get(path+"/runs").Get("runs.#.id").Raw)
	run := eve.get(first.header.Get("Location"))
	assert.Equal(t, "Started by ada", run.Get("event").Str)
	eve.refuses(404, "not_found", "GET /v1/triggers/other/runs/"+id, "")
	session := "/v1/sessions/" + run.Get("session_id").Str
	assert.Equal(t, name, eve.get(session).Get("trigger_id").Str)
	assert.Equal(t, v1alpha1.TriggerAuthor(name), eve.get(session+"/turns/"+run.Get("turn").Str).Get("by").Str)
	for _, verb := range []string{"logs", "transcript"} {
		assert.Contains(t, withPlugin(c).ok(verb, run.Get("session_id").Str), v1alpha1.TriggerAuthor(name))
	}
	assert.NotEqual(t, id, start(bob).Get("id").Str, "each user has keys of their own")

	c.Create(&v1alpha1.AgentTrigger{ObjectMeta: c.Meta("hook"), Spec: v1alpha1.AgentTriggerSpec{
		Webhook: &v1alpha1.TriggerWebhook{TokenSecretRef: &v1alpha1.KeyRef{Name: "hook", Key: "key"}}, Prompt: "Look.", Suspend: true,
		Session: v1alpha1.SessionTemplate{AgentRef: v1alpha1.AgentRef{Name: "a"}},
	}})
	c.Until("the problem to show", func() bool { return eve.get("/v1/triggers/hook").Get("problem.reason").Str == "SecretNotGranted" })
	send := func(caller restCaller, body string) string {
		return caller.gives(202, "POST /v1/triggers/hook/runs", body).Get("id").Str
	}
	keyed := ada.with("Idempotency-Key", "k")
	assert.NotEqual(t, send(keyed, `{"payload":{"n":1}}`), send(keyed, `{"payload":{"n":2}}`))
	keyless := send(ada, "")
	assert.NotEqual(t, keyless, send(ada, ""))
}
