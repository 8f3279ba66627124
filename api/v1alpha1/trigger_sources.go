package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// TriggerSchedule runs a trigger at set times.
type TriggerSchedule struct {
	// cron has five fields, such as "0 3 * * *", or is a name such as @daily.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Cron string `json:"cron"`

	// timeZone is a name of the IANA database, such as Europe/Berlin.
	// +optional
	// +kubebuilder:default=UTC
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`

	// overlap says what becomes of a run that is due while an earlier one is unfinished: Skip it, Queue it, or
	// Replace the earlier one.
	// +optional
	// +kubebuilder:default=Skip
	Overlap Overlap `json:"overlap,omitempty"`

	// catchUpDeadline is how late a run may start. After an outage, only the latest time that was missed is run.
	// +optional
	// +kubebuilder:default="12h"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$') && duration(self) >= duration('1s') && duration(self) <= duration('87600h')",message="must be a duration from 1s to 87600h, in the units ms, s, m and h (a day is 24h)"
	CatchUpDeadline *metav1.Duration `json:"catchUpDeadline,omitempty"`

	// session is New for a session of its own for each run, or Continue for one session that takes them all.
	// +optional
	// +kubebuilder:default=New
	Session ScheduleSession `json:"session,omitempty"`
}

// Overlap says what becomes of a scheduled run that is due while an earlier one is unfinished.
// +kubebuilder:validation:Enum=Skip;Queue;Replace
type Overlap string

// The values of Overlap.
const (
	OverlapSkip    Overlap = "Skip"
	OverlapQueue   Overlap = "Queue"
	OverlapReplace Overlap = "Replace"
)

// ScheduleSession says whether scheduled runs share a session.
// +kubebuilder:validation:Enum=New;Continue
type ScheduleSession string

// The values of ScheduleSession.
const (
	ScheduleSessionNew      ScheduleSession = "New"
	ScheduleSessionContinue ScheduleSession = "Continue"
)

// Expression is an expression of CEL.
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=4096
type Expression = string

// TriggerWebhook runs a trigger for HTTP requests that have a JSON body. Its expressions see that as body.
//
// +kubebuilder:validation:XValidation:rule="has(self.signingSecretRef) != has(self.tokenSecretRef)",message="a webhook is never open: set either signingSecretRef or tokenSecretRef"
type TriggerWebhook struct {
	// signingSecretRef holds the key with which the sender signs each request, as Standard Webhooks defines it.
	// +optional
	SigningSecretRef *KeyRef `json:"signingSecretRef,omitempty"`

	// tokenSecretRef holds the bearer token that each request must have.
	// +optional
	TokenSecretRef *KeyRef `json:"tokenSecretRef,omitempty"`

	// filter is true for the events to run. Unset, all are run.
	// +optional
	Filter Expression `json:"filter,omitempty"`

	// subject gives a string, and events with the same one are turns of one session. Unset, each has a session of its own.
	// +optional
	Subject Expression `json:"subject,omitempty"`

	// id gives a string, and events with the same one run once. Unset, it is the header Webhook-Id or Idempotency-Key, or
	// else a digest of the body.
	// +optional
	ID Expression `json:"id,omitempty"`
}

// TriggerForge runs a trigger for a repository's events. Each issue or pull request has one session.
//
// +kubebuilder:validation:XValidation:rule="has(self.tokenSecretRef) != has(self.app)",message="set either tokenSecretRef or app"
// +kubebuilder:validation:XValidation:rule="!has(self.app) || self.type == 'GitHub'",message="app goes only with the type GitHub"
// +kubebuilder:validation:XValidation:rule="has(self.labels) == ('Label' in self.events)",message="labels and the event Label go together"
type TriggerForge struct {
	// type is the kind of server.
	// +required
	Type ForgeType `json:"type"`

	// url is the repository's address, as in the Agent's workspace.git.
	// +required
	URL URL `json:"url"`

	// apiURL is the root of the server's API. Unset, it follows from url.
	// +optional
	APIURL URL `json:"apiURL,omitempty"`

	// webhookSecretRef holds the secret of the repository's webhook.
	// +required
	WebhookSecretRef KeyRef `json:"webhookSecretRef"`

	// tokenSecretRef holds the token of the bot's account, which looks up people's access and writes the outcomes.
	// +optional
	TokenSecretRef *KeyRef `json:"tokenSecretRef,omitempty"`

	// app makes a GitHub App the bot.
	// +optional
	App *GitHubApp `json:"app,omitempty"`

	// caSecretRef holds PEM certificates to trust besides the system's.
	// +optional
	CASecretRef *KeyRef `json:"caSecretRef,omitempty"`

	// events are what sets the trigger off.
	// +optional
	// +kubebuilder:default={Mention,Review}
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=5
	Events []ForgeEvent `json:"events,omitempty"`

	// labels are those that the event Label is for.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=255
	Labels []string `json:"labels,omitempty"`

	// allowUsers may set the trigger off though they have no write access.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=255
	AllowUsers []string `json:"allowUsers,omitempty"`

	// ignoreUsers never set it off. The bot itself never does.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=255
	IgnoreUsers []string `json:"ignoreUsers,omitempty"`
}

// ForgeEvent is something that happens to an issue or a pull request.
// +kubebuilder:validation:Enum=PullRequestOpened;PullRequestPushed;Mention;Label;Review
type ForgeEvent string

// The values of ForgeEvent.
const (
	ForgePullRequestOpened ForgeEvent = "PullRequestOpened"
	ForgePullRequestPushed ForgeEvent = "PullRequestPushed"
	ForgeMention           ForgeEvent = "Mention"
	ForgeLabel             ForgeEvent = "Label"
	ForgeReview            ForgeEvent = "Review"
)
