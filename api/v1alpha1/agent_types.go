package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Agent configures the instructions, providers, workspace and limits that a session uses. A session can
// restrict what its Agent allows, but can never extend it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=ag,categories=parley
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Harness,type=string,JSONPath=`.spec.harness.type`
// +kubebuilder:printcolumn:name=Provider,type=string,JSONPath=`.spec.providers[0].name`
// +kubebuilder:printcolumn:name=Model,type=string,JSONPath=`.spec.providers[0].model`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Warm,type=integer,JSONPath=`.status.warmPool.ready`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name may have at most 63 characters"
type Agent struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec defines the agent. An edit reaches its sessions between their turns.
	// +required
	Spec AgentSpec `json:"spec"`

	// status shows whether the agent is ready, and its warm pool.
	// +optional
	Status AgentStatus `json:"status,omitzero"`
}

// AgentList is a list of Agents.
// +kubebuilder:object:root=true
type AgentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Agent `json:"items"`
}

// AgentSpec defines an Agent.
//
// +kubebuilder:validation:XValidation:rule="has(self.modelProxy) || self.providers.all(p, has(p.baseURL) || !p.model.startsWith('litellm_proxy/')) && (!has(self.auxiliaryProvider) || has(self.auxiliaryProvider.baseURL) || !self.auxiliaryProvider.model.startsWith('litellm_proxy/'))",message="a model named litellm_proxy/... needs a URL: set spec.modelProxy.baseURL or the provider's own baseURL",fieldPath=".modelProxy"
// +kubebuilder:validation:XValidation:rule="!self.?limits.?session.?cost.hasValue() || self.providers.all(p, has(p.price))",message="limits.session.cost needs a price on every provider",fieldPath=".providers"
// +kubebuilder:validation:XValidation:rule="!self.?limits.?session.?cost.hasValue() || !has(self.auxiliaryProvider) || has(self.auxiliaryProvider.price)",message="limits.session.cost needs a price on the auxiliary provider too",fieldPath=".auxiliaryProvider"
// +kubebuilder:validation:XValidation:rule="has(self.workspace) || !has(self.tools) || !has(self.tools.mcpServers) || self.tools.mcpServers.all(s, !has(s.command))",message="an MCP server with a command runs in the sandbox, so it needs spec.workspace",fieldPath=".workspace"
// +kubebuilder:validation:XValidation:rule="has(self.workspace) || !has(self.skills) || self.skills.all(s, !has(s.path))",message="a skill with a path needs spec.workspace",fieldPath=".workspace"
// +kubebuilder:validation:XValidation:rule="self.harness.type == 'Native' || has(self.workspace)",messageExpression="'harness ' + self.harness.type + ' runs in the sandbox, so it needs spec.workspace: set workspace.image to an image that has its CLI'",fieldPath=".workspace"
// +kubebuilder:validation:XValidation:rule="self.harness.type != 'ClaudeCode' || self.providers.exists(p, p.api == 'Messages')",message="harness ClaudeCode speaks only the Messages API: give it a provider with api: Messages",fieldPath=".providers"
// +kubebuilder:validation:XValidation:rule="self.harness.type != 'ClaudeCode' || self.providers.all(p, p.api != 'Messages' || p.stream)",message="harness ClaudeCode only streams: remove stream: false from the providers with api: Messages",fieldPath=".providers"
// +kubebuilder:validation:XValidation:rule="self.harness.type != 'Codex' || self.providers.exists(p, p.api == 'Responses')",message="harness Codex speaks only the Responses API: give it a provider with api: Responses",fieldPath=".providers"
// +kubebuilder:validation:XValidation:rule="self.harness.type != 'Codex' || self.providers.all(p, p.api != 'Responses' || p.stream)",message="harness Codex only streams: remove stream: false from the providers with api: Responses",fieldPath=".providers"
// +kubebuilder:validation:XValidation:rule="self.harness.type != 'OpenCode' || self.providers.exists(p, p.api == 'ChatCompletions')",message="harness OpenCode speaks only the ChatCompletions API: give it a provider with api: ChatCompletions",fieldPath=".providers"
// +kubebuilder:validation:XValidation:rule="self.harness.type != 'OpenCode' || self.providers.all(p, p.api != 'ChatCompletions' || p.stream)",message="harness OpenCode only streams: remove stream: false from the providers with api: ChatCompletions",fieldPath=".providers"
// +kubebuilder:validation:XValidation:rule="self.harness.type == 'Native' || !has(self.plugins) || self.plugins.all(p, size(p.?manifest.?toolAliases.orValue([])) + size(p.?manifest.?toolHooks.orValue({})) == 0)",messageExpression="'harness ' + self.harness.type + ' has no plugin aliases or tool hooks: remove toolAliases and toolHooks from the plugins, or use the harness Native'",fieldPath=".plugins"
// +kubebuilder:validation:XValidation:rule="self.harness.type == 'Native' || !self.?workspace.?discoverPlugins.orValue(false)",messageExpression="'harness ' + self.harness.type + ' cannot discover plugins: remove workspace.discoverPlugins, or use the harness Native'",fieldPath=".workspace.discoverPlugins"
// +kubebuilder:validation:XValidation:rule="self.harness.type == 'Native' || !has(self.delegation)",messageExpression="'harness ' + self.harness.type + ' has subagents of its own, and no delegation: remove spec.delegation, or use the harness Native'",fieldPath=".delegation"
// +kubebuilder:validation:XValidation:rule="!self.?sessionDefaults.?storage.?size.hasValue() || !self.?limits.?session.?storage.hasValue() || !quantity(string(self.sessionDefaults.storage.size)).isGreaterThan(quantity(string(self.limits.session.storage)))",message="sessionDefaults.storage.size may not exceed limits.session.storage: lower the size, or raise the limit",fieldPath=".sessionDefaults.storage.size"
// +kubebuilder:validation:XValidation:rule="!self.?sessionDefaults.?storage.?size.hasValue() || self.?warmPool.?size.orValue(0) == 0 || quantity(string(self.sessionDefaults.storage.size)).compareTo(self.warmPool.?storage.?size.hasValue() ? quantity(string(self.warmPool.storage.size)) : quantity('1Gi')) == 0",message="a session takes a warm pod only if it asks for the pool's size: set warmPool.storage.size, which is 1Gi by default, to sessionDefaults.storage.size",fieldPath=".sessionDefaults.storage.size"
// +kubebuilder:validation:XValidation:rule="self.?pod.?serviceAccountName.hasValue() || !self.?workspace.?network.?credentials.hasValue() || self.workspace.network.credentials.all(c, !c.?serviceAccountToken.orValue(false))",message="a credential with serviceAccountToken needs pod.serviceAccountName: name the account whose rights the sandbox gets",fieldPath=".pod.serviceAccountName"
type AgentSpec struct {
	// instructions is the system prompt.
	// +optional
	// +kubebuilder:validation:MaxLength=262144
	Instructions string `json:"instructions,omitempty"`

	// harness chooses the program that runs the agent loop.
	// +optional
	// +kubebuilder:default={type: Native}
	Harness Harness `json:"harness,omitzero"`

	// providers are the models that may answer. The first is the primary; the rest are fallbacks, in
	// order.
	// +required
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	Providers []Provider `json:"providers"`

	// auxiliaryProvider is a cheaper model for summaries and memory flushes. Without it, and when it fails,
	// the provider in use makes them.
	// +optional
	AuxiliaryProvider *Provider `json:"auxiliaryProvider,omitempty"`

	// modelProxy is a gateway, such as LiteLLM, in front of some or all of the providers.
	// +optional
	ModelProxy *ModelProxy `json:"modelProxy,omitempty"`

	// breaker is a circuit breaker, which stops a session from waiting again and again for a provider that
	// hangs.
	// +optional
	Breaker Breaker `json:"breaker,omitzero"`

	// workspace gives the agent a sandbox with /workspace, and the file and shell tools. Without it the
	// agent has neither. {} takes the defaults.
	// +optional
	Workspace *Workspace `json:"workspace,omitempty"`

	// permissions is ReadOnly to allow reads, Edit to add file writes but no shell, Ask to allow reads and
	// ask a person for the rest, or Full to allow all.
	// +optional
	// +kubebuilder:default=Full
	Permissions Permissions `json:"permissions,omitempty"`

	// approvalTimeout is how long a tool call waits for a decision before it is denied.
	// +optional
	// +kubebuilder:default="24h"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$') && duration(self) >= duration('1s') && duration(self) <= duration('8760h')",message="must be a duration from 1s to 8760h, in the units ms, s, m and h (a day is 24h)"
	ApprovalTimeout *metav1.Duration `json:"approvalTimeout,omitempty"`

	// callerTimeout is how long a turn waits for the results of tools that its caller runs, before it ends. Unset, it is 1h.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$') && duration(self) >= duration('1s') && duration(self) <= duration('8760h')",message="must be a duration from 1s to 8760h, in the units ms, s, m and h (a day is 24h)"
	CallerTimeout *metav1.Duration `json:"callerTimeout,omitempty"`

	// tools filters the agent's tools, makes individual tools need approval, and adds MCP servers.
	// +optional
	Tools Tools `json:"tools,omitzero"`

	// plugins add guidance, aliases, virtual tools and blocks.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Plugins []Plugin `json:"plugins,omitempty"`

	// skills are instructions that the model loads when it needs them.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Skills []Skill `json:"skills,omitempty"`

	// memory gives the agent the memory tool, and adds the saved entries to its prompt. {} takes the defaults.
	// +optional
	Memory *Memory `json:"memory,omitempty"`

	// context sets when a long conversation is shortened to fit the model's context window.
	// +optional
	Context Context `json:"context,omitzero"`

	// delegation gives the agent the tool delegate_agent. {} takes the defaults.
	// +optional
	Delegation *Delegation `json:"delegation,omitempty"`

	// limits bounds each session of this agent.
	// +optional
	Limits Limits `json:"limits,omitzero"`

	// sessionDefaults fills in what the creator of a session leaves out. The plugin, the gateway and the Go client
	// apply it, for a caller who may get this Agent. It does not apply to a manifest, or to sessions that exist.
	// +optional
	SessionDefaults SessionDefaults `json:"sessionDefaults,omitzero"`

	// warmPool keeps pods ready, so that a new session need not wait for one.
	// +optional
	WarmPool WarmPool `json:"warmPool,omitzero"`

	// pod adjusts the pods of this agent's sessions.
	// +optional
	Pod PodOptions `json:"pod,omitzero"`
}

