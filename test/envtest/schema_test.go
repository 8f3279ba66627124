package envtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

const someUID = "01234567-89ab-cdef-0123-456789abcdef"

// walkSchemas visits every node of the installed schemas, with a path such as Agent.spec.providers[].name.
func walkSchemas(c *scenario.Case, visit func(path string, schema *apiextensions.JSONSchemaProps)) {
	var walk func(string, *apiextensions.JSONSchemaProps)
	walk = func(path string, schema *apiextensions.JSONSchemaProps) {
		visit(path, schema)
		for name, property := range schema.Properties {
			walk(path+"."+name, &property)
		}
		if schema.Items != nil {
			walk(path+"[]", schema.Items.Schema)
		}
		if schema.AdditionalProperties != nil {
			walk(path+"[]", schema.AdditionalProperties.Schema)
		}
	}
	var list apiextensions.CustomResourceDefinitionList
	require.NoError(c.T, json.Unmarshal([]byte(c.MustKubectl("", "get", "crd", "-o", "json")), &list))
	require.Len(c.T, list.Items, 7)
	for _, crd := range list.Items {
		walk(crd.Spec.Names.Kind, crd.Spec.Versions[0].Schema.OpenAPIV3Schema)
	}
}

func TestEveryFieldIsDocumentedAndBounded(t *testing.T) {
	ofKubernetes := regexp.MustCompile(`^\w+\.(apiVersion|kind|metadata)$|\.conditions\[\]`)
	walkSchemas(suite.Parallel(t), func(path string, s *apiextensions.JSONSchemaProps) {
		if ofKubernetes.MatchString(path) {
			return
		}
		assert.True(t, s.Description != "" || strings.HasSuffix(path, "[]"), "%s has no description", path)
		switch {
		case s.Type == "string" || s.XIntOrString:
			assert.True(t, s.MaxLength != nil || len(s.Enum) > 0 || s.Format == "date-time", "%s has no bound", path)
		case s.Type == "integer" || s.Type == "number":
			assert.True(t, s.Minimum != nil && s.Maximum != nil, "%s has no bounds", path)
		case s.Type == "array":
			assert.True(t, s.MaxItems != nil && s.XListType != nil, "%s has no bound or no list type", path)
		case s.AdditionalProperties != nil:
			assert.NotNil(t, s.MaxProperties, "%s has no bound", path)
		}
	})
}

// A refusal is a spec that the API server must refuse: as it is, or as a patch of an earlier one.
type refusal struct {
	kind, name, before, spec, says string
	// prepare brings the earlier one into the state that the rule is about.
	prepare func(*scenario.Session)
}

func agent(spec, says string) refusal { return refusal{kind: "Agent", spec: spec, says: says} }

func provider(fields, says string) refusal {
	return agent("providers: [{name: p, model: m, "+fields+"}]", says)
}

func session(spec, says string) refusal { return refusal{kind: "AgentSession", spec: spec, says: says} }

func change(before, spec, says string) refusal {
	return refusal{kind: "AgentSession", before: before, spec: spec, says: says}
}

// holdADecision leaves a decision that no runner has recorded.
func holdADecision(s *scenario.Session) {
	call := pendingCall(s, s.Send("run: true"))
	s.Edit(scenario.Suspend(true))
	s.AwaitPhase(v1alpha1.SessionSuspended)
	decideCall(s, call.ID, v1alpha1.DecisionDeny)
}

// badEndpoint breaks every rule of a URL, its headers and its CA.
func badEndpoint(urlField string) string {
	return urlField + ": 'ws://h', headers: [{name: host}], caSecretRef: {name: a, key: a}, caConfigMapRef: {name: a, key: a}"
}

func attached(name string) string {
	return fmt.Sprintf("turns: [{name: a, prompt: a, attachments: [{name: %s, digest: 'sha256:%064d'}]}]", name, 0)
}

