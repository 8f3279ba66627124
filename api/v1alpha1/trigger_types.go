package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// LabelTrigger holds the name of the AgentTrigger on its sessions and runs. It is for selecting, and proves nothing.
const LabelTrigger = "parley.dev/trigger"

// The verbs on agenttriggers that are Parley's own.
const (
	// VerbRun lets a person start a run of the trigger by hand.
	VerbRun = "run"
	// VerbAct lets the trigger program make sessions, runs and turns in the trigger's name.
	VerbAct = "act"
)

// TriggerAuthor returns the author of a trigger's turns, under which budgets count its spend.
func TriggerAuthor(trigger string) string { return "parley:trigger:" + trigger }

// AgentTrigger starts turns on a schedule, from a webhook, or from a repository's events.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=agenttriggers,shortName=atrigger,categories=parley
// +kubebuilder:printcolumn:name=Agent,type=string,JSONPath=`.spec.session.agentRef.name`
// +kubebuilder:printcolumn:name=Source,type=string,JSONPath=`.status.source`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Active,type=integer,JSONPath=`.status.active`
// +kubebuilder:printcolumn:name=Waiting,type=integer,JSONPath=`.status.waiting`
// +kubebuilder:printcolumn:name=Last-Outcome,type=string,JSONPath=`.status.lastOutcome.phase`
// +kubebuilder:printcolumn:name=Last-Run,type=date,JSONPath=`.status.lastOutcome.finishedAt`
// +kubebuilder:printcolumn:name=Next-Run,type=string,JSONPath=`.status.nextRunAt`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Reason,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name may have at most 63 characters"
type AgentTrigger struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec is what sets the trigger off, and what it then does.
	// +required
	Spec AgentTriggerSpec `json:"spec"`

	// status has the latest runs, and the next.
	// +optional
	Status AgentTriggerStatus `json:"status,omitzero"`
}

// AgentTriggerList is a list of AgentTriggers.
// +kubebuilder:object:root=true
type AgentTriggerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []AgentTrigger `json:"items"`
}

