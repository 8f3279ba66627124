package envtest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

func TestASessionThatAsksWhatItsHarnessLacksStartsNothing(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", c.Harness(v1alpha1.HarnessClaudeCode), func(a *agentSpec) { a.Providers = append(a.Providers, c.Provider("other")) })
	choosy := c.Session("choosy", "a", scenario.Turn("one", "Go."), func(s *sessionSpec) { s.Providers = []string{"other"} })

	assert.Contains(t, choosy.AwaitStall(v1alpha1.ReasonCapabilityUnsupported), "Set spec.providers to some of: a.")
	assert.Empty(t, choosy.Pods())

	choosy.Edit(func(s *sessionSpec) { s.Providers = nil })
	assert.Contains(t, strings.Join(choosy.Completed("one").Warnings, "\n"), "not used: other")

	// A session that is already bound waits too.
	choosy.Edit(func(s *sessionSpec) { s.Providers = []string{"other"} }, scenario.Turn("two", "run: touch file"))
	choosy.AwaitStall(v1alpha1.ReasonCapabilityUnsupported)
	choosy.AwaitTurn("two", v1alpha1.TurnQueued)
	choosy.Edit(func(s *sessionSpec) { s.Providers, s.Permissions = nil, v1alpha1.PermissionsReadOnly })
	assert.Empty(t, choosy.Completed("two").Files)
	assert.Empty(t, c.Requests("other"))
}

func TestAPluginFromAConfigMapIsHeldToTheHarnessToo(t *testing.T) {
	c := suite.Parallel(t)
	c.Create(&corev1.ConfigMap{
		ObjectMeta: c.Meta("guard"), Data: map[string]string{"plugin.json": `{"name": "guard", "toolHooks": {"bash": {"beforeTool": "Mind."}}}`},
	})
	c.Agent("a", c.Harness(v1alpha1.HarnessCodex), func(a *agentSpec) {
		a.Plugins = []v1alpha1.Plugin{{ConfigMapRef: &v1alpha1.ConfigMapRef{Name: "guard"}}}
	})
	s := c.Session("s", "a", scenario.Turn("one", "Go."))
	assert.Contains(t, s.AwaitStall(v1alpha1.ReasonCapabilityUnsupported), `tool hooks, which plugin "guard" has`)
	assert.Empty(t, c.Requests("a"))
}

func TestASwitchToAnImageThatLacksTheCLIChangesNothingUntilItIsMended(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("native")
	// The sandboxes of this cluster would otherwise find a CLI that the machine has.
	c.Agent("cli", c.Harness(v1alpha1.HarnessClaudeCode), func(a *agentSpec) {
		a.Workspace.Image, a.Workspace.Env = "bare:1", []v1alpha1.EnvVar{{Name: "PATH", Value: t.TempDir()}}
	})
	s := c.Session("s", "native")
	s.Answer("The code word is heron.")
	before := s.Get().Status.Agent

	s.Edit(scenario.SwitchTo("cli"), scenario.Turn("waits", "What is it?"))
	assert.Regexp(t, `"claude".*bare:1`, s.AwaitStall(v1alpha1.ReasonHarnessInstallFailed))
	s.AwaitCondition(v1alpha1.ConditionAgentBound, metav1.ConditionFalse, v1alpha1.ReasonHarnessInstallFailed)
	assert.Equal(t, before, s.AwaitTurn("waits", v1alpha1.TurnQueued).Agent)
	assert.Len(t, c.Requests(""), 1)

	c.EditAgent("cli", func(a *agentSpec) {
		a.Workspace.Image, a.Workspace.Env = scenario.HarnessImage(v1alpha1.HarnessClaudeCode), nil
	})
	assert.Equal(t, "cli", s.Completed("waits").Agent)
	assert.Contains(t, c.AwaitRequest("cli", 1).Prompt(), "heron")
}

func TestACLIFailsOverAndStatusShowsIt(t *testing.T) {
	for _, harness := range []v1alpha1.HarnessType{v1alpha1.HarnessClaudeCode, v1alpha1.HarnessCodex} {
		t.Run(string(harness), func(t *testing.T) {
			c := suite.Parallel(t)
			c.Agent("a", chainOf(c, "", "", ""), c.Harness(harness))
			c.Script("first", model.Bash("echo once >> log"), throttled)
			c.Script("second", model.Reply{Text: "Half an ans", Drop: true})
			c.Script("third", model.Reply{Text: "A whole answer."})
			s := c.Session("s", "a")

			turn := s.Completed(s.Send("Go."))
			assert.Equal(t, "A whole answer.", turn.Output)
			assert.Equal(t, "third", turn.Provider)
			assert.Equal(t, "once\n", fileOf(s, "log"))
			assert.Contains(t, s.AwaitCondition(v1alpha1.ConditionProviderAvailable, metav1.ConditionTrue, v1alpha1.ReasonFallback), "slow down")
			got := s.Get().Status
			assert.Equal(t, &v1alpha1.ActiveProvider{Name: "third", Model: c.Provider("third").Model, Fallback: true}, got.Provider)
			assert.NotNil(t, got.Providers[0].CooldownUntil)
		})
	}
}

func TestTheSampleOfEachHarnessRunsACommand(t *testing.T) {
	c := suite.Parallel(t)
	c.MustKubectl("", "apply", "-f", "../../config/samples/harnesses")
	for _, agent := range []string{"claude-code", "codex", "opencode"} {
		assert.Contains(t, c.Session(agent, agent).Shell("echo $((6*7))x"), "42x")
	}
}
