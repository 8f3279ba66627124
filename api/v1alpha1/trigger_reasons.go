package v1alpha1

// ConditionReported is false on an AgentTrigger while the report of a run fails.
const ConditionReported = "Reported"

// The reasons of a trigger's conditions. Ready also takes Valid, Suspended, AgentNotFound, KeyMissing and KeyInvalid.
const (
	ReasonSpecInvalid       = "SpecInvalid"
	ReasonSecretNotGranted  = "SecretNotGranted"
	ReasonSecretNotFound    = "SecretNotFound"
	ReasonSecretUnavailable = "SecretUnavailable"
	ReasonForgeUnavailable  = "ForgeUnavailable"
	ReasonForgeRefused      = "ForgeRefused"
	ReasonDelivered         = "Delivered"
	ReasonReportFailed      = "ReportFailed"
	ReasonReportAbandoned   = "ReportAbandoned"
)

// The reasons why a run waits, is blocked or has failed. It may also have its turn's stop reason, or its session's stall.
const (
	ReasonQueued             = "Queued"
	ReasonAwaitingApproval   = "AwaitingApproval"
	ReasonSessionStarting    = "SessionStarting"
	ReasonSessionRefused     = "SessionRefused"
	ReasonSessionUnreachable = "SessionUnreachable"
	ReasonSessionSuspended   = "SessionSuspended"
	ReasonSessionClosed      = "SessionClosed"
	ReasonSessionDeleted     = "SessionDeleted"
	ReasonWorkUnreadable     = "WorkUnreadable"
	ReasonReplaced           = "Replaced"
)

// The reasons why a run was skipped, besides those of its source.
const (
	ReasonQueueFull       = "QueueFull"
	ReasonEventInvalid    = "EventInvalid"
	ReasonMissed          = "Missed"
	ReasonOverlap         = "Overlap"
	ReasonSuperseded      = "Superseded"
	ReasonNoSession       = "NoSession"
	ReasonPullRequestOpen = "PullRequestOpen"
	ReasonOwnerChanged    = "OwnerChanged"
	ReasonTriggerNotFound = "TriggerNotFound"
)
