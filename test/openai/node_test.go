package openai

import (
	"bytes"
	_ "embed"
	"net/http"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/model"
	"parley.dev/parley/test/scenario"
)

var (
	//go:embed node/sdk.mjs
	sdkScript []byte
	//go:embed node/frameworks.mjs
	frameworksScript []byte
)

func TestTheNodeSDKAndItsHelpersWork(t *testing.T) {
	r := newRig(t)
	for agent, replies := range map[string][]model.Reply{
		"shaped": {{Text: `Sure: {"flaky":true}`}},
		"down":   {{Status: http.StatusInternalServerError}, {Status: http.StatusInternalServerError}, {Status: http.StatusInternalServerError}},
		"broken": {{Text: "No", Drop: true}, {Text: "Yes."}},
	} {
		r.Agent(agent, scenario.NoWorkspace, func(spec *v1alpha1.AgentSpec) {
			if agent == "broken" {
				spec.Providers[0].MaxAttempts = 2
			}
		})
		r.Script(agent, replies...)
	}
	r.runNode(sdkScript)
	assert.Len(t, r.Requests("down"), 3, "the SDK must not have retried")
}

func TestTheVercelSDKLangChainAndTheAgentsSDKWork(t *testing.T) {
	r := newRig(t)
	// A lenient model finds a command behind the instructions that a prompt begins with.
	require.NoError(t, r.Model.Add(r.Context(), model.Script{Model: r.Provider("a").Model, Lenient: true}))
	weather, verdict := weatherIn("Oslo"), model.Reply{Text: `{"flaky":true}`}
	for agent, replies := range map[string][]model.Reply{
		"cut":     {{Text: "Half", Cut: true}},
		"shaped":  {verdict, verdict},
		"vercel":  {{Text: "Let me look.", Calls: weather.Calls}, {Text: "Rain in Oslo"}, weather},
		"chain":   {weather},
		"handoff": {{Calls: []model.Call{{Name: "transfer_to_Forecaster", Arguments: "{}"}}}, weather},
	} {
		r.Agent(agent, scenario.NoWorkspace)
		r.Script(agent, replies...)
	}
	r.runNode(frameworksScript)

	sessions := map[string]int{}
	for _, session := range r.sessions() {
		sessions[session.Spec.AgentRef.Name]++
	}
	assert.Equal(t, map[string]int{"a": 5, "cut": 1, "shaped": 2, "vercel": 1, "chain": 1, "handoff": 1}, sessions)
	assert.Contains(t, r.Requests("vercel")[1].Lines(), "tool: Rain in Oslo")
	assert.Contains(t, r.Requests("handoff")[1].System, "You forecast.")
	for _, request := range r.Requests("a") {
		assert.Contains(t, string(request.Body), `"max_tokens":200`)
	}
}

// runNode runs a script that prints only "ok". Its environment has no key or URL of any other service.
func (r *rig) runNode(script []byte) {
	installed, err := filepath.Abs("../../bin/openai-sdk")
	require.NoError(r.T, err)
	require.FileExists(r.T, filepath.Join(installed, "node"), "run hack/openai-sdk.sh")

	// A script on standard input imports from the folder that it is run in.
	node := exec.CommandContext(r.Context(), filepath.Join(installed, "node"), "--input-type=module")
	node.Dir, node.Stdin, node.Env = installed, bytes.NewReader(script), []string{"GATEWAY_URL=" + r.url, "GATEWAY_TOKEN=" + r.token}
	output, err := node.CombinedOutput()
	require.NoError(r.T, err, "%s", output)
	assert.Equal(r.T, "ok\n", string(output))
}
