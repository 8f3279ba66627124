package envtest

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/test/model"
)

// A demand is an Agent's spec that asks one thing of its harness. The catalog says whether it is met.
type demand struct {
	spec, says string
	met        bool
}

func demandsOnHarnesses() (demands []demand) {
	entry := func(api, more string) string {
		return fmt.Sprintf("{name: p%d%d, model: m, baseURL: '%s/v1', api: %s%s}", len(api), len(more), model.ClusterURL, api, more)
	}
	native, _ := catalog.Find(catalog.Native)
	for _, h := range catalog.All() {
		own := entry(h.APIs[0], "")
		ask := func(met bool, says, providers, rest string) {
			demands = append(demands, demand{
				fmt.Sprintf("harness: {type: %s}, providers: [%s], %s", h.Type, providers, rest), "harness " + h.Type + " " + says, met,
			})
		}
		with := func(met bool, says, field string) { ask(met, says, own, "workspace: {}, "+field) }
		plugin := func(field string) string {
			return "plugins: [{configMapRef: {name: a}}, {manifest: {name: p, " + field + "}}]"
		}

		ask(h.Binary == "", "runs in the sandbox", own, "")
		ask(h.PluginHooks, "cannot discover plugins", own, "workspace: {discoverPlugins: true}")
		for _, api := range native.APIs {
			speaks := slices.Contains(h.APIs, api)
			ask(speaks, "speaks only the "+h.APIs[0], entry(api, ""), "workspace: {}")
			ask(!speaks || h.Binary == "", "only streams", own+", "+entry(api, ", stream: false"), "workspace: {}")
		}
		for _, permissions := range native.Permissions {
			with(slices.Contains(h.Permissions, permissions), "", "permissions: "+permissions)
		}
		with(h.Approvals, "has no approvals", "tools: {alwaysAsk: [bash]}")
		with(h.ToolFilter, "has no tool filter", "tools: {allowed: [bash]}")
		with(h.ToolFilter, "has no tool filter", "tools: {disabled: [bash]}")
		with(h.ToolFilter, "has no tool filter", plugin("blockedTools: [bash]"))
		with(h.PluginHooks, "has no plugin aliases", plugin("toolAliases: [{name: sh, baseTool: bash}]"))
		with(h.PluginHooks, "has no plugin aliases", plugin("toolHooks: {bash: {beforeTool: Careful.}}"))
		with(h.PluginTools, "", plugin("virtualTools: [{name: hi, responseTemplate: Hello.}]"))
		with(h.Delegation, "has subagents of its own", "delegation: {}")
		with(h.MCP, "", "tools: {mcpServers: [{name: a, command: [a]}], allowed: [], alwaysAsk: []}")
		with(h.Skills, "", "skills: [{path: a}]")
		with(h.Memory, "", "memory: {}, context: {keepMessages: 2}, auxiliaryProvider: "+entry("ChatCompletions", ", stream: false"))
	}
	return demands
}

func TestAdmissionTakesExactlyWhatTheCatalogSaysAHarnessCanDo(t *testing.T) {
	c := suite.Parallel(t)
	for _, demand := range demandsOnHarnesses() {
		if err := agent(demand.spec, "").try(c, "a"); demand.met {
			assert.NoError(t, err, demand.spec)
		} else {
			assert.ErrorContains(t, err, demand.says, demand.spec)
		}
	}

	var want, got []string
	for _, h := range catalog.All() {
		want = append(want, fmt.Sprintf("%q", h.Type))
	}
	walkSchemas(c, func(path string, schema *apiextensions.JSONSchemaProps) {
		if path == "Agent.spec.harness.type" {
			for _, value := range schema.Enum {
				got = append(got, string(value.Raw))
			}
		}
	})
	assert.Equal(t, want, got)
}

func TestTheInstalledCLIsHaveTheCatalogsVersions(t *testing.T) {
	for _, h := range catalog.All() {
		if h.Binary != "" {
			source, err := os.ReadFile("../../bin/harnesses/packages/" + h.Binary + "/source")
			require.NoError(t, err, "run hack/harnesses.sh")
			assert.Regexp(t, `@\Q`+h.Version+`\E(-linux-\w+)?\n$`, string(source))
		}
	}
}
