package binding

import (
	"cmp"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/protocol/link"
)

func policy(agent *v1alpha1.AgentSpec) link.ToolPolicy {
	return link.ToolPolicy{
		Permissions: link.Permissions(agent.Permissions), Allowed: agent.Tools.Allowed,
		Disabled: agent.Tools.Disabled, AlwaysAsk: agent.Tools.AlwaysAsk, AutoApprove: agent.Tools.AutoApprove,
	}
}

// Toolkit returns what an Agent adds to the built-in tools.
func Toolkit(agent *v1alpha1.AgentSpec) link.Toolkit {
	config := link.Toolkit{DiscoverPlugins: agent.Workspace != nil && agent.Workspace.DiscoverPlugins}
	for i, server := range agent.Tools.MCPServers {
		field := fmt.Sprintf("spec.tools.mcpServers[%d]", i)
		config.MCP = append(config.MCP, link.MCPServer{
			Name: server.Name, URL: server.URL, Headers: headers(server.Headers, field),
			CA: authority(server.CASecretRef, server.CAConfigMapRef, field), HTTPProxy: httpProxy(server.HTTPProxy, field),
			Command: server.Command, Tools: server.Tools, Timeout: ptr.Deref(server.Timeout, metav1.Duration{}).Duration,
		})
	}
	for i, plugin := range agent.Plugins {
		source := link.PluginSource{Field: fmt.Sprintf("spec.plugins[%d]", i)}
		if ref := plugin.ConfigMapRef; ref != nil {
			source.File = mount(KindConfigMap, &v1alpha1.KeyRef{Name: ref.Name, Key: "plugin.json"}, source.Field)
		} else {
			source.Manifest, _ = json.Marshal(plugin.Manifest) // it came from JSON
		}
		config.Plugins = append(config.Plugins, source)
	}
	for _, skill := range agent.Skills {
		config.Skills = append(config.Skills,
			link.SkillSource{ConfigMap: ptr.Deref(skill.ConfigMapRef, v1alpha1.ConfigMapRef{}).Name, Path: skill.Path})
	}
	return config
}

func repository(agent *v1alpha1.AgentSpec) *link.Git {
	if agent.Workspace == nil || agent.Workspace.Git == nil {
		return nil
	}
	const field = "spec.workspace.git"
	g := agent.Workspace.Git
	return &link.Git{
		URL: g.URL, Username: g.Username, Token: mount(KindSecret, g.TokenSecretRef, field+".tokenSecretRef"),
		CA: authority(g.CASecretRef, g.CAConfigMapRef, field), HTTPProxy: httpProxy(g.HTTPProxy, field), Depth: int(g.Depth),
		Push: g.Push, PushBranches: g.PushBranches, Forge: forge(g, field),
	}
}

func forge(g *v1alpha1.Git, field string) *link.Forge {
	if g.Forge == nil {
		return nil
	}
	config := &link.Forge{Type: string(g.Forge.Type), APIURL: g.Forge.APIURL}
	if g.App != nil {
		config.AppID, config.AppKey = g.App.ID, mount(KindSecret, &g.App.PrivateKeySecretRef, field+".app.privateKeySecretRef")
	}
	return config
}

// Mounts returns every key that an Agent refers to. It has those of all the providers, chosen or not, so
// that a switch of model needs no new pod.
func Mounts(agent *v1alpha1.AgentSpec) (mounts []*link.Mounted) {
	for _, config := range Providers(agent) {
		mounts = append(mounts, config.Mounts()...)
	}
	if config := auxiliary(agent); config != nil {
		mounts = append(mounts, config.Mounts()...)
	}
	mounts = append(mounts, WebhookMounts(Webhook("", agent))...)
	kit := Toolkit(agent)
	for _, server := range kit.MCP {
		mounts = append(mounts, server.Mounts()...)
	}
	for _, plugin := range kit.Plugins {
		if plugin.File != nil {
			mounts = append(mounts, plugin.File)
		}
	}
	if config := repository(agent); config != nil {
		mounts = append(mounts, config.Mounts()...)
	}
	network := Network(agent)
	return append(mounts, network.Mounts()...)
}

func headers(list []v1alpha1.Header, field string) (out []link.Header) {
	for i, header := range list {
		out = append(out, link.Header{
			Name: header.Name, Value: header.Value, Secret: mount(KindSecret, header.SecretRef, fmt.Sprintf("%s.headers[%d].secretRef", field, i)),
		})
	}
	return out
}

func authority(secret, configMap *v1alpha1.KeyRef, field string) *link.Mounted {
	return cmp.Or(mount(KindSecret, secret, field+".caSecretRef"), mount(KindConfigMap, configMap, field+".caConfigMapRef"))
}

func httpProxy(proxy *v1alpha1.HTTPProxy, field string) link.HTTPProxy {
	if proxy == nil {
		return link.HTTPProxy{}
	}
	return link.HTTPProxy{
		ProxyURL: proxy.URL, ProxyLogin: mount(KindSecret, proxy.CredentialsSecretRef, field+".httpProxy.credentialsSecretRef"),
	}
}
