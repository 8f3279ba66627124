package live

import "time"

// Event is one entry of a session's log. Its Type says which of the other fields are set.
type Event struct {
	// Seq increases with every event, and may skip numbers. To resume from this event, ask for the log after
	// it.
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`
	Type EventType `json:"type"`
	// Turn is empty for an event of the session as a whole.
	Turn string `json:"turn,omitempty"`
	// Delegate is set on the events of a child, to which the turn has delegated.
	Delegate *Delegate `json:"delegate,omitempty"`

	Text     string       `json:"text,omitempty"`
	Agent    string       `json:"agent,omitempty"`
	Provider *Provider    `json:"provider,omitempty"`
	Call     *ToolCall    `json:"call,omitempty"`
	IsError  bool         `json:"isError,omitempty"`
	Blocked  bool         `json:"blocked,omitempty"`
	Stopped  bool         `json:"stopped,omitempty"`
	Plugin   string       `json:"plugin,omitempty"`
	Commit   string       `json:"commit,omitempty"`
	Approval *Approval    `json:"approval,omitempty"`
	Files    []FileChange `json:"files,omitempty"`
	Summary  *Summary     `json:"summary,omitempty"`
	Result   *Turn        `json:"result,omitempty"`

	Compaction *Compaction  `json:"compaction,omitempty"`
	Delegation *Delegation  `json:"delegation,omitempty"`
	Memory     *MemoryWrite `json:"memory,omitempty"`
	Host       *Host        `json:"host,omitempty"`
	Setup      *SetupStep   `json:"setup,omitempty"`
	Retry      *Retry       `json:"retry,omitempty"`

	Attachments []Attachment `json:"attachments,omitempty"`
	Steer       *Steer       `json:"steer,omitempty"`
	// Cut is true for a reply that ended early, as at a limit on output tokens.
	Cut bool `json:"cut,omitempty"`
	// IgnoredSettings names the fields of the turn's modelSettings that had no effect on a reply.
	IgnoredSettings []string `json:"ignoredSettings,omitempty"`
	// By is the author of the prompt in Text, if that is known.
	By string `json:"by,omitempty"`

	Wait *CallerWait `json:"wait,omitempty"`
	// Usage is what the turn has spent so far.
	Usage *Usage `json:"usage,omitempty"`
}

// EventType says what happened.
type EventType string

// The values of EventType.
const (
	// TurnAccepted has the prompt in Text, By and Attachments. It has Steer if the turn may join a running one.
	TurnAccepted EventType = "turn_accepted"
	// TurnStarted has Agent.
	TurnStarted EventType = "turn_started"
	// TurnJoined has Agent and Steer. A steer has it in place of TurnStarted, when it joins the running turn.
	TurnJoined EventType = "turn_joined"
	// Steered is the running turn's event for that moment. It has Steer, the steer's prompt in Text, By and Attachments.
	Steered EventType = "steered"
	// TurnPaused and TurnResumed mark the start and end of a time in which a turn had no pod. After a crash
	// there is only TurnResumed.
	TurnPaused  EventType = "turn_paused"
	TurnResumed EventType = "turn_resumed"
	// TextDelta and ReasoningDelta have a piece of a reply in Text.
	TextDelta      EventType = "text_delta"
	ReasoningDelta EventType = "reasoning_delta"
	// Reply has the whole Text of the deltas before it, or of a reply that was not streamed.
	Reply EventType = "reply"
	// ReplyDiscarded withdraws the deltas since the last Reply: the call failed, and may be repeated.
	ReplyDiscarded EventType = "reply_discarded"
	// RetryScheduled has Retry, and the failed call's error in Text. A wait of less than a second is not logged.
	RetryScheduled EventType = "retry_scheduled"
	// Guidance has, in Text, a message that Parley itself sent to the model.
	Guidance EventType = "guidance"
	// ToolStarted has Call.
	ToolStarted EventType = "tool_call"
	// ToolDelta has a piece of output in Text, and a Call with no input.
	ToolDelta EventType = "tool_delta"
	// ToolResult has Call, Text, Attachments, IsError, Blocked and Plugin. A call that was refused has a result and no
	// ToolStarted. With Stopped, the error is that the call was cut short or never run, as when its turn is cancelled.
	ToolResult EventType = "tool_result"
	// ApprovalRequested has Call and Approval, and ApprovalDecided an Approval with its decision.
	ApprovalRequested EventType = "approval_requested"
	ApprovalDecided   EventType = "approval_decided"
	// CallerAsked has Wait and Usage: the turn waits for its caller to run some calls. CallerAnswered has Agent, By and the
	// same Usage. Each call's ToolStarted and ToolResult follow it.
	CallerAsked    EventType = "caller_asked"
	CallerAnswered EventType = "caller_answered"
	// FilesChanged has Files. It comes once, at the end of a turn that changed any.
	FilesChanged EventType = "files_changed"
	// AgentChanged has Agent and Provider. The session switched agent or providers, or picked up an edit of
	// its Agent.
	AgentChanged EventType = "agent_changed"
	// ProviderChanged has Provider: the one in use, the last error or the breaker has changed.
	ProviderChanged EventType = "provider_changed"
	// ContextReduced says in Text how the model's view of the conversation was shortened. If a summary took
	// the place of messages, it has Compaction.
	ContextReduced EventType = "context_reduced"
	// DelegationStarted and DelegationFinished have Delegation. They lie between a call to delegate_agent and its result.
	DelegationStarted  EventType = "delegation_started"
	DelegationFinished EventType = "delegation_finished"
	// DelegateStarted has a child's prompt in Text, and DelegateReply one of its replies, which are not streamed.
	DelegateStarted EventType = "delegate_started"
	DelegateReply   EventType = "delegate_reply"
	// DelegateFinished has a Delegate with its StopReason, and in Text the cause unless that is Done.
	DelegateFinished EventType = "delegate_finished"
	// MemoryWritten has Memory.
	MemoryWritten EventType = "memory_written"
	// MemoryFlushed says in Text what triggered a memory flush, and its outcome.
	MemoryFlushed EventType = "memory_flushed"
	// CheckedOut has Commit, and the repository in Text.
	CheckedOut EventType = "checked_out"
	// SetupStarted has Agent, Setup, and in Text a command of the agent's workspace.setup.
	SetupStarted EventType = "setup_started"
	// SetupDelta has a piece of that command's output in Text.
	SetupDelta EventType = "setup_delta"
	// SetupFinished has Agent, Setup, IsError, and in Text the output, which replaces the deltas. A command whose
	// runner stopped has none, and is started again.
	SetupFinished EventType = "setup_finished"
	// HostContacted has Host, and IsError if it was refused. A contact is logged once in a turn, and once between two.
	HostContacted EventType = "host_contacted"
	// HostsOmitted says in Text that no more hosts are logged until a turn starts or ends. With IsError it is
	// about refusals, and otherwise about the hosts that are reached.
	HostsOmitted EventType = "hosts_omitted"
	// PluginToolPreflight, PluginToolBlock, PluginVirtualToolResult and PluginToolContext have Plugin, Call
	// and Text. The last is what the model is told with the call's result.
	PluginToolPreflight     EventType = "plugin_tool_preflight"
	PluginToolBlock         EventType = "plugin_tool_block"
	PluginVirtualToolResult EventType = "plugin_virtual_tool_result"
	PluginToolContext       EventType = "plugin_tool_context"
	// PluginAfterTurn has Plugin and Text.
	PluginAfterTurn EventType = "plugin_after_turn"
	// Warning has Text.
	Warning EventType = "warning"
	// RuntimeSummary has Summary, and comes just before each TurnFinished.
	RuntimeSummary EventType = "runtime_summary"
	// TurnFinished has Result. Each turn has exactly one, as its last event.
	TurnFinished EventType = "turn_finished"
)

// NotePrefix begins the Guidance that tells the model of its checkout or its forge. Such a note may end with the Warning before it.
const NotePrefix = "Note from Parley: "

// The names of the server-sent events that end a stream. Neither has an id.
const (
	// StreamEnd says that everything requested has been sent. A stream that ends without it was interrupted.
	StreamEnd = "end"
	// StreamError has a Kubernetes Status as its data.
	StreamError = "error"
)

// Steer is a turn that joins a running one.
type Steer struct {
	Name string `json:"name"`
	// Joined is the running turn. It is empty until the steer has joined.
	Joined string `json:"joined,omitempty"`
}

// Provider is the provider that the next model call goes to.
type Provider struct {
	Name     string `json:"name"`
	Model    string `json:"model"`
	Fallback bool   `json:"fallback,omitempty"`
	// Position is its place in the session's providers, from 0.
	Position int `json:"position,omitempty"`
	// Error is the previous provider's error after a fallback. Otherwise it is this provider's last error.
	Error       string `json:"error,omitempty"`
	BreakerOpen bool   `json:"breakerOpen,omitempty"`
}

// Retry is the wait before a failed model call is made again, to the same provider.
type Retry struct {
	Provider string `json:"provider"`
	// Attempt is the one that follows the wait. It counts from 1, up to MaxAttempts.
	Attempt     int `json:"attempt"`
	MaxAttempts int `json:"maxAttempts"`
	// At is when the wait ends.
	At time.Time `json:"at"`
}

// Compaction is a summary that took the place of messages in the model's view.
type Compaction struct {
	Summary string `json:"summary"`
	// Provider wrote the summary. It is empty for a plain digest.
	Provider string `json:"provider,omitempty"`
	// Lineages identifies the replaced messages, and HighestRevision is the highest of their revisions.
	Lineages        []string `json:"lineages"`
	HighestRevision int64    `json:"highestRevision"`
}

// Delegate is a child: a thread of the conversation with a context of its own.
type Delegate struct {
	ID    string `json:"id"`
	Label string `json:"label"`
	// Resumed is true for a child that goes on from an earlier subtask.
	Resumed bool `json:"resumed,omitempty"`
	// StopReason is one of a turn's, MaxTurns, or Skipped when a child that it depends on did not end with Done.
	StopReason string `json:"stopReason,omitempty"`
}

// Delegation is the group of children of one call to delegate_agent.
type Delegation struct {
	// Status is completed, partial or failed, and empty until the group ends.
	Status   string     `json:"status,omitempty"`
	Children []Delegate `json:"children"`
}

// MemoryWrite is a change to an AgentMemory.
type MemoryWrite struct {
	// Name is the AgentMemory's.
	Name    string `json:"name"`
	Action  string `json:"action"`
	Target  string `json:"target"`
	Content string `json:"content,omitempty"`
	// OldContent is that of the entry which is replaced or removed.
	OldContent string `json:"oldContent,omitempty"`
	Origin     string `json:"origin"`
	Context    string `json:"context"`
}

// SetupStep is one command of an Agent's workspace.setup.
type SetupStep struct {
	// Number counts from 1, up to Total.
	Number int `json:"number"`
	Total  int `json:"total"`
	// Error says why the command failed.
	Error string `json:"error,omitempty"`
}

// Host is a server that a process in the sandbox asked for.
type Host struct {
	// Name is the name or address as the process gave it, cut at 255 bytes. It may be any text.
	Name string `json:"name"`
	Port int    `json:"port"`
	// Refused is the reason, or empty if the connection was allowed.
	Refused string `json:"refused,omitempty"`
	// Credential is true if Parley added one of the Agent's credentials.
	Credential bool `json:"credential,omitempty"`
}

// Approval is a tool call's wait for a person's decision.
type Approval struct {
	ID string `json:"id"`
	// Tool is the one that would run, which for an alias is not the call's.
	Tool     string    `json:"tool,omitempty"`
	Deadline time.Time `json:"deadline,omitzero"`
	// Decision is Allow or Deny. By is empty when no person made it, as at the deadline.
	Decision string `json:"decision,omitempty"`
	By       string `json:"by,omitempty"`
	Reason   string `json:"reason,omitempty"`
	// ForSession is true if the decision also allows the same call for the rest of the session.
	ForSession bool `json:"forSession,omitempty"`
}
