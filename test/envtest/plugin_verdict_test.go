package envtest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

func TestPluginGivesBackADiffAndAVerdictInOneCommand(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a")
	schema := "\ufefftype: object\r\nrequired: [fixed]\r\nproperties:\r\n  fixed: {type: boolean}\r\n"
	require.NoError(t, os.WriteFile(filepath.Join(p.dir, "verdict.yaml"), []byte(schema), 0o600))
	run := []string{"run", "a", "Fix it.", "--schema=verdict.yaml", "--diff=fix.patch", "--rm"}

	p.Script("a", model.Bash("echo mended > note"), model.Reply{Text: "Sure.\n{\"fixed\": true,\n \"why\": \"a < b\"} Bye."})
	assert.JSONEq(t, `{"fixed":true,"why":"a < b"}`, p.ok(run...))
	p.program("", "git", "apply", "fix.patch").exits(0)
	assert.Equal(t, "mended\n", p.local("note"))

	for _, quiet := range []string{"--quiet=false", "--quiet"} {
		p.Script("a", model.Bash("echo half > other"), model.Reply{Text: "No idea."}, model.Reply{Text: "Still **no** idea."})
		told := p.fails(3, append(run, quiet)...)
		assert.Equal(t, 1, strings.Count(told, "Still **no** idea.\n"), told)
		assert.Contains(t, told, "OutputInvalid")
		assert.Contains(t, p.local("fix.patch"), "+half")
	}

	p.Script("a", model.Bash(`printf '\0' > blob`), model.Reply{Text: `{"fixed": false}`})
	partly := p.start(run...).exits(8)
	assert.JSONEq(t, `{"fixed":false}`, partly.stdout.String())
	assert.Contains(t, partly.stderr.String(), "blob: binary")
	assert.Empty(t, p.local("fix.patch"))

	assert.Contains(t, p.fails(2, "run", "a", "Go.", "--schema=absent.json"), "absent.json")
	assert.Contains(t, p.fails(2, "run", "a", "Go.", "--diff=absent/fix.patch"), "absent/fix.patch")
	assert.Empty(t, p.MustKubectl("", "get", "agentsessions", "-o", "name"))
}

func TestPluginSendsASchemaOnlyWithANewTurn(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a", scenario.NoWorkspace)
	require.NoError(t, os.WriteFile(filepath.Join(p.dir, "any.json"), []byte(`{"type": "object"}`), 0o600))
	p.ok("run", "a", "Plain.", "--name=s", "--turn=plain")
	assert.Contains(t, p.fails(1, "send", "s", "Plain.", "--turn=plain", "--schema=any.json"), "another prompt, output schema")
	p.Script("a", model.Reply{Text: `Sure. {"x": 1} then {"value": 42} done`})
	assert.JSONEq(t, `{"value":42}`, p.ok("send", "s", "Go.", "--schema=any.json"))
}

func TestPluginAsksForARevision(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a")
	run := p.start("run", "a", "Go.", "--name=s", "--revision=v1.2")
	run.prints(&run.stderr, "has no workspace.git")
	assert.Equal(t, "v1.2", p.sessionNamed("s").Get().Spec.Workspace.Revision)
}

func TestPluginShowsWhatAnAgentsPluginsDo(t *testing.T) {
	p := withPlugin(suite.Parallel(t))
	p.Agent("a", func(agent *agentSpec) {
		agent.Plugins = []v1alpha1.Plugin{{Manifest: &v1alpha1.PluginManifest{
			Name: "guard", Version: "1.0", ToolAliases: []v1alpha1.ToolAlias{{Name: "peek", BaseTool: "bash"}},
			ToolHooks: map[string]v1alpha1.ToolHook{"read_file": {BlockMessage: "Leave it shut."}},
		}}}
	})
	p.Script("a", model.Reply{
		Calls: []model.Call{{Name: "read_file", Arguments: `{"path":"a"}`}, {Name: "peek", Arguments: `{"command":"echo ran"}`}},
	})
	run := p.start("run", "a", "Go.", "--name=s", "--turn=one", "--permissions=ask")
	run.prints(&run.stderr, "● bash echo ran\n  The model called it by the alias peek.")
	p.ok("approve", "s", pendingCall(p.sessionNamed("s"), "one").ID)
	for _, shown := range []string{run.exits(0).stderr.String(), p.ok("logs", "s")} {
		assert.Contains(t, shown, "Plugin guard blocks this call.")
		assert.Equal(t, 1, strings.Count(shown, "Leave it shut."), shown)
	}
	assert.Contains(t, p.ok("transcript", "s"), "## tool (one), blocked by plugin guard\n")
	assert.Contains(t, p.ok("summary", "s"), "| guard | 1.0 |")
}