// Breaker configures the stale-call breaker.
type Breaker struct {
	// threshold is how many calls in a row must hit staleTimeout to open the breaker. The default is 5; 0
	// turns it off.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	Threshold *int32 `json:"threshold,omitempty"`
}

// Workspace configures the sandbox.
type Workspace struct {
	// image is the sandbox's image: any Linux image that has sh. It runs as user 1000. The default is
	// the runner's image, which is Debian with bash and git, and has no harness's CLI.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^\S+$`
	Image string `json:"image,omitempty"`

	// resources are the sandbox's. By default it requests 10m of CPU and 64Mi, and may use 2Gi. With
	// ClaudeCode or Codex it requests 256Mi, and with OpenCode 768Mi.
	// +optional
	Resources Resources `json:"resources,omitzero"`

	// env is added to the environment of every command. The model can read all of it.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=128
	Env []EnvVar `json:"env,omitempty"`

	// network says what the sandbox may reach. By default that is public addresses, and nothing in the cluster.
	// +optional
	Network Network `json:"network,omitzero"`

	// git is the repository that is checked out into each session's workspace.
	// +optional
	Git *Git `json:"git,omitempty"`

	// setup lists shell commands that prepare the workspace, such as "npm ci". They run in order, after the checkout and
	// before the agent's first turn in a session, with the agent's environment and network rules. Each has 30 minutes, and
	// the processes that it leaves are stopped. One that fails stalls the session. A command that fails or is interrupted
	// runs again, so it must be safe to repeat.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=8192
	// +kubebuilder:validation:items:Pattern=`\S`
	Setup []string `json:"setup,omitempty"`

	// discoverPlugins also loads plugins from the workspace: plugins/*/plugin.json, .codex-plugin/plugin.json
	// and .claw-plugin/plugin.json. They cannot extend what the Agent allows.
	// +optional
	DiscoverPlugins bool `json:"discoverPlugins,omitempty"`
}

// EnvVar is an environment variable of the sandbox.
type EnvVar struct {
	// name is the variable's name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^[A-Za-z_][A-Za-z0-9_]*$`
	// +kubebuilder:validation:XValidation:rule="self != 'HOME'",message="HOME is set by Parley, to a folder of the agent's own on the session's volume"
	Name string `json:"name"`

	// value is the variable's value.
	// +optional
	// +kubebuilder:validation:MaxLength=32768
	Value string `json:"value,omitempty"`
}