// AgentTriggerSpec is one source of events, a prompt, and the session to send it to.
//
// +kubebuilder:validation:XValidation:rule="[has(self.schedule), has(self.webhook), has(self.forge)].exists_one(set, set)",message="set exactly one of schedule, webhook and forge"
type AgentTriggerSpec struct {
	// schedule runs the trigger at set times.
	// +optional
	Schedule *TriggerSchedule `json:"schedule,omitempty"`

	// webhook runs the trigger for authenticated HTTP requests.
	// +optional
	Webhook *TriggerWebhook `json:"webhook,omitempty"`

	// forge runs the trigger for the issues and pull requests of a repository on GitHub or Gitea.
	// +optional
	Forge *TriggerForge `json:"forge,omitempty"`

	// prompt is the template of each turn's prompt. {{ EXPRESSION }} is replaced with the value of that CEL expression.
	// Text from an event is marked as untrusted.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=65536
	// +kubebuilder:validation:Pattern=`\S`
	Prompt string `json:"prompt"`

	// session is the template of each session's spec.
	// +required
	Session SessionTemplate `json:"session"`

	// maxActive is how many runs may be at work at once. Others wait in order.
	// +optional
	// +kubebuilder:default=5
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=200
	MaxActive int32 `json:"maxActive,omitempty"`

	// keepSessions is how many sessions are kept of those that no later event can continue. Older ones are deleted.
	// +optional
	// +kubebuilder:default=10
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	KeepSessions *int32 `json:"keepSessions,omitempty"`

	// notify reports each run's outcome to a URL, at least once.
	// +optional
	Notify *TriggerNotify `json:"notify,omitempty"`

	// suspend starts no further run. Events are still stored, and wait. A schedule's times are skipped.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// SessionTemplate has the fields of a session's spec that a trigger may set. They mean what they do in an AgentSession.
//
// +kubebuilder:validation:XValidation:rule="has(self.owner) || !has(self.sharedWith)",message="a session with no owner belongs to its whole namespace, so it takes no sharedWith",fieldPath=".sharedWith"
type SessionTemplate struct {
	// agentRef names the Agent. Whoever writes the trigger needs the verb "use" on it.
	// +required
	AgentRef AgentRef `json:"agentRef"`

	// owner makes the sessions private. It must be the user name of whoever writes the trigger.
	// +optional
	Owner UserName `json:"owner,omitempty"`

	// sharedWith names the users and the groups who share the private sessions.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=256
	SharedWith []UserName `json:"sharedWith,omitempty"`

	// providers chooses and orders some of the Agent's providers.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:XValidation:rule="self.all(a, self.exists_one(b, a == b))",message="a provider may be named only once"
	Providers []Name `json:"providers,omitempty"`

	// permissions narrows the Agent's.
	// +optional
	Permissions Permissions `json:"permissions,omitempty"`

	// limits lowers the Agent's limits.
	// +optional
	Limits Limits `json:"limits,omitzero"`

	// workspace chooses the revision to check out. A run for a pull request takes that request's head instead.
	// +optional
	Workspace SessionWorkspace `json:"workspace,omitzero"`

	// memoryScope says whose memory the sessions have. Whoever writes the trigger needs the right to it.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[^\x00-\x1f\x7f]*$`
	MemoryScope string `json:"memoryScope,omitempty"`

	// idleTimeout is how long a session keeps its pod after a run. The default is 1m.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$') && duration(self) >= duration('1s') && duration(self) <= duration('87600h')",message="must be a duration from 1s to 87600h, in the units ms, s, m and h (a day is 24h)"
	IdleTimeout *metav1.Duration `json:"idleTimeout,omitempty"`

	// ttlAfterIdle deletes a session that has had nothing to do for this long. The default is 720h for the sessions of a
	// webhook or a forge, and none for those of a schedule.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$') && duration(self) >= duration('1s') && duration(self) <= duration('87600h')",message="must be a duration from 1s to 87600h, in the units ms, s, m and h (a day is 24h)"
	TTLAfterIdle *metav1.Duration `json:"ttlAfterIdle,omitempty"`

	// statusOutput is Omit to keep the model's answers out of the sessions' status.
	// +optional
	StatusOutput StatusOutput `json:"statusOutput,omitempty"`

	// storage describes each new session's volume.
	// +optional
	Storage TemplateStorage `json:"storage,omitzero"`
}

// TemplateStorage describes the volume of a trigger's session.
type TemplateStorage struct {
	// size is the volume's size. The default is that of the Agent's sessionDefaults, or else 1Gi.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=24
	// +kubebuilder:validation:XValidation:rule="string(self).matches('^[0-9]{1,18}([.][0-9]{1,6})?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$') && !quantity(string(self)).isLessThan(quantity('16Mi')) && !quantity(string(self)).isGreaterThan(quantity('64Ti'))",message="must be a size from 16Mi to 64Ti, such as 10Gi"
	Size *resource.Quantity `json:"size,omitempty"`

	// storageClassName is the claim's class.
	// +optional
	StorageClassName ObjectName `json:"storageClassName,omitempty"`

	// hibernateAfter is how long a session sleeps before it moves to the manager's bucket. The default is that of the
	// Agent's sessionDefaults, or else 24h.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$') && duration(self) <= duration('87600h')",message="must be a duration from 0s to 87600h, in the units ms, s, m and h (a day is 24h)"
	HibernateAfter *metav1.Duration `json:"hibernateAfter,omitempty"`
}

// TriggerNotify is where a trigger reports its outcomes.
type TriggerNotify struct {
	// url gets a POST for each run that ends.
	// +required
	URL URL `json:"url"`

	// signingSecretRef holds the key that signs each request, as Standard Webhooks defines it.
	// +required
	SigningSecretRef KeyRef `json:"signingSecretRef"`
}

// TriggerRef names an AgentTrigger of the same namespace.
type TriggerRef struct {
	// name is the name of the trigger.
	// +required
	Name AgentName `json:"name"`

	// uid tells the trigger from an earlier or a later one of that name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Type=string
	UID types.UID `json:"uid"`
}