func refusals(user string) []refusal {
	decided := func(fields string) string { return fmt.Sprintf("approvals: [{id: a, by: %q, %s}]", user, fields) }
	owned := func(fields string) string { return fmt.Sprintf("owner: %q, %s", user, fields) }
	long := strings.Repeat("x", 200<<10)
	list := []refusal{
		{kind: "Agent", name: strings.Repeat("a", 64), says: "at most 63 characters"},
		{kind: "AgentSession", name: strings.Repeat("a", 64), says: "at most 63 characters"},
		{kind: "AgentBudget", spec: "tokens: 0", says: "set cost, tokens or both"},
		agent("providers: [{name: p, model: litellm_proxy/x}]", "spec.modelProxy.baseURL"),
		agent("providers: [{name: p, model: litellm_proxy/, baseURL: 'http://h'}]", "must follow"),
		agent("providers: []", "at least 1"),
		agent("providers: [{name: p, model: a}, {name: p, model: b}]", "Duplicate"),
		agent("limits: {session: {cost: '5'}}", "needs a price"),
		agent("auxiliaryProvider: {name: a, model: litellm_proxy/x}", "spec.modelProxy.baseURL"),
		agent("providers: [{name: p, model: m, price: {inputPerMillion: '1', outputPerMillion: '1'}}], auxiliaryProvider: {name: a, model: "+
			"m}, limits: {session: {cost: '5'}}", "on the auxiliary provider"),
		agent("auxiliaryProvider: {name: a, model: litellm_proxy/, staleTimeout: 1d, httpProxy: {url: 'proxy:3128'}, "+badEndpoint("baseURL")+"}",
			"must follow"),
		agent("memory: {webhook: {"+badEndpoint("url")+"}}", "not both"),
		agent("memory: {flushTimeout: 1d}", "from 100ms to 1h"),
		agent("memory: {flushTimeout: 61m}", "from 100ms to 1h"),
		agent("memory: {maxEntries: 257}", "256"),
		agent("context: {keepMessages: 0}", "greater than or equal to 1"),
		agent("delegation: {maxSubtasks: 33}", "32"),
		session(`memoryScope: "a\nb"`, "should match"),
		agent("modelProxy: {baseURL: 'litellm:4000'}", "http://"),
		agent("warmPool: {storage: {size: 1Ki}}", "from 16Mi"),
		agent("sessionDefaults: {storage: {size: 1Ki}, idleTimeout: 1d, ttlAfterIdle: 0s}", "from 16Mi"),
		agent("sessionDefaults: {storage: {hibernateAfter: 1d}}", "from 0s to 87600h"),
		agent("sessionDefaults: {storage: {size: 2Gi}}, limits: {session: {storage: 1Gi}}", "may not exceed limits.session.storage"),
		agent("sessionDefaults: {storage: {size: 2Gi}}, warmPool: {size: 1}", "set warmPool.storage.size"),
		agent("sessionDefaults: {storage: {size: 1Gi}}, warmPool: {size: 1, storage: {size: 2Gi}}", "set warmPool.storage.size"),
		agent("workspace: {setup: [' ']}", "workspace.setup[0]"),
		agent("workspace: {env: [{name: HOME}]}", "set by Parley"),
		agent("pod: {labels: {parley.dev/session: other}}", "set by Parley"),
		agent("pod: {annotations: {parley.dev/link-ca: other}}", "dev.gvisor.spec.mount.shared.* are set by Parley"),
		agent("pod: {annotations: {karpenter.sh/do-not-disrupt: 'true'}}", "by whether the pod runs a turn"),
		agent("pod: {annotations: {kubectl.kubernetes.io/default-container: runner}}", "lands in the sandbox"),
		agent("pod: {annotations: {eks.amazonaws.com/skip-containers: none}}", "gets no cloud identity"),
		agent("pod: {annotations: {azure.workload.identity/inject-proxy-sidecar: 'true'}}", "on loopback"),
		agent("workspace: {network: {credentials: [{host: kubernetes.default.svc, serviceAccountToken: true}]}}",
			"needs pod.serviceAccountName"),
		agent("harness: {type: Claude}", `"Native", "ClaudeCode", "Codex", "OpenCode"`),
		agent("harness: {claudeCode: {}}", "harness Native does not match the options in claudeCode"),
		agent("harness: {type: OpenCode, codex: {}}, workspace: {}", "harness OpenCode does not match the options in codex"),
		agent("harness: {type: Codex, openCode: {maxSteps: 1}}", "set type to OpenCode"),
		agent("harness: {type: Codex, codex: {reasoningSummary: brief}}", `"concise"`),
		agent("approvalTimeout: 1d", "a day is 24h"),
		agent("callerTimeout: 1d", "a day is 24h"),
		agent("permissions: Write", `"ReadOnly"`),
		agent("tools: {disabled: ['bash*']}", "should match"),
		provider("baseURL: 'https://user:password@h/v1'", "no user name"),
		provider("baseURL: 'ftp://h'", "http://"),
		provider("httpProxy: {url: 'proxy:3128'}", "http://"),
		provider("staleTimeout: 1d", "a day is 24h"),
		provider("staleTimeout: 1ms", "from 100ms"),
		provider("caSecretRef: {name: a, key: a}, caConfigMapRef: {name: a, key: a}", "not both"),
		provider("headers: [{name: a}]", "exactly one"),
		provider("headers: [{name: HOST, value: a}]", "HTTP transport"),
		provider("apiKeySecretRef: {name: a, key: ../a}", "should match"),
		provider("price: {inputPerMillion: '-1', outputPerMillion: '1'}", "should match"),
		agent("tools: {mcpServers: [{name: a}]}", "exactly one of url"),
		agent("tools: {mcpServers: [{name: a, command: [a]}]}", "needs spec.workspace"),
		agent("workspace: {}, tools: {mcpServers: [{name: a, command: [a], headers: [{name: a, value: a}]}]}", "go with url"),
		agent("tools: {mcpServers: [{name: a, url: 'ws://h', timeout: 1d, headers: [{name: host}], caSecretRef: {name: a, key: "+
			"a}, caConfigMapRef: {name: a, key: a}}]}", "not both"),
		agent("workspace: {}, tools: {mcpServers: [{name: a, command: [a], httpProxy: {url: 'proxy:3128'}}]}", "httpProxy goes with url"),
		agent("workspace: {git: {url: 'http://h', httpProxy: {url: 'proxy:3128'}}}", "httpProxy.url"),
		agent("memory: {webhook: {url: 'http://h', httpProxy: {url: 'proxy:3128'}}}", "httpProxy.url"),
		agent("workspace: {network: {mode: Pod, httpProxy: {url: 'proxy:3128'}}}", "remove httpProxy"),
		agent("workspace: {network: {allow: ['https://pypi.org']}}", "no scheme or path"),
		agent("workspace: {network: {credentials: [{host: '*.h', header: Host, pathPrefix: /a/../b}]}}", "exactly one of secretRef"),
		agent("workspace: {network: {credentials: [{host: h, serviceAccountToken: true, caSecretRef: {name: a, key: a}, "+
			"caConfigMapRef: {name: a, key: a}}]}}", "goes only to the API server"),
		agent("plugins: [{}]", "exactly one of manifest"),
		agent("plugins: [{manifest: {name: p, toolAliases: [{name: 1.x, baseTool: bash}]}}]", "should match"),
		agent("plugins: [{manifest: {name: p, toolHooks: {"+strings.Repeat("a", 65)+": {}}}}]", "at most 64"),
		agent("skills: [{}]", "exactly one of configMapRef"),
		agent("skills: [{path: skills/a}]", "needs spec.workspace"),
		agent("workspace: {}, skills: [{path: a/../../b}]", "stay inside"),
		agent("workspace: {git: {url: 'http://h', forge: {type: Gitea}}}", "forge needs tokenSecretRef or app"),
		agent("workspace: {git: {url: 'http://h', tokenSecretRef: {name: a, key: a}, forge: {type: Gitea, apiURL: h}}}", "http://"),
		agent("workspace: {git: {url: 'http://h', forge: {type: Gitea}, app: {id: 1, privateKeySecretRef: {name: a, key: a}}}}",
			"app needs forge"),
		agent("workspace: {git: {url: 'http://h', tokenSecretRef: {name: a, key: a}, app: {id: 1, privateKeySecretRef: {name: a, key: a}}}}",
			"set tokenSecretRef or app, not both"),
		agent("workspace: {git: {url: 'http://h', pushBranches: [a]}}", "pushBranches needs push"),
		agent("workspace: {git: {url: 'http://h', push: true, pushBranches: ['refs/for/*']}}", "only refs/heads/"),
		agent("workspace: {git: {url: 'http://h', push: true, pushBranches: [parley/]}}", "end the entry"),
		agent("workspace: {git: {url: 'http://h', push: true, pushBranches: ['a/*/*']}}", "pushBranches[0]"),
		agent("workspace: {git: {url: 'git@host:repo.git', username: a, caSecretRef: {name: a, key: a}, caConfigMapRef: {name: a, key: a}}}",
			"http://"),
		session("workspace: {revision: --upload-pack=x}", "should match"),
		session("agentRef: {name: My_Agent}", "should match"),
		session("providers: [a, a]", "only once"),
		session("turns: [{name: a}]", "needs a prompt"),
		session("turns: [{name: a, prompt: ' '}]", "should match"),
		session(fmt.Sprintf("turns: [{name: a, prompt: %[1]s}, {name: b, prompt: %[1]s}, {name: c, prompt: %[1]s}]", long), "512 KiB together"),
		session("idleTimeout: 1d", "a day is 24h"),
		session("idleTimeout: 0s", "from 1s"),
		session("ttlAfterIdle: 30d", "a day is 24h"),
		session("suspend: true, storage: {type: Ephemeral}", "cannot be suspended"),
		session("storage: {size: 1Ki}", "from 16Mi"),
		session("storage: {size: 1e999}", "from 16Mi"),
		session("storage: {type: Ephemeral, retentionPolicy: Retain}", "has no claim"),
		session("storage: {existingClaimName: a, storageClassName: a}", "already has its class"),
		session("storage: {hibernateAfter: 1d}", "a day is 24h"),
		session("storage: {hibernateAfter: -1s}", "from 0s"),
		session("storage: {hibernateAfter: 87601h}", "to 87600h"),
		session("storage: {type: Ephemeral, hibernateAfter: 1h}", "no volume to hibernate"),
		session("storage: {type: Ephemeral, existingSnapshot: "+someUID+"}", "no volume to hibernate"),
		session("storage: {existingClaimName: a, existingSnapshot: "+someUID+"}", "and not both"),
		session("storage: {existingSnapshot: ../other/"+someUID[9:]+"}", "should match"),
		change("storage: {}", "storage: {existingSnapshot: "+someUID+"}", "existingSnapshot cannot"),
		change("storage: {existingSnapshot: "+someUID+"}", "storage: {existingSnapshot: null}", "existingSnapshot cannot"),
		change("closed: true", "closed: null", "cannot be opened"),
		change("turns: [{name: a, prompt: a}]", "turns: [{name: a, prompt: b}]", "prompt cannot be changed"),
		change("turns: [{name: a, prompt: a, agent: a}]", "turns: [{name: a, prompt: a, agent: b}]", "agent cannot be changed"),
		session("approvals: [{id: a, decision: Allow}]", "by: Required"),
		change("turns: [{name: a, prompt: a}]", "turns: [{name: a, prompt: a, steer: true}]", "steer cannot be changed"),
		change("turns: [{name: a, prompt: a}]", "turns: [{name: a, prompt: a, modelSettings: {seed: 1}}]", "modelSettings cannot be added"),
		change("turns: [{name: a, prompt: a, modelSettings: {topP: 0.1}}]", "turns: [{name: a, prompt: a, modelSettings: {topP: 0.2}}]",
			"modelSettings cannot be changed"),
		session("turns: [{name: a, prompt: a, steer: true, modelSettings: {seed: 1}}]", "takes no modelSettings"),
		change("turns: [{name: a, prompt: a}]", attached("a.png"), "attachments cannot be added or removed"),
		change(attached("a.png"), attached("b.png"), "attachments cannot be changed"),
		session(attached("../a.png"), "should match"),
		change("suspend: false", owned(""), "owner cannot be set"),
		change(owned(""), "owner: null", "owner cannot be set"),
		session("sharedWith: [bob]", "takes no sharedWith"),
		session(owned("turns: [{name: a, prompt: secret}]"), "takes no prompt"),
		session(owned("turns: [{name: a, cancel: true, outputSchema: {description: secret}}]"), "takes no prompt"),
		session(owned(decided("decision: Deny, reason: secret")), "takes no reason"),
		session(fmt.Sprintf("turns: [{name: a, prompt: a, cancelledBy: %q}]", user), "only with cancel"),
		session(attached(".."), "must be a file's name"),
		session("turns: [{name: a, prompt: a, steer: true, outputSchema: {type: object}}]", "takes no outputSchema"),
		session(decided("decision: Deny, forSession: true"), "only with the decision Allow"),
		agent(`tools: {autoApprove: ["*"]}`, "must be a program's name"),
		agent(`tools: {autoApprove: ["ls; rm *"]}`, "must be a program's name"),
		change(decided("decision: Deny"), decided("decision: Allow"), "decision cannot be changed"),
		change(decided("decision: Deny"), decided("decision: Deny, reason: later"), "decision cannot be changed"),
		{
			kind: "AgentSession", before: "agentRef: {name: asking}",
			prepare: holdADecision, spec: "approvals: null", says: "cannot be removed while",
		},
		change("storage: {}", "storage: {type: Ephemeral}", "type cannot be changed"),
		change("storage: {}", "storage: {existingClaimName: a}", "existingClaimName cannot"),
		change("storage: {existingClaimName: a}", "storage: {existingClaimName: null}", "existingClaimName cannot"),
		change("storage: {type: Ephemeral}", "storage: {size: 2Gi}", "cannot be resized"),
		change("agentRef: {name: real}", "storage: {storageClassName: other}", "once the session has a journal"),
		change("agentRef: {name: real}", "storage: {size: 512Mi}", "cannot shrink"),
	}
	list = append(list, triggerRefusals()...)
	for _, kind := range []func(string, string) refusal{agent, session} {
		list = append(list, kind("limits: {turn: {timeout: 1d}}", "a day is 24h"), kind("limits: {session: {storage: 1}}", "from 16Mi"))
	}
	for _, demand := range demandsOnHarnesses() {
		if !demand.met {
			list = append(list, agent(demand.spec, demand.says))
		}
	}
	for _, container := range []string{"pod", "workspace"} {
		for _, side := range []string{"requests", "limits"} {
			for _, name := range []string{"cpu", "memory", "ephemeral-storage"} {
				list = append(list, agent(fmt.Sprintf("%s: {resources: {%s: {%s: -1}}}", container, side, name), "must be a quantity"))
			}
		}
	}
	return list
}

