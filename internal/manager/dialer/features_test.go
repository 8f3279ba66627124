package dialer

import (
	"crypto/tls"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/frame"
	"parley.dev/parley/internal/protocol/link"
)

// earlierRunner accepts the link with a Hello that names no features. Its result answers the next desired state.
func (r *rig) earlierRunner() (answer func(*link.Summary) (link.Desired, *link.Problem)) {
	r.ask()
	raw, err := r.listener.Accept()
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = raw.Close() })
	require.NoError(r.t, raw.SetDeadline(time.Now().Add(patience)))
	conn := tls.Server(raw, &tls.Config{Certificates: []tls.Certificate{newAuthority(r.t).Client}, NextProtos: []string{link.Protocol}})
	require.NoError(r.t, frame.Write(conn, link.Hello{Token: "pod"}))
	reader := frame.NewReader(conn, 0)
	return func(journal *link.Summary) (link.Desired, *link.Problem) {
		r.ask()
		got, err := frame.Read[link.Desired](reader)
		require.NoError(r.t, err)
		require.NoError(r.t, frame.Write(conn, link.Observed{Stamp: got.Stamp, Journal: journal}))
		r.eventually(func() bool { return r.ask().Current })
		return got, r.problem()
	}
}

func (r *rig) problem() *link.Problem {
	state := r.ask()
	return r.target.Credited(state.Features).Problem(&r.desired, state.Observed.Journal)
}

var proxy = link.HTTPProxy{ProxyURL: "http://proxy:3128"}

func TestABindingWithAProxyReachesOnlyARunnerThatHonoursIt(t *testing.T) {
	for name, desired := range map[string]link.Desired{
		"git": {Binding: &link.Binding{Git: &link.Git{HTTPProxy: proxy}}},
		"MCP": {Binding: &link.Binding{Toolkit: link.Toolkit{MCP: []link.MCPServer{{}, {HTTPProxy: proxy}}}}},
		"webhook": {
			Binding: &link.Binding{Identity: link.Identity{Agent: "a"}},
			Memory:  link.Memory{Webhooks: []link.Webhook{{Agent: "a", HTTPProxy: proxy}}},
		},
	} {
		t.Run(name+" and an earlier runner", func(t *testing.T) {
			r := newRig(t)
			r.desired = desired
			answer := r.earlierRunner()
			got, problem := answer(nil)
			assert.Nil(t, got.Binding)
			assert.Empty(t, got.Memory.Webhooks)
			require.NotNil(t, problem)
			assert.Equal(t, link.CapabilityUnsupported, problem.Reason)

			r.desired = link.Desired{Binding: &link.Binding{Providers: []link.Provider{{HTTPProxy: proxy}}}}
			got, problem = answer(nil)
			assert.NotNil(t, got.Binding, "every runner honours a provider's proxy")
			assert.Nil(t, problem)
		})
		t.Run(name+" and this runner", func(t *testing.T) {
			r := newRig(t)
			r.desired = desired
			r.ask()
			server, _ := r.runner()
			got := r.answer(server)
			assert.Equal(t, desired.Binding, got.Binding)
			assert.Equal(t, desired.Memory, got.Memory)
			assert.Nil(t, r.problem())
		})
	}
}

func TestAnEarlierRunnerKeepsTheWritesOfAWebhookWithAProxy(t *testing.T) {
	r := newRig(t)
	direct := link.Webhook{Agent: "direct", URL: "http://direct"}
	r.desired.Memory.Webhooks = []link.Webhook{direct, {Agent: "proxied", URL: "http://proxied", HTTPProxy: proxy}}
	answer := r.earlierRunner()
	got, problem := answer(&link.Summary{Undelivered: []string{"direct"}})
	assert.Equal(t, []link.Webhook{direct}, got.Memory.Webhooks)
	assert.Nil(t, problem, "nothing waits for the proxy")

	r.desired.Generation++
	_, problem = answer(&link.Summary{Undelivered: []string{"proxied"}})
	assert.NotNil(t, problem)
}

func TestAnEarlierRunnerIsSentNoNetworkRulesOrSetup(t *testing.T) {
	credentials := []link.Credential{{Host: "registry.test"}}
	for name, test := range map[string]struct {
		network         link.Network
		setup           []string
		allowUnconfined bool
		ignored         string
	}{
		"the default mode":                {ignored: "mode: Pod"},
		"the default mode, where allowed": {allowUnconfined: true},
		"the mode Pod":                    {network: link.Network{Mode: link.NetworkPod}},
		"an allowlist":                    {link.Network{Mode: link.NetworkAllowlist}, nil, true, "workspace.network"},
		"credentials":                     {link.Network{Credentials: credentials}, nil, true, "workspace.network"},
		"credentials in the mode Pod":     {link.Network{Mode: link.NetworkPod, Credentials: credentials}, nil, true, "workspace.network"},
		"setup":                           {link.Network{Mode: link.NetworkPod}, []string{"make"}, true, "workspace.setup"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.desired.Binding = &link.Binding{Workspace: true, Network: test.network, Setup: test.setup}
			r.target.AllowUnconfined = test.allowUnconfined
			assert.Equal(t, &r.desired, link.AllFeatures().Restrict(&r.desired))

			got, problem := r.earlierRunner()(nil)
			assert.Nil(t, r.ask().Observed.Problem, "the Agent's status takes the report's problem for a fault of the Agent")
			if test.ignored == "" {
				assert.NotNil(t, got.Binding)
				assert.Nil(t, problem)
				return
			}
			assert.Nil(t, got.Binding)
			require.NotNil(t, problem)
			assert.Contains(t, problem.Message, test.ignored)
		})
	}
}

func TestAnEarlierRunnerIsSentNoPushAndNoChangedRevision(t *testing.T) {
	for ignored, desired := range map[string]link.Desired{
		"workspace.git.push": {Binding: &link.Binding{Git: &link.Git{Push: true}}},
		"workspace.revision": {Binding: &link.Binding{Git: &link.Git{}}, RevisionChanged: true},
	} {
		t.Run(ignored, func(t *testing.T) {
			r := newRig(t)
			r.desired = desired
			assert.Equal(t, &desired, link.AllFeatures().Restrict(&desired))
			got, problem := r.earlierRunner()(nil)
			assert.Nil(t, got.Binding)
			require.NotNil(t, problem)
			assert.Contains(t, problem.Message, ignored)
		})
	}
}
