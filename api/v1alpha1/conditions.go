package v1alpha1

// The types of a session's conditions. An Agent has only Ready.
const (
	// ConditionReady is true when the session is bound and nothing stops it. It stays true in sleep.
	// On an Agent, it is true while no fault is known.
	ConditionReady = "Ready"
	// ConditionStalled is true when the user must act. Its message gives the cause and the fix.
	ConditionStalled = "Stalled"
	// ConditionAgentBound is true when the session has the agent and the providers that its spec names.
	ConditionAgentBound = "AgentBound"
	// ConditionProviderAvailable is false when the breaker is open or every provider has just failed.
	ConditionProviderAvailable = "ProviderAvailable"
	// ConditionStorageAvailable is false when the volume is full, or could not be grown.
	ConditionStorageAvailable = "StorageAvailable"
	// ConditionIdle is true when every turn of the observed generation has finished.
	ConditionIdle = "Idle"
	// ConditionSucceeded is true when they all completed, false when one did not, and unknown before.
	ConditionSucceeded = "Succeeded"
	// ConditionUnconfined is present, and true, while a runner of an earlier release leaves the sandbox's network open.
	ConditionUnconfined = "Unconfined"
	// ConditionHibernated is true while the session is in the bucket, and false while it is due to be there and keeps its claim.
	ConditionHibernated = "Hibernated"
)

// The reasons why a session is stalled.
const (
	ReasonAgentNotFound          = "AgentNotFound"
	ReasonProviderNotFound       = "ProviderNotFound"
	ReasonPluginInvalid          = "PluginInvalid"
	ReasonSkillInvalid           = "SkillInvalid"
	ReasonCloneFailed            = "CloneFailed"
	ReasonSetupFailed            = "SetupFailed"
	ReasonConfinementUnavailable = "ConfinementUnavailable"
	ReasonRevisionUnavailable    = "RevisionUnavailable"
	ReasonToolNotFound           = "ToolNotFound"
	ReasonCapabilityUnsupported  = "CapabilityUnsupported"
	ReasonHarnessInstallFailed   = "HarnessInstallFailed"
	ReasonPriceMissing           = "PriceMissing"
	ReasonKeyMissing             = "KeyMissing"
	ReasonKeyInvalid             = "KeyInvalid"
	ReasonEphemeralStorage       = "EphemeralStorage"
	ReasonImagePullFailed        = "ImagePullFailed"
	ReasonContainerFailed        = "ContainerFailed"
	ReasonCrashLoop              = "CrashLoop"
	ReasonUnschedulable          = "Unschedulable"
	ReasonQuotaExceeded          = "QuotaExceeded"
	ReasonCreateRefused          = "CreateRefused"
	ReasonServiceAccountNotFound = "ServiceAccountNotFound"
	ReasonNameConflict           = "NameConflict"
	ReasonPodStuck               = "PodStuck"
	ReasonRunnerUnreachable      = "RunnerUnreachable"
	ReasonStorageClassNotFound   = "StorageClassNotFound"
	ReasonStorageLimitExceeded   = "StorageLimitExceeded"
	ReasonVolumePending          = "VolumePending"
	ReasonClaimNotFound          = "ClaimNotFound"
	ReasonClaimInUse             = "ClaimInUse"
	ReasonJournalLost            = "JournalLost"
	ReasonJournalCorrupt         = "JournalCorrupt"
	ReasonJournalTooNew          = "JournalTooNew"
	ReasonJournalUnavailable     = "JournalUnavailable"
	ReasonMemoryUnavailable      = "MemoryUnavailable"
	ReasonMemoryUndelivered      = "MemoryUndelivered"
	ReasonTurnNameReused         = "TurnNameReused"
	ReasonSnapshotLost           = "SnapshotLost"
	ReasonSnapshotTooNew         = "SnapshotTooNew"
	ReasonSnapshotInUse          = "SnapshotInUse"
	ReasonBucketUnavailable      = "BucketUnavailable"
	ReasonRestoreFailed          = "RestoreFailed"
)

// The other reasons of a session's conditions.
const (
	ReasonStarting    = "Starting"
	ReasonCloning     = "Cloning"
	ReasonSettingUp   = "SettingUp"
	ReasonAwake       = "Awake"
	ReasonSleeping    = "Sleeping"
	ReasonHibernated  = "Hibernated"
	ReasonRestoring   = "Restoring"
	ReasonSuspended   = "Suspended"
	ReasonClosed      = "Closed"
	ReasonPodFailed   = "PodFailed"
	ReasonNotStalled  = "NotStalled"
	ReasonBound       = "Bound"
	ReasonBinding     = "Binding"
	ReasonPrimary     = "Primary"
	ReasonFallback    = "Fallback"
	ReasonBreakerOpen = "BreakerOpen"

	ReasonRunnerOutdated = "RunnerOutdated"
	ReasonChainExhausted = "ChainExhausted"
	ReasonVolumeUsable   = "VolumeUsable"
	ReasonVolumeFull     = "VolumeFull"
	ReasonResizeRefused  = "ResizeRefused"
	ReasonTurnsPending   = "TurnsPending"
	ReasonTurnsFinished  = "TurnsFinished"
	ReasonTurnsCompleted = "TurnsCompleted"
)

// The reasons why a session that is due to hibernate keeps its claim. ReasonBucketUnavailable is one too.
const (
	ReasonSaving            = "Saving"
	ReasonNoBucket          = "NoBucket"
	ReasonUnfinishedTurn    = "UnfinishedTurn"
	ReasonUndeliveredWrites = "UndeliveredWrites"
	ReasonFileNotCopyable   = "FileNotCopyable"
	ReasonAdoptedClaim      = "AdoptedClaim"
	ReasonSaveFailed        = "SaveFailed"
)

// The reasons of an Agent's Ready condition when it is true and unknown. When it is false, the reason is one of those why
// a session is stalled.
const (
	ReasonValid    = "Valid"
	ReasonChecking = "Checking"
)

// ReasonMemoryWriteFailed is the reason of the Event for memory writes that the API server refused.
const ReasonMemoryWriteFailed = "MemoryWriteFailed"