// object returns a valid object with some fields of its spec replaced.
func object(c *scenario.Case, kind, name, spec string) *unstructured.Unstructured {
	valid := map[string]string{
		"Agent":        "providers: [{name: p, model: m, baseURL: 'http://scripted-model.parley-demo.svc:8080/v1'}]",
		"AgentSession": "agentRef: {name: absent}",
		"AgentTrigger": "schedule: {cron: '0 0 1 1 *'}, prompt: Go., session: {agentRef: {name: a}}",
	}
	fields := map[string]any{}
	for _, text := range []string{valid[kind], spec} {
		require.NoError(c.T, yaml.Unmarshal([]byte("{"+text+"}"), &fields))
	}
	o := &unstructured.Unstructured{Object: map[string]any{"spec": fields}}
	o.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
	o.SetNamespace(c.Namespace)
	o.SetName(name)
	return o
}

func (r refusal) try(c *scenario.Case, name string) error {
	if r.name != "" {
		name = r.name
	}
	if r.before == "" {
		return c.Client.Create(c.T.Context(), object(c, r.kind, name, r.spec), client.DryRunAll)
	}
	o := object(c, r.kind, name, r.before)
	c.Create(o)
	if strings.Contains(r.before, "real") {
		(&scenario.Session{Case: c, Name: name}).Await("a journal and a volume", func(s *status) bool {
			return s.JournalID != "" && s.StorageSize != ""
		})
	}
	if r.prepare != nil {
		r.prepare(&scenario.Session{Case: c, Name: name})
	}
	patch, err := yaml.YAMLToJSON([]byte("{spec: {" + r.spec + "}}"))
	require.NoError(c.T, err)
	return c.Client.Patch(c.T.Context(), o, client.RawPatch(types.MergePatchType, patch), client.DryRunAll)
}

