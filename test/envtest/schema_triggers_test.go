package envtest

import "strings"

func triggerRefusals() []refusal {
	const (
		ref = "SecretRef: {name: a, key: a}"
		app = "app: {id: 1, privateKey" + ref + "}"
	)
	trigger := func(spec, says string) refusal { return refusal{kind: "AgentTrigger", spec: spec, says: says} }
	template := func(fields, says string) refusal { return trigger("session: {agentRef: {name: a}, "+fields+"}", says) }
	forge := func(fields, says string) refusal {
		return trigger("schedule: null, forge: {type: Gitea, webhook"+ref+", "+fields+"}", says)
	}
	return []refusal{
		{kind: "AgentTrigger", name: strings.Repeat("a", 64), says: "at most 63 characters"},
		trigger("schedule: null", "exactly one of"),
		trigger("webhook: {token"+ref+"}", "exactly one of"),
		trigger("schedule: null, webhook: {}", "never open"),
		trigger("schedule: {cron: '@daily', catchUpDeadline: 1d}", "a day is 24h"),
		trigger("notify: {url: 'ws://h', signing"+ref+"}", "http://"),
		forge("url: 'ws://h', apiURL: 'ws://h'", "either tokenSecretRef or app"),
		forge("url: 'http://h/a/b', "+app, "only with the type GitHub"),
		forge("url: 'http://h/a/b', events: [Label], token"+ref, "go together"),
		template("sharedWith: [a]", "takes no sharedWith"),
		template("providers: [a, a]", "only once"),
		template("idleTimeout: 1d, ttlAfterIdle: 1d, limits: {turn: {timeout: 1d}}", "a day is 24h"),
		template("storage: {hibernateAfter: 87601h}", "from 0s to 87600h"),
		template("storage: {size: 1}, limits: {session: {storage: 1}}", "from 16Mi"),
		change("suspend: true", "trigger: {name: t, uid: u}", "trigger cannot be set"),
		change("suspend: true, trigger: {name: t, uid: u}", "trigger: {uid: other}", "trigger cannot be set"),
	}
}
