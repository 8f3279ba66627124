package journal

import (
	"reflect"

	"parley.dev/parley/api/live"
)

// Body is what happened. Its type has a row in Kinds.
type Body interface {
	// plausible reports whether Parley could have written the body in this event. An import refuses one that is not.
	plausible(e *Event) bool
}

// Kind is one kind of event.
type Kind struct {
	// Name is what the journal stores.
	Name string
	// Logged is the event's type in the live API's log, or empty if the log leaves it out.
	Logged live.EventType
	// New returns an empty body.
	New   func() Body
	scope scope
}

// scope says whether an event needs a turn that is in progress.
type scope int

const (
	ofTurn scope = iota
	ofSession
	// ofEither may come in a turn or between two.
	ofEither
)

const hidden live.EventType = ""

// Kinds registers every event. The names, and each body's JSON, are the journal's format: a change that an older
// build would misread needs a new version in migrations.
var Kinds = []Kind{
	define[Attached]("attached", ofSession, hidden),
	define[Bound]("bound", ofSession, live.AgentChanged),
	define[ChainChanged]("chain_changed", ofSession, live.ProviderChanged),
	define[BreakerReset]("breaker_reset", ofSession, hidden),
	define[TurnAccepted]("turn_accepted", ofTurn, live.TurnAccepted),
	define[TurnStarted]("turn_started", ofTurn, live.TurnStarted),
	define[TurnPaused]("turn_paused", ofTurn, live.TurnPaused),
	define[TurnResumed]("turn_resumed", ofTurn, live.TurnResumed),
	define[TurnFinished]("turn_finished", ofTurn, live.TurnFinished),
	define[TextDelta]("text_delta", ofTurn, live.TextDelta),
	define[ReasoningDelta]("reasoning_delta", ofTurn, live.ReasoningDelta),
	define[ToolDelta]("tool_delta", ofTurn, live.ToolDelta),
	define[Replied]("replied", ofTurn, live.Reply),
	define[ReplyDiscarded]("reply_discarded", ofTurn, live.ReplyDiscarded),
	define[Guidance]("guidance", ofTurn, live.Guidance),
	define[ToolStarted]("tool_started", ofTurn, live.ToolStarted),
	define[ToolFinished]("tool_finished", ofTurn, live.ToolResult),
	define[Snipped]("snipped", ofTurn, live.ContextReduced),
	define[Warning]("warning", ofTurn, live.Warning),
	define[Summarized]("summarized", ofTurn, live.RuntimeSummary),
	define[ApprovalRequested]("approval_requested", ofTurn, live.ApprovalRequested),
	define[ApprovalDecided]("approval_decided", ofTurn, live.ApprovalDecided),
	define[FilesChanged]("files_changed", ofTurn, live.FilesChanged),
	define[OutputChecked]("output_checked", ofTurn, hidden),
	define[CheckedOut]("checked_out", ofSession, live.CheckedOut),
	define[PluginsLoaded]("plugins_loaded", ofTurn, hidden),
	define[PluginPreflight]("plugin_preflight", ofTurn, live.PluginToolPreflight),
	define[PluginBlocked]("plugin_blocked", ofTurn, live.PluginToolBlock),
	define[PluginAnswered]("plugin_answered", ofTurn, live.PluginVirtualToolResult),
	define[PluginContext]("plugin_context", ofTurn, live.PluginToolContext),
	define[PluginAfterTurn]("plugin_after_turn", ofTurn, live.PluginAfterTurn),
	define[Compacted]("compacted", ofTurn, live.ContextReduced),
	define[DelegationStarted]("delegation_started", ofTurn, live.DelegationStarted),
	define[DelegateStarted]("delegate_started", ofTurn, live.DelegateStarted),
	define[DelegateFinished]("delegate_finished", ofTurn, live.DelegateFinished),
	define[DelegationFinished]("delegation_finished", ofTurn, live.DelegationFinished),
	define[MemoryWritten]("memory_written", ofEither, live.MemoryWritten),
	define[MemoryStored]("memory_stored", ofEither, hidden),
	define[MemoryDelivered]("memory_told", ofEither, hidden),
	define[MemoryFlushed]("memory_flushed", ofEither, live.MemoryFlushed),
	define[Spent]("spent", ofEither, hidden),
	define[Alert]("alert", ofEither, live.Warning),
	define[HarnessState]("harness_state", ofTurn, hidden),
	define[ModelCallStarted]("model_call_started", ofEither, hidden),
	define[RetryScheduled]("retry_scheduled", ofTurn, live.RetryScheduled),
	define[ReductionUndone]("reduction_undone", ofTurn, hidden),
	define[HostContacted]("host_contacted", ofEither, live.HostContacted),
	define[HostsOmitted]("hosts_omitted", ofEither, live.HostsOmitted),
	define[SetupStarted]("setup_started", ofSession, live.SetupStarted),
	define[SetupDelta]("setup_delta", ofSession, live.SetupDelta),
	define[SetupFinished]("setup_finished", ofSession, live.SetupFinished),
	define[TurnJoined]("turn_joined", ofTurn, live.TurnJoined),
	define[Steered]("steered", ofTurn, live.Steered),
	define[CopiedInto]("copied_into", ofSession, hidden),
	define[CheckoutFollowed]("checkout_followed", ofTurn, hidden),
	define[PublishStarted]("publish_started", ofTurn, hidden),
	define[PublishSettled]("publish_settled", ofSession, hidden),
	define[CallerAsked]("caller_asked", ofTurn, live.CallerAsked),
	define[CallerAnswered]("caller_answered", ofTurn, live.CallerAnswered),
}

func define[T any, B pointerTo[T]](name string, scope scope, logged live.EventType) Kind {
	return Kind{Name: name, Logged: logged, New: func() Body { return B(new(T)) }, scope: scope}
}

type pointerTo[T any] interface {
	*T
	Body
}

var kindsByName, kindsByType = func() (map[string]*Kind, map[reflect.Type]*Kind) {
	byName, byType := map[string]*Kind{}, map[reflect.Type]*Kind{}
	for i, kind := range Kinds {
		byName[kind.Name], byType[reflect.TypeOf(kind.New())] = &Kinds[i], &Kinds[i]
	}
	return byName, byType
}()

// KindOf returns the kind of a body, which may be a nil pointer.
func KindOf(body Body) *Kind { return kindsByType[reflect.TypeOf(body)] }

func nameOf(body Body) string { return KindOf(body).Name }

func sameKind(a, b Body) bool { return reflect.TypeOf(a) == reflect.TypeOf(b) }