func TestEveryRuleRefusesWhatItShould(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("real", scenario.NoWorkspace)
	c.Agent("asking", asksFirst)
	var fired []string
	for i, r := range refusals(ownUserName(c)) {
		err := r.try(c, fmt.Sprint("case-", i))
		if !assert.True(t, apierrors.IsInvalid(err), "%.100s: %v", r.spec, err) {
			continue
		}
		assert.Contains(t, err.Error(), r.says)
		var refused *apierrors.StatusError
		require.ErrorAs(t, err, &refused)
		for _, cause := range refused.ErrStatus.Details.Causes {
			path := strings.TrimSuffix(r.kind+"."+regexp.MustCompile(`\[\d+\]`).ReplaceAllString(cause.Field, "[]"), ".<nil>")
			fired = append(fired, strings.TrimSuffix(path, ".")+" "+cause.Message)
		}
	}
	rules := 0
	walkSchemas(c, func(path string, schema *apiextensions.JSONSchemaProps) {
		for _, rule := range schema.XValidations {
			rules++
			if parts := strings.Split(rule.MessageExpression, "'"); len(parts) > 2 {
				rule.Message = parts[len(parts)-2]
			}
			assert.Regexp(t, "(?m)^"+regexp.QuoteMeta(path+rule.FieldPath)+" .*"+regexp.QuoteMeta(rule.Message),
				strings.Join(fired, "\n"), "no case fires this rule")
		}
	})
	assert.Greater(t, rules, 40)
}

func TestValuesAtTheirBoundsAreAcceptedAndDecode(t *testing.T) {
	c := suite.Parallel(t)
	for i, spec := range []string{
		"providers: [{name: p, model: litellm_proxy/x, staleTimeout: 1h30m0.5s, temperature: 0.2}], modelProxy: {baseURL: 'http://[::1]:4000/'}",
		"providers: [{name: p, model: m, baseURL: 'https://h/openai?api-version=1', price: {inputPerMillion: '0', outputPerMillion: " +
			"'0.000000000001'}}], limits: {session: {cost: '5'}}",
		"memory: {flushMinTurns: 0, flushTimeout: 100ms, maxEntries: 256, maxBytes: 131072}, context: {snipAtTokens: 1, compactAfterTurns: " +
			"0}, delegation: {}",
		"breaker: {threshold: 0}, pod: {resources: {limits: {cpu: 2, memory: 1.5Gi}}}, limits: {turn: {timeout: 720h}, session: {storage: 64Ti}}",
	} {
		c.Create(object(c, "Agent", fmt.Sprint(i, strings.Repeat("a", 62)), spec))
	}
	for i, spec := range []string{
		"idleTimeout: 87600h, ttlAfterIdle: 87600h, storage: {size: 16777216, hibernateAfter: 87600h}",
		"storage: {size: 1.2Gi}, workspace: {revision: refs/pull/7/head}, turns: [{name: a, prompt: a, outputSchema: {const: {a: null}}}]",
		"storage: {hibernateAfter: 0s, existingSnapshot: " + someUID + "}",
		"memoryScope: 'https://issuer.example/realms/a#Zoë Smith <a@b.com>'",
		"turns: [{name: a, cancel: true}], storage: {type: Ephemeral, size: 16Mi}",
	} {
		c.Create(object(c, "AgentSession", fmt.Sprint(i, strings.Repeat("a", 62)), spec))
	}
	var agents v1alpha1.AgentList
	var sessions v1alpha1.AgentSessionList
	require.NoError(t, c.Client.List(t.Context(), &agents, client.InNamespace(c.Namespace)))
	require.NoError(t, c.Client.List(t.Context(), &sessions, client.InNamespace(c.Namespace)))

	// A Go client writes values back in its own spelling, which the rules must accept too.
	for _, agent := range agents.Items {
		assert.NoError(t, scenario.Update(c, agent.Name, func(a *v1alpha1.Agent) { a.Spec.Instructions = "Edited." }))
	}
	for _, session := range sessions.Items {
		assert.NoError(t, scenario.Update(c, session.Name, func(s *v1alpha1.AgentSession) { s.Spec.BreakerReset = "1" }))
	}
}

func TestKubectlShowsAndSelectsSessions(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("coder", scenario.NoWorkspace)
	c.Session("waiting", "absent").AwaitPhase(v1alpha1.SessionPending)
	s := c.Session("done", "coder", scenario.Turn("first", "Hello."))
	s.AwaitPhase(v1alpha1.SessionIdle)

	assert.Regexp(t,
		`^NAME +AGENT +PHASE +PROVIDER +BREAKER +TURNS +TOKENS +LAST-TURN +HIBERNATION +OWNER +AGE\n`+
			`done +coder +Idle +coder +Closed +1 +15 +Done +\w+\n`,
		c.MustKubectl("", "get", "agentsessions"))
	assert.Equal(t, "agentsession.parley.dev/waiting\n",
		c.MustKubectl("", "get", "as", "-o", "name", "--field-selector", "spec.agentRef.name=absent"))
	assert.Equal(t, "agentsession.parley.dev/done\n", c.MustKubectl("", "get", "asess", "-o", "name", "--field-selector", "status.phase=Idle"))

	c.Script("coder", model.Reply{Status: http.StatusBadRequest, Body: "no"})
	s.Ask("Fail.")
	assert.Regexp(t, `\ndone +coder +Idle .* ProviderError `, c.MustKubectl("", "get", "agentsessions"))
	assert.Regexp(t, `^NAME +HARNESS +PROVIDER +MODEL .*\ncoder +Native +coder `, c.MustKubectl("", "get", "agents"))
	assert.Len(t, strings.Fields(c.MustKubectl("", "get", "parley", "-o", "name")), 3)
	assert.Contains(t, c.MustKubectl("", "explain", "ag.spec.providers.staleTimeout"), "no progress")
}
